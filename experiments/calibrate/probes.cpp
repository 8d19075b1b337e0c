#include "experiments/calibrate/probes.h"

#include <algorithm>

namespace ptolab::validation {
namespace {

using enum Pipe;

/// Operands that lie so far apart in UB fall into different banks.
constexpr int64_t kApart = 32768 + 256;

Tile filled(ManualKernel& kernel, const TileShape& shape, int64_t address) {
  const Tile tile = kernel.tile(shape, address);
  kernel.op("pto.texpands",
            {kernel.constant(shape.element, is_float(shape.element) ? as_word(1.0) : 0), tile});
  return tile;
}

Tile loaded_panel(ManualKernel& kernel, Element element, int64_t rows, int64_t cols, int64_t address) {
  const Tile panel = kernel.tile({Space::L1, element, rows, cols, Boxes::NZ}, address);
  kernel.load(panel, kernel.matrix(element, rows, cols), 0, 0);
  kernel.hand_over(MTE2, MTE1);
  return panel;
}

Tile operand_in(ManualKernel& kernel, Space space, Element element, int64_t rows, int64_t cols,
                int64_t address) {
  const Boxes left = kernel.arch() == Arch::A5 ? Boxes::NZ : Boxes::ZZ;
  return kernel.tile({space, element, rows, cols, space == Space::L0A ? left : Boxes::ZN}, address);
}

struct Product {
  Tile left, right, sum;
};

/// After one multiply, which is complete.
Product multiplied(ManualKernel& kernel, Element element, int64_t rows, int64_t depth, int64_t cols) {
  const Product product{operand_in(kernel, Space::L0A, element, rows, depth, 0),
                        operand_in(kernel, Space::L0B, element, depth, cols, 0),
                        kernel.tile({Space::L0C, Element::F32, rows, cols, Boxes::NZ}, 0)};
  kernel.op("pto.tmov", {loaded_panel(kernel, element, rows, depth, 0), product.left});
  kernel.op("pto.tmov",
            {loaded_panel(kernel, element, depth, cols, rows * depth * size_of(element)), product.right});
  kernel.hand_over(MTE1, M);
  kernel.op("pto.tmatmul", {product.left, product.right, product.sum});
  kernel.barrier(All);
  return product;
}

void in_rounds(ManualKernel& kernel, Rounds work, std::initializer_list<Pipe> pipes,
               const std::function<void(const Index& round, int64_t slot)>& op) {
  kernel.repeat(work.rounds, [&](const Index& round) {
    for (int64_t slot = 0; slot < work.burst; ++slot) op(round, slot);
    for (const Pipe pipe : pipes) kernel.drain(pipe);
  });
}

void reduction_probe(ManualKernel& kernel, std::string_view op, Element element, int64_t repeats,
                     Rounds work) {
  // The library reduces by blocks if rows have several repeats, and by whole repeats if they have one.
  const int64_t strips = op == "trowmax" ? 4 : 1, lanes = 256 / size_of(element), rows = repeats / strips;
  const Tile source = filled(kernel, {Space::UB, element, rows, strips * lanes}, 0);
  const Tile scratch = kernel.tile({Space::UB, element, rows, strips * lanes}, kApart);
  const TileType column{.space = Space::UB,
                        .rows = static_cast<int>(std::max<int64_t>(rows, 16)),
                        .cols = 1,
                        .valid_rows = static_cast<int>(rows),
                        .valid_cols = 1,
                        .order = Order::ColumnMajor};
  const Operand result = kernel.allocate("t", element, column, rows, 1, 2 * kApart);
  kernel.drain(V);
  in_rounds(kernel, work, {V},
            [&](const Index&, int64_t) { kernel.op(fmt::format("pto.{}", op), {source, scratch, result}); });
}

}  // namespace

void transfer_probe(ManualKernel& kernel, int blocks, const TransferProbe& probe) {
  const Way way = probe.way;
  const bool loads = way != Way::FromUb && way != Way::FromL0c;
  const bool stores = !loads || way == Way::ThroughUb;
  const Element element = way == Way::FromL0c ? Element::F32 : Element::F16;
  const int64_t size = size_of(element), cols = probe.row_bytes / size, bytes = probe.rows * probe.row_bytes;
  const int64_t places = probe.places > 0 ? probe.places : probe.work.rounds * probe.work.burst;
  const int64_t abreast = probe.across ? probe.pitch_bytes / probe.row_bytes : 1;
  const auto matrix = [&] {
    return kernel.matrix(element, ceil_div((probe.shared ? 1 : blocks) * places, abreast) * probe.rows,
                         std::max(probe.pitch_bytes, probe.row_bytes) / size);
  };
  const Operand input = loads ? matrix() : Operand(), output = stores ? matrix() : Operand();
  const TileShape shape{way == Way::ToL1 || way == Way::ToBoxes ? Space::L1 : Space::UB, element, probe.rows,
                        cols, way == Way::ToBoxes ? Boxes::NZ : Boxes::None};
  std::vector<Tile> slots;
  for (int64_t slot = 0; loads && slot < probe.work.burst; ++slot)
    slots.push_back(kernel.tile(shape, slot * bytes));
  Tile stored;
  if (way == Way::FromL0c) {
    stored = multiplied(kernel, Element::F16, probe.rows, 16, cols).sum;
  } else if (stores) {
    stored = filled(kernel, shape, std::ssize(slots) * bytes);
    kernel.hand_over(V, MTE3);
  }
  const Index first = probe.shared ? Index(0) : kernel.core_number("pto.get_block_idx") * places;
  const auto transfer = [&](const Index& round, int64_t slot) {
    const Index count = round * probe.work.burst + slot;
    Index place = probe.places > 0 ? count % places : count;
    if (probe.zigzag) place = place + count / places % 2 * (Index(places - 1) - place * 2);
    const Index row = (first + place) / abreast * probe.rows;
    const Index col = (probe.across ? (first + place) % abreast * cols : Index(0)) + probe.skew_bytes / size;
    if (loads) kernel.load(slots[slot], input, row, col, probe.bypass);
    if (stores) kernel.store(stored, output, row, col);
  };
  if (way == Way::ThroughUb) return in_rounds(kernel, probe.work, {MTE2, MTE3}, transfer);
  in_rounds(kernel, probe.work, {loads ? MTE2 : way == Way::FromUb ? MTE3 : FIX}, transfer);
}

void vector_probe(ManualKernel& kernel, std::string_view op, Element element, int64_t repeats, Rounds work,
                  bool in_place) {
  if (op.starts_with("trow")) return reduction_probe(kernel, op, element, repeats, work);
  const TileShape shape{Space::UB, element, repeats, 256 / size_of(element)};
  Operands operands{filled(kernel, shape, 0)};
  if (op == "tadd" || op == "tmul" || op == "tmax" || op == "tdiv")
    operands.push_back(filled(kernel, shape, kApart));
  if (op == "tgather") {
    const Element index = kernel.arch() == Arch::A5 && element == Element::F16 ? Element::I16 : Element::I32;
    const TileShape indices{Space::UB, index, shape.rows, shape.cols};
    operands.insert(operands.end(), {filled(kernel, indices, kApart), kernel.tile(indices, 3 * kApart)});
  }
  std::vector<Tile> results;
  for (int64_t slot = 0; slot < work.burst; ++slot)
    results.push_back(kernel.tile(shape, in_place ? 0 : 2 * kApart + slot * repeats * 256));
  kernel.drain(V);
  in_rounds(kernel, work, {V}, [&](const Index&, int64_t slot) {
    Operands all = operands;
    all.push_back(results[slot]);
    kernel.op(fmt::format("pto.{}", op), all);
  });
}

void multiply_probe(ManualKernel& kernel, Element element, int64_t side, int64_t depth, bool accumulates,
                    Rounds work) {
  const Product product = multiplied(kernel, element, side, depth, side);
  in_rounds(kernel, work, {M}, [&](const Index&, int64_t) {
    if (accumulates)
      return kernel.op("pto.tmatmul.acc", {product.sum, product.left, product.right, product.sum});
    kernel.op("pto.tmatmul", {product.left, product.right, product.sum});
  });
}

void move_probe(ManualKernel& kernel, Space to, int64_t side, Rounds work, int64_t loads) {
  const int64_t bytes = side * side * 2;
  const TileShape panel{Space::L1, Element::F16, side, side, Boxes::NZ};
  const Tile source = to == Space::L1 ? multiplied(kernel, Element::F16, side, 16, side).sum
                                      : loaded_panel(kernel, Element::F16, side, side, 0);
  std::vector<Tile> slots;
  for (int64_t slot = 0; slot < work.burst; ++slot)
    slots.push_back(to == Space::L1 ? kernel.tile(panel, slot * bytes)
                                    : operand_in(kernel, to, Element::F16, side, side, slot * bytes));
  const Operand input = loads > 0 ? kernel.matrix(Element::F16, side, side) : Operand();
  in_rounds(kernel, work, {to == Space::L1 ? FIX : MTE1}, [&](const Index&, int64_t slot) {
    kernel.op("pto.tmov", {source, slots[slot]});
    if (slot > 0 || loads == 0) return;
    for (int64_t load = 1; load <= loads; ++load) kernel.load(kernel.tile(panel, load * bytes), input, 0, 0);
    kernel.barrier(MTE2);
  });
}

void code_probe(ManualKernel& kernel, CoreKind core, int64_t ops, int64_t trips) {
  constexpr int64_t kSlots = 32, kSlotBytes = 512;
  const bool is_cube = core == CoreKind::Cube;
  const TileShape row{.cols = 128};
  const Operand source = is_cube ? Operand(loaded_panel(kernel, Element::F16, 16, 16, 0))
                                 : kernel.constant(Element::F16, as_word(1.0));
  std::vector<Tile> slots;
  for (int64_t slot = 0; slot < std::min(ops, kSlots); ++slot)
    slots.push_back(is_cube ? operand_in(kernel, Space::L0A, Element::F16, 16, 16, slot * kSlotBytes)
                            : kernel.tile(row, slot * kSlotBytes));
  kernel.repeat(trips, [&](const Index&) {
    for (int64_t i = 0; i < ops; ++i) {
      kernel.op(is_cube ? "pto.tmov" : "pto.texpands", {source, slots[i % kSlots]});
      if ((i + 1) % kSlots == 0 || i + 1 == ops) kernel.drain(is_cube ? MTE1 : V);
    }
  });
}

void scalar_gm_probe(ManualKernel& kernel, CoreKind core, int64_t lines, int64_t line_bytes, int64_t passes,
                     int64_t together, bool writes) {
  // The tile op says which kind of core this is for.
  code_probe(kernel, core, 1, 1);
  const int64_t stride = line_bytes / size_of(Element::I32);
  const Operand words = kernel.pointer(Element::I32, lines * stride);
  const Operand zero = kernel.constant(Element::I32, 0);
  const auto trip = [&](const Index& i, const Operands& carried) {
    const Index first = i * together % lines * stride;
    Operands read;
    for (int64_t n = 0; n < together; ++n) {
      if (writes)
        kernel.op("pto.store_scalar", {zero, words, first + n * stride});
      else
        read.push_back(kernel.define("word", Type::scalar(Element::I32), "pto.load_scalar",
                                     {words, first + n * stride}));
    }
    Operand sum = carried[0];
    for (const Operand& word : read) sum = arithmetic("arith.xori", sum, word);
    return Operands{sum};
  };
  // The sum is stored, or the vendor's compiler would drop the loads.
  kernel.op("pto.store_scalar",
            {kernel.loop("i", 0, passes * lines / together, 1, {zero}, trip)[0], words, 0});
}

void scalar_loop_probe(ManualKernel& kernel, int64_t trips, int64_t accesses, int64_t floats) {
  const Tile cells = filled(kernel, {.element = Element::F32, .cols = 64}, 0);
  kernel.hand_over(V, S);
  const auto cell = [&](const Index& i) {
    return kernel.define("cell", Type::scalar(Element::F32), "pto.tgetval", {cells, i});
  };
  const Operand one = cell(0);
  const Operands last = kernel.loop("i", 0, trips, 1, {one, 1}, [&](const Index& i, const Operands& carried) {
    Operand value = carried[0];
    for (int64_t n = 0; n < floats; ++n) value = arithmetic("arith.mulf", value, one);
    for (int64_t n = 0; n < accesses; ++n) kernel.op("pto.tsetval", {(i + n) % 64, value, cells});
    return Operands{value, arithmetic("arith.xori", carried[1] + i, i * 3)};
  });
  kernel.op("pto.tsetval", {arithmetic("arith.andi", last[1], 63), last[0], cells});
}

void flag_probe(ManualKernel& kernel, int64_t trips) {
  code_probe(kernel, CoreKind::Vector, 1, 1);
  kernel.repeat(trips, [&](const Index&) {
    kernel.hand_over(V, MTE3);
    kernel.hand_over(MTE3, V);
  });
}

void signal_probe(ManualKernel& kernel, int64_t trips) {
  // On A5 a cube core signals each of its vector cores by itself.
  constexpr int kSecondCore = 16;
  const auto with_both = [&](std::string_view op, Pipe pipe, int id) {
    kernel.signal(op, pipe, id);
    if (kernel.arch() == Arch::A5) kernel.signal(op, pipe, id + kSecondCore);
  };
  kernel.section(CoreKind::Cube, [&] {
    code_probe(kernel, CoreKind::Cube, 1, 1);
    kernel.repeat(trips, [&](const Index&) {
      with_both("pto.sync.set", FIX, 0);
      with_both("pto.sync.wait", FIX, 1);
    });
  });
  kernel.section(CoreKind::Vector, [&] {
    code_probe(kernel, CoreKind::Vector, 1, 1);
    kernel.repeat(trips, [&](const Index&) {
      kernel.signal("pto.sync.wait", MTE3, 0);
      kernel.signal("pto.sync.set", MTE3, 1);
    });
  });
}

}  // namespace ptolab::validation
