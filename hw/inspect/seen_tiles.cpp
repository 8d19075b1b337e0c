#include "hw/inspect/seen_tiles.h"

#include <ranges>

#include "hw/inspect/tracer.h"
#include "support/number_in.h"

namespace ptolab {
namespace {

constexpr int32_t kPrintedRows = 8, kPrintedCols = 16;
/// A large number in every float type.
constexpr uint8_t kOtherStaleByte = 0x7B;

bool is_print(const Op& op) { return op.info->call == CallStyle::Debug; }

void name_causes(const TracedOp& traced, Taint taint, SeenTile& seen) {
  for (size_t i = 0; i < traced.arguments.size(); ++i)
    if (const Argument& argument = traced.arguments[i]; !argument.given && (taint & taint_of(i)) != 0)
      (argument.seeded ? seen.made_up : seen.missing)
          .push_back(traced.task.compiled.kernel.parameters[i].name);
}

/// With the values of its first `rows` x `cols` elements.
SeenTile see_tile(const TracedOp& traced, TileRef tile, int32_t core, int32_t rows, int32_t cols) {
  SeenTile seen{traced.run, tile.rows, tile.cols};
  name_causes(traced, traced.state.lineage.read(tile, core), seen);
  tile.rows = std::min(tile.rows, rows);
  tile.cols = std::min(tile.cols, cols);
  seen.tensor = {tile.element,
                 {tile.rows, tile.cols},
                 std::string(static_cast<size_t>(tile.rows) * tile.cols * size_of(tile.element), '\0')};
  if (!tile.empty())
    gather_tile(traced.values.memory_of(core).space(tile.space), tile, seen.tensor.bytes.data());
  return seen;
}

SeenTile see_window(const TracedOp& traced) {
  const GlobalRef& global = traced.op.work.global;
  SeenTile seen{traced.run, global.rows, global.cols};
  name_causes(traced, traced.state.lineage.read(global) | traced.op.global_taint, seen);
  const int64_t rows = std::min<int64_t>(global.rows, kPrintedRows),
                cols = std::min<int64_t>(global.cols, kPrintedCols);
  const int64_t size = size_of(global.element);
  seen.tensor = {global.element, {rows, cols}, std::string(rows * cols * size, '\0')};
  for (int64_t k = 0; k < rows * cols; ++k)
    traced.state.memory.read(global.buffer, global.row_offset(k / cols) + k % cols * global.col_stride, size,
                             &seen.tensor.bytes[k * size]);
  return seen;
}

/// The rectangle around two pieces of one tile.
TileRef around(TileRef tile, const TileRef& piece) {
  const int32_t bottom = std::max(tile.row + tile.rows, piece.row + piece.rows);
  const int32_t right = std::max(tile.col + tile.cols, piece.col + piece.cols);
  tile.row = std::min(tile.row, piece.row);
  tile.col = std::min(tile.col, piece.col);
  tile.rows = bottom - tile.row;
  tile.cols = right - tile.col;
  return tile;
}

/// A5 pops a tile where it lies, so the instruction only marks the bytes of its slot, as a free does.
TileRef tile_in_slot(const TracedOp& traced) {
  const Op& op = *traced.op.site->op;
  if (op.code() != OpCode::Pop) return {};
  const Kernel& kernel = traced.task.compiled.kernel;
  const Type& type = kernel.program_for(core_numbered(traced.run.core).kind)->function.type_of(op.results[0]);
  if (type.kind != TypeKind::Tile) return {};
  TileRef tile = type.storage(kernel.arch);
  tile.address = traced.op.work.destination.address;
  if (type.tile.valid_rows != kDynamic) tile.rows = type.tile.valid_rows;
  if (type.tile.valid_cols != kDynamic) tile.cols = type.tile.valid_cols;
  return tile.region().end() <= traced.op.work.destination.region().end() ? tile : TileRef{};
}

class TileWatcher final : public Tracer {
 public:
  TileWatcher(const InspectedRun& run, const std::vector<TileChoice>& choices, int most_prints)
      : most_prints_(most_prints) {
    for (const TileChoice& choice : choices) watches.push_back({choice});
    trace_run(run, *this);
  }

