// A tile: an address and two valid sizes.
#pragma once

#include <ptolab/types.hpp>

namespace ptolab {

template <class T>
int number(T value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>)
    return ptolab_integer(kElement<std::conditional_t<std::is_unsigned_v<T>, uint64_t, int64_t>>, value);
  else if constexpr (std::is_class_v<T>)
    return ptolab_real(value.bits);
  else
    return ptolab_real(static_cast<float>(value));
}

}  // namespace ptolab

namespace pto {

template <TileType kType, class Element, int kRows, int kCols, BLayout kOrder = BLayout::RowMajor,
          int kValidRows = kRows, int kValidCols = kCols, SLayout kBoxOrder = SLayout::NoneBox,
          int kFractal = TileConfig::fractalABSize, auto kPad = PadValue::Null,
          CompactMode kCompact = CompactMode::Null>
struct Tile {
  using DType = Element;
  using TileDType = Element*;
  static constexpr TileType Loc = kType;
  static constexpr int Rows = kRows, Cols = kCols, Numel = kRows * kCols;
  static constexpr int ValidRow = kValidRows, ValidCol = kValidCols;
  static constexpr BLayout BFractal = kOrder;
  static constexpr SLayout SFractal = kBoxOrder;
  static constexpr int SFractalSize = kFractal;
  static constexpr auto PadVal = kPad;
  static constexpr CompactMode Compact = kCompact;
  static constexpr bool isRowMajor = kOrder == BLayout::RowMajor;
  static constexpr bool isBoxedLayout = kBoxOrder != SLayout::NoneBox;
  static constexpr bool isInnerRowMajor = kBoxOrder == SLayout::RowMajor;
  static constexpr bool isInnerColMajor = kBoxOrder == SLayout::ColMajor;
  static constexpr int RowStride = isRowMajor ? kCols : 1, ColStride = isRowMajor ? 1 : kRows;
  static constexpr int kBoxLength = kFractal == 1024 ? 16 : kFractal == 32 ? 2 : 32 / sizeof(Element);
  static constexpr int InnerRows = !isBoxedLayout ? 1 : isInnerRowMajor ? 16 : kBoxLength;
  static constexpr int InnerCols = !isBoxedLayout ? 1 : isInnerRowMajor ? kBoxLength : 16;
  static constexpr int InnerNumel = InnerRows * InnerCols;

  Tile() {}
  Tile(unsigned rows, unsigned cols) : RowMaskInternal(rows), ColMaskInternal(cols) {
    static_assert(kValidRows == DYNAMIC && kValidCols == DYNAMIC, "give one size for each DYNAMIC side");
  }
  Tile(unsigned size) {
    static_assert((kValidRows == DYNAMIC) != (kValidCols == DYNAMIC), "give one size for each DYNAMIC side");
    (kValidRows == DYNAMIC ? RowMaskInternal : ColMaskInternal) = size;
  }
#ifdef __PTO_AUTO__
  Tile(const Tile&) = default;
  Tile& operator=(const Tile&) = delete;
#endif

  Element* data() const { return reinterpret_cast<Element*>(address_); }

#define PTOLAB_VALID_SIDE(Side, stated)                                      \
  template <int kSide = stated, std::enable_if_t<kSide != DYNAMIC, int> = 0> \
  static constexpr unsigned GetValid##Side() {                               \
    return kSide;                                                            \
  }                                                                          \
  template <int kSide = stated, std::enable_if_t<kSide == DYNAMIC, int> = 0> \
  unsigned GetValid##Side() const {                                          \
    return Side##MaskInternal;                                               \
  }                                                                          \
  void SetValid##Side(unsigned size) {                                       \
    static_assert(stated == DYNAMIC, "only a DYNAMIC side can be set");      \
    Side##MaskInternal = size;                                               \
  }
  PTOLAB_VALID_SIDE(Row, kValidRows)
  PTOLAB_VALID_SIDE(Col, kValidCols)
