#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "models/operand.h"

namespace ptolab {

/// A dimension that is known only at run time.
inline constexpr int kDynamic = -1;
inline constexpr int kMaxViewRank = 5;

inline constexpr EnumNames<Space, kSpaceCount> kSpaceSpellings{
    {{"vec", "mat", "left", "right", "acc", "bias", "scaling", "scaling", "scaling"}}};

enum class Order : uint8_t { RowMajor, ColumnMajor, Unboxed };
inline constexpr EnumNames<Order, 3> kOrderSpellings{{{"row_major", "col_major", "none_box"}}};

/// The usual box of a tile has 16 lines of 32 bytes.
inline constexpr int kBoxSide = 16;
inline constexpr int kBoxBytes = 512;
/// The fractal of MX scales, whose boxes are 16 x 2.
inline constexpr int kScaleFractal = 32;

enum class Pad : uint8_t { None, Zero, Max, Min };

struct TileType {
  Space space = Space::UB;
  int rows = 0;
  int cols = 0;
  int valid_rows = 0;
  int valid_cols = 0;
  Order order = Order::RowMajor;
  Order box_order = Order::Unboxed;
  int fractal = 512;
  Pad pad = Pad::None;
  /// 2 adds one row of stride. 1 (packed to the valid shape) is laid out as 0, which bounds its bytes.
  int compact = 0;

  bool operator==(const TileType&) const = default;
};

enum class TypeKind : uint8_t { Scalar, Pointer, View, Window, Tile, MultiTile, Array, Fifo };

struct Type {
  TypeKind kind = TypeKind::Scalar;
  Element element = Element::Index;
  TileType tile;
  /// A view's or window's dimensions, or an array's; or one entry, a multi-tile's slots.
  std::vector<int64_t> shape;
  std::optional<Space> points_into;  ///< Of a pointer that is not to GM.

  static Type scalar(Element element) { return {TypeKind::Scalar, element}; }
  /// The `vector<4xi16>` of a merge, which is one word that nothing else reads.
  static Type list_counts() { return {TypeKind::Scalar, Element::U64, {}, {4}}; }
  bool is_list_counts() const { return kind == TypeKind::Scalar && !shape.empty(); }
  bool is_integer() const { return kind == TypeKind::Scalar && !is_float(element); }
  bool operator==(const Type&) const = default;

  /// The bytes of a tile, or of one slot of a multi-tile.
  int64_t tile_bytes() const;
  /// The bytes that allocating a tile or a multi-tile takes.
  int64_t allocated_bytes() const { return tile_bytes() * (kind == TypeKind::MultiTile ? shape[0] : 1); }
  /// The whole capacity of a tile at address 0. The target decides the order of a `left` tile's boxes.
  TileRef storage(Arch arch) const;
};

inline bool is_boxed(const Type& type) { return type.tile.box_order != Order::Unboxed; }

std::string to_string(const Type& type);

}  // namespace ptolab
