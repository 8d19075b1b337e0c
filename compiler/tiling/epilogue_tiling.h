// The two ways to run what follows a product, and their prices.
#pragma once

#include "compiler/tiling/epilogue.h"
#include "compiler/tiling/tile_ledger.h"
#include "compiler/tiling/tiler.h"

namespace ptolab::graphs {

/// An epilogue, and how it runs as a task of its own.
struct TiledEpilogue : Epilogue {
  std::unique_ptr<Tiler> tiler;
  Schedule schedule;
  int64_t cores = 1;
  double cycles = 0;  ///< Without a launch.
};

/// How it runs tile by tile behind the cube core.
struct FusedEpilogue {
  int64_t rows = 1;
  LoopBody body;
};

class EpilogueTiling {
 public:
  /// Both must outlive it.
  EpilogueTiling(const FusedKernel& kernel, const TilingContext& context)
      : kernel_(kernel), context_(context), chip_(context.chip) {}

  /// 0 parts stand for the library's product: one part, in f32.
  TiledEpilogue& of_parts(int64_t parts);
  /// What an epilogue adds as a task of its own. Only in a stream has it a launch; else the runtime hands
  /// over to it.
  double second_task_cycles(const TiledEpilogue& epilogue, int64_t cube_cores) const;
  /// The most rows at a time that leave room to double-buffer, and the work on them.
  const FusedEpilogue& fused(const MatmulChoices& tile);

 private:
  double own_launch_cycles(const TiledEpilogue& epilogue) const;

  const FusedKernel& kernel_;
  const TilingContext& context_;
  const Chip& chip_;
  std::map<int64_t, TiledEpilogue> epilogues_;
  std::optional<TileLedger> ledger_;
  std::map<TileSize, FusedEpilogue> fused_;
};

}  // namespace ptolab::graphs
