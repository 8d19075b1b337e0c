// A window on GM: a pointer, five sizes and five strides.
#pragma once

#include <ptolab/types.hpp>

namespace ptolab {

/// Takes all five values, or only those that `stated` leaves open.
template <int64_t... kStated, class... Values>
constexpr void fill_sides(int64_t (&sides)[5], Values... values) {
  constexpr size_t kOpen = ((kStated == pto::DYNAMIC) + ...);
  constexpr size_t kGiven = sizeof...(values);
  static_assert(kGiven == 0 || kGiven == 5 || kGiven == kOpen, "give five values, or one for each DYNAMIC");
  if constexpr (kOpen > 0 && kGiven > 0) {
    const int64_t given[]{static_cast<int64_t>(values)..., 0};
    int side = 0, next = 0;
    ((sides[side++] = kStated == pto::DYNAMIC ? given[next] : 1,
      next += kGiven == 5 || kStated == pto::DYNAMIC),
     ...);
  }
}

/// The five sizes or strides of a matrix in one of the library's layouts.
struct FiveSides {
  int64_t of[5];
};
constexpr int64_t times(int64_t a, int64_t b) { return a == pto::DYNAMIC || b == pto::DYNAMIC ? -1 : a * b; }
constexpr int64_t over(int64_t a, int64_t b) { return a == pto::DYNAMIC ? -1 : a / b; }
struct StatedSides {
  static constexpr auto product = times, quotient = over;
};
struct RunningSides {
  static constexpr int64_t product(int64_t a, int64_t b) { return a * b; }
  static constexpr int64_t quotient(int64_t a, int64_t b) { return a / b; }
};

template <class Sides, class T, pto::Layout kLayout>
constexpr FiveSides matrix_sizes(int64_t rows, int64_t cols) {
  using pto::Layout;
  constexpr int64_t kLine = 32 / sizeof(T);
  constexpr auto per = Sides::quotient;
  if constexpr (kLayout == Layout::NZ) return {1, per(cols, kLine), per(rows, 16), 16, kLine};
  if constexpr (kLayout == Layout::MX_A_ZZ) return {1, per(rows, 16), per(cols, 2), 16, 2};
  if constexpr (kLayout == Layout::MX_B_NN) return {1, per(cols, 16), per(rows, 2), 16, 2};
  return {1, 1, 1, rows, cols};
}

template <class Sides, class T, pto::Layout kLayout>
constexpr FiveSides matrix_strides(int64_t rows, int64_t cols) {
  using pto::Layout;
  constexpr int64_t kLine = 32 / sizeof(T);
  constexpr auto by = Sides::product;
  const int64_t all = by(rows, cols);
  if constexpr (kLayout == Layout::NZ) return {all, by(rows, kLine), 16 * kLine, kLine, 1};
  if constexpr (kLayout == Layout::MX_A_ZZ) return {all, by(cols, 16), 32, 2, 1};
  if constexpr (kLayout == Layout::MX_B_NN) return {all, by(rows, 16), 32, 2, 1};
  if constexpr (kLayout == Layout::DN) return {all, all, all, 1, rows};
  return {all, all, all, cols, 1};
}

template <template <int64_t...> class Base, FiveSides (*kStated)(int64_t, int64_t),
          FiveSides (*kRunning)(int64_t, int64_t), int64_t kRows, int64_t kCols>
struct MatrixSides
    : Base<kStated(kRows, kCols).of[0], kStated(kRows, kCols).of[1], kStated(kRows, kCols).of[2],
           kStated(kRows, kCols).of[3], kStated(kRows, kCols).of[4]> {
  using Parent = typename MatrixSides::Sides;
  using Parent::Parent;
  MatrixSides() = default;
  MatrixSides(int64_t rows, int64_t cols) : MatrixSides(kRunning(rows, cols)) {}

 private:
  explicit MatrixSides(const FiveSides& all)
      : Parent(all.of[0], all.of[1], all.of[2], all.of[3], all.of[4]) {}
};

}  // namespace ptolab