#undef PTOLAB_VALID_SIDE
  void SetValidShape(unsigned rows, unsigned cols) {
    SetValidRow(rows);
    SetValidCol(cols);
  }

  void SetValue(uint32_t index, Element value) {
    ptolab_call("SetValue", ptolab_operand(), ptolab::number(index), ptolab::number(value));
  }
  Element GetValue(uint32_t index) const {
    if constexpr (std::is_integral_v<Element>)
      return ptolab_get_integer(ptolab_operand(), ptolab::number(index));
    else
      return ptolab_get_real(ptolab_operand(), ptolab::number(index));
  }

  // The simulator's products do not depend on it.
  bool GetKAligned() const { return k_aligned_; }
  void SetKAligned(bool aligned) { k_aligned_ = aligned; }
  void SetMadTF32Mode(RoundMode = RoundMode::CAST_ROUND) {
    ptolab_refuse("SetMadTF32Mode", "products in TF32 are not simulated");
  }
  void ResetMadMode() {}

  int ptolab_operand(PadValue pad = static_cast<PadValue>(kPad)) const {
    return ptolab_tile(name_, ptolab::kElement<std::remove_cv_t<Element>>, static_cast<int>(kType), kRows,
                       kCols, static_cast<int>(kOrder), kValidRows, kValidCols, static_cast<int>(kBoxOrder),
                       kFractal, static_cast<int64_t>(pad), static_cast<int>(kCompact), address_,
                       RowMaskInternal, ColMaskInternal);
  }
  void ptolab_alias(uint64_t address) { address_ = address; }
  void ptolab_assign([[maybe_unused]] uint64_t address) {
#ifndef __PTO_AUTO__
    ptolab_assigns();
    address_ = address;
#endif
  }

  // All fields are of one size, so that the lifter can copy a tile field by field.
  int64_t RowMaskInternal = kValidRows == DYNAMIC ? ptolab_no_size() : kValidRows;
  int64_t ColMaskInternal = kValidCols == DYNAMIC ? ptolab_no_size() : kValidCols;

 private:
  int64_t name_ = ptolab_name_of(this);
  int64_t address_ =
      ptolab_own_address(static_cast<int>(kType), int64_t{kRows + 1} * (kCols + 1) * sizeof(Element));
  int64_t k_aligned_ = 0;
};

#define PTOLAB_TILES(Name, type, order, box_order, fractal)                                              \
  template <class T, int kRows, int kCols, int kValidRows = kRows, int kValidCols = kCols>               \
  using Name =                                                                                           \
      Tile<TileType::type, T, kRows, kCols, order, kValidRows, kValidCols, SLayout::box_order, fractal>; \
  template <class T, int kRows, int kCols, int kValidRows = kRows, int kValidCols = kCols>               \
  using Name##Compact = Tile<TileType::type, T, kRows, kCols, order, kValidRows, kValidCols,             \
                             SLayout::box_order, fractal, PadValue::Null, CompactMode::Normal>;
PTOLAB_TILES(TileLeft, Left, ptolab::kOnA5 ? BLayout::ColMajor : BLayout::RowMajor, RowMajor, 512)
PTOLAB_TILES(TileRight, Right, BLayout::RowMajor, ColMajor, 512)
PTOLAB_TILES(TileAcc, Acc, BLayout::ColMajor, RowMajor, 1024)
PTOLAB_TILES(TileLeftScale, ScaleLeft, BLayout::RowMajor, RowMajor, 32)
PTOLAB_TILES(TileRightScale, ScaleRight, BLayout::ColMajor, ColMajor, 32)
#undef PTOLAB_TILES

template <class T>
struct is_tile : std::false_type {};
template <TileType kType, class T, int kRows, int kCols, BLayout kOrder, int kValidRows, int kValidCols,
          SLayout kBoxOrder, int kFractal, auto kPad, CompactMode kCompact>
struct is_tile<
    Tile<kType, T, kRows, kCols, kOrder, kValidRows, kValidCols, kBoxOrder, kFractal, kPad, kCompact>>
    : std::true_type {};
template <class T>
constexpr bool is_tile_data_v = is_tile<T>::value;

template <int... kSizes>
struct ConvTileShape {};
template <TileType kType, class Element, int kBytes, Layout kLayout, class Sizes>
struct ConvTile {
  static_assert(kBytes < 0, "unsupported: ConvTile and convolution are not simulated");
};

}  // namespace pto
