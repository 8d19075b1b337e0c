#include "sim/memory/lineage.h"

#include "sim/cores.h"

namespace ptolab {

Lineage::Lineage(const Arguments& arguments, bool data_steers) : arguments_(arguments) {
  for (size_t i = 0; i < arguments.size(); ++i)
    if (data_steers ? !arguments[i].given : arguments[i].is_guess()) followed_ |= taint_of(i);
}

Taint Lineage::follow(const ExecutedOp& op, int32_t core) {
  const Work& work = op.work;
  if (work.cost_class == CostClass::None || followed_ == 0) return 0;
  Taint taint = op.scalar_taint | (work.global_use != GlobalUse::None ? op.global_taint : 0);
  for (int i = 0; i < op.source_count(); ++i) taint |= read(op.source(i), core);
  if (work.global_use == GlobalUse::Read || work.global_use == GlobalUse::AtomicAdd)
    taint |= read(work.global);

  const int32_t target = op.remote_subblock < 0 ? core : peer_of(core, op.remote_subblock);
  const std::span<const TileOperand> destinations = op.traits->tile.destinations();
  for (int i = 0; i < op.destination_count(); ++i) {
    const TileRef& to = op.destination(i);
    // A boxed tile is followed in whole boxes, of which a window overwrites only a part.
    const bool shares_boxes =
        to.layout.boxed() &&
        (to.row != 0 || to.col != 0 || (!destinations.empty() && destinations[i].def->at_offset));
    if ((op.traits->updated >> i & 1) != 0 || shares_boxes) taint |= read(to, target);
    write(to, target, taint);
  }
  if (work.global_use > GlobalUse::Read) write(work.global, taint);
  if (const OpDef& def = *op.site->op->info; def.has_result || (def.indexes_global() && op.result != nullptr))
    *op.result_taint |= taint;
  return taint;
}

Taint Lineage::stored_in(int32_t buffer) const {
  const auto found = buffers_.find(buffer);
  return found == buffers_.end() ? 0 : found->second.stored;
}

Lineage::Cells& Lineage::cells_of(int32_t core, Space space) {
  Cells& cells = cores_[core][space];
  cells.use_one_row();
  return cells;
}

Taint Lineage::read(const TileRef& tile, int32_t core) {
  Taint taint = 0;
  if (any_on_chip_ && !tile.empty())
    cells_of(core, tile.space).update(tile.region(), false, [&](int64_t, const std::optional<Taint>& cell) {
      taint |= cell.value_or(0);
    });
  return taint;
}

void Lineage::write(const TileRef& tile, int32_t core, Taint taint) {
  if (tile.empty() || (taint == 0 && !any_on_chip_)) return;
  any_on_chip_ = true;
  cells_of(core, tile.space).update(tile.region(), true, [&](int64_t, std::optional<Taint>& cell) {
    cell = taint;
  });
}

Taint Lineage::read(const GlobalRef& global) {
  const auto found = buffers_.find(global.buffer);
  if (found == buffers_.end()) return initial(global.buffer);
  Taint taint = 0;
  global.for_each_region([&](const Region& region) {
    found->second.cells.update(region, false, [&](int64_t, const std::optional<Taint>& cell) {
      taint |= cell.value_or(initial(global.buffer));
    });
  });
  return taint;
}

void Lineage::write(const GlobalRef& global, Taint taint) {
  if (taint == 0 && initial(global.buffer) == 0 && !buffers_.contains(global.buffer)) return;
  Buffer& buffer = buffers_[global.buffer];
  buffer.stored |= taint;
  global.for_each_region([&](const Region& region) {
    buffer.cells.update(region, true, [&](int64_t, std::optional<Taint>& cell) { cell = taint; });
  });
}

}  // namespace ptolab