  struct Watch {
    TileChoice choice;
    int64_t iterations = 0;  ///< That its line ran on its cores.
    std::optional<SeenTile> seen;
    TileRef tile;
  };
  std::vector<Watch> watches;
  SeenTiles found;

 private:
  void after(const TracedOp& traced) override {
    if (is_print(*traced.op.site->op)) print(traced);
    for (Watch& watch : watches)
      if (is_at(watch.choice, traced.run)) take(traced, watch);
  }

  void print(const TracedOp& traced) {
    if (int64_t& count = print_counts_[{traced.run.task, traced.run.where}]; count++ >= most_prints_) {
      ++found.omitted_prints;
      return;
    }
    const Work& work = traced.op.work;
    SeenTile& seen = found.prints.emplace_back(
        work.source_count == 0 && work.global.bytes() > 0
            ? see_window(traced)
            : see_tile(traced, work.sources[0], traced.run.core, kPrintedRows, kPrintedCols));
    const std::string_view format = traced.op.site->op->attributes.word("printFormat");
    seen.width = format.starts_with("width10") ? 10 : 8;
    seen.precision = format.empty() ? 4 : format.back() - '0';
  }

  static bool is_at(const TileChoice& choice, const OpRun& run) {
    if (run.where.line != choice.line || run.core / kCoresPerBlock != choice.block ||
        run.core % kCoresPerBlock != choice.core.value_or(run.core % kCoresPerBlock))
      return false;
    const std::string_view file = file_of(run.where);
    return choice.file.empty() ? file == file_of(calls_to(run.where)[0])
                               : file == choice.file || file.ends_with("/" + choice.file);
  }

  static void take(const TracedOp& traced, Watch& watch) {
    const Work& work = traced.op.work;
    const bool writes = !work.destination.empty();
    TileRef tile = writes ? work.destination : work.sources[0];
    if (writes && work.cost_class == CostClass::None) tile = tile_in_slot(traced);
    watch.iterations = std::max(watch.iterations, traced.run.iteration + 1);
    if (traced.run.iteration != watch.choice.iteration || tile.empty()) return;
    if (watch.seen && watch.seen->run.core < traced.run.core) return;
    if (watch.seen && watch.seen->run.order == traced.run.order && watch.tile.address == tile.address &&
        watch.tile.space == tile.space)
      tile = around(tile, watch.tile);
    watch.tile = tile;
    watch.seen = see_tile(traced, tile, writes ? traced.target() : traced.run.core, tile.rows, tile.cols);
  }

  int most_prints_;
  std::map<std::pair<int, Location>, int64_t> print_counts_;
};

[[noreturn]] void refuse_unseen(const TileWatcher::Watch& watch) {
  const TileChoice& choice = watch.choice;
  const std::string line =
      fmt::format("line {}{}", choice.line, choice.file.empty() ? "" : " of " + choice.file);
  const std::string cores =
      fmt::format("{}block {}", choice.core ? fmt::format("core {} of ", kBlockCoreNames[*choice.core]) : "",
                  choice.block);
  if (watch.iterations == 0) fail("{} runs no tile op on {}", cores, line);
  if (watch.iterations <= choice.iteration)
    fail("{} runs {} in iterations 0 to {}, so there is no iteration {}", cores, line, watch.iterations - 1,
         choice.iteration);
  fail("in iteration {} of {}, the op on {} touches no element of a tile", choice.iteration, cores, line);
}

/// `other` is the same tile in a run whose on-chip memory started with other bytes, if that came to it.
void mark_unwritten(SeenTile& seen, const SeenTile* other) {
  const size_t size = size_of(seen.tensor.element);
  const std::string& bytes = seen.tensor.bytes;
  const bool is_like = other != nullptr && other->tensor.bytes.size() == bytes.size();
  for (size_t i = 0; i < seen.unwritten.size(); ++i)
    seen.unwritten[i] = !is_like || bytes.compare(i * size, size, other->tensor.bytes, i * size, size) != 0;
}

class StoreFinder final : public Tracer {
 public:
  StoreFinder(int parameter, int64_t offset) : parameter_(parameter), offset_(offset) {}

