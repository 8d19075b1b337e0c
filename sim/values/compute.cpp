#include <limits>

#include "sim/values/formula.h"
#include "sim/values/tile_values.h"

namespace ptolab {
namespace {

/// The value functions of one op. `T` is what its data computes in: float or int64_t.
template <class T>
class Computation {
 public:
  Computation(const ExecutedOp& op, CoreMemory& memory, Element element)
      : op_(op), traits_(*op.traits), d_(op.work.destination), memory_(memory), element_(element) {}

  bool run() {
    switch (traits_.form) {
      case Form::Elementwise: elementwise(); break;
      case Form::Fill:
      case Form::SetElement: fill(); break;
      case Form::Convert: convert(); break;
      case Form::RowBroadcast:
      case Form::ColBroadcast: broadcast(); break;
      case Form::RowExpand:
      case Form::ColExpand: expand(); break;
      case Form::RowReduce:
      case Form::ColReduce: reduce(); break;
      case Form::Matmul:
      case Form::MatmulAccumulate:
      case Form::MatmulBias: matmul(); break;
      case Form::Gather: return gather();
      case Form::Transpose: memory_.write(d_, memory_.read<T>(transposed(op_.work.sources[0]))); break;
      case Form::FillPad: fill_pad(); break;
      case Form::Concat: concat(); break;
      case Form::Iota: iota(); break;
      case Form::Compare: compare(); break;
      case Form::Select: select(); break;
      case Form::GetElement: *op_.result = word(source(0)(0, 0)); break;
      default: break;
    }
    return true;
  }

 private:
  static constexpr bool kReal = std::is_floating_point_v<T>;

  static Word word(T value) {
    if constexpr (kReal)
      return as_word(value);
    else
      return value;
  }

  Matrix<T> source(int index) { return memory_.read<T>(op_.work.sources[index]); }

  T scalar(int index) const {
    const Word cast =
        evaluate_cast(OpCode::Cast, traits_.scalar_elements[index], element_, op_.scalars[index]);
    if constexpr (kReal)
      return static_cast<T>(as_real(cast));
    else
      return cast;
  }

  /// Writes `element(i, j)` to every touched element of the destination.
  template <class Result = T, class Generator>
  void generate(Generator&& element) {
    Matrix<Result> result(d_.rows, d_.cols);
    for (int64_t i = 0; i < result.rows; ++i)
      for (int64_t j = 0; j < result.cols; ++j) result(i, j) = element(i, j);
    memory_.write(d_, result);
  }

  /// The second source, or the scalar in its shape.
  Matrix<T> second_operand(const Matrix<T>& first) {
    if (op_.work.source_count > 1) return source(1);
    Matrix<T> filled(first.rows, first.cols);
    if (op_.work.cost_class == CostClass::WithScalar)
      std::fill(filled.values.begin(), filled.values.end(), scalar(0));
    return filled;
  }

  void elementwise() {
    Matrix<T> a = source(0);
    Matrix<T> b = second_operand(a);
    if (traits_.scalar_first) std::swap(a, b);
    for (size_t k = 0; k < a.values.size(); ++k)
      a.values[k] = apply(traits_.formula, a.values[k], b.values[k]);
    if (traits_.formula != Formula::Axpy) return memory_.write(d_, a);
    const Matrix<T> old = memory_.read<T>(d_);
    generate([&](int64_t i, int64_t j) { return apply(Formula::Add, old(i, j), a(i, j)); });
  }

  void fill() {
    const T value = scalar(traits_.form == Form::Fill ? 0 : 1);
    generate([&](int64_t, int64_t) { return value; });
  }

  void convert() {
    const Matrix<T> a = source(0);
    const Element to = d_.element;
    const Rounding rounding = traits_.rounding;
    if (!is_float(to)) return generate<int64_t>([&](int64_t i, int64_t j) { return to_integer(a(i, j)); });
    const double limit = traits_.saturate && to != Element::F32
                             ? round_to(to, std::numeric_limits<float>::max(), Rounding::Truncate)
                             : std::numeric_limits<double>::infinity();
    generate<float>([&](int64_t i, int64_t j) {
      const double value = std::clamp(static_cast<double>(a(i, j)), -limit, limit);
      if (to == Element::F32 && element_ == Element::F32)
        return static_cast<float>(round_to_integer(value, rounding));
      const bool exact_or_as_stored = kReal && (to == Element::F32 || rounding == Rounding::NearestEven);
      return static_cast<float>(exact_or_as_stored ? value : round_to(to, value, rounding));
    });
  }

  /// Without saturation, a float reaches a narrow integer through i32 and then wraps.
  int64_t to_integer(T value) const {
    if (!kReal && !traits_.saturate) return static_cast<int64_t>(value);
    const bool wraps = !traits_.saturate && size_of(d_.element) < 4;
    return saturate_to(wraps ? Element::I32 : d_.element,
                       round_to_integer(static_cast<double>(value), traits_.rounding));
  }

