// The schedules of kernels with a product.
#include <algorithm>
#include <cmath>

#include "compiler/tiling/cube_work.h"
#include "compiler/tiling/epilogue_tiling.h"
#include "compiler/tiling/library.h"
#include "compiler/tiling/matmul_body.h"
#include "models/chip/core_ratio.h"
#include "support/arithmetic.h"

namespace ptolab::graphs {
namespace {

/// The most that one multiply takes along any side, in whole boxes.
constexpr int64_t kMostSide = 4064;

/// The lengths of the parts that `length` is cut into, each with how many have it.
std::array<std::pair<int64_t, double>, 2> whole_and_rest(int64_t length, int64_t part) {
  return {{{part, real(length / part)}, {length % part, length % part > 0 ? 1 : 0}}};
}

class MatmulTiler final : public Tiler {
  enum : size_t {
    kM,
    kN,
    kPanel,
    kSlice,
    kBuffers,
    kCores,
    kSplit,
    kEpilogue,
    kSwizzle,
    kOrder,
    kBypass,
    kLibrary
  };

 public:
  MatmulTiler(const FusedKernel& kernel, const TilingContext& context)
      : kernel_(kernel), context_(context), chip_(context.chip), relu_(relu_of_direct_store(kernel)) {
    const MatrixProduct& product = kernel.product.value();
    const auto length = [&](const Extent& extent) {
      return std::max<int64_t>(extent.evaluate(context.hints), 1);
    };
    m_ = length(kernel.domain[kernel.row()]);
    n_ = length(kernel.domain.back());
    k_ = length(product.depth);
    run_ = product.unfolding ? product.unfolding->run : k_;
    line_ = product.unfolding ? length(product.unfolding->line) : m_;
    element_ = context.buffers[product.a.buffer].type.element;
    bytes_ = size_of(element_);
    a_rows_ = rows_of(product.a_step, product.a.strides[kernel.row()]);
    b_rows_ = rows_of(product.b_step, product.b.strides.back());
    double a_batch = 1;
    double b_batch = 1;
    for (size_t d = 0; d < kernel.row(); ++d) {
      const auto times = static_cast<double>(length(kernel.domain[d]));
      batch_ *= times;
      a_batch *= product.a.strides[d] == 0 ? 1 : times;
      b_batch *= product.b.strides[d] == 0 ? 1 : times;
    }
    // Windows overlap, so each row of an unfolded matrix brings about one step's worth of new bytes.
    const double a_row =
        product.unfolding ? std::min(real(a_rows_.pitch), real(k_) * real(bytes_)) : real(k_) * real(bytes_);
    read_bytes_ = a_batch * real(m_) * a_row + b_batch * real(n_) * real(k_) * real(bytes_);

    const int64_t box = std::max(chip_.cube.box_side, chip_.cube.box_depth_bytes / bytes_);
    const auto side = [&](std::string_view name, std::string_view meaning, int64_t whole, int64_t least,
                          int64_t most, bool finely) {
      KnobRange knob{name, meaning, candidate_sizes(box, round_up(whole, box), most), box, kMostSide, box};
      const int64_t top = knob.values.back();
      std::erase_if(knob.values, [&](int64_t value) {
        return value != top && (value < least || (!finely && !std::has_single_bit<uint64_t>(value)));
      });
      return knob;
    };
    std::vector<int64_t> splits{1};
    while (splits.back() < 8 && splits.back() * 512 <= k_) splits.push_back(splits.back() * 2);
    // A skinny product is as fast as HBM gives its right matrix, which is fastest in long rows. That leaves
    // few tiles, so k is shared among the cores in finer ways.
    is_skinny_ = m_ <= 32 && real(n_) * real(k_) * real(bytes_) >= kLeastStreamedBytes;
    for (const int64_t parts : {3, 6, 12})
      if (is_skinny_ && parts * 256 <= k_) splits.push_back(parts);
    knobs_ = {
        side("tile_m", "Rows of a tile of the result", m_, m_ > 256 ? 64 : 0, 256, true),
        side("tile_n", "Columns of a tile of the result", n_, n_ > 256 ? 64 : 0, is_skinny_ ? 1024 : 256,
             true),
        side("panel_k", "Depth of the panels in L1", run_, is_skinny_ ? 32 : 64, 1024, false),
        side("tile_k", "Depth of the slices in L0; at most a panel", run_, run_ > 64 && !is_skinny_ ? 32 : 0,
             256, false),
        buffers_knob({kAutoBuffers, 2}),
        cores_knob(chip_.cube_cores),
        {"split_k", "Parts of k on different cores, summed by a second task", splits, 1, 64},
        relu_ ? KnobRange{}
              : word_knob("epilogue", "The vector cores follow the cube tile by tile, or in a second task",
                          {"fused", "separate"}, true),
        {"swizzle", "Tiles are dealt in bands this many tiles wide", {4, 1, 8}, 1, 1024, 1, {}, false},
        word_knob("order", "Those are bands of rows, or of columns", {"rows", "columns"}),
        word_knob("l2_bypass", "The operand to load past L2", {"off", "a", "b"}),
        suits_library_gemm(kernel, context.buffers, chip_.arch)
            ? word_knob("library", "Use the hand-written kernel", {"off", "on"})
            : KnobRange{}};
    const double row_bytes = real(k_) * real(bytes_);
    staggers_ = context.launch == LaunchMode::Stream && std::min(m_, n_) > 256 && product.depth.constant() &&
                row_bytes >= 2048 && read_bytes_ >= kLeastStreamedBytes;
    // The tiles across a band start at different k, so a long k can do with wide bands.
    if (staggers_)
      knobs_[kSwizzle].values = row_bytes >= 8192 && m_ >= 2048 ? Schedule{16, 8, 4} : Schedule{8, 16, 4};
    if (is_streamed(product.b, n_, m_, b_batch))
      knobs_[kBypass].values = {2, 0, 1};
    else if (is_streamed(product.a, m_, n_, a_batch) && !product.unfolding)
      knobs_[kBypass].values = {1, 0, 2};
  }

