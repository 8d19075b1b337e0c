#pragma once

#include <unordered_map>

#include "sim/executed_op.h"
#include "sim/memory/region_map.h"

namespace ptolab {

/// Which made-up arguments the bytes of a run were computed from. All that an op writes counts as computed
/// from all that it reads.
class Lineage {
 public:
  /// Seeded arguments are followed only if `data_steers`: if branches or addresses depend on computed data.
  Lineage(const Arguments& arguments, bool data_steers);

  /// Takes instructions in an order that they can run in. Returns the taint of what this one reads.
  Taint follow(const ExecutedOp& op, int32_t core);
  void retire(int32_t core) { cores_.erase(core); }

  Taint read(const GlobalRef& global);
  Taint read(const TileRef& tile, int32_t core);
  /// Of a buffer's bytes before the run.
  Taint initial(size_t buffer) const {
    return buffer < arguments_.size() && !arguments_[buffer].given ? taint_of(buffer) : 0;
  }
  /// Of all that has been written to a buffer.
  Taint stored_in(int32_t buffer) const;

 private:
  /// Nothing for a byte that has not been written.
  using Cells = RegionMap<std::optional<Taint>>;
  struct Buffer {
    Cells cells;
    Taint stored = 0;
  };

  Cells& cells_of(int32_t core, Space space);
  void write(const TileRef& tile, int32_t core, Taint taint);
  void write(const GlobalRef& global, Taint taint);

  const Arguments& arguments_;
  Taint followed_ = 0;
  bool any_on_chip_ = false;  ///< Until a tile has been tainted, tiles need no cells.
  std::unordered_map<int32_t, PerSpace<Cells>> cores_;
  std::unordered_map<int32_t, Buffer> buffers_;
};

}  // namespace ptolab
