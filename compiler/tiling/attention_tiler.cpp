// The schedules of attention.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/ir/tile_op.h"
#include "compiler/tiling/attention_body.h"
#include "compiler/tiling/cube_work.h"
#include "compiler/tiling/tiler.h"
#include "models/chip/core_ratio.h"
#include "models/estimate/loop_estimate.h"

namespace ptolab::graphs {
namespace {

/// A row reduction in f16 gives whole blocks of 16 rows, on each of two cores.
constexpr int64_t kLeastChunk = 16;
constexpr int64_t kQueryUnit = kLeastChunk * kVectorCoresPerBlock;

class AttentionTiler final : public Tiler {
  enum : size_t { kRows, kKeys, kSplit, kLead, kBuffers, kCores, kBypass };

 public:
  AttentionTiler(const FusedKernel& kernel, const TilingContext& context)
      : kernel_(kernel),
        steps_(kernel.attention.value()),
        context_(context),
        chip_(context.chip),
        element_(context.buffers[steps_.q.buffer].type.element),
        bytes_(size_of(element_)),
        queries_(length_of(kernel.domain[kernel.row()])),
        keys_(length_of(steps_.keys)),
        depth_(padded_head(steps_.depth)),
        width_(padded_head(kernel.domain.back())) {
    for (size_t d = 0; d < kernel.row(); ++d) {
      heads_ *= length_of(kernel.domain[d]);
      key_heads_ *= steps_.k.strides[d] == 0 ? 1 : length_of(kernel.domain[d]);
    }
    std::vector<int64_t> splits =
        candidate_sizes(1, std::min<int64_t>(keys_ / 256, 2 * chip_.cube_cores / heads_), chip_.cube_cores);
    std::vector<int64_t> steps{32};
    while (steps.back() < std::min<int64_t>(keys_, 1024)) steps.push_back(2 * steps.back());
    std::erase_if(steps, [&](int64_t keys) { return keys < std::min<int64_t>(steps.back(), 128); });
    knobs_ = {{"tile_q", "Queries that a block takes at a time",
               candidate_sizes(kQueryUnit, round_up(queries_, kQueryUnit), 256), kQueryUnit, 512, kQueryUnit},
              {"step_keys", "Keys in one step of the running softmax", steps, 32, 2048, 32},
              {"split_keys", "Parts of the keys on different cores, joined by a second task", splits, 1, 64},
              {"stage_lead",
               "Steps by which the scores run ahead of the weighted values",
               {2, 1, 3},
               0,
               4,
               1,
               {},
               false},
              buffers_knob({kAutoBuffers}),
              cores_knob(chip_.cube_cores),
              word_knob("l2_bypass", "Load keys and values past L2", {"off", "on"})};
    // Those sizes may lack one that all of a group's vector cores can share.
    std::vector<int64_t>& tiles = knobs_[kRows].values;
    if (const int64_t shared = std::lcm(kQueryUnit, kLeastChunk * vector_cores_per_cube(chip_));
        shared < tiles.back() && !std::ranges::binary_search(tiles, shared))
      tiles.insert(std::ranges::lower_bound(tiles, shared), shared);
    if (heads_ == key_heads_ && queries_ <= kQueryUnit &&
        is_best_past_l2(context, steps_.k.buffer, real(heads_ * keys_ * depth_ * bytes_)))
      knobs_[kBypass].values = {1, 0};
  }

