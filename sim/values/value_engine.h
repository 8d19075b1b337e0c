#pragma once

#include <unordered_map>

#include "sim/cores.h"
#include "sim/interpreter/run_state.h"
#include "sim/values/tile_values.h"

namespace ptolab {

/// Applies the instructions of a run to its memories, in the order that it is given them.
class ValueEngine {
 public:
  explicit ValueEngine(RunState& run, uint8_t stale_byte = 0) : run_(run), stale_byte_(stale_byte) {}

  void apply(const ExecutedOp& op, int32_t core) {
    const Taint read = run_.lineage.follow(op, core);
    if (op.work.cost_class == CostClass::None) return;
    const ValueFunction compute = value_function_of(*op.site->op->info);
    if (compute == nullptr) return;
    constexpr int kElementsPerStep = 4;
    const TileRef& largest = op.work.source_count > 0 ? op.work.sources[0] : op.work.destination;
    run_.record.value_steps += int64_t{largest.rows} * largest.cols / kElementsPerStep;
    CoreMemory& memory = memory_of(core);
    CoreMemory& target = op.remote_subblock < 0 ? memory : memory_of(peer_of(core, op.remote_subblock));
    Evaluation evaluation{op, memory, target, run_.memory};
    compute(evaluation);
    if (evaluation.stray_index) report_stray_index(op, read);
  }

  Matrix<int64_t> integers(const TileRef& tile, int32_t core) { return memory_of(core).read<int64_t>(tile); }

  CoreMemory& memory_of(int32_t core) {
    return cores_.try_emplace(core, run_.executable.chip, stale_byte_).first->second;
  }

  /// Frees a core's on-chip memory once its block is over.
  void retire(int32_t core) {
    cores_.erase(core);
    run_.lineage.retire(core);
  }

 private:
  void report_stray_index(const ExecutedOp& op, Taint read) {
    run_.record.fault_taint |= read;
    run_.record.log.add(FaultKind::Bounds, op.site, nullptr, read != 0,
                        [&] { return fmt::format("an index of {} lies outside its source", op.site->name); });
  }

  RunState& run_;
  uint8_t stale_byte_;
  std::unordered_map<int32_t, CoreMemory> cores_;
};

}  // namespace ptolab
