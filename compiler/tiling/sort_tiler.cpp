// Sorts rows with the vector unit's instructions: runs of 32, and then four runs into one, again and again.
#include <limits>

#include "compiler/graph/sorting.h"
#include "compiler/tiling/tile_ledger.h"
#include "compiler/tiling/tiler.h"

namespace ptolab::graphs {
namespace {

class SortTiler final : public Tiler {
  enum : size_t { kRows, kBuffers, kCores };

 public:
  SortTiler(const FusedKernel& kernel, const TilingContext& context)
      : kernel_(kernel),
        context_(context),
        rows_(std::max<int64_t>(kernel.domain[0].evaluate(context.hints), 1)),
        width_(kernel.domain[1].evaluate({})),
        span_(sorted_span(width_)),
        stored_(kernel.store.strides[0].evaluate({})) {
    const int64_t most_rows = kMostSortedAtOnce / span_;
    knobs_ = {{"rows", "Rows that are sorted at a time", candidate_sizes(1, rows_, most_rows), 1, most_rows},
              buffers_knob({1, 2}),
              cores_knob(context.chip.vector_cores)};
  }

  std::optional<double> cycles(const Schedule& schedule) override {
    const int64_t rows = schedule[kRows];
    std::vector<CountedWork> work;
    const auto note = [&](std::string_view name, size_t tiles, TileSize size) {
      TileLedger ledger;
      ledger.note_cost({&op_named(name), std::vector<TileForm>(tiles, {kWhole}), size.cols});
      work.push_back(ledger.work(Repeat::Once, size, context_.chip, context_.hints).at(0));
    };
    note("pto.tload", 1, {rows, width_});
    note("pto.tsort32", 3, {1, rows * span_});
    for (int64_t run = kSortedRunLength; run < span_; run *= 4)
      note("pto.tmrgsort", 2, {1, 2 * rows * span_});
    note("pto.tstore", 1, {rows, stored_});
    const LoopBody body(work, context_.chip);
    const double slots = schedule[kBuffers] == 1 ? 1 : 2;
    Loop items{&body, static_cast<double>(ceil_div(rows_, rows)), bit_of(Pipe::V), {1}};
    items.streams[Pipe::MTE2] = items.streams[Pipe::MTE3] = {slots};
    const double column_bytes = static_cast<double>(rows_) * size_of(Element::F32);
    const LoopLaunch launch{CoreKind::Vector,
                            schedule[kCores],
                            column_bytes * static_cast<double>(width_),
                            column_bytes * static_cast<double>(stored_),
                            false,
                            context_.launch};
    const LoopBody nothing;
    return estimate({.items = items, .once = &nothing, .launch = launch}, context_.chip).cycles + slots;
  }

  bool repeats_another(const Schedule&) const override { return false; }
  Schedule greedy(const PartialSchedule& given) override { return cheapest(given, 1)[0]; }

  TiledKernel write(const Schedule& schedule, const std::string& name) override {
    TaskBuilder out(context_.buffers, context_.chip.arch);
    const TiledAxis axis{out.extent(kernel_.domain[0]), schedule[kRows]};
    const int64_t count = axis.piece * span_;
    const Operand tags = out.tile("tags", Element::U32, {Space::UB}, 1, count, 1, count);
    const Operand all_tags = out.pointer(kernel_.values[1].access.buffer, false);
    out.op("pto.tload", {out.matrix_window(all_tags, {.stride = count}, {count, 1, 0, count}), tags});
    const Index block = out.core_number("pto.get_block_idx");
    out.loop("item", block, axis.count(), out.core_number("pto.get_block_num"),
             [&](const Index& item) { write_item(out, axis, item * axis.piece, tags); });
    TiledKernel tiled;
    TiledTask& task = tiled.tasks.emplace_back(out.task(name, CoreKind::Vector));
    task.buffers = static_cast<int>(schedule[kBuffers]);
    task.blocks = static_cast<int>(schedule[kCores]);
    return tiled;
  }

 private:
  /// The rows of a tile follow each other, so one instruction serves them all.
  void write_item(TaskBuilder& out, const TiledAxis& axis, const Index& first, const Operand& tags) const {
    const Index rows = axis.size_at(first);
    const auto window = [&](const StridedAccess& access, bool stores, int64_t cols) {
      return out.matrix_window(out.pointer(access.buffer, stores), {axis.length, cols, first, rows},
                               {cols, 1, 0, cols});
    };
    const auto viewed = [&](const Operand& tile, int64_t height, int64_t width, const Index& valid_rows,
                            const Index& valid_cols) {
      const TileType type{Space::UB, static_cast<int>(height), static_cast<int>(width), kDynamic, kDynamic};
      const Operand view =
          out.define("seen", {TypeKind::Tile, tile.type().element, type}, "pto.treshape", {tile});
      out.op("pto.set_validshape", {view, valid_rows, valid_cols});
      return view;
    };
    const auto new_pairs = [&] {
      return out.tile("pairs", Element::F32, {Space::UB}, 1, 2 * axis.piece * span_, 1, rows * (2 * span_));
    };
    const Operand keys = out.tile("keys", Element::F32, {Space::UB}, axis.piece, span_, rows, span_);
    if (width_ < span_)
      out.op("pto.texpands",
             {out.number(Element::F32, as_word(-std::numeric_limits<double>::infinity())), keys});
    out.op("pto.tload",
           {window(kernel_.values[0].access, false, width_), viewed(keys, axis.piece, span_, rows, width_)});
    Operand pairs = new_pairs();
    // PTO's CPU mode sorts nothing unless there are just as many valid tags as keys.
    const auto in_line = [&](const Operand& tile) {
      return viewed(tile, 1, axis.piece * span_, 1, rows * span_);
    };
    out.op("pto.tsort32", {in_line(keys), in_line(tags), pairs});
    for (int64_t run = kSortedRunLength; run < span_; run *= 4) {
      const Operand merged = new_pairs();
      out.op("pto.tmrgsort", {pairs, out.constant(Element::I32, 2 * run), merged});
      pairs = merged;
    }
    out.op("pto.tstore",
           {viewed(pairs, axis.piece, 2 * span_, rows, stored_), window(kernel_.store, true, stored_)},
           {{kApartAttribute}});
  }

  const FusedKernel& kernel_;
  TilingContext context_;
  int64_t rows_;
  int64_t width_;
  int64_t span_;
  int64_t stored_;  ///< Words of a row.
};

}  // namespace

std::unique_ptr<Tiler> make_sort_tiler(const FusedKernel& kernel, const TilingContext& context) {
  return std::make_unique<SortTiler>(kernel, context);
}

}  // namespace ptolab::graphs