  std::optional<double> cycles(const Schedule& schedule) override {
    const AttentionChoices choices = choices_of(schedule);
    if (!fits(choices)) return {};
    const int64_t rows = std::min(choices.rows, queries_), tiles = ceil_div(queries_, choices.rows);
    // Under a causal mask, the mean item sees half of the keys that not all of them see.
    const int64_t seen =
        steps_.form.diagonal
            ? std::min(keys_, (queries_ + rows) / 2 + steps_.form.diagonal->evaluate(context_.hints))
            : keys_;
    const int64_t share =
        std::min(seen, ceil_div(ceil_div(seen, choices.slice), choices.split) * choices.slice);
    const double steps = steps_.form.diagonal ? real(share + choices.keys / 2) / real(choices.keys)
                                              : real(ceil_div(share, choices.keys));
    const int64_t keys =
        std::min(choices.keys, round_up(static_cast<int64_t>(std::ceil(real(share) / steps)), 16));
    const int64_t items = heads_ * tiles * choices.split;
    const double per_item = std::max(steps, 1.0);
    const LoopBody cube(cube_work(choices, rows, keys, per_item), chip_),
        vector(vector_work(choices, std::min(rows, choices.rows / choices.vector_cores), keys), chip_);
    // One loop runs through the steps of all a block's items, and the block with the most items ends last.
    const int64_t rounds = ceil_div(items, std::min<int64_t>(choices.cores, chip_.cube_cores));
    const int64_t busy_cores = ceil_div(items, rounds);
    LoopSummary summary{
        .items = {&cube, real(rounds * busy_cores) * per_item, bit_of(Pipe::M)},
        .follower = {&vector, 1, bit_of(Pipe::V)},
        .launch =
            LoopLaunch{CoreKind::Cube, busy_cores,
                       real((key_heads_ * keys_ * (depth_ + width_) + heads_ * queries_ * depth_) * bytes_),
                       real(heads_ * queries_ * width_ * bytes_), false, context_.launch}};
    // Without a second set of panels, a load waits for the last slices of the one before.
    constexpr double kAwaitedSlices = 0.15;
    const bool has_two_sets =
        2 * choices.keys * (depth_ + width_ + choices.rows) * bytes_ + choices.rows * depth_ * bytes_ <=
        chip_.capacity[Space::L1];
    const double waits = has_two_sets ? 0 : kAwaitedSlices * real(rounds) * per_item * cube.busy[Pipe::MTE1];
    // Of launches with as many rounds, the narrowest starts soonest, and the widest has the lightest last
    // round.
    const double spare = real(std::abs((rounds > 3 ? chip_.cube_cores : busy_cores) - choices.cores));
    return estimate(summary, chip_).cycles + waits + spare +
           (choices.split > 1 ? merging_for(choices).cycles : 0);
  }

  bool repeats_another(const Schedule&) const override { return false; }

  Schedule greedy(const PartialSchedule& given) override {
    Schedule schedule = filled(given);
    for (const size_t knob : {kKeys, kRows})
      for (Schedule next = schedule;
           const int64_t value : given[knob] ? std::vector<int64_t>{} : knobs_[knob].values)
        if (next[knob] = value; fits(choices_of(next))) schedule = next;
    const int64_t items = heads_ * ceil_div(queries_, schedule[kRows]) * schedule[kSplit];
    schedule[kCores] = given[kCores].value_or(ceil_div(items, ceil_div(items, int64_t{chip_.cube_cores})));
    return schedule;
  }

  TiledKernel write(const Schedule& schedule, const std::string& name) override {
    AttentionChoices choices = choices_of(schedule);
    choices.cores = std::min<int64_t>(choices.cores, chip_.cube_cores);
    TiledKernel tiled{attention_scratch(kernel_, element_, choices)};
    std::vector<GraphParameter> buffers = context_.buffers;
    buffers.insert(buffers.end(), tiled.scratch.begin(), tiled.scratch.end());
    TaskBuilder out(buffers, chip_.arch);
    write_attention(out, kernel_, choices, static_cast<int>(context_.buffers.size()));
    TiledTask& task = tiled.tasks.emplace_back(out.task(name, std::nullopt));
    task.blocks = static_cast<int>(schedule[kCores]);
    task.buffers = static_cast<int>(schedule[kBuffers]);
    task.lead = static_cast<int>(schedule[kLead]);
    if (choices.split == 1) return tiled;
    const Merging& merging = merging_for(choices);
    tiled.tasks.push_back(merging.tiler->write(merging.schedule, name + "_merge").tasks[0]);
    return tiled;
  }

 private:
  struct Merging {
    FusedKernel kernel;
    std::vector<GraphParameter> buffers;
    std::unique_ptr<Tiler> tiler;
    Schedule schedule;
    double cycles = 0;
  };

