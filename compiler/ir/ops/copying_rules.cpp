// The rules of the copies that do not start in an accumulator.
#include "compiler/ir/ops/copying_rules.h"

#include "compiler/ir/fixpipe.h"
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {
namespace {

using enum Element;
using enum Space;

constexpr int kBoxSide = 16;
constexpr int kBoxBytes = 512;
constexpr std::string_view kNdOrNz = "blayout=row_major and slayout=none_box, or col_major and row_major";

Space from(const Call& call) { return call.tile("src").space; }
Space to(const Call& call) { return call.tile("dst").space; }
bool moves(const Call& call) { return call.op.offsets().empty(); }
int block_elements(const Call& call) { return static_cast<int>(kBlockBytes) / size_of(call.element("src")); }

/// Whether copying the bytes as they lie copies the elements.
bool lie_alike(const Call& call) {
  const TileType& x = call.tile("src");
  const TileType& y = call.tile("dst");
  const auto is_line = [](const TileType& tile) {
    return tile.box_order == Order::Unboxed && (tile.rows == 1 || tile.cols == 1);
  };
  const auto is_narrow = [&](const TileType& tile) {
    return (is_nd(tile) || is_nz(tile)) && tile.cols == block_elements(call);
  };
  return (x.order == y.order && x.box_order == y.box_order) || (is_line(x) && is_line(y)) ||
         (is_narrow(x) && is_narrow(y));
}

void require_alike(Call& call, std::string_view source) {
  const TileType& given = call.tile("src");
  if (!lie_alike(call)) call.require_layout("dst", given.order, given.box_order, source);
}

void require_cube_elements(Call& call, std::string_view a2a3, std::string_view a5) {
  if (!call.on_a5())
    call.require_elements("dst", {I8, F16, BF16, F32}, a2a3);
  else if (!is_small_float(call.element("dst")))
    call.require_elements("dst", {I8, F16, BF16, F32}, a5);
}

void require_row_bytes(Call& call, std::string_view operand, int multiple, std::string_view source) {
  const int64_t bytes = int64_t{call.tile(operand).cols} * size_of(call.element(operand));
  call.require(bytes % multiple == 0, {source, "widen the tile, and keep its valid shape"},
               "needs a row of {} that is a multiple of {} bytes, but it has {}", call.name(operand),
               multiple, bytes);
}

void require_one_row(Call& call, std::string_view source) {
  call.require(call.tile("src").rows == 1, {source, "declare it with one row"},
               "into {} needs {} with 1 row, but it has {}", kSpaceSpellings[to(call)], call.name("src"),
               call.tile("src").rows);
}

bool loads_vector(const Call& call) {
  return to(call) == L0A && call.tile("src").rows == 1 && call.tile("src").order == Order::RowMajor;
}
bool transposes(const Call& call) { return call.tile("src").box_order != call.tile("dst").box_order; }
int transposed_side(const Call& call) { return std::max(kBoxSide, block_elements(call)); }

void operand_type_rules(Call& call) {
  const bool a5 = call.on_a5();
  const bool left = to(call) == L0A;
  const TileType& source = call.tile("src");
  require_cube_elements(call, "npu/a2a3/TExtract.hpp:24", "npu/a5/TExtract.hpp:564");
  call.require_same_element("dst", "src", a5 ? "npu/a5/TExtract.hpp:568" : "npu/a2a3/TExtract.hpp:21");
  // ptoas gives a left tile the order of boxes that its target has.
  if (left)
    require_layout_of(call, "dst", call.tile("dst").box_order == Order::RowMajor, "slayout=row_major",
                      a5 ? "npu/a5/TExtract.hpp:509" : "common/arch/memory/textract_common.hpp:457");
  else
    call.require_layout("dst", Order::RowMajor, Order::ColumnMajor,
                        a5 ? "npu/a5/TExtract.hpp:540" : "common/arch/memory/textract_common.hpp:485");
  if (loads_vector(call)) {
    for (const std::string_view operand : {"src", "dst"})
      require_row_bytes(call, operand, kBoxBytes,
                        a5 ? "npu/a5/TExtract.hpp:179" : "common/arch/memory/textract_common.hpp:112");
    return;
  }
  require_layout_of(call, "src", is_nz(source) || is_zn(source),
                    "blayout=col_major and slayout=row_major, or the reverse",
                    a5 ? "npu/a5/TExtract.hpp:504" : "common/arch/memory/textract_common.hpp:452");
  if (!transposes(call)) return;
  // The compact path, which bytes mostly take, rounds the valid shape up by itself.
  const bool bytes = size_of(call.element("src")) == 1;
  const bool compact = call.tile("dst").compact == 1 || (bytes && (a5 || !left || moves(call)));
  if (compact && a5) return;
  for (const std::string_view operand : {"src", "dst"}) {
    const TileType& tile = call.tile(operand);
    const int side = transposed_side(call);
    call.require((compact && operand == "dst") || (tile.rows % side == 0 && tile.cols % side == 0),
                 {a5 ? "npu/a5/TExtract.hpp:145" : "common/arch/memory/textract_common.hpp:89",
                  "enlarge the tile, and keep its valid shape"},
                 "transposes here, so it needs {} with sides that are multiples of {}, but it is {} x {}",
                 call.name(operand), side, tile.rows, tile.cols);
  }
}

void operand_offset_rules(RunningCall& call) {
  const bool a5 = call.on_a5();
  if (loads_vector(call))
    return require_offset_multiple(
        call, "col", kBoxBytes / size_of(call.element("src")),
        a5 ? "npu/a5/TExtract.hpp:181" : "common/arch/memory/textract_common.hpp:114");
  const TileLayout& box = call.valid("src").layout;
  Shape<int> step{box.box_rows, box.box_cols};
  std::string_view source = a5 ? "npu/a5/TExtract.hpp:130" : "common/arch/memory/textract_common.hpp:85";
  if (!a5 && transposes(call)) {
    step = {transposed_side(call), transposed_side(call)};
    source = "common/arch/memory/textract_common.hpp:93";
  }
  require_offset_multiple(call, "row", step.rows, source);
  require_offset_multiple(call, "col", step.cols, source);
}

void bias_rules(Call& call) {
  const bool a5 = call.on_a5();
  const std::string_view types = a5 ? "npu/a5/TMov.hpp:23" : "npu/a2a3/TMov.hpp:28";
  if (a5)
    call.require_elements("src", {I32, F32, F16, BF16}, types);
  else
    call.require_elements("src", {I32, F32, F16}, types);
  call.require_elements("dst", {is_float(call.element("src")) ? F32 : I32}, types);
  require_one_row(call, a5 ? "npu/a5/TMov.hpp:37" : "npu/a2a3/TMov.hpp:35");
  require_row_bytes(call, a5 ? "dst" : "src", 64, a5 ? "npu/a5/TMov.hpp:38" : "npu/a2a3/TMov.hpp:36");
}

void parameter_rules(Call& call) {
  const bool a5 = call.on_a5();
  call.require_elements("dst", {I64, U64}, a5 ? "npu/a5/TMov.hpp:80" : "npu/a2a3/TMov.hpp:64");
  if (!a5) call.require_same_element("dst", "src", "npu/a2a3/TMov.hpp:62");
  require_one_row(call, a5 ? "npu/a5/TMov.hpp:73" : "npu/a2a3/TMov.hpp:66");
  require_row_bytes(call, "dst", kQuantisationAlignment, a5 ? "npu/a5/TMov.hpp:74" : "npu/a2a3/TMov.hpp:67");
}

void scale_rules(Call& call) {
  const Order order = call.tile("dst").order;
  const std::string_view source =
      order == Order::RowMajor ? "npu/a5/TExtract.hpp:34" : "npu/a5/TExtract.hpp:81";
  call.require_same_element("dst", "src", "npu/a5/TMov.hpp:260");
  call.require_layout("src", order, order, source);
}

void from_l1_rules(Call& call) {
  const bool scales = holds_scales(to(call));
  const bool operand = to(call) == L0A || to(call) == L0B;
  constexpr CopySources kA2A3{{}, "npu/a2a3/TExtract.hpp:61", "npu/a2a3/common.hpp:91"};
  constexpr CopySources kA5{{}, "npu/a5/TExtract.hpp:571", "npu/a5/TInsert.hpp:634"};
  if (!call.require(moves(call) || (extracts(call) && (operand || scales)),
                    {(call.on_a5() ? kA5 : kA2A3).of(call), "copy a whole tile with pto.tmov"},
                    "has no copy of {} from mat to {}", kElementNames[call.element("dst")],
                    kSpaceSpellings[to(call)]))
    return;
  if (moves(call))
    require_equal_capacities(call, call.on_a5() ? "npu/a5/TMov.hpp:746" : "npu/a2a3/TMov.hpp:139");
  if (operand) return operand_type_rules(call);
  if (scales) return scale_rules(call);
  to(call) == Bias ? bias_rules(call) : parameter_rules(call);
}

void packing_rules(Call& call) {
  const TileType& source = call.tile("src");
  const TileType& result = call.tile("dst");
  call.require_elements("dst", {U8, HiF8, F8E8M0}, "npu/a5/TMov.hpp:269");
  call.require_same_element("src", "dst", "npu/a5/TMov.hpp:272");
  call.require_same_element("tmp", "dst", "npu/a5/TMov.hpp:272");
  call.require_layout("src", Order::RowMajor, Order::Unboxed, "PTOAS lib/PTO/IR/PTO.cpp:9206");
  call.require_layout("dst", Order::RowMajor, Order::RowMajor, "PTOAS lib/PTO/IR/PTO.cpp:9209");
  call.require(result.fractal == kScaleFractal || result.cols % block_elements(call) == 0,
               {"common/pto_tile.hpp:1520", "give it fractal=32"},
               "needs {} with whole boxes of 32 columns, but it has {}", call.name("dst"), result.cols);
  const bool transposed = packs_transposed(*call.op.op);
  const int groups = transposed ? source.valid_rows : result.valid_cols;
  call.require(groups % 2 == 0, {"PTOAS lib/PTO/IR/PTO.cpp:9250", "add a group of zeros"},
               "packs scales in pairs, so it needs an even number of groups, but has {}", groups);
  call.require(
      !transposed || source.valid_cols % kBoxSide == 0, {"PTOAS lib/PTO/IR/PTO.cpp:9280", "widen it"},
      "needs {} with a multiple of 16 valid columns, but it has {}", call.name("src"), source.valid_cols);
}

void move_within_ub_rules(Call& call) {
  if (!call.on_a5()) {
    require_equal_capacities(call, "npu/a2a3/TMov.hpp:139");
    return require_alike(call, "npu/a2a3/TMov.hpp:89");
  }
  const bool boxes = is_nd(call.tile("src")) && (is_nz(call.tile("dst")) || is_zn(call.tile("dst")));
  if (!boxes) return require_alike(call, "npu/a5/TMov.hpp:642");
  if (!is_small_float(call.element("dst")))
    call.require_elements("dst", {I8, U8, I32, F16, BF16, F32}, "npu/a5/TMov.hpp:500");
}

// A2/A3 takes every tile for a row-major one, which is right only if it copies all of it.
void move_value_rules(RunningCall& call) {
  const TileType& tile = call.tile("dst");
  if (call.on_a5() || from(call) != UB || is_nd(tile) || tile.cols == 1 ||
      (is_nz(tile) && tile.cols == block_elements(call)))
    return;
  for (const std::string_view operand : {"src", "dst"}) {
    const TileRef& valid = call.valid(operand);
    call.require(valid.rows == tile.rows && valid.cols == tile.cols,
                 {"npu/a2a3/TMov.hpp:89", "copy the whole tile, or see it as rows with pto.treshape"},
                 "copies by rows, so it needs all {} x {} elements of {} to be valid, but {} x {} are",
                 tile.rows, tile.cols, call.name(operand), valid.rows, valid.cols);
  }
}

void advise_on_overhang(RunningCall& call) {
  const TileType& part = call.tile("dst");
  const TileType& whole = call.tile("src");
  call.advise(part.compact == 1 || (call.integer("row") + part.rows <= whole.rows &&
                                    call.integer("col") + part.cols <= whole.cols),
              {"npu/a2a3/TExtract.hpp:55", "enlarge the source, or give the destination compact=1"},
              "reads {} x {} elements at ({}, {}), valid or not, but {} has {} x {}", part.rows, part.cols,
              call.integer("row"), call.integer("col"), call.name("src"), whole.rows, whole.cols);
}

bool copies_one_element(const TileType& part) { return part.valid_rows == 1 && part.valid_cols == 1; }

void window_within_ub_rules(Call& call) {
  const auto source = [&](int a2a3_extract, int a2a3_insert, int a5_extract, int a5_insert) {
    if (call.on_a5())
      return extracts(call) ? fmt::format("npu/a5/TExtract.hpp:{}", a5_extract)
                            : fmt::format("npu/a5/TInsert.hpp:{}", a5_insert);
    return extracts(call) ? fmt::format("common/arch/memory/textract_common.hpp:{}", a2a3_extract)
                          : fmt::format("common/arch/memory/tinsert_common.hpp:{}", a2a3_insert);
  };
  const std::string_view small = extracts(call) ? "dst" : "src";
  const std::string_view large = extracts(call) ? "src" : "dst";
  const TileType& part = call.tile(small);
  const TileType& whole = call.tile(large);
  call.require_same_element("dst", "src", source(541, 95, 1127, 646));
  if (!call.on_a5())
    call.require_elements("dst", {I8, U8, I16, U16, I32, U32, F16, BF16, F32}, source(542, 96, 0, 0));
  else if (!is_small_float(call.element("dst")))
    call.require_elements("dst", {I8, I32, F16, BF16, F32}, source(0, 0, 1130, 649));
  constexpr CopySources kA2A3{{}, "npu/a2a3/TExtract.hpp:476", "npu/a2a3/TInsert.hpp:173"};
  constexpr CopySources kA5{{}, "PTOAS lib/PTO/IR/PTO.cpp:8121", "npu/a5/TInsert.hpp:556"};
  const std::string_view layouts = (call.on_a5() ? kA5 : kA2A3).of(call);
  if (call.on_a5() && extracts(call)) call.require_layout("src", Order::RowMajor, Order::Unboxed, layouts);
  require_layout_of(call, "src", is_nd(call.tile("src")) || is_nz(call.tile("src")), kNdOrNz, layouts);
  call.require_layout("dst", call.tile("src").order, call.tile("src").box_order, layouts);
  call.require((part.rows <= whole.rows || (call.on_a5() && is_nz(part))) && part.cols <= whole.cols,
               {source(554, 108, 1138, 525), "declare it no larger"},
               "needs {} within the {} x {} of {}, but it is {} x {}", call.name(small), whole.rows,
               whole.cols, call.name(large), part.rows, part.cols);
  // The library sees a ? as -1, which is odd.
  if (!call.on_a5() && size_of(call.element("dst")) == 1 && !copies_one_element(part))
    call.require(part.valid_cols % 2 == 0, {source(565, 119, 0, 0), "state an even number in its type"},
                 "copies pairs of bytes, so it needs {} with an even number of valid columns, but it has {}",
                 call.name(small), part.valid_cols == kDynamic ? "?" : std::to_string(part.valid_cols));
}

void window_within_ub_offset_rules(RunningCall& call) {
  const TileType& part = call.tile(extracts(call) ? "dst" : "src");
  if (copies_one_element(part) || (call.on_a5() && is_nd(part))) return;
  constexpr CopySources kPlain{{}, "npu/a2a3/TExtract.hpp:218", "npu/a2a3/TInsert.hpp:140"};
  constexpr CopySources kBoxed{{}, "npu/a2a3/TExtract.hpp:252", "common/arch/memory/tinsert_common.hpp:159"};
  const std::string_view source =
      call.on_a5() ? "npu/a5/TInsert.hpp:361" : (is_nd(part) ? kPlain : kBoxed).of(call);
  require_offset_multiple(call, "col", block_elements(call), source);
  if (is_nz(part) && !call.on_a5()) require_offset_multiple(call, "row", kBoxSide, source);
}

// The copy from UB to L1 rearranges nothing.
void to_l1_rules(Call& call) {
  const TileType& source = call.tile("src");
  constexpr CopySources kTypes{"npu/a5/TMov.hpp:244", "npu/a5/TExtract.hpp:568", "npu/a5/TInsert.hpp:646"};
  constexpr CopySources kLayouts{"npu/a5/TExtract.hpp:399", "npu/a5/TExtract.hpp:399",
                                 "npu/a5/TInsert.hpp:605"};
  call.require_same_element("dst", "src", kTypes.of(call));
  if (!inserts(call))
    require_cube_elements(call, {}, "npu/a5/TExtract.hpp:564");
  else if (!is_small_float(call.element("dst")))
    call.require_elements("dst", {I8, I32, F16, BF16, F32}, "npu/a5/TInsert.hpp:649");
  require_layout_of(call, "src", is_nd(source) || is_nz(source), kNdOrNz, kLayouts.of(call));
  require_alike(call, kLayouts.of(call));
  if (call.op.op->attributes.find("tinsertMode") != nullptr)
    call.require_layout("src", Order::ColumnMajor, Order::RowMajor, "npu/a5/TInsert.hpp:674");
  if (inserts(call))
    call.require_layout("dst", Order::ColumnMajor, Order::RowMajor, "PTOAS lib/PTO/IR/PTO.cpp:8438");
}

void to_l1_value_rules(RunningCall& call) {
  const std::string_view source = inserts(call) ? "npu/a5/TInsert.hpp:605" : "npu/a5/TExtract.hpp:399";
  if (!moves(call)) require_offset_multiple(call, "col", block_elements(call), source);
  if (inserts(call)) return;
  // Neither the source nor the destination has a pitch of its own.
  const TileRef& moved = call.valid("dst");
  const Rule rule{source, "copy with pto.tinsert"};
  if (is_nd(call.tile("src")))
    call.require(
        moved.rows == 1 || (moved.cols == call.tile("src").cols && moved.cols == call.tile("dst").cols), rule,
        "copies one run of bytes, so it needs whole rows of {} and {} columns, but {} are valid",
        call.tile("src").cols, call.tile("dst").cols, moved.cols);
  else
    call.require(
        moved.cols <= block_elements(call) || round_up(moved.rows, kBoxSide) == call.tile("dst").rows, rule,
        "needs valid rows in each of the boxes of the {} rows of {}, but it has {}", call.tile("dst").rows,
        call.name("dst"), moved.rows);
}

}  // namespace

void require_layout_of(Call& call, std::string_view operand, bool holds, std::string_view wanted,
                       std::string_view source) {
  call.require(holds, {source, "declare it so"}, "needs {} with {}, but it has {} and {}", call.name(operand),
               wanted, kOrderSpellings[call.tile(operand).order],
               kOrderSpellings[call.tile(operand).box_order]);
}

void require_equal_capacities(Call& call, std::string_view source) {
  const TileType& x = call.tile("src");
  const TileType& y = call.tile("dst");
  call.require(x.rows == y.rows && x.cols == y.cols, {source, "give both one shape, or use pto.textract"},
               "needs {} of {} x {} like {}, but it is {} x {}", call.name("dst"), x.rows, x.cols,
               call.name("src"), y.rows, y.cols);
}

void require_offset_multiple(RunningCall& call, std::string_view offset, int64_t of,
                             std::string_view source) {
  call.require(call.integer(offset) % of == 0,
               {source, "start on such a boundary, or load the part by itself"},
               "needs a {} offset that is a multiple of {}, but it is {}", offset == "row" ? "row" : "column",
               of, call.integer(offset));
}

void copy_type_rules(Call& call) {
  if (!moves(call))
    call.require(work_of(*call.op.op).unit_flag == UnitFlag::Off,
                 {"common/pto_instr.hpp:928", "use pto.tmov, or flags"}, "takes no stPhase, but has {}",
                 call.op.op->attributes.word("stPhase"));
  if (from(call) == L0C) return accumulator_type_rules(call);
  if (from(call) == L1) return from_l1_rules(call);
  if (to(call) == L1) return to_l1_rules(call);
  if (call.op.def->form == kPackingForm) return packing_rules(call);
  moves(call) ? move_within_ub_rules(call) : window_within_ub_rules(call);
}

void copy_value_rules(RunningCall& call) {
  for (const TileOperand& offset : call.op.offsets())
    call.require(call.integer(offset.def->name) <= call.op.back_end().most_offset,
                 {"common/pto_instr.hpp:928", "take a subview, or use a narrower tile"},
                 "needs offsets of at most {}, but one is {}", call.op.back_end().most_offset,
                 call.integer(offset.def->name));
  if (from(call) == L0C) return accumulator_value_rules(call);
  if (to(call) == L1) return to_l1_value_rules(call);
  if (moves(call)) return move_value_rules(call);
  if (extracts(call) && !call.on_a5() && from(call) == L1) advise_on_overhang(call);
  if (from(call) == UB) return window_within_ub_offset_rules(call);
  if (to(call) == L0A || to(call) == L0B) return operand_offset_rules(call);
  if (!holds_scales(to(call))) return;
  const TileLayout& box = call.valid("src").layout;
  require_offset_multiple(call, "row", box.box_rows, "npu/a5/TExtract.hpp:30");
  require_offset_multiple(call, "col", box.box_cols, "npu/a5/TExtract.hpp:30");
}

}  // namespace ptolab::ops
