#include "sim/check/garbage.h"

#include "support/arithmetic.h"

namespace ptolab {
namespace {

void add_lane(Patches& patches, StainOrigin origin, int64_t i, int64_t j) {
  if (!patches.empty() && patches.back() == Patch{origin, i, i + 1, patches.back().left, j})
    ++patches.back().right;
  else
    patches.push_back({origin, i, i + 1, j, j + 1});
}

const Site* scratch_user(const History& unwritten) {
  return unwritten.write.marker ? nullptr : unwritten.write.site;
}

StainOrigin doubtful(StainOrigin origin) { return {origin.cause, false}; }

}  // namespace

StainOrigin GarbageTracker::origin_of(const Cause& cause) {
  const auto [place, is_new] = cause_numbers_.try_emplace(cause, static_cast<int32_t>(causes_.size() + 1));
  if (is_new) causes_.push_back(cause);
  return {place->second, !cause.left_out};
}

std::vector<Stain> GarbageTracker::stains_in(const TileRef& tile, CoreShadow& shadow, const Site* site,
                                             bool left_out) {
  std::vector<Stain> stains;
  if (tile.empty()) return stains;
  StainOrigin unwritten;
  for_each_stretch(shadow.spaces[tile.space], tile.region(),
                   [&](int64_t begin, int64_t end, const History& history) {
                     if (history.contents > kClean) stains_.append_part(history.contents, begin, end, stains);
                     if (history.contents != kUnwritten) return;
                     const Site* scratch_of = scratch_user(history);
                     if (unwritten.cause == 0 || causes_[unwritten.cause - 1].scratch_of != scratch_of)
                       unwritten = origin_of({site, scratch_of, tile.space, begin, left_out});
                     append(stains, {begin * kByteBits, end * kByteBits, unwritten});
                   });
  return stains;
}

bool GarbageTracker::concerns_table(const Region& table, Shadow& shadow) const {
  bool has_clean = false;
  bool has_stains = false;
  shadow.update(table, false, [&](int64_t, const History& history) {
    has_clean |= history.contents == kClean;
    has_stains |= history.contents > kClean;
  });
  return within_boxes_ || has_stains || !has_clean;
}

uint64_t GarbageTracker::fingerprint(const ExecutedOp& op, CoreShadow& own, CoreShadow& target) const {
  uint64_t bits = reinterpret_cast<uintptr_t>(op.site) + (run_.record.shape_taint != 0 ? 1 : 0);
  const auto add = [&](int64_t high, int32_t low) {
    bits = mix_bits(bits) ^ (static_cast<uint64_t>(high) << 32 | static_cast<uint32_t>(low));
  };
  const auto add_tile = [&](const TileRef& tile, CoreShadow& shadow, bool is_read) {
    add(tile.address, tile.leading);
    add(tile.row, tile.col);
    add(tile.rows, tile.cols);
    if (!is_read || tile.empty()) return;
    shadow.spaces[tile.space].update(tile.region(), false, [&](int64_t address, const History& history) {
      add(address, history.contents);
      if (history.contents == kUnwritten)
        bits = mix_bits(bits) ^ reinterpret_cast<uintptr_t>(scratch_user(history));
    });
  };
  for (int i = 0; i < op.source_count(); ++i) add_tile(op.source(i), own, true);
  for (int i = 0; i < op.destination_count(); ++i)
    add_tile(op.destination(i), target, within_boxes_ || op.traits->updated != 0);
  return bits;
}

const std::vector<Contents>& GarbageTracker::follow(const ExecutedOp& op, int32_t core, CoreShadow& own,
                                                    CoreShadow& target) {
  const uint64_t key = fingerprint(op, own, target);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  can_repeat_ = true;
  work_out(op, core, own, target);
  if (can_repeat_) known_[key] = contents_;
  return contents_;
}

void GarbageTracker::work_out(const ExecutedOp& op, int32_t core, CoreShadow& own, CoreShadow& target) {
  results_.clear();
  for (int i = 0; i < op.destination_count(); ++i) {
    Spoilt& result = results_.emplace_back(Spoilt{destination_lanes(op, i)});
    if ((op.traits->updated >> i & 1) == 0) continue;
    result.patches = patches_in(result.lanes, stains_in(op.destination(i), target, op.site, false));
    // Its indices may name just those lanes.
    if (op.work.cost_class == CostClass::Scatter)
      for (Patch& patch : result.patches) patch.origin = doubtful(patch.origin);
  }
  // A FIFO's slots come after the parameters, and hold plain rows.
  const GlobalRef& global = op.work.global;
  if (op.work.global_use != GlobalUse::None && global.buffer >= std::ssize(run_.arguments) &&
      op.work.cost_class == CostClass::Move && global.row_rank == 1 &&
      global.col_stride == size_of(global.element))
    follow_slot(op, own);
  else
    for (int i = 0; i < op.source_count(); ++i) follow_source(op, i, core, own);

  contents_.clear();
  for (Spoilt& result : results_) {
    StainedMemory memory;
    if (within_boxes_) keep_rest_of_boxes(op, result.lanes.tile, target, memory);
    memory.stain(result.lanes, std::move(result.patches));
    contents_.push_back(
        result.lanes.tile.empty() ? kClean : stains_.number_of(memory.stains_in(result.lanes.tile.region())));
  }
}

void GarbageTracker::follow_source(const ExecutedOp& op, int source, int32_t core, CoreShadow& own) {
  const std::vector<Stain> stains = stains_in(op.source(source), own, op.site, false);
  if (stains.empty()) return;
  const Flow flow = flow_of(op, source, 0);
  // Of a source that is all garbage, no choice is any good.
  const bool has_good_lanes = !cover(stains, op.source(source).region());
  if (flow == Flow::LookedUp && has_good_lanes) return follow_table(op, source, core, stains);
  Patches garbage = patches_in(source_lanes(op, source), stains);
  if (flow == Flow::Index || flow == Flow::Out) return report(op, flow, garbage);
  if (flow == Flow::Chosen && has_good_lanes) garbage = chosen_of(op, source, core, garbage);
  for (int i = 0; i < op.destination_count(); ++i) spread(op, source, i, garbage, results_[i].patches);
}

bool GarbageTracker::may_be_made_up(const TileRef& tile, int32_t core) {
  return run_.lineage.read(tile, core) != 0 || std::ranges::any_of(run_.arguments, &Argument::seeded);
}

void GarbageTracker::follow_table(const ExecutedOp& op, int source, int32_t core,
                                  std::span<const Stain> stains) {
  Spoilt& result = results_[0];
  can_repeat_ = false;
  const bool by_element = op.site->name == "pto.tgather" && op.source_count() == 2;
  if (!by_element || !run_.values) {
    missed_values_ = missed_values_ || by_element;
    // Tables often have room to spare, so only what an earlier op has spoilt counts.
    for (const Stain& stain : stains)
      if (causes_[stain.origin.cause - 1].site != op.site)
        result.patches.push_back(result.lanes.all(doubtful(stain.origin)));
    return;
  }
  const TileRef& table = op.source(source);
  const Region region = table.region();
  const int64_t size = size_of(table.element);
  const bool is_sure = !may_be_made_up(op.source(1 - source), core);
  const Matrix<int64_t> indices = integers_(op.source(1 - source), core);
  for (int64_t i = 0; i < indices.rows; ++i) {
    for (int64_t j = 0; j < indices.cols; ++j) {
      if (indices(i, j) < 0 || indices(i, j) >= region.end()) continue;
      const int64_t bit = (region.begin + indices(i, j) * size) * kByteBits;
      const auto stain = std::ranges::upper_bound(stains, bit, {}, &Stain::end);
      if (stain != stains.end() && stain->begin < bit + size * kByteBits)
        add_lane(result.patches, is_sure ? stain->origin : doubtful(stain->origin), i, j);
    }
  }
}

Patches GarbageTracker::chosen_of(const ExecutedOp& op, int source, int32_t core, const Patches& garbage) {
  can_repeat_ = false;
  if (!run_.values) {
    missed_values_ = true;
    return {};
  }
  const Matrix<int64_t> mask = integers_(op.source(0), core);
  const int64_t bits = int64_t{kByteBits} * size_of(op.source(0).element);
  const bool may_differ = run_.lineage.read(op.source(0), core) != 0;
  Patches chosen;
  for (const Patch& patch : garbage) {
    for (int64_t i = patch.top; i < std::min(patch.bottom, mask.rows); ++i) {
      for (int64_t j = patch.left; j < patch.right; ++j) {
        const bool is_set = j / bits < mask.cols && (mask(i, j / bits) >> j % bits & 1) != 0;
        if (is_set == (source == 1))
          add_lane(chosen, patch.origin, i, j);
        else if (may_differ)
          add_lane(chosen, doubtful(patch.origin), i, j);
      }
    }
  }
  return chosen;
}

void GarbageTracker::follow_slot(const ExecutedOp& op, CoreShadow& own) {
  const GlobalRef& global = op.work.global;
  const Lanes slot{
      {.address = global.offset,
       .leading = static_cast<int32_t>(global.row_dimensions[0].stride / size_of(global.element)),
       .rows = static_cast<int32_t>(global.rows),
       .cols = static_cast<int32_t>(global.cols),
       .element = global.element}};
  can_repeat_ = false;
  StainedMemory& memory = slots_[global.buffer];
  if (op.work.global_use == GlobalUse::Read) {
    results_[0].patches = patches_in(slot, memory.stains_in(slot.tile.region()));
    return;
  }
  if (op.work.global_use == GlobalUse::Write) memory.clean(slot.tile.region());
  memory.stain(slot, patches_in({op.source(0)}, stains_in(op.source(0), own, op.site, false)));
}

void GarbageTracker::keep_rest_of_boxes(const ExecutedOp& op, const TileRef& tile, CoreShadow& target,
                                        StainedMemory& result) {
  if (tile.empty()) return;
  for (const TileRef& rest : rest_of_boxes(tile)) {
    Patches kept = patches_in({rest}, stains_in(rest, target, op.site, true));
    for (Patch& patch : kept) patch.origin = doubtful(patch.origin);
    result.stain({rest}, std::move(kept));
  }
}

void GarbageTracker::report(const ExecutedOp& op, Flow flow, const Patches& garbage) {
  const std::string_view use = flow == Flow::Index                     ? "as an index"
                               : op.work.global_use != GlobalUse::None ? "to GM"
                               : op.site->op->info->has_result         ? "into a scalar"
                                                                       : "to its output";
  for (const Patch& patch : garbage) {
    const Cause& cause = causes_[patch.origin.cause - 1];
    const bool is_sure = patch.origin.is_sure;
    const auto message = [&] {
      const std::string bytes = fmt::format(
          "byte {} of {}, which {}", cause.address, kSpaceNames[cause.space],
          cause.scratch_of == nullptr ? "nothing has written"
                                      : fmt::format("{} on {} used as scratch", cause.scratch_of->name,
                                                    line_name(cause.scratch_of->where, op.site->where)));
      if (cause.site == op.site) return fmt::format("{} reads {}", op.site->name, bytes);
      return fmt::format("{} {} garbage {}: {} on {} {} {}", op.site->name, is_sure ? "takes" : "may take",
                         use, cause.site->name, line_name(cause.site->where, op.site->where),
                         cause.left_out ? "fills only a part of the box at" : "reads", bytes);
    };
    (is_sure ? run_.record.log : run_.record.warnings)
        .add(FaultKind::Uninitialised, op.site, cause.site == op.site ? nullptr : cause.site,
             is_sure && run_.record.shape_taint != 0, message);
  }
}

}  // namespace ptolab
