// The schedules of kernels without a product.
#include <algorithm>
#include <cmath>

#include "compiler/graph/share_loads.h"
#include "compiler/tiling/library.h"
#include "compiler/tiling/vector_body.h"
#include "models/estimate/baselines.h"
#include "support/arithmetic.h"

namespace ptolab::graphs {
namespace {

constexpr int64_t kMostRows = 4095;
constexpr int64_t kMostCols = 65535;
/// The narrowest tile that fills a vector instruction with f32, and the steps in which the baseline widens
/// one.
constexpr int64_t kLeastCols = 64;

/// Whether no reduction waits for another, and nothing that is stored runs along what they reduce.
bool is_reduced_in_one_sweep(const FusedKernel& kernel) {
  std::vector<bool> waits;
  for (const FusedValue& value : kernel.values) {
    const bool follows = std::ranges::any_of(value.operands, [&](int operand) { return waits[operand]; });
    if (follows && value.kind == ValueKind::Reduce) return false;
    waits.push_back(follows || value.kind == ValueKind::Reduce);
  }
  for (const auto& [value, access] : kernel.stores())
    for (size_t d = 0; d < kernel.domain.size(); ++d)
      if (kernel.reduced[d] && access.moves_along(d)) return false;
  return true;
}

class VectorTiler final : public Tiler {
  enum : size_t { kRows, kCols, kScan, kScatter, kBuffers, kCores, kOrder, kBypass, kLibrary };

 public:
  VectorTiler(const FusedKernel& kernel, const TilingContext& context)
      : kernel_(kernel),
        context_(context),
        chip_(context.chip),
        is_swept_once_(is_reduced_in_one_sweep(kernel)) {
    for (const Extent& length : kernel.domain)
      lengths_.push_back(std::max<int64_t>(length.evaluate(context.hints), 1));
    for (size_t d = 0; d < lengths_.size(); ++d)
      reduces_a_symbol_ = reduces_a_symbol_ || (kernel.reduced[d] && !kernel.domain[d].constant());
    const Element stored = kernel.values.back().element;
    const bool adds = kernel.scatter == MapOp::Add && size_of(stored) <= 4 && !is_unsigned(stored);
    const bool scans = kernel.has(ValueKind::Scan);
    knobs_ = {
        {"rows", scans ? "Steps of the scan in a tile" : "Rows of a tile; indices at a time for a gather",
         candidate_sizes(1, lengths_[kernel.row()], 1024), 1, kMostRows},
        {"cols", "Columns of a tile; longer rows are reduced in sweeps",
         candidate_sizes(kLeastCols, lengths_.back(), 32768), 1, kMostCols},
        scans ? word_knob("scan", "Add row after row, or all rows in doubling steps", {"serial", "doubling"},
                          true)
              : KnobRange{},
        adds ? word_knob("scatter", "Each core applies the updates to its own places, or all add atomically",
                         {"owner", "atomic"}, true)
             : KnobRange{},
        buffers_knob({1, 2, 3}),
        cores_knob(chip_.vector_cores),
        word_knob("order", "Cores take tiles in turn, or one run each", {"interleaved", "contiguous"}),
        word_knob("l2_bypass", "Load what is read once past L2", {"off", "on"}),
        suits_library_add(kernel) ? word_knob("library", "Use the hand-written kernel", {"off", "on"})
                                  : KnobRange{}};
    if (kernel.scatter && !adds) knobs_[kRows] = {};
    for_each_access(kernel, [&](const StridedAccess& access) {
      auto bytes = static_cast<double>(size_of(context.buffers[access.buffer].type.element));
      for (size_t d = 0; d < lengths_.size(); ++d)
        bytes *= access.strides[d] == 0 ? 1 : static_cast<double>(lengths_[d]);
      (kernel.stores_through(access) ? written_bytes_ : read_bytes_) += bytes;
    });
    if (gains_by_bypassing()) knobs_[kBypass].values = {1, 0};
  }