  std::optional<double> cycles(const Schedule& given) override {
    const bool is_library = given[kLibrary] != 0;
    const MatmulChoices tile = is_library ? MatmulChoices{128, 256, 256, 64} : choices_of(given);
    const int64_t stated = is_library ? 2 : given[kBuffers];
    const auto slots = [&](Space space, int64_t bytes) {
      return std::min(chip_.capacity[space] / bytes, stated == kAutoBuffers ? 2 : stated);
    };
    const int64_t panels = slots(Space::L1, (tile.m + tile.n) * round_up(tile.panel, tile.slice) * bytes_);
    const int64_t slices = std::min(slots(Space::L0A, tile.m * tile.slice * bytes_),
                                    slots(Space::L0B, tile.n * tile.slice * bytes_));
    const int64_t sums = slots(Space::L0C, tile.m * tile.n * 4);
    if (std::min(panels, slices) < std::max<int64_t>(stated, 1) || sums < 1) return std::nullopt;

    const bool is_direct = stores_directly(given);
    const Element stored =
        is_direct ? kernel_.values.back().element : epilogue_for(given).buffers.back().type.element;
    const PricedTile& priced = priced_tile(tile, stored);
    const double items = batch_ * real(ceil_div(m_, tile.m)) * real(ceil_div(n_, tile.n)) * real(tile.split);
    const int64_t bypassing = tile.a_bypasses_l2 ? tile.m : tile.b_bypasses_l2 ? tile.n : 0;
    LoopSummary summary{
        .items = {&priced.body, items, bit_of(Pipe::MTE1) | bit_of(Pipe::M), {real(slices), priced.slices}},
        .launch = LoopLaunch{CoreKind::Cube, given[kCores],
                             std::max(read_bytes_, items * real(bypassing * bytes_) * priced.depth),
                             batch_ * real(m_) * real(n_) * real(size_of(stored) * tile.split), false,
                             context_.launch}};
    summary.items.streams[Pipe::MTE2] = {real(panels), priced.panels};
    summary.items.streams[Pipe::FIX] = {real(stated == kAutoBuffers ? sums : 1)};
    // Of equal schedules, the one that states its slots wins. A skinny product's small panels gain by more.
    double added = (stated == kAutoBuffers) != is_skinny_ ? 1 : 0;
    if (!is_direct && fuses(given)) {
      const FusedEpilogue& fused = epilogues_.fused(tile);
      summary.follower = {&fused.body,
                          real(ceil_div(std::min(tile.m, m_), fused.rows * vector_cores_per_cube(chip_)))};
    } else if (!is_direct) {
      added += epilogues_.second_task_cycles(epilogue_for(given),
                                             std::min<int64_t>(given[kCores], chip_.cube_cores));
    }
    return estimate(summary, chip_).cycles * (is_skinny_ ? skinny_factor(tile, items, given[kCores]) : 1) +
           added;
  }