  int64_t length_of(const Extent& extent) const {
    return std::max<int64_t>(extent.evaluate(context_.hints), 1);
  }

  AttentionChoices choices_of(const Schedule& schedule) const {
    // As many of the group's vector cores as can have equal shares of whole chunks.
    int sharing = vector_cores_per_cube(chip_);
    while (schedule[kRows] / kLeastChunk % sharing != 0) --sharing;
    AttentionChoices choices{schedule[kRows],           schedule[kKeys],  128,
                             schedule[kRows] / sharing, schedule[kSplit], schedule[kCores]};
    choices.vector_cores = sharing;
    // Two of each tile of a slice fit in L0.
    const auto is_too_wide = [&](int64_t slice) {
      return 2 * slice * std::max({depth_, width_, choices.rows}) * bytes_ > chip_.capacity[Space::L0B] ||
             2 * slice * choices.rows * 4 > chip_.capacity[Space::L0C];
    };
    while (choices.slice > 16 && (is_too_wide(choices.slice) || choices.keys % choices.slice != 0))
      choices.slice /= 2;
    const int64_t half = choices.chunk;
    while (choices.chunk > kLeastChunk &&
           (half % choices.chunk != 0 || choices.chunk * choices.keys * 4 > chip_.capacity[Space::UB] / 6))
      choices.chunk -= kLeastChunk;
    // Slots come back singly from three, and in fours from eight.
    choices.slots = schedule[kLead] <= 2 ? 3 : 8;
    choices.bypasses_l2 = schedule[kBypass] != 0;
    return choices;
  }

  bool fits(const AttentionChoices& choices) const {
    const int64_t sum = choices.rows / choices.vector_cores * width_ * 4,
                  chunk = choices.chunk * choices.keys;
    // Scores twice, their exponentials, the weights and the scratch of a reduction.
    const int64_t softmax = chunk * (2 * size_of(score_element(kernel_, element_)) + 4 +
                                     (element_ == Element::F32 ? 0 : bytes_) + 2);
    // The keys' panel can take the place of the values'.
    const int64_t panels =
        (choices.keys * (std::max(depth_, width_) + choices.rows) + choices.rows * depth_) * bytes_;
    return panels <= chip_.capacity[Space::L1] &&
           choices.rows * depth_ * bytes_ <= chip_.capacity[Space::L0A] &&
           choices.rows * width_ * 4 <= chip_.capacity[Space::L0C] &&
           sum + std::max(softmax, sum * 3 / 2) <= chip_.capacity[Space::UB] - chip_.library_scratch_bytes;
  }

  static GmLines dense_lines(Element element, int64_t rows, int64_t cols) {
    return {element, rows, cols, cols * size_of(element)};
  }

  static CountedWork copy_of(Pipe pipe, const TileRef& tile, double count) {
    const bool reads = pipe == Pipe::MTE2;
    return {{.cost_class = CostClass::Move,
             .global_use = reads ? GlobalUse::Read : GlobalUse::Write,
             .source_count = static_cast<uint8_t>(reads ? 0 : 1),
             .destination = tile,
             .sources = {tile},
             .global = window_of(dense_lines(tile.element, tile.rows, tile.cols))},
            pipe,
            count};
  }

  /// Of one of an item's `steps`.
  std::vector<CountedWork> cube_work(const AttentionChoices& choices, int64_t rows, int64_t keys,
                                     double steps) const {
    const int64_t slice = std::min(choices.slice, keys), boxes = round_up(rows, 16);
    const double slices = real(keys) / real(slice);
    const auto heads_at = [&](const Extent& step, int64_t count, int64_t size) {
      return GmLines{element_, count, size, std::max(length_of(step), size) * bytes_};
    };
    const TileRef q = dense_tile(Space::L0A, element_, boxes, depth_),
                  k = dense_tile(Space::L0B, element_, depth_, slice),
                  p = dense_tile(Space::L0A, element_, boxes, slice),
                  v = dense_tile(Space::L0B, element_, slice, width_);
    return {panel_load(chip_, heads_at(steps_.q.strides[kernel_.row()], rows, depth_), 1 / steps),
            panel_load(chip_, heads_at(steps_.k_step, keys, depth_), 1),
            slice_move(q, 1),
            slice_move(k, slices),
            multiplication(chip_, q, k, slices),
            sum_store({score_element(kernel_, element_), rows, slice,
                       choices.keys * size_of(score_element(kernel_, element_))},
                      slices),
            panel_load(chip_, heads_at(steps_.v_step, keys, width_), 1),
            panel_load(chip_, dense_lines(element_, rows, keys), 1),
            slice_move(p, slices),
            slice_move(v, slices),
            multiplication(chip_, p, v, slices),
            sum_store(dense_lines(Element::F32, rows, width_), 1)};
  }

