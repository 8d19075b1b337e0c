// A stand-in for the PTO library, with just its loads and stores in UB. Like the A2/A3 back end, it never reads
// the stride along a line, and keeps the gap between lines in 32 bits without a sign.
#include <stdint.h>
#include <string.h>

#include <initializer_list>

#define __DAV_VEC__
#define __gm__
#define __global__
#define AICORE
#define PTO_INTERNAL inline
#define set_mask_norm()
#define set_vector_mask(...)
#define set_flag(...)
#define wait_flag(...)
#define pipe_barrier(...)

namespace pto {

enum class TileType { Vec };
enum class BLayout { RowMajor, ColMajor };
enum class Layout { ND, DN };
inline char ub[192 << 10];

template <TileType, class T, int kRows, int kCols, BLayout kOrder = BLayout::RowMajor, int = 0, int = 0>
struct Tile {
  static constexpr int kPitch = kOrder == BLayout::RowMajor ? kCols : kRows;
  Tile(int64_t = 0, int64_t = 0) {}
  T own[kRows * kCols];
  T* data = own;
};

template <int64_t... kFixed>
struct Shape {
  Shape(std::initializer_list<int64_t> open = {}) {
    for (const int64_t* next = open.begin(); int64_t& value : at)
      if (value == -1) value = *next++;
  }
  int64_t at[5] = {kFixed...};
};
template <int64_t... kFixed>
using Stride = Shape<kFixed...>;

template <class T, class Sizes, class Strides, Layout kLayout>
struct GlobalTensor {
  GlobalTensor(T* start, Sizes sizes = {}, Strides strides = {}) : data(start), size(sizes), stride(strides) {}

  template <class Copy>
  void for_each_line(Copy copy) {
    const int along = kLayout == Layout::ND ? 4 : 3, across = 7 - along;
    const uint32_t gap = stride.at[across] - size.at[along];
    for (uint32_t group = 0; group < size.at[2]; ++group)
      for (int64_t i = 0; i < size.at[across]; ++i)
        copy(data + group * int(stride.at[2]) + i * (size.at[along] + gap), group * size.at[across] + i,
             size.at[along] * sizeof(T));
  }

  T* data;
  Sizes size;
  Strides stride;
};

void TASSIGN(auto& tile, int64_t address) { tile.data = reinterpret_cast<decltype(tile.data)>(ub + address); }
template <TileType kType, class T, int kRows, int kCols, BLayout kOrder, int... kValid>
void TSUBVIEW(auto& part, Tile<kType, T, kRows, kCols, kOrder, kValid...>& tile, uint16_t row, uint16_t col) {
  part.data = tile.data + (kOrder == BLayout::RowMajor ? row * kCols + col : col * kRows + row);
}
void TRESHAPE(auto& to, auto& from) { to.data = from.data; }
void TLOAD(auto& tile, auto& window) {
  window.for_each_line([&](auto* at, int64_t line, size_t bytes) { memcpy(tile.data + line * tile.kPitch, at, bytes); });
}
void TSTORE(auto& window, auto& tile) {
  window.for_each_line([&](auto* at, int64_t line, size_t bytes) { memcpy(at, tile.data + line * tile.kPitch, bytes); });
}

}  // namespace pto
