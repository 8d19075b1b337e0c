// C = A B with B stored as N x K, double-buffered in L1 and L0, with one accumulator; optionally GELU after.
#include <algorithm>
#include <numeric>

#include "experiments/validate/kernels/kernels.h"
#include "support/error.h"

namespace ptolab::validation {
namespace {

using enum Pipe;
using TileVisitor = std::function<void(const Index& row, const Index& col)>;

constexpr int64_t kTileN = 256, kStepK = 64;

class Gemm {
 public:
  Gemm(ManualKernel& kernel, int blocks, const Settings& settings)
      : kernel_(kernel), settings_(settings), blocks_(blocks) {
    if (k_ % (period() * kStepK) != 0) fail("k must be a multiple of {}, not {}", period() * kStepK, k_);
  }

  void write() {
    if (gelu_ == "none") return multiply_all();
    kernel_.section(CoreKind::Cube, [&] {
      open_fifo("pto.aic_initialize_pipe", "pto.import_reserved_buffer",
                {{"name", "\"ring\""}, {"peer_func", "@vector"}});
      multiply_all();
    });
    kernel_.section(CoreKind::Vector, [&] {
      open_fifo("pto.aiv_initialize_pipe", "pto.reserve_buffer",
                {{"name", "\"ring\""},
                 {"size", std::to_string(half_bytes())},
                 {"location", "#pto.address_space<vec>"},
                 {"auto", "false"},
                 {"base", "0"}});
      activate_all();
    });
  }

 private:
  /// One operand's way from GM to L0. Its L1 buffers use the flag ids from `first_id`.
  struct Side {
    Operand matrix;
    int steps = 0;  ///< K steps in one L1 panel.
    int first_id = 0;
    std::array<Tile, 2> panels, slices;
  };

  /// K steps after which every buffer is back in its first role.
  int64_t period() const { return 2 * std::lcm(a_.steps, b_.steps); }

  void for_each_tile(const TileVisitor& visit) {
    const Index core = kernel_.core_number("pto.get_block_idx");
    if (order_ == "strips") return visit_strips(core, visit);
    const int64_t rounds = settings_.number_or("rounds", 1);
    const int64_t core_m = settings_.number("core_m");
    const int64_t core_n = settings_.number("core_n");
    const int64_t down = std::max<int64_t>(1, m_ / rounds / core_m);
    const Index left = quotient(core, down) * core_n;
    const Index across = smaller(n_ - left, core_n) / kTileN;
    kernel_.repeat(rounds, [&](const Index& round) {
      const Index first_row = round * (m_ / rounds);
      const Index top = first_row + modulo(core, down) * core_m;
      const bool by_rows = order_ == "rows";
      kernel_.repeat(by_rows ? core_m / tile_m_ : across, [&](const Index& outer) {
        kernel_.repeat(by_rows ? across : core_m / tile_m_, [&](const Index& inner) {
          const Index row = top + (by_rows ? outer : inner) * tile_m_;
          visit(row, left + (by_rows ? inner : outer) * kTileN);
        });
      });
    });
  }

  /// Tiles are dealt round-robin: row by row inside a strip, upwards in every second strip.
  void visit_strips(const Index& core, const TileVisitor& visit) {
    const int64_t strip_width = settings_.number("strip");
    const int64_t down = m_ / tile_m_;
    const int64_t across = n_ / kTileN;
    kernel_.repeat(quotient(down * across + blocks_ - 1 - core, blocks_), [&](const Index& turn) {
      const Index number = turn * blocks_ + core;
      const Index strip = quotient(number, strip_width * down);
      const Index inside = modulo(number, strip_width * down);
      const Index left = strip * strip_width;
      const Index width = smaller(across - left, strip_width);
      const Index step = inside / width;
      const Index upwards = strip % 2;
      const Index row = (step + upwards * (down - 1 - step * 2)) * tile_m_;
      visit(row, (left + inside % width) * kTileN);
    });
  }

