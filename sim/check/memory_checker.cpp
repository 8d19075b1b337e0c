#include "sim/check/memory_checker.h"

namespace ptolab {
namespace {

std::string_view verb(const Touch& touch) {
  if (touch.marker) return "takes or frees";
  if (touch.library_scratch) return "overwrites, as hidden scratch,";
  return kUseVerbs[touch.use];
}

bool share_bytes(const TileRef& x, const TileRef& y) {
  if (x.space != y.space || x.empty() || y.empty()) return false;
  const Region a = x.region();
  const Region b = y.region();
  if (a.begin >= b.end() || b.begin >= a.end()) return false;
  for (int64_t i = 0, j = 0; i < a.count && j < b.count;) {
    const int64_t a_begin = a.begin + i * a.pitch;
    const int64_t b_begin = b.begin + j * b.pitch;
    if (a_begin + a.run <= b_begin)
      ++i;
    else if (b_begin + b.run <= a_begin)
      ++j;
    else
      return true;
  }
  return false;
}

/// Whether each element of `to` lies on its element of `from`, or for a narrowing op no later than it.
bool in_step(const TileRef& to, const TileRef& from) {
  if (to.address_of(0, 0) != from.address_of(0, 0)) return false;
  if (from.empty()) return true;
  const int64_t last_to = to.address_of(from.rows - 1, from.cols - 1);
  const int64_t last_from = from.address_of(from.rows - 1, from.cols - 1);
  return size_of(to.element) < size_of(from.element) ? last_to <= last_from : last_to == last_from;
}

/// In L1 the library writes only the padding, so it leaves alone what its own pipe is still loading.
bool pads_beside(const ExecutedOp& op, const Touch& earlier, const Touch& later, int64_t address) {
  const Work& work = op.work;
  if (work.cost_class != CostClass::FillPad || work.destination.space != Space::L1 ||
      work.sources[0].empty() || earlier.moment.core != later.moment.core || earlier.moment.pipe != op.pipe)
    return false;
  const Region valid = work.sources[0].region();
  return address >= valid.begin && address < valid.end() &&
         (valid.count == 1 || (address - valid.begin) % valid.pitch < valid.run);
}

/// Padding in place leaves the valid part of a tile alone. A load fills up its last 32 bytes, so that must
/// end with a whole block.
bool pads_only(const ExecutedOp& op) {
  const Work& work = op.work;
  if (work.cost_class != CostClass::FillPad || work.destination.space != Space::UB ||
      work.sources[0].empty() || op.traits->tile.def != &op_named("pto.tfillpad_inplace"))
    return false;
  const Region valid = work.sources[0].region();
  return valid.begin == work.destination.region().begin && valid.run % 32 == 0;
}

std::array<Region, 2> padding_of(const Work& work) {
  const Region valid = work.sources[0].region();
  return {Region::strided(valid.begin + valid.run, valid.pitch - valid.run, valid.pitch, valid.count - 1),
          Region::strided(valid.end(), work.destination.region().end() - valid.end(), 0, 1)};
}

bool is_table(const ExecutedOp& op, const Region& region) {
  for (int i = 0; i < op.source_count(); ++i)
    if (op.traits->tile.sources()[i].def->is_table && region == op.source(i).region()) return true;
  return false;
}

}  // namespace

MemoryChecker::MemoryChecker(RunState& run, bool ideal, GarbageTracker& garbage)
    : run_(run), chip_(run.executable.chip), ideal_(ideal), garbage_(garbage), caches_(run, ideal) {}

CoreShadow& MemoryChecker::shadow_of(int32_t core) {
  if (latest_ == nullptr || latest_core_ != core) {
    latest_ = &cores_[core];
    latest_core_ = core;
  }
  return *latest_;
}

std::string MemoryChecker::race_message(const Touch& earlier, const Touch& later,
                                        const std::string& place) const {
  const Pipe from = earlier.moment.pipe;
  const Pipe to = later.moment.pipe;
  const bool same_core = earlier.moment.core == later.moment.core;
  const Location here = later.site->where;
  const auto line = [&](const Touch& touch) {
    return line_name(touch.site->where, here, earlier.site->where);
  };
  const auto who = [&](const Touch& touch) {
    const std::string_view pipe = kPipeNames[touch.moment.pipe];
    return fmt::format(
        "{} on {} ({})", touch.site->name, line(touch),
        same_core ? std::string(pipe) : fmt::format("{}, {}", pipe, core_name(touch.moment.core)));
  };
  std::string remedy = "give the cores different bytes, or order them with a cross-core signal";
  if (same_core && has_flags(core_numbered(later.moment.core).kind, from, to))
    remedy =
        fmt::format("add {} after {} and its wait_flag before {}",
                    here.origin == nullptr
                        ? fmt::format("set_flag[<PIPE_{}>, <PIPE_{}>, ...]", kPipeNames[from], kPipeNames[to])
                        : fmt::format("set_flag(PIPE_{}, PIPE_{}, ...)", kPipeNames[from], kPipeNames[to]),
                    line(earlier), line(later));
  else if (same_core)
    remedy = fmt::format("add pto.barrier <PIPE_{}> between them", kPipeNames[from == to ? to : Pipe::All]);
  return fmt::format("{} {} {} while {}, which {} it, may still be running; {}", who(later), verb(later),
                     place, who(earlier), verb(earlier), remedy);
}

void MemoryChecker::report_tile_race(const Touch& earlier, const Touch& later, Space space,
                                     const Region& region, int64_t address) {
  const bool within_v = earlier.moment.core == later.moment.core && earlier.moment.pipe == Pipe::V &&
                        later.moment.pipe == Pipe::V;
  const std::string_view safeguard =
      within_v ? shadow_of(later.moment.core).vector_ops.safeguard(earlier.moment.time, region) : "";
  (safeguard.empty() ? run_.record.log : run_.record.warnings)
      .add(FaultKind::Race, later.site, earlier.site, false, [&] {
        const std::string place = fmt::format("byte {} of {}", address, kSpaceNames[space]);
        if (safeguard.empty()) return race_message(earlier, later, place);
        return fmt::format("{} {} {} with no pto.barrier <PIPE_V> since {} on {}, which {} it; {}",
                           later.site->name, verb(later), place, earlier.site->name,
                           line_name(earlier.site->where, later.site->where, earlier.site->where),
                           verb(earlier), safeguard);
      });
}

void MemoryChecker::check(const ExecutedOp& op, Moment moment, const Clock& known) {
  if (op.traits->cleans_cache) return caches_.invalidate(op.work.global, moment.core);
  check_tiles(op, moment, known);
  if (op.work.global_use != GlobalUse::None)
    check_global(op, moment, known);
  else if (op.pipe == Pipe::V || op.traits->accumulates)
    check_overlap(op);
}

void MemoryChecker::check_tiles(const ExecutedOp& op, Moment moment, const Clock& known) {
  CoreShadow& own = shadow_of(moment.core);
  CoreShadow& target = op.remote_subblock < 0 ? own : shadow_of(peer_of(moment.core, op.remote_subblock));
  const bool follows = !run_.record.hides_garbage();
  bool meets_garbage = follows && garbage_.concerns(op);
  const Contents* result = nullptr;
  if (op.pipe == Pipe::V && !chip_.vector_in_order) own.vector_ops.add(op.work, moment.time);
  const auto access = [&](TileRole role, Space space, const Region& region, const Touch& touch) {
    const bool overwrites = role != TileRole::Source && !touch.marker;
    if (meets_garbage && overwrites && result == nullptr)
      result = garbage_.follow(op, moment.core, own, target).data();
    const Contents written = role != TileRole::Destination ? kUnwritten
                             : result != nullptr           ? *result++
                                                           : kClean;
    Contents seen = kClean;
    Shadow& shadow = (role == TileRole::Destination ? target : own).spaces[space];
    shadow.update(region, overwrites, [&](int64_t address, History& history) {
      seen |= history.contents;
      history.add(touch, [&](const Touch& earlier) {
        if (unordered(earlier, touch, known) && !pads_beside(op, earlier, touch, address))
          report_tile_race(earlier, touch, space, region, address);
      });
      if (overwrites) history.contents = written;
    });
    if (role == TileRole::Source && seen != kClean && follows)
      meets_garbage |=
          !op.traits->reads_table || !is_table(op, region) || garbage_.concerns_table(region, shadow);
  };
  if (pads_only(op)) {
    for (const Region& region : padding_of(op.work))
      if (!region.empty())
        access(TileRole::Destination, Space::UB, region,
               {.moment = moment, .use = Use::Write, .site = op.site});
    return;
  }
  for_each_tile_access(op, chip_, moment, access);
  if (meets_garbage && result == nullptr) garbage_.follow(op, moment.core, own, target);
}

void MemoryChecker::check_global(const ExecutedOp& op, Moment moment, const Clock& known) {
  const GlobalRef& global = op.work.global;
  const std::vector<KernelParameter>& parameters = run_.executable.kernel.parameters;
  const bool is_parameter = static_cast<size_t>(global.buffer) < parameters.size();
  if (is_parameter && !run_.executable.written[global.buffer]) return;
  const Touch touch = global_touch(op, moment);
  Shadow& shadow = buffers_[global.buffer];
  const bool is_scalar =
      op.work.cost_class == CostClass::ScalarAccess && touch.use != Use::AtomicAdd && is_parameter;
  if (is_scalar) caches_.access(global, touch, known, shadow);
  global.for_each_region([&](const Region& region) {
    if (caches_.has_stores() && !is_scalar && touch.use != Use::Read)
      caches_.write_past(global.buffer, region, touch);
    shadow.update(region, touch.use == Use::Write, [&](int64_t address, History& history) {
      history.add(touch, [&](const Touch& earlier) {
        if (!unordered(earlier, touch, known)) {
          if (touch.use == Use::Read && ScalarCaches::is_scalar_store(earlier))
            caches_.read_stored(global.buffer, address, earlier, touch);
          return;
        }
        // Made-up addresses may meet where real ones would not.
        const bool provisional = (earlier.taint | touch.taint) != 0;
        run_.record.log.add(FaultKind::Race, op.site, earlier.site, provisional, [&] {
          const std::string buffer = is_parameter ? "%" + parameters[global.buffer].name : "a FIFO's slots";
          return race_message(earlier, touch, fmt::format("byte {} of {} in GM", address, buffer));
        });
      });
    });
  });
}

void MemoryChecker::check_overlap(const ExecutedOp& op) {
  const Work& work = op.work;
  const TileOp& tile = op.traits->tile;
  const auto report = [&](std::string_view problem) {
    run_.record.log.add(FaultKind::Overlap, op.site, nullptr, false,
                        [&] { return fmt::format("{} {}", op.site->name, problem); });
  };
  if (op.traits->accumulates) {
    if (chip_.arch == Arch::A2A3 && op.source_count() > 0 &&
        op.source(op.source_count() - 1) != work.destination)
      report("adds to its destination on A2/A3, so its accumulator must be the same storage");
    return;
  }
  // A5 keeps the steps of such an op in registers, so it writes no lane before it has read it.
  const bool in_registers = chip_.arch == Arch::A5 &&
                            (work.cost_class == CostClass::Unary || work.cost_class == CostClass::WithScalar);
  for (int i = 0; i < op.source_count(); ++i) {
    const TileRef& source = op.source(i);
    const OperandDef& operand = *tile.sources()[i].def;
    if (share_bytes(work.scratch, source)) report("overwrites its scratch tile, which overlaps a source");
    for (int j = 0; j < op.destination_count() && operand.in_place != InPlace::Tolerated; ++j) {
      const TileRef& destination = op.destination(j);
      if (!share_bytes(destination, source)) continue;
      const bool onto_itself = destination.region() == source.region() && in_step(destination, source);
      if (!tile.may_overwrite(i) && operand.in_place != InPlace::InStep && !(in_registers && onto_itself) &&
          !(operand.in_place == InPlace::OntoItself && onto_itself))
        report(fmt::format("cannot run in place, but its destination overlaps source {}", i + 1));
      else if (!in_step(destination, source))
        report(fmt::format("has a destination that overlaps source {} only in part", i + 1));
    }
  }
  for (int j = 0; j < op.destination_count(); ++j)
    if (share_bytes(work.scratch, op.destination(j)))
      report("overwrites its scratch tile, which overlaps its destination");
}

}  // namespace ptolab
