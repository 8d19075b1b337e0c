// Reorders the elements of a tile within UB, through a table of their places.
#pragma once

#include "compiler/tiling/vector_writer.h"

namespace ptolab::graphs {

/// Element (r, c) of `result` is element `r * down + c * across` of a source, in the order of its bytes. If
/// `across` is negative, the last column that counts takes the place of the first.
struct Picking {
  TileForm result;
  int64_t down = 0;
  int64_t across = 0;
  /// The result is instead one line of all the source's columns, whose rows lie `down` apart.
  bool weaves = false;
  bool operator==(const Picking&) const = default;
};

/// A5 could gather bytes too, but A2/A3 cannot.
constexpr bool can_gather(Element element) { return size_of(element) > 1; }

class TileGatherer {
 public:
  explicit TileGatherer(VectorWriter& writer) : writer_(writer) {}

  /// Makes its table now, so that later calls need not.
  void prepare(const Picking& picking);
  Tile picked(const Tile& source, const Picking& picking);
  Tile woven(const Tile& source, const Picking& picking);
  /// How a tile of 64-bit elements is transposed.
  Picking turning(const TileForm& source) const;
  Tile transposed(const Tile& tile);

  /// The table for `result`, whose first row has the places in `line` plus `start`. `line` may also have a
  /// row for each of the result's.
  Tile table(const Tile& line, const TileForm& result, int64_t down, int64_t start);
  /// Unless `is_whole`, the places of columns that do not count may lie outside the source.
  Tile gathered(const Tile& source, const Tile& places, const TileForm& result, bool is_whole = true);

 private:
  Tile table_for(const Picking& picking);
  Tile new_table(const Picking& picking);
  Tile counted(Side side, int64_t widening);
  Tile times(const Tile& line, int64_t factor);
  /// `j * within + (j / period) * between` at place j.
  Tile staircase(Side side, int64_t period, int64_t within, int64_t between);

  VectorWriter& writer_;
  std::vector<std::pair<Picking, Tile>> tables_;
};

}  // namespace ptolab::graphs