  void broadcast() {
    const Matrix<T> a = source(0);
    const Matrix<T> v = source(1);
    const bool by_row = traits_.form == Form::RowBroadcast;
    generate([&](int64_t i, int64_t j) {
      return apply(traits_.formula, a(i, j), by_row ? v(i, v.cols == 1 ? 0 : j % v.cols) : v(0, j));
    });
  }

  void expand() {
    const Matrix<T> v = source(0);
    generate([&](int64_t i, int64_t j) { return traits_.form == Form::RowExpand ? v(i, 0) : v(0, j); });
  }

  /// Hardware sums in a tree of its own; doubles give the value that every such order approximates.
  void reduce() {
    const TileRef& from = op_.work.sources[0];
    const Matrix<T> a = memory_.read<T>(traits_.form == Form::RowReduce ? from : transposed(from));
    using Wide = std::conditional_t<kReal, double, int64_t>;
    generate([&](int64_t i, int64_t j) {
      const int64_t line = i + j;
      Wide total = a(line, 0);
      for (int64_t k = 1; k < a.cols; ++k)
        total = apply(traits_.formula, total, static_cast<Wide>(a(line, k)));
      return static_cast<T>(total);
    });
  }

  void matmul() {
    Matrix<T> product = traits_.form == Form::MatmulAccumulate ? source(2) : Matrix<T>(d_.rows, d_.cols);
    if (traits_.form == Form::MatmulBias) {
      const Matrix<T> bias = source(2);
      for (int64_t i = 0; i < product.rows; ++i)
        std::copy(bias.values.begin(), bias.values.end(), &product(i, 0));
    }
    multiply_accumulate(source(0), memory_.read<T>(transposed(op_.work.sources[1])), product);
    memory_.write(d_, product);
  }

  bool gather() {
    const TileRef& table = op_.work.sources[0];
    const Matrix<int64_t> indices = memory_.read<int64_t>(op_.work.sources[1]);
    const int64_t size = size_of(table.element);
    const Region region = table.region();
    const char* storage = memory_.space(table.space) + region.begin;
    const int64_t count = (region.end() - region.begin) / size;
    bool inside = true;
    char* dense = memory_.staging(d_);
    for (const int64_t index : indices.values) {
      if (index >= 0 && index < count) {
        std::copy_n(storage + index * size, size, dense);
      } else {
        std::fill_n(dense, size, 0);
        inside = false;
      }
      dense += size;
    }
    scatter_tile(memory_.space(d_.space), d_, memory_.staging(d_));
    return inside;
  }

  void fill_pad() {
    TileRef from = op_.work.sources[0];
    from.element = d_.element;
    const Matrix<T> a = memory_.read<T>(from);
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const double extreme = traits_.pad == Pad::Zero ? 0 : traits_.pad == Pad::Max ? kInfinity : -kInfinity;
    const T pad = kReal ? static_cast<T>(extreme) : static_cast<T>(saturate_to(d_.element, extreme));
    generate([&](int64_t i, int64_t j) { return i < a.rows && j < a.cols ? a(i, j) : pad; });
  }

  void concat() {
    const Matrix<T> a = source(0);
    const Matrix<T> b = source(1);
    const Matrix<T> old = memory_.read<T>(d_);
    generate([&](int64_t i, int64_t j) {
      return j < a.cols ? a(i, j) : j < a.cols + b.cols ? b(i, j - a.cols) : old(i, j);
    });
  }

  void iota() {
    const T start = scalar(0);
    generate([&](int64_t, int64_t j) {
      return apply(traits_.descending ? Formula::Sub : Formula::Add, start, static_cast<T>(j));
    });
  }

  /// A mask has one bit for each column, the lowest first.
  void compare() {
    const Matrix<T> a = source(0);
    const Matrix<T> b = second_operand(a);
    const int64_t bits = int64_t{8} * size_of(d_.element);
    generate<int64_t>([&](int64_t i, int64_t j) {
      uint64_t mask = 0;
      for (int64_t k = j * bits; k < std::min((j + 1) * bits, a.cols); ++k)
        mask |= uint64_t{holds(traits_.comparison, a(i, k), b(i, k))} << k % bits;
      return static_cast<int64_t>(mask);
    });
  }

  void select() {
    const Matrix<int64_t> mask = memory_.read<int64_t>(op_.work.sources[0]);
    const int64_t bits = int64_t{8} * size_of(op_.work.sources[0].element);
    const Matrix<T> a = source(1);
    const Matrix<T> b = source(2);
    generate([&](int64_t i, int64_t j) {
      return j / bits < mask.cols && (mask(i, j / bits) >> j % bits & 1) != 0 ? a(i, j) : b(i, j);
    });
  }

  const ExecutedOp& op_;
  const OpTraits& traits_;
  const TileRef& d_;
  CoreMemory& memory_;
  Element element_;
};

}  // namespace

bool compute_values(const ExecutedOp& op, CoreMemory& memory) {
  const Form form = op.traits->form;
  const bool follows_source = form == Form::Convert || form == Form::Compare || form == Form::GetElement;
  const Element element = follows_source ? op.work.sources[0].element : op.work.destination.element;
  if (is_float(element)) return Computation<float>(op, memory, element).run();
  return Computation<int64_t>(op, memory, element).run();
}

}  // namespace ptolab
