// The rules of all copies, and of those that start in L1.
#include "compiler/ir/ops/copying_rules.h"

#include "compiler/ir/fixpipe.h"
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {
namespace {

using enum Element;
using enum Space;

Space from(const Call& call) { return call.tile("src").space; }
Space to(const Call& call) { return call.tile("dst").space; }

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
  // Only a tile of one row can be less than whole boxes.
  for (const std::string_view operand : {"src", "dst"})
    call.require(a5 || call.tile(operand).rows > 1 || (operand == "dst" && call.tile("dst").compact == 1),
                 {"common/arch/memory/textract_common.hpp:81",
                  "give it 16 rows of which one is valid, or for a tgemv make the source row_major"},
                 "needs {} of whole boxes, but it has 1 row", call.name(operand));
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

void advise_on_overhang(RunningCall& call) {
  const TileType& part = call.tile("dst");
  const TileType& whole = call.tile("src");
  call.advise(part.compact == 1 || (call.integer("row") + part.rows <= whole.rows &&
                                    call.integer("col") + part.cols <= whole.cols),
              {"npu/a2a3/TExtract.hpp:55", "enlarge the source, or give the destination compact=1"},
              "reads {} x {} elements at ({}, {}), valid or not, but {} has {} x {}", part.rows, part.cols,
              call.integer("row"), call.integer("col"), call.name("src"), whole.rows, whole.cols);
}

}  // namespace

void require_cube_elements(Call& call, std::string_view a2a3, std::string_view a5) {
  if (!call.on_a5())
    call.require_elements("dst", {I8, F16, BF16, F32}, a2a3);
  else if (!is_small_float(call.element("dst")))
    call.require_elements("dst", {I8, F16, BF16, F32}, a5);
}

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
  from(call) == L1 ? from_l1_rules(call) : from_ub_type_rules(call);
}

void copy_value_rules(RunningCall& call) {
  for (const TileOperand& offset : call.op.offsets())
    call.require(call.integer(offset.def->name) <= call.op.back_end().most_offset,
                 {"common/pto_instr.hpp:928", "take a subview, or use a narrower tile"},
                 "needs offsets of at most {}, but one is {}", call.op.back_end().most_offset,
                 call.integer(offset.def->name));
  if (from(call) == L0C) return accumulator_value_rules(call);
  if (from(call) == UB) return from_ub_value_rules(call);
  if (!extracts(call)) return;
  if (!call.on_a5()) advise_on_overhang(call);
  if (to(call) == L0A || to(call) == L0B) return operand_offset_rules(call);
  if (!holds_scales(to(call))) return;
  const TileLayout& box = call.valid("src").layout;
  require_offset_multiple(call, "row", box.box_rows, "npu/a5/TExtract.hpp:30");
  require_offset_multiple(call, "col", box.box_cols, "npu/a5/TExtract.hpp:30");
}

}  // namespace ptolab::ops