  void multiply_all() {
    const int64_t a_bytes = tile_m_ * kStepK * 2, b_bytes = kStepK * kTileN * 2;
    for (int64_t i = 0; i < 2; ++i) {
      a_.panels[i] = kernel_.tile({Space::L1, Element::F16, tile_m_, a_.steps * kStepK, Boxes::NZ},
                                  i * a_.steps * a_bytes);
      b_.panels[i] = kernel_.tile({Space::L1, Element::F16, b_.steps * kStepK, kTileN, Boxes::ZN},
                                  2 * a_.steps * a_bytes + i * b_.steps * b_bytes);
      a_.slices[i] = kernel_.tile({Space::L0A, Element::F16, tile_m_, kStepK, Boxes::ZZ}, i * a_bytes);
      b_.slices[i] = kernel_.tile({Space::L0B, Element::F16, kStepK, kTileN, Boxes::ZN}, i * b_bytes);
    }
    sum_ = kernel_.tile({Space::L0C, Element::F32, tile_m_, kTileN, Boxes::NZ}, 0);

    const auto for_each_free_buffer = [&](void (ManualKernel::*flag)(Pipe, Pipe, int)) {
      for (int id = 0; id < 4; ++id) (kernel_.*flag)(MTE1, MTE2, id);
      for (int id = 0; id < 2; ++id) (kernel_.*flag)(M, MTE1, id);
      if (!unit_flags_) (kernel_.*flag)(FIX, M, 0);
    };
    for_each_free_buffer(&ManualKernel::set_flag);
    for_each_tile([&](const Index& row, const Index& col) { multiply_tile(row, col); });
    for_each_free_buffer(&ManualKernel::wait_flag);
  }

  void multiply_tile(const Index& row, const Index& col) {
    row_ = row;
    col_ = col;
    for (int buffer = 0; prefetch_ && buffer < 2; ++buffer)
      for (const Side* side : {&a_, &b_}) fill(*side, buffer, buffer * side->steps * kStepK);
    if (!unit_flags_) kernel_.wait_flag(FIX, M);

    // The first and last periods are written out, since their multiplies and refills differ.
    const int64_t span = period() * kStepK;
    const int64_t periods = k_ / span;
    multiply_period(0, true, periods == 1);
    if (periods > 2)
      kernel_.repeat(periods - 2, [&](const Index& i) { multiply_period((i + 1) * span, false, false); });
    if (periods > 1) multiply_period(k_ - span, false, true);

    if (!unit_flags_) kernel_.hand_over(M, FIX);
    deliver();
    if (!unit_flags_) kernel_.set_flag(FIX, M);
  }

  void fill(const Side& side, int buffer, const Index& k) {
    kernel_.wait_flag(MTE1, MTE2, side.first_id + buffer);
    kernel_.load(side.panels[buffer], side.matrix, &side == &a_ ? row_ : k, &side == &a_ ? k : col_);
    kernel_.set_flag(MTE2, MTE1, side.first_id + buffer);
  }

  void multiply_period(const Index& k, bool first, bool last) {
    for (int step = 0; step < period(); ++step) {
      const int slot = step % 2;
      for (const Side* side : {&a_, &b_})
        if (!prefetch_ && step % side->steps == 0) fill(*side, step / side->steps % 2, k + step * kStepK);
      kernel_.wait_flag(M, MTE1, slot);
      for (const Side* side : {&a_, &b_}) extract(*side, step);
      kernel_.hand_over(MTE1, M, slot);

      const NamedAttributes attributes = phase(
          "accPhase", last && step == period() - 1 ? "#pto<acc_phase final>" : "#pto<acc_phase partial>");
      if (first && step == 0)
        kernel_.op("pto.tmatmul", {a_.slices[slot], b_.slices[slot], sum_}, attributes);
      else
        kernel_.op("pto.tmatmul.acc", {sum_, a_.slices[slot], b_.slices[slot], sum_}, attributes);
      kernel_.set_flag(M, MTE1, slot);

      for (const Side* side : {&b_, &a_}) {
        const int64_t next = step + 1 + side->steps;
        if (prefetch_ && next % side->steps == 0 && (!last || next < period()))
          fill(*side, step / side->steps % 2, k + next * kStepK);
      }
    }
  }

  void extract(const Side& side, int step) {
    const int buffer = step / side.steps % 2;
    const int64_t slice = step % side.steps;
    const int64_t offset = slice * kStepK;
    if (slice == 0) kernel_.wait_flag(MTE2, MTE1, side.first_id + buffer);
    kernel_.op("pto.textract", {side.panels[buffer], &side == &a_ ? 0 : offset, &side == &a_ ? offset : 0,
                                side.slices[step % 2]});
    if (slice == side.steps - 1) kernel_.set_flag(MTE1, MTE2, side.first_id + buffer);
  }

  Tile half_in_ub(int64_t rows, int64_t address) {
    return kernel_.tile({Space::UB, Element::F32, rows, kTileN}, address);
  }

  int64_t half_bytes() const { return tile_m_ / kVectorCoresPerBlock * kTileN * 4; }

