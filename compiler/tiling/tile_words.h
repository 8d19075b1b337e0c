// 64-bit integers on a vector unit that has none: each is two lanes of 32 bits, the low word first. Only the
// conversions between i32 and i64, and from i64 to f32, carry anything from one lane to the other.
#pragma once

#include "compiler/tiling/vector_writer.h"

namespace ptolab::graphs {

/// The form of the same bytes as i32, if its elements have 64 bits, and else `form`.
TileForm in_words(TileForm form);

/// Operands are expanded to `shape`, which results have.
class WordMath {
 public:
  WordMath(VectorWriter& writer, SymbolicShape shape)
      : writer_(writer), shape_(shape), form_(in_words({shape, Element::I64})) {}

  Tile expanded(const Tile& tile);
  Tile sum(const Tile& a, const Tile& b, bool subtracts);
  /// Two tiles of f32 that compare as `a` and `b` do.
  std::pair<Tile, Tile> in_same_order(const Tile& a, const Tile& b);
  /// `a` where `mask`, of i32, is -1, and `b` where it is 0.
  Tile chosen(const Tile& mask, const Tile& a, const Tile& b);

 private:
  Tile words_of(const Tile& tile) { return writer_.viewed(writer_.expanded(tile, shape_), form_); }
  Tile whole(const Tile& words, Element element) { return writer_.viewed(words, {shape_, element}); }
  Tile lanewise(std::string_view name, const Tile& a, const Tile& b);
  Tile converted(const Tile& tile, Element to);
  /// Each i32 in the low lane, and its sign in the high one.
  Tile extended(const Tile& narrow);
  /// 1 in the low lanes, and 0 in the high ones.
  Tile low_lanes();
  /// 1 in the lanes that differ, and else 0.
  Tile differing(const Tile& a, const Tile& b);
  std::pair<Tile, Tile> halves_of(const Tile& tile);

  VectorWriter& writer_;
  SymbolicShape shape_;
  TileForm form_;
};

}  // namespace ptolab::graphs