  std::optional<double> cycles(const Schedule& schedule) override {
    if (schedule[kLibrary] != 0) return cycles(like_library(schedule));
    const Priced& tile = priced(schedule);
    const int64_t buffers = buffers_of(schedule);
    if (buffers > tile.most_buffers) return std::nullopt;
    const auto slots = static_cast<double>(buffers);
    const auto loop = [&](Repeat repeat, double trips) {
      // S and V take turns. So do all pipes where each core picks out its own updates.
      Loop described{&tile.bodies[repeat],
                     trips,
                     picks_updates(schedule) ? ~0U : bit_of(Pipe::V) | bit_of(Pipe::S),
                     {1}};
      // Where rows are reduced and then stored, a single slot of its own is free for much of a trip, and
      // worth about half a second one.
      for (const Pipe pipe : {Pipe::MTE2, Pipe::MTE3})
        described.streams[pipe] = {buffers == 1 && tile.has_own_slots && !is_swept_once_
                                       ? 1 + (1 - tile.ledger->held_share(pipe)) / 2
                                       : slots};
      return described;
    };
    const LoopSummary summary{.items = loop(Repeat::EachItem, tile.items),
                              .steps = loop(Repeat::EachStep, tile.steps),
                              .once = &tile.bodies[Repeat::Once],
                              .launch = LoopLaunch{CoreKind::Vector, schedule[kCores], read_bytes_,
                                                   written_bytes_, schedule[kBypass] != 0, context_.launch}};
    // Of equal schedules, the one with the fewest slots wins.
    return estimate(summary, chip_).cycles + slots;
  }

  bool repeats_another(const Schedule& schedule) const override {
    if (schedule[kLibrary] != 0) return !is_plain(schedule, {kCores, kLibrary});
    if (picks_updates(schedule)) return schedule[kRows] > 1 || schedule[kOrder] != 0;
    return schedule[kOrder] != 0 && (schedule[kCores] == 1 || count(size_of_tile(schedule), false) <=
                                                                  static_cast<double>(schedule[kCores]));
  }

  Schedule greedy(const PartialSchedule& given) override {
    Schedule schedule = filled(given);
    schedule[kBuffers] = given[kBuffers].value_or(2);
    const auto widest = [&](size_t knob, int64_t unit, int64_t most) {
      if (given[knob] || knobs_[knob].values.empty()) return;
      int64_t low = 1;
      for (int64_t high = ceil_div(most, unit); low < high;) {
        const int64_t middle = (low + high + 1) / 2;
        schedule[knob] = std::min(middle * unit, most);
        if (cycles(schedule))
          low = middle;
        else
          high = middle - 1;
      }
      schedule[knob] = std::min(low * unit, most);
    };
    widest(kCols, kLeastCols, std::min(lengths_.back(), kMostCols));
    widest(kRows, 1, std::min(lengths_[kernel_.row()], kMostRows));
    if (!given[kCores]) climb_to_core_count(schedule);

    // The tail is evened out by the smallest tile that gives no core more tiles.
    const auto cores = static_cast<double>(schedule[kCores]);
    const auto turns = [&](const Schedule& other) {
      return std::ceil(count(size_of_tile(other), false) / cores);
    };
    const bool by_rows = !kernel_.reduced[kernel_.row()] && lengths_[kernel_.row()] > 1;
    const size_t knob = by_rows ? kRows : kCols;
    if (given[knob] || (!by_rows && kernel_.reduced.back())) return schedule;
    for (Schedule next = schedule;
         (next[knob] -= by_rows ? 1 : kLeastCols) > 0 && turns(next) == turns(schedule);)
      schedule = next;
    return schedule;
  }

  TiledKernel write(const Schedule& schedule, const std::string& name) override {
    TaskBuilder out(context_.buffers, chip_.arch);
    TiledTask task;
    if (schedule[kLibrary] != 0) {
      task = library_add(out, kernel_, name);
    } else {
      if (!write_body(out, schedule, expects_one_step(schedule)).peak_bytes(size_of_tile(schedule), 1, chip_))
        fail("cols={} is too many for this kernel, which transposes: a tile has at most {} rows",
             schedule[kCols], kMostRows);
      task = out.task(name, CoreKind::Vector);
      task.buffers = static_cast<int>(schedule[kBuffers]);
    }
    task.blocks = static_cast<int>(schedule[kCores]);
    TiledKernel tiled;
    tiled.tasks.push_back(std::move(task));
    return tiled;
  }

 private:
  /// The scan or scatter knob, and whether one step is expected.
  using Method = std::pair<int64_t, bool>;

