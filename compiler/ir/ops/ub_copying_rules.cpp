// The rules of the copies that start in UB.
#include "compiler/ir/ops/copying_rules.h"
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {
namespace {

using enum Element;

constexpr std::string_view kNdOrNz = "blayout=row_major and slayout=none_box, or col_major and row_major";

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
  if (call.on_a5() || is_nd(tile) || tile.cols == 1 || (is_nz(tile) && tile.cols == block_elements(call)))
    return;
  for (const std::string_view operand : {"src", "dst"}) {
    const TileRef& valid = call.valid(operand);
    call.require(valid.rows == tile.rows && valid.cols == tile.cols,
                 {"npu/a2a3/TMov.hpp:89", "copy the whole tile, or see it as rows with pto.treshape"},
                 "copies by rows, so it needs all {} x {} elements of {} to be valid, but {} x {} are",
                 tile.rows, tile.cols, call.name(operand), valid.rows, valid.cols);
  }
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

void from_ub_type_rules(Call& call) {
  if (call.tile("dst").space == Space::L1) return to_l1_rules(call);
  if (call.op.def->form == kPackingForm) return packing_rules(call);
  moves(call) ? move_within_ub_rules(call) : window_within_ub_rules(call);
}

void from_ub_value_rules(RunningCall& call) {
  if (call.tile("dst").space == Space::L1) return to_l1_value_rules(call);
  moves(call) ? move_value_rules(call) : window_within_ub_offset_rules(call);
}

}  // namespace ptolab::ops