  /// Of one step, on one core.
  std::vector<CountedWork> vector_work(const AttentionChoices& choices, int64_t rows, int64_t keys) const {
    const int64_t chunk = std::min(choices.chunk, rows);
    const double chunks = real(ceil_div(rows, chunk));
    const TileRef narrow = dense_tile(Space::UB, score_element(kernel_, element_), chunk, keys),
                  wide = dense_tile(Space::UB, Element::F32, chunk, keys);
    const TileRef sum = dense_tile(Space::UB, Element::F32, rows, width_),
                  numbers = dense_tile(Space::UB, Element::F32, 1, rows);
    std::vector work{copy_of(Pipe::MTE2, narrow, chunks * real(1 + std::ssize(steps_.masks))),
                     copy_of(Pipe::MTE2, sum, 1),
                     copy_of(Pipe::MTE3, dense_tile(Space::UB, element_, chunk, keys), chunks)};
    // If the last tile of queries is not whole, no tile has a fixed shape, and the library takes its slower
    // paths.
    constexpr double kCostOfRaggedRows = 1.15;
    const double slowdown = queries_ % choices.rows != 0 ? kCostOfRaggedRows : 1;
    const auto add = [&](std::string_view name, const TileRef& tile, double count) {
      Work op = work_of(op_named(name));
      op.destination = op.scratch = tile;
      op.sources.fill(tile);
      work.push_back({op, Pipe::V, count * slowdown, true});
    };
    add("pto.tmuls", narrow, chunks * real(1 + std::ssize(steps_.masks)));
    add("pto.trowmax", narrow, chunks);
    // The difference from the maximum, and the two conversions, take about as long as a sum each.
    add("pto.tadd", wide, chunks * (element_ == Element::F32 ? 1 : 3));
    add("pto.texp", wide, chunks);
    add("pto.trowsum", wide, chunks);
    add("pto.tadd", sum, 2);
    add("pto.tadd", numbers, 6 + 4 * chunks);
    return work;
  }

  const Merging& merging_for(const AttentionChoices& choices) {
    const auto [entry, added] = mergings_.try_emplace(choices.split);
    Merging& merging = entry->second;
    if (!added) return merging;
    merging.kernel = merging_kernel(kernel_, choices.split, static_cast<int>(context_.buffers.size()));
    merging.buffers = context_.buffers;
    std::ranges::copy(attention_scratch(kernel_, element_, choices), std::back_inserter(merging.buffers));
    merging.tiler =
        make_vector_tiler(merging.kernel, {chip_, merging.buffers, context_.hints, context_.launch});
    merging.schedule = merging.tiler->cheapest(PartialSchedule(merging.tiler->knobs().size()), 1)[0];
    merging.cycles = merging.tiler->cycles(merging.schedule).value_or(HUGE_VAL);
    return merging;
  }

  const FusedKernel& kernel_;
  const AttentionSteps& steps_;
  TilingContext context_;
  const Chip& chip_;
  Element element_;
  int64_t bytes_, queries_, keys_, depth_, width_;
  int64_t heads_ = 1, key_heads_ = 1;
  std::map<int64_t, Merging> mergings_;
};

}  // namespace

std::unique_ptr<Tiler> make_attention_tiler(const FusedKernel& kernel, const TilingContext& context) {
  return std::make_unique<AttentionTiler>(kernel, context);
}

}  // namespace ptolab::graphs