  bool repeats_another(const Schedule& schedule) const override {
    if (schedule[kLibrary] != 0) return !is_plain(schedule, {kCores, kLibrary});
    const bool has_one_order = m_ <= schedule[kM] || n_ <= schedule[kN];
    return schedule[kSlice] > schedule[kPanel] || (schedule[kSplit] > 1 && schedule[kEpilogue] != 0) ||
           (has_one_order && (schedule[kOrder] != 0 || schedule[kSwizzle] != knobs_[kSwizzle].values[0]));
  }

  Schedule greedy(const PartialSchedule& given) override {
    Schedule schedule = filled(given);
    schedule[kBuffers] = given[kBuffers].value_or(2);
    schedule[kSwizzle] = given[kSwizzle].value_or(1);
    schedule[kSlice] = given[kSlice].value_or(knobs_[kSlice].least);
    for (const size_t knob : {kN, kM, kSlice, kPanel}) {
      for (Schedule next = schedule;
           const int64_t value : given[knob] ? std::vector<int64_t>{} : knobs_[knob].values) {
        next[knob] = value;
        if (!given[kPanel] && knob != kPanel) next[kPanel] = next[kSlice];
        if (cycles(next)) schedule = next;
      }
    }
    const double items = batch_ * static_cast<double>(ceil_div(m_, schedule[kM]) *
                                                      ceil_div(n_, schedule[kN]) * schedule[kSplit]);
    schedule[kCores] =
        given[kCores].value_or(static_cast<int64_t>(std::ceil(items / std::ceil(items / chip_.cube_cores))));
    return schedule;
  }

  TiledKernel write(const Schedule& schedule, const std::string& name) override {
    MatmulChoices choices = choices_of(schedule);
    choices.staggers = staggers_ && choices.split == 1;
    const bool is_library = schedule[kLibrary] != 0;

    TiledEpilogue* epilogue = stores_directly(schedule) ? nullptr : &epilogue_for(schedule);
    const std::vector<GraphParameter>& buffers = epilogue != nullptr ? epilogue->buffers : context_.buffers;
    const ProductTarget target =
        epilogue != nullptr ? epilogue->target : ProductTarget{kernel_.store, 0, relu_.value()};
    const bool is_fused = epilogue != nullptr && fuses(schedule);

    TaskBuilder out(buffers, chip_.arch);
    if (is_fused) out.vector_cores = vector_cores_per_cube(chip_);
    if (is_fused)
      write_matmul_and_epilogue(out, kernel_, choices, target, epilogue->kernel,
                                epilogues_.fused(choices).rows);
    else if (!is_library)
      write_matmul(out, kernel_, choices, target);
    TiledKernel tiled;
    tiled.tasks.push_back(is_library
                              ? library_gemm(out, kernel_, target.access, name)
                              : out.task(name, is_fused ? std::nullopt : std::optional(CoreKind::Cube)));
    tiled.tasks[0].blocks = static_cast<int>(schedule[kCores]);
    if (!is_library) tiled.tasks[0].buffers = static_cast<int>(schedule[kBuffers]);
    if (epilogue != nullptr) tiled.scratch = {buffers.back()};
    if (epilogue != nullptr && !is_fused)
      tiled.tasks.push_back(epilogue->tiler->write(epilogue->schedule, name + "_epilogue").tasks[0]);
    return tiled;
  }

 private:
  /// The work on one tile of one part of the product.
  struct PricedTile {
    LoopBody body;
    double depth = 0;
    double panels = 0;
    double slices = 0;
  };

  /// How an operand lies in GM.
  struct GmRows {
    bool run_along_k = true;
    int64_t pitch = 0;
  };

  /// Whether an operand is best loaded past L2, where each line of it would first push out a written one.
  /// That takes a large one that is read once, since one tile spans the `other` side of the result.
  bool is_streamed(const Access& operand, int64_t side, int64_t other, double matrices) const {
    return other <= 128 && matrices == batch_ &&
           is_best_past_l2(context_, operand.buffer, matrices * real(side) * real(k_) * real(bytes_));
  }

  /// HBM is only kept busy by loads in flight, which the estimate does not count. An idle core has none, and
  /// a panel of many slices fills the queues, so that the next load is issued late.
  double skinny_factor(const MatmulChoices& tile, double items, int64_t cores) const {
    constexpr int64_t kMostQueuedSlices = 4;
    constexpr double kCostOfIdleCores = 0.15, kCostOfLateLoads = 0.2;
    const double busy = std::min(std::min(items, real(cores)) / chip_.cube_cores, 1.0);
    return 1 + kCostOfIdleCores * (1 - busy) +
           (tile.panel > kMostQueuedSlices * tile.slice ? kCostOfLateLoads : 0);
  }

  GmRows rows_of(const Extent& along_k, const Extent& across) const {
    return {along_k == 1, (along_k == 1 ? across : along_k).evaluate(context_.hints) * bytes_};
  }