  struct Priced {
    const TileLedger* ledger = nullptr;
    EnumArray<Repeat, LoopBody, 3> bodies;
    double items = 0;
    double steps = 0;
    int64_t most_buffers = 0;
    bool has_own_slots =
        false;  ///< Even with one buffer, what is loaded and stored shares no bytes with other tiles.
  };

  /// In a stream L2 is full of written lines, and each load through it waits for one to be written back. That
  /// is all that it does for a large input that is read once, in long runs, and by this kernel alone.
  bool gains_by_bypassing() const {
    double reduced = 1, whole = 1;
    for (size_t d = 0; d < lengths_.size(); ++d) {
      whole *= static_cast<double>(lengths_[d]);
      reduced *= kernel_.reduced[d] ? static_cast<double>(lengths_[d]) : 1;
    }
    const bool is_held = reduced == 1 || (kernel_.reduced.back() && reduced <= kLongestHeldRow);
    if (kernel_.is_indexed() || !(is_swept_once_ || is_held)) return false;
    bool gains = false;
    for (const FusedValue& value : kernel_.values) {
      const Access& access = value.access;
      if (value.kind != ValueKind::Load || access.strides.back() == 0) continue;
      if (!is_best_past_l2(context_, access.buffer, whole * size_of(value.element))) continue;
      bool is_whole = true;
      for (size_t d = 0; d < lengths_.size(); ++d)
        is_whole = is_whole && (lengths_[d] == 1 || access.strides[d] != 0);
      if (!is_whole) continue;
      if (access.buffer >= std::ssize(context_.readers) || context_.readers[access.buffer] > 1) return false;
      gains = true;
    }
    return gains;
  }

  Schedule like_library(Schedule schedule) const {
    constexpr int64_t kLibraryCols = 16384;
    schedule[kCols] = kLibraryCols;
    schedule[kBuffers] = 2;
    schedule[kLibrary] = 0;
    return schedule;
  }

  bool picks_updates(const Schedule& schedule) const { return kernel_.scatter && schedule[kScatter] == 0; }

  TileSize size_of_tile(const Schedule& schedule) const {
    const auto within = [&](int64_t size, size_t d) {
      return std::max<int64_t>(std::min(size, kernel_.domain[d].constant().value_or(size)), 1);
    };
    return {within(picks_updates(schedule) ? 1 : schedule[kRows], kernel_.row()),
            within(schedule[kCols], kernel_.col())};
  }

  double count(TileSize size, bool reduced) const {
    double tiles = 1;
    for (size_t d = 0; d < lengths_.size(); ++d)
      if (kernel_.reduced[d] == reduced)
        tiles *= static_cast<double>(ceil_div(lengths_[d], d == kernel_.row()   ? size.rows
                                                           : d == kernel_.col() ? size.cols
                                                                                : 1));
    return tiles;
  }

  static int64_t buffers_of(const Schedule& schedule) {
    return schedule[kBuffers] == kAutoBuffers ? 2 : schedule[kBuffers];
  }

  /// One step keeps more in UB than sweeps do, so a tile can be too large for it alone.
  bool expects_one_step(const Schedule& schedule) {
    return reduces_a_symbol_ && count(size_of_tile(schedule), true) == 1 &&
           buffers_of(schedule) <= priced(schedule, true).most_buffers;
  }

  TileLedger write_body(TaskBuilder& out, const Schedule& schedule, bool one_step) const {
    VectorWriter writer(out, size_of_tile(schedule));
    VectorBody(writer, kernel_,
               {schedule[kOrder] != 0, schedule[kBypass] != 0, static_cast<ScanMethod>(schedule[kScan]),
                schedule[kScatter] != 0, one_step})
        .write_kernel();
    return std::move(writer.ledger);
  }

  const Priced& priced(const Schedule& schedule) { return priced(schedule, expects_one_step(schedule)); }