namespace pto {

#define PTOLAB_SIDES(Name, member, stated)                                                          \
  template <int64_t k0 = DYNAMIC, int64_t k1 = DYNAMIC, int64_t k2 = DYNAMIC, int64_t k3 = DYNAMIC, \
            int64_t k4 = DYNAMIC>                                                                   \
  struct Name {                                                                                     \
    using Sides = Name;                                                                             \
    static constexpr int64_t stated[5]{k0, k1, k2, k3, k4};                                         \
    constexpr Name() = default;                                                                     \
    constexpr Name(int64_t a) { ptolab::fill_sides<k0, k1, k2, k3, k4>(member, a); }                \
    constexpr Name(int64_t a, int64_t b) { ptolab::fill_sides<k0, k1, k2, k3, k4>(member, a, b); }  \
    constexpr Name(int64_t a, int64_t b, int64_t c) {                                               \
      ptolab::fill_sides<k0, k1, k2, k3, k4>(member, a, b, c);                                      \
    }                                                                                               \
    constexpr Name(int64_t a, int64_t b, int64_t c, int64_t d) {                                    \
      ptolab::fill_sides<k0, k1, k2, k3, k4>(member, a, b, c, d);                                   \
    }                                                                                               \
    constexpr Name(int64_t a, int64_t b, int64_t c, int64_t d, int64_t e) {                         \
      ptolab::fill_sides<k0, k1, k2, k3, k4>(member, a, b, c, d, e);                                \
    }                                                                                               \
    int64_t member[5]{1, 1, 1, 1, 1};                                                               \
  };
PTOLAB_SIDES(Shape, shape, staticShape)
PTOLAB_SIDES(Stride, stride, staticStride)
#undef PTOLAB_SIDES

template <class T, int64_t kRows = DYNAMIC, int64_t kCols = DYNAMIC, Layout kLayout = Layout::ND>
using TileShape2D = ptolab::MatrixSides<Shape, ptolab::matrix_sizes<ptolab::StatedSides, T, kLayout>,
                                        ptolab::matrix_sizes<ptolab::RunningSides, T, kLayout>, kRows, kCols>;
template <class T, int64_t kRows = DYNAMIC, int64_t kCols = DYNAMIC, Layout kLayout = Layout::ND>
using BaseShape2D =
    ptolab::MatrixSides<Stride, ptolab::matrix_strides<ptolab::StatedSides, T, kLayout>,
                        ptolab::matrix_strides<ptolab::RunningSides, T, kLayout>, kRows, kCols>;

template <class Element, class Sizes, class Strides, Layout kLayout = Layout::ND>
struct GlobalTensor {
  using Shape = Sizes;
  using Stride = Strides;
  using RawDType = std::remove_cv_t<Element>;
  using DType = RawDType;
  static constexpr Layout layout = kLayout;
  static constexpr auto& staticShape = Sizes::staticShape;
  static constexpr auto& staticStride = Strides::staticStride;

  GlobalTensor() = default;
  GlobalTensor(DType* data) : data_(data) {}
  GlobalTensor(DType* data, const Sizes& sizes) : data_(data), sizes_(sizes) {}
  GlobalTensor(DType* data, const Sizes& sizes, const Strides& strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  DType* data() const { return data_; }
  int64_t GetShape(int side) const {
    return staticShape[side] == DYNAMIC ? sizes_.shape[side] : staticShape[side];
  }
  int64_t GetStride(int side) const {
    return staticStride[side] == DYNAMIC ? strides_.stride[side] : staticStride[side];
  }
  template <int kSide>
  static constexpr int64_t GetShape() {
    return staticShape[kSide];
  }
  template <int kSide>
  static constexpr int64_t GetStride() {
    return staticStride[kSide];
  }
  template <int... kSides, class... Values>
  void SetShape(Values... values) {
    static_assert(((staticShape[kSides] == DYNAMIC) && ...), "only a DYNAMIC size can be set");
    ((sizes_.shape[kSides] = values), ...);
  }
  template <int... kSides, class... Values>
  void SetStride(Values... values) {
    static_assert(((staticStride[kSides] == DYNAMIC) && ...), "only a DYNAMIC stride can be set");
    ((strides_.stride[kSides] = values), ...);
  }

  int ptolab_operand() const {
#define PTOLAB_SIZE(side) (GetShape<side>() == DYNAMIC ? sizes_.shape[side] : GetShape<side>())
#define PTOLAB_STRIDE(side) (GetStride<side>() == DYNAMIC ? strides_.stride[side] : GetStride<side>())
    return ptolab_tensor(ptolab::kElement<DType>, static_cast<int>(kLayout), data_, PTOLAB_SIZE(0),
                         PTOLAB_SIZE(1), PTOLAB_SIZE(2), PTOLAB_SIZE(3), PTOLAB_SIZE(4), PTOLAB_STRIDE(0),
                         PTOLAB_STRIDE(1), PTOLAB_STRIDE(2), PTOLAB_STRIDE(3), PTOLAB_STRIDE(4));
#undef PTOLAB_SIZE
#undef PTOLAB_STRIDE
  }
  void ptolab_assign(DType* data) { data_ = data; }

 private:
  DType* data_ = nullptr;
  Sizes sizes_;
  Strides strides_;
};

template <class T>
struct is_global : std::false_type {};
template <class Element, class Sizes, class Strides, Layout kLayout>
struct is_global<GlobalTensor<Element, Sizes, Strides, kLayout>> : std::true_type {};
template <class T>
constexpr bool is_global_data_v = is_global<T>::value;

}  // namespace pto