  /// Lines that overlap are taken as dense, unless they are runs of an unfolded matrix.
  GmLines lines_of(Element element, int64_t count, int64_t length, int64_t pitch) const {
    return {element, count, length, run_ == k_ ? std::max(pitch, length * size_of(element)) : pitch};
  }

  CountedWork load_of(const GmRows& rows, int64_t side, int64_t depth, double panels) const {
    return panel_load(
        chip_,
        lines_of(element_, rows.run_along_k ? side : depth, rows.run_along_k ? depth : side, rows.pitch),
        panels);
  }

  void add_slices(const MatmulChoices& tile, int64_t depth, double count,
                  std::vector<CountedWork>& work) const {
    const int64_t whole = round_up(depth, chip_.cube.box_depth_bytes / bytes_);
    const TileRef a = dense_tile(Space::L0A, element_, tile.m, whole),
                  b = dense_tile(Space::L0B, element_, whole, tile.n);
    work.insert(work.end(), {slice_move(a, count), slice_move(b, count), multiplication(chip_, a, b, count)});
  }

  const PricedTile& priced_tile(const MatmulChoices& tile, Element stored) {
    const auto [entry, added] =
        prices_.try_emplace({tile.m, tile.n, tile.panel, tile.slice, tile.split, size_of(stored)});
    PricedTile& priced = entry->second;
    if (!added) return priced;
    const int64_t rows = std::min(tile.m, m_), cols = std::min(tile.n, n_);
    const bool has_runs = run_ < k_;
    const int64_t share =
        has_runs ? run_ : std::min(ceil_div(ceil_div(k_, tile.panel), tile.split) * tile.panel, k_);
    const int64_t steps = ceil_div(run_, tile.panel);
    const double runs = has_runs ? real(ceil_div(k_ / run_ * steps, tile.split)) / real(steps) : 1;
    const int64_t a_lines = std::min(rows, line_);
    std::vector work{sum_store(lines_of(stored, rows, cols, n_ * size_of(stored)), 1)};
    for (const auto& [depth, in_run] : whole_and_rest(share, tile.panel)) {
      const double panels = in_run * runs;
      work.insert(work.end(), {load_of(a_rows_, a_lines, depth, panels * real(rows) / real(a_lines)),
                               load_of(b_rows_, cols, depth, panels)});
      for (const auto& [slice, slices] : whole_and_rest(depth, tile.slice)) {
        add_slices(tile, slice, panels * slices, work);
        priced.slices += panels * slices;
      }
    }
    priced.body = {work, chip_};
    priced.depth = real(share) * runs;
    priced.panels = std::max(real(share) / real(tile.panel), 1.0) * runs;
    return priced;
  }

  MatmulChoices choices_of(const Schedule& s) const {
    return {s[kM],          s[kN],       s[kPanel],      std::min(s[kSlice], s[kPanel]),
            s[kSplit],      s[kSwizzle], s[kOrder] != 0, s[kBypass] == 1,
            s[kBypass] == 2};
  }

  bool stores_directly(const Schedule& schedule) const {
    if (schedule[kLibrary] == 0) return relu_ && schedule[kSplit] == 1;
    return kernel_.values.size() == 1 && kernel_.store.strides == dense_strides(kernel_.domain);
  }

  static bool fuses(const Schedule& schedule) {
    return schedule[kEpilogue] == 0 && schedule[kSplit] == 1 && schedule[kLibrary] == 0;
  }

  TiledEpilogue& epilogue_for(const Schedule& schedule) {
    return epilogues_.of_parts(schedule[kLibrary] != 0 ? 0 : schedule[kSplit]);
  }

  const FusedKernel& kernel_;
  TilingContext context_;
  const Chip& chip_;
  std::optional<bool> relu_;
  Element element_ = Element::F16;
  int64_t m_ = 1, n_ = 1, k_ = 1, bytes_ = 1;
  int64_t line_ = 1, run_ = 1;  ///< As much of m and k as one load of the left matrix can take.
  bool is_skinny_ = false;
  bool staggers_ = false;
  double batch_ = 1;
  double read_bytes_ = 0;
  GmRows a_rows_, b_rows_;
  std::map<std::array<int64_t, 6>, PricedTile> prices_;
  EpilogueTiling epilogues_{kernel_, context_};
};

}  // namespace

std::unique_ptr<Tiler> make_matmul_tiler(const FusedKernel& kernel, const TilingContext& context) {
  return std::make_unique<MatmulTiler>(kernel, context);
}

}  // namespace ptolab::graphs
