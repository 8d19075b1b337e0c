// Kernels that repeat one instruction, or one short chain.
#include "experiments/validate/kernels/kernels.h"

namespace ptolab::validation {
namespace {

using enum Pipe;

constexpr int64_t kSide = 128;
constexpr TileShape kPanel{Space::L1, Element::F16, kSide, kSide, Boxes::NZ};
constexpr TileShape kLeft{Space::L0A, Element::F16, kSide, kSide, Boxes::ZZ};
constexpr TileShape kRight{Space::L0B, Element::F16, kSide, kSide, Boxes::ZN};
constexpr TileShape kSum{Space::L0C, Element::F32, kSide, kSide, Boxes::NZ};

constexpr int64_t kTiles = 32;
constexpr TileShape kRow{.cols = 256};

void serial_cube_loop(ManualKernel& kernel, int64_t count, const Operand& a, const Operand& b,
                      const Operand& c) {
  const Tile a_panel = kernel.tile(kPanel, 0), b_panel = kernel.tile(kPanel, kSide * kSide * 2);
  const Tile left = kernel.tile(kLeft, 0), right = kernel.tile(kRight, 0), sum = kernel.tile(kSum, 0);
  const auto for_each_free_buffer = [&](void (ManualKernel::*flag)(Pipe, Pipe, int)) {
    for (int id = 0; id < 2; ++id) (kernel.*flag)(MTE1, MTE2, id);
    (kernel.*flag)(M, MTE1, 0);
    (kernel.*flag)(FIX, M, 0);
  };
  for_each_free_buffer(&ManualKernel::set_flag);
  kernel.repeat(count, [&](const Index& i) {
    const Index k = i % kTiles * kSide;
    for (int id = 0; id < 2; ++id) {
      kernel.wait_flag(MTE1, MTE2, id);
      id == 0 ? kernel.load(a_panel, a, 0, k) : kernel.load(b_panel, b, k, 0);
      kernel.set_flag(MTE2, MTE1, id);
    }
    kernel.wait_flag(M, MTE1);
    for (int id = 0; id < 2; ++id) {
      kernel.wait_flag(MTE2, MTE1, id);
      kernel.op("pto.tmov", {id == 0 ? a_panel : b_panel, id == 0 ? left : right});
      kernel.set_flag(MTE1, MTE2, id);
    }
    kernel.hand_over(MTE1, M);
    kernel.wait_flag(FIX, M);
    kernel.op("pto.tmatmul", {left, right, sum});
    kernel.set_flag(M, MTE1);
    kernel.hand_over(M, FIX);
    kernel.store(sum, c, 0, 0);
    kernel.set_flag(FIX, M);
  });
  for_each_free_buffer(&ManualKernel::wait_flag);
}

void small_add(ManualKernel& kernel, const Operand& data) {
  const Index row = kernel.core_number("pto.get_subblock_idx") * 3;
  const Tile x = kernel.tile(kRow, 0), y = kernel.tile(kRow, 512), z = kernel.tile(kRow, 1024);
  kernel.load(x, data, row, 0);
  kernel.load(y, data, row + 1, 0);
  kernel.hand_over(MTE2, V);
  kernel.op("pto.tadd", {x, y, z});
  kernel.hand_over(V, MTE3);
  kernel.store(z, data, row + 2, 0);
}

}  // namespace

void transfer_kernel(ManualKernel& kernel, int blocks, const Settings& settings) {
  const std::string route =
      settings.choice("route", {"gm_to_ub", "gm_to_l1", "ub_to_gm", "gm_ub_gm", "l0c_to_gm"});
  const int64_t count = settings.number("count");
  const int64_t places = settings.number_or("places", 1);
  const bool barriers = settings.number_or("barriers", 0) != 0;
  const TileShape shape = route == "l0c_to_gm" ? kSum
                                               : TileShape{route == "gm_to_l1" ? Space::L1 : Space::UB,
                                                           Element::F16, settings.number("kib"), 512};
  const Operand input = kernel.matrix(shape.element, blocks * places * shape.rows, shape.cols);
  const Operand output = kernel.matrix(shape.element, blocks * places * shape.rows, shape.cols);
  const Tile tile = kernel.tile(shape, 0);
  const Index first = kernel.core_number("pto.get_block_idx") * places;
  kernel.repeat(count, [&](const Index& i) {
    const Index row = (first + modulo(i, places)) * shape.rows;
    if (route.starts_with("gm")) {
      kernel.load(tile, input, row, 0);
      if (barriers) kernel.barrier(MTE2);
    }
    if (route.ends_with("gm")) {
      kernel.store(tile, output, row, 0);
      if (barriers) kernel.barrier(shape.space == Space::UB ? MTE3 : FIX);
    }
  });
  kernel.barrier(All);
}

void cube_step_kernel(ManualKernel& kernel, int, const Settings& settings) {
  const std::string op = settings.choice("op", {"to_l0a", "to_l0b", "multiply"});
  const int64_t rows = settings.number("rows");
  const int64_t cols = settings.number("cols");
  if (op == "multiply") {
    const int64_t depth = settings.number("depth");
    const Tile left = kernel.tile({Space::L0A, Element::F16, rows, depth, Boxes::ZZ}, 0);
    const Tile right = kernel.tile({Space::L0B, Element::F16, depth, cols, Boxes::ZN}, 0);
    const Tile sum = kernel.tile({Space::L0C, Element::F32, rows, cols, Boxes::NZ}, 0);
    kernel.repeat(settings.number("count"),
                  [&](const Index&) { kernel.op("pto.tmatmul", {left, right, sum}); });
  } else {
    const bool to_left = op == "to_l0a";
    const Tile panel = kernel.tile({Space::L1, Element::F16, rows, cols, to_left ? Boxes::NZ : Boxes::ZN}, 0);
    const Tile slice = kernel.tile(
        {to_left ? Space::L0A : Space::L0B, Element::F16, rows, cols, to_left ? Boxes::ZZ : Boxes::ZN}, 0);
    kernel.repeat(settings.number("count"), [&](const Index&) { kernel.op("pto.tmov", {panel, slice}); });
  }
  kernel.barrier(All);
}

void serial_cube_kernel(ManualKernel& kernel, int, const Settings& settings) {
  const int64_t count = settings.number("count");
  const Operand a = kernel.matrix(Element::F16, kSide, kTiles * kSide);
  const Operand b = kernel.matrix(Element::F16, kTiles * kSide, kSide);
  const Operand c = kernel.matrix(Element::F32, kSide, kSide);
  if (settings.number_or("then_vector", 0) == 0) return serial_cube_loop(kernel, count, a, b, c);
  const Operand data = kernel.matrix(Element::F16, 3 * int64_t{kVectorCoresPerBlock}, kRow.cols);
  kernel.section(CoreKind::Cube, [&] {
    serial_cube_loop(kernel, count, a, b, c);
    kernel.signal("pto.sync.set", FIX, 0);
  });
  kernel.section(CoreKind::Vector, [&] {
    kernel.signal("pto.sync.wait", MTE2, 0);
    small_add(kernel, data);
  });
}

void vector_step_kernel(ManualKernel& kernel, int, const Settings& settings) {
  const std::string op =
      settings.choice("op", {"add", "mul", "max", "min", "div", "exp", "log", "chain", "add_blocks"});
  const Element element = *kElementNames.find(settings.choice("type", {"f16", "f32"}));
  const TileShape shape{Space::UB, element, settings.number("repeats"), 256 / size_of(element)};
  const bool barriers = settings.number_or("barriers", 0) != 0;
  // With add_blocks, each repeat reads one block of `a`, and these lie `a_pitch` elements apart.
  const Tile a = op == "add_blocks"
                     ? kernel.tile({Space::UB, element, shape.rows, settings.number("a_pitch")},
                                   settings.number("a", 0), shape.rows, shape.cols / 8)
                     : kernel.tile(shape, settings.number("a", 0));
  const Tile b = kernel.tile(shape, settings.number("b", 0)), d = kernel.tile(shape, settings.number("d", 0));
  const auto step = [&](const std::string& name, const Operands& operands) {
    kernel.op("pto." + name, operands);
    if (barriers) kernel.drain(V);
  };
  kernel.repeat(settings.number("count"), [&](const Index&) {
    if (op == "add_blocks") return step("trowexpandadd", {b, a, d});
    if (op == "exp" || op == "log") return step("t" + op, {a, d});
    if (op != "chain") return step("t" + op, {a, b, d});
    step("texp", {a, b});
    step("tlog", {b, d});
    step("tsqrt", {d, b});
    step("trsqrt", {b, d});
  });
  kernel.barrier(All);
}

void scalar_chain_kernel(ManualKernel& kernel, int, const Settings& settings) {
  const Tile result = kernel.tile({.element = Element::F32, .cols = 8}, 0);
  const Operand half = kernel.real(0.5);
  const Operands last =
      kernel.loop("i", 0, settings.number("count"), 1, {half}, [&](const Index&, const Operands& x) {
        return Operands{arithmetic("arith.addf", arithmetic("arith.mulf", x[0], half), half)};
      });
  kernel.op("pto.tsetval", {0, last[0], result});
}

}  // namespace ptolab::validation
