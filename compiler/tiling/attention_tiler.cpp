// The schedules of attention.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/ir/tile_op.h"
#include "compiler/tiling/attention_body.h"
#include "compiler/tiling/cube_tiles.h"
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
        is_best_past_l2(context, steps_.k.buffer, as_double(heads_ * keys_ * depth_ * bytes_)))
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
    const double steps = steps_.form.diagonal ? as_double(share + choices.keys / 2) / as_double(choices.keys)
                                              : as_double(ceil_div(share, choices.keys));
    const int64_t keys =
        std::min(choices.keys, round_up(static_cast<int64_t>(std::ceil(as_double(share) / steps)), 16));
    const int64_t items = heads_ * tiles * choices.split;
    const double per_item = std::max(steps, 1.0);
    const LoopBody cube(cube_work(choices, rows, keys, per_item), chip_),
        vector(vector_work(choices, std::min(rows, choices.rows / choices.vector_cores), keys), chip_);
    LoopSummary summary{
        .items = {&cube, as_double(items), bit_of(Pipe::M)},
        .follower = {&vector, per_item, bit_of(Pipe::V)},
        .launch = LoopLaunch{
            CoreKind::Cube, choices.cores,
            as_double((key_heads_ * keys_ * (depth_ + width_) + heads_ * queries_ * depth_) * bytes_),
            as_double(heads_ * queries_ * width_ * bytes_), false, context_.launch}};
    const double pipelined = estimate(summary, chip_).cycles;
    // The first step passes through both kinds of core with nothing beside it.
    const double filling = estimate({.items = {&vector, 1, bit_of(Pipe::V), {1}}}, chip_).cycles +
                           estimate({.items = {&cube, 1, bit_of(Pipe::M)}}, chip_).cycles / per_item;
    return pipelined + filling + (choices.split > 1 ? merging_for(choices).cycles : 0);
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

  static double as_double(int64_t value) { return static_cast<double>(value); }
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
    const int64_t softmax =
        chunk * (2 * size_of(score_element(element_)) + 4 + (element_ == Element::F32 ? 0 : bytes_) + 2);
    const int64_t panels = (choices.keys * (depth_ + width_ + choices.rows) + choices.rows * depth_) * bytes_;
    return panels <= chip_.capacity[Space::L1] &&
           choices.rows * depth_ * bytes_ <= chip_.capacity[Space::L0A] &&
           choices.rows * width_ * 4 <= chip_.capacity[Space::L0C] &&
           sum + std::max(softmax, sum * 3 / 2) <= chip_.capacity[Space::UB] - chip_.library_scratch_bytes;
  }

  static CountedWork copy_of(Pipe pipe, const TileRef& tile, double count) {
    const int64_t size = size_of(tile.element);
    const bool reads = pipe == Pipe::MTE2;
    return {{.cost_class = CostClass::Move,
             .global_use = reads ? GlobalUse::Read : GlobalUse::Write,
             .source_count = static_cast<uint8_t>(reads ? 0 : 1),
             .destination = tile,
             .sources = {tile},
             .global = {.element = tile.element,
                        .rows = tile.rows,
                        .cols = tile.cols,
                        .col_stride = size,
                        .row_dimensions = {{{tile.rows, tile.cols * size}}}}},
            pipe,
            count};
  }

  /// Of one item.
  std::vector<CountedWork> cube_work(const AttentionChoices& choices, int64_t rows, int64_t keys,
                                     double steps) const {
    const int64_t slice = std::min(choices.slice, keys), boxes = round_up(rows, 16);
    const double slices = steps * as_double(keys) / as_double(slice);
    std::vector work{copy_of(Pipe::FIX, dense_tile(Space::L0C, score_element(element_), rows, slice), slices),
                     copy_of(Pipe::FIX, dense_tile(Space::L0C, Element::F32, rows, width_), steps),
                     copy_of(Pipe::MTE2, dense_tile(Space::L1, element_, rows, depth_), 1),
                     copy_of(Pipe::MTE2, dense_tile(Space::L1, element_, rows, keys), steps)};
    for (const auto& [inner, outer] : {std::pair(depth_, slice), std::pair(slice, width_)}) {
      const TileRef left = dense_tile(Space::L0A, element_, boxes, inner),
                    right = dense_tile(Space::L0B, element_, inner, outer);
      work.push_back(
          copy_of(Pipe::MTE2, dense_tile(Space::L1, element_, keys, inner * outer / slice), steps));
      work.push_back({{.cost_class = CostClass::Move,
                       .source_count = 1,
                       .destination = right,
                       .sources = {{{.space = Space::L1}}}},
                      Pipe::MTE1,
                      slices});
      work.push_back(
          {{.cost_class = CostClass::Matmul, .source_count = 3, .sources = {left, right}}, Pipe::M, slices});
    }
    return work;
  }

  /// Of one step, on one core.
  std::vector<CountedWork> vector_work(const AttentionChoices& choices, int64_t rows, int64_t keys) const {
    const int64_t chunk = std::min(choices.chunk, rows);
    const double chunks = as_double(ceil_div(rows, chunk));
    const TileRef narrow = dense_tile(Space::UB, score_element(element_), chunk, keys),
                  wide = dense_tile(Space::UB, Element::F32, chunk, keys);
    const TileRef sum = dense_tile(Space::UB, Element::F32, rows, width_),
                  numbers = dense_tile(Space::UB, Element::F32, 1, rows);
    std::vector work{copy_of(Pipe::MTE2, narrow, chunks * as_double(1 + std::ssize(steps_.masks))),
                     copy_of(Pipe::MTE2, sum, 1),
                     copy_of(Pipe::MTE3, dense_tile(Space::UB, element_, chunk, keys), chunks)};
    const auto add = [&](std::string_view name, const TileRef& tile, double count) {
      Work op = work_of(op_named(name));
      op.destination = op.scratch = tile;
      op.sources.fill(tile);
      work.push_back({op, Pipe::V, count, true});
    };
    add("pto.tmuls", narrow, chunks * as_double(1 + std::ssize(steps_.masks)));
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