  std::optional<OpRun> store;

 private:
  void after(const TracedOp& traced) override {
    if (traced.op.work.global_use <= GlobalUse::Read || traced.parameter() != parameter_) return;
    traced.op.work.global.for_each_region([&](const Region& region) {
      if (offset_ >= region.begin && offset_ < region.end() &&
          (region.count == 1 || (offset_ - region.begin) % region.pitch < region.run))
        store = traced.run;
    });
  }

  int parameter_;
  int64_t offset_;
};

}  // namespace

TileChoice parse_tile_choice(std::string_view text) {
  TileChoice choice;
  std::set<std::string_view> keys;
  for (const auto words : std::views::split(text, ',')) {
    const std::string_view part(words.begin(), words.end());
    const std::string_view key = part.substr(0, part.find(':'));
    const std::string_view value = part.substr(std::min(key.size() + 1, part.size()));
    if (!keys.insert(key).second) fail("'{}' names the {} twice", text, key);
    const auto number = [&](int least) {
      const std::optional<int> parsed = number_in<int>(value);
      if (!parsed || *parsed < least)
        fail("the {} in '{}' must be a whole number from {} on", key, text, least);
      return *parsed;
    };
    if (key == "line")
      choice.line = number(1);
    else if (key == "iteration")
      choice.iteration = number(0);
    else if (key == "block")
      choice.block = number(0);
    else if (key == "file" && !value.empty())
      choice.file = value;
    else if (key == "core" && kBlockCoreNames.find(value))
      choice.core = kBlockCoreNames.find(value);
    else
      fail(
          "a tile is named as line:N[,iteration:N][,block:N][,core:cube|vector0|vector1][,file:NAME], but "
          "'{}' has '{}'",
          text, part);
  }
  return choice;
}

bool has_prints(const TaskGraph& graph) {
  return std::ranges::any_of(graph.tasks,
                             [](const Task& task) { return any_op(task.compiled.kernel, is_print); });
}

SeenTiles see_tiles(const InspectedRun& run, const std::vector<TileChoice>& choices, int most_prints) {
  TileWatcher first(run, choices, most_prints);
  SeenTiles& found = first.found;
  for (TileWatcher::Watch& watch : first.watches) {
    if (!watch.seen) refuse_unseen(watch);
    found.chosen.push_back(std::move(*watch.seen));
  }
  for (std::vector<SeenTile>* list : {&found.prints, &found.chosen})
    for (SeenTile& seen : *list)
      seen.unwritten.resize(seen.tensor.bytes.size() / size_of(seen.tensor.element));
  if (choices.empty() &&
      std::ranges::all_of(found.prints, [](const SeenTile& seen) { return !seen.missing.empty(); }))
    return std::move(found);

  RunRequest stale = run.request;
  stale.stale_byte = kOtherStaleByte;
  const TileWatcher second({run.graph, run.chip, stale}, choices, most_prints);
  for (size_t i = 0; i < found.prints.size(); ++i)
    mark_unwritten(found.prints[i], i < second.found.prints.size() ? &second.found.prints[i] : nullptr);
  for (size_t i = 0; i < choices.size(); ++i) {
    const std::optional<SeenTile>& other = second.watches[i].seen;
    mark_unwritten(found.chosen[i], other ? &*other : nullptr);
  }
  return std::move(found);
}

std::optional<OpRun> last_store(const InspectedRun& run, int parameter, int64_t offset) {
  StoreFinder finder(parameter, offset);
  trace_run(run, finder);
  return finder.store;
}

}  // namespace ptolab
