// The code of a fused kernel on a vector core.
#pragma once

#include "compiler/tiling/tile_mover.h"
#include "compiler/tiling/tile_scan.h"

namespace ptolab::graphs {

struct VectorChoices {
  bool contiguous = false;  ///< Each core takes one run of tiles, not every n-th tile.
  bool bypasses_l2 = false;
  ScanMethod scan = ScanMethod::Serial;
  /// Cores share a scatter's updates and add them atomically. Otherwise each core walks all updates, one row
  /// at a time, and applies those whose places it owns.
  bool atomic = false;
  /// What is reduced has a symbolic length that is expected to fit in one tile. The kernel tests for that,
  /// and keeps the sweeps for other lengths.
  bool expects_one_step = false;
};

/// If what a kernel reduces fits in one tile, everything is computed once. If not, each level of reductions
/// sweeps along it, loading and computing again what it needs, and a last sweep stores.
class VectorBody {
 public:
  VectorBody(VectorWriter& writer, const FusedKernel& kernel, VectorChoices choices);

  /// The whole kernel, with its tiles dealt to the blocks.
  void write_kernel();
  /// Only the tile at `origin`, of a kernel without reductions. The writer has its valid shape.
  void write_tile(std::vector<Index> origin);

 private:
  struct Traits {
    bool is_swept = false;     ///< It changes along a reduced dimension.
    bool is_invariant = true;  ///< It is the same in every tile.
    int level = 0;             ///< How many reductions it waits for, one after another.
  };

  Traits traits_of(const FusedValue& value) const;
  /// Moves to tile number `index` of those along the reduced dimensions, or else along the others.
  void move_to(Index index, bool reduced);
  Index count_of(bool reduced) const;
  void write_items(bool sweeps);
  void write_item(bool sweeps);
  void sweep(const std::function<void()>& body, bool backwards = false);
  void reduce_by_sweeping(int level);
  void scatter_if_owned();
  SymbolicShape reduced_shape() const;
  Tile value(int index);
  /// The tile whose columns `access` reorders, if the kernel loads that anyway.
  std::optional<Tile> rows_behind(const Access& access);
  Tile compute(const FusedValue& made);

  VectorWriter& writer_;
  const FusedKernel& kernel_;
  VectorChoices choices_;
  TileMover mover_;
  std::vector<TiledAxis> axes_;
  std::vector<Traits> traits_;
  std::vector<std::optional<Tile>> values_;
  Tile carry_;
};

}  // namespace ptolab::graphs