  const Priced& priced(const Schedule& schedule, bool one_step) {
    const TileSize size = size_of_tile(schedule);
    const Method method{schedule[kScan] + schedule[kScatter], one_step};
    const auto [entry, added] = prices_.try_emplace({size, method});
    if (!added) return entry->second;
    // The code has the same ops for all tiles that agree in this.
    const auto covers = [&](int64_t side, size_t d) {
      return kernel_.domain[d] == side ? -1 : std::min<int64_t>(side, 2);
    };
    const bool halves_rows = kernel_.reduced[kernel_.row()] && !kernel_.has(ValueKind::Scan);
    const TileSize sort{schedule[kScan] != 0 || halves_rows ? size.rows : covers(size.rows, kernel_.row()),
                        covers(size.cols, kernel_.col()) * (kernel_.reduced.back() ? size.cols : 1)};
    auto ledger = ledgers_.find({sort, method});
    if (ledger == ledgers_.end()) {
      TaskBuilder out(context_.buffers, chip_.arch);
      ledger = ledgers_.emplace(std::pair(sort, method), write_body(out, schedule, one_step)).first;
    }
    Priced& tile = entry->second;
    tile.ledger = &ledger->second;
    const int64_t room = chip_.capacity[Space::UB];
    while (tile.most_buffers < kMostBuffers &&
           ledger->second.peak_bytes(size, tile.most_buffers + 1, chip_).value_or(room + 1) <= room)
      ++tile.most_buffers;
    if (tile.most_buffers == 0) return tile;
    tile.has_own_slots = ledger->second.peak_bytes(size, 1, chip_, true).value_or(room + 1) <= room;
    tile.items = count(size, false);
    tile.steps = count(size, true);
    for (const Repeat repeat : {Repeat::Once, Repeat::EachItem, Repeat::EachStep}) {
      std::vector<CountedWork> work = work_of(tile, repeat, size);
      // Every core looks at the indices of every update.
      if (repeat == Repeat::Once && picks_updates(schedule))
        work.push_back({{.cost_class = CostClass::ScalarAccess, .destination = {.rows = 1, .cols = 1}},
                        Pipe::S,
                        tile.items * static_cast<double>(kernel_.store.terms.size() + 1)});
      tile.bodies[repeat] = {work, chip_};
    }
    return tile;
  }

  std::vector<CountedWork> work_of(const Priced& tile, Repeat repeat, TileSize size) const {
    return tile.ledger->work(
        repeat, {std::min(size.rows, lengths_[kernel_.row()]), std::min(size.cols, lengths_.back())}, chip_,
        context_.hints);
  }

  double baseline_cycles(const Schedule& schedule) {
    const Priced& tile = priced(schedule);
    const double items = std::ceil(tile.items / static_cast<double>(schedule[kCores]));
    std::vector<CountedWork> all;
    for (const Repeat repeat : {Repeat::EachItem, Repeat::EachStep})
      for (const CountedWork& each : work_of(tile, repeat, size_of_tile(schedule)))
        all.emplace_back(each).count *= repeat == Repeat::EachStep ? items * tile.steps : items;
    return analytic_cycles(all, chip_, static_cast<int>(schedule[kCores]));
  }

  /// From all cores downwards, for as long as the objective improves; then only the cores with work.
  void climb_to_core_count(Schedule& schedule) {
    schedule[kCores] = chip_.vector_cores;
    for (Schedule fewer = schedule; (fewer[kCores] -= fewer[kCores] <= 4   ? 1
                                                      : fewer[kCores] < 16 ? 2
                                                                           : 4) > 0 &&
                                    baseline_cycles(fewer) < baseline_cycles(schedule);)
      schedule = fewer;
    const double items = count(size_of_tile(schedule), false);
    schedule[kCores] =
        static_cast<int64_t>(std::ceil(items / std::ceil(items / static_cast<double>(schedule[kCores]))));
  }

  const FusedKernel& kernel_;
  TilingContext context_;
  const Chip& chip_;
  bool is_swept_once_;
  std::vector<int64_t> lengths_;
  bool reduces_a_symbol_ = false;
  double read_bytes_ = 0;
  double written_bytes_ = 0;
  std::map<std::pair<TileSize, Method>, TileLedger> ledgers_;
  std::map<std::pair<TileSize, Method>, Priced> prices_;
};

}  // namespace

std::unique_ptr<Tiler> make_vector_tiler(const FusedKernel& kernel, const TilingContext& context) {
  if (kernel.has(ValueKind::Sort)) return make_sort_tiler(kernel, context);
  return std::make_unique<VectorTiler>(kernel, context);
}

}  // namespace ptolab::graphs