  /// The one-slot FIFO that takes each half of the accumulator straight to the start of a UB.
  void open_fifo(std::string_view initialiser, std::string_view reservation, const NamedAttributes& of_ring) {
    if (gelu_ != "ub") return;
    const Operand ring = kernel_.define("ring", Type::scalar(Element::I32), reservation, {}, of_ring);
    kernel_.op(initialiser, {Operand::absent(), ring, kernel_.constant(Element::I32, 0)},
               {{"dir_mask", "1"}, {"slot_size", std::to_string(half_bytes())}, {"slot_num", "1"}});
  }

  void deliver() {
    if (gelu_ == "ub") return kernel_.op("pto.tpush_to_aiv", {sum_}, {{"split", "1"}});
    kernel_.store(sum_, c_, row_, col_, phase("stPhase", "#pto<st_phase final>"));
    if (gelu_ == "gm") kernel_.signal("pto.sync.set", FIX, 0);
  }

  NamedAttributes phase(std::string_view name, const char* text) const {
    return unit_flags_ ? NamedAttributes{{name, text}} : NamedAttributes{};
  }

  void activate_all() {
    const int64_t rows = tile_m_ / kVectorCoresPerBlock;
    const Index offset = kernel_.core_number("pto.get_subblock_idx") * rows;
    const Tile half = half_in_ub(rows, 0);
    for_each_tile([&](const Index& row, const Index& col) {
      const Index top = row + offset;
      if (gelu_ == "ub") {
        kernel_.define("popped", half.type(), "pto.tpop_from_aic", {}, {{"split", "1"}});
      } else {
        kernel_.signal("pto.sync.wait", MTE2, 0);
        kernel_.load(half, c_, top, col);
      }
      kernel_.barrier(All);
      gelu(rows);
      kernel_.hand_over(V, MTE3);
      kernel_.store(half, c_, top, col);
      kernel_.barrier(All);
      if (gelu_ == "ub") kernel_.op("pto.tfree_from_aic", {}, {{"split", "1"}});
    });
  }

  /// x / (1 + exp(-1.596 (x + 0.0447 x^3))) in place, in parts for which UB has room for one temporary.
  /// On A5 the published kernel does all the steps in one loop over registers.
  void gelu(int64_t rows) {
    constexpr int64_t kPartRows = 64, kRowBytes = kTileN * 4;
    const NamedAttributes fused =
        kernel_.arch() == Arch::A5 ? NamedAttributes{{kFusedAttribute}} : NamedAttributes{};
    for (int64_t first = 0; first < rows; first += kPartRows) {
      const Tile x = half_in_ub(kPartRows, first * kRowBytes);
      const Tile t = half_in_ub(kPartRows, rows * kRowBytes);
      const auto step = [&](std::string_view op, const Operands& operands) {
        kernel_.drain(V);
        kernel_.op(op, operands, fused);
      };
      kernel_.op("pto.tmul", {x, x, t});
      step("pto.tmul", {t, x, t});
      step("pto.tmuls", {t, kernel_.real(0.044715), t});
      step("pto.tadd", {t, x, t});
      step("pto.tmuls", {t, kernel_.real(-1.595769), t});
      step("pto.texp", {t, t});
      step("pto.tadds", {t, kernel_.real(1.0), t});
      step("pto.tdiv", {x, t, x});
    }
  }

  ManualKernel& kernel_;
  const Settings& settings_;
  int blocks_;
  int64_t m_ = settings_.number("m"), n_ = settings_.number("n"), k_ = settings_.number("k");
  int64_t tile_m_ = std::stoi(settings_.choice("tile_m", {"128", "256"}));
  std::string order_ = settings_.choice("order", {"rows", "columns", "strips"});
  std::string gelu_ = settings_.all().contains("gelu") ? settings_.choice("gelu", {"gm", "ub"}) : "none";
  /// Whether an L1 buffer is refilled as soon as it has been read, or just before it is needed.
  bool prefetch_ = settings_.number_or("prefetch", 0) != 0;
  bool unit_flags_ = settings_.number_or("unit_flags", 0) != 0;
  Side a_{kernel_.matrix(Element::F16, m_, k_), std::stoi(settings_.choice("steps_a", {"1", "2", "4", "8"})),
          0};
  Side b_{kernel_.matrix(Element::F16, k_, n_, true), std::stoi(settings_.choice("steps_b", {"1", "2", "4"})),
          2};
  Operand c_ = kernel_.matrix(*kElementNames.find(settings_.choice("out", {"f16", "f32"})), m_, n_);
  Tile sum_;
  Index row_ = 0, col_ = 0;  ///< Of the output tile in hand.
};

}  // namespace

void gemm_kernel(ManualKernel& kernel, int blocks, const Settings& settings) {
  Gemm(kernel, blocks, settings).write();
}

}  // namespace ptolab::validation
