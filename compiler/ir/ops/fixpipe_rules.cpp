// The rules of the copies out of an accumulator, and of quantisation on the way.
#include "compiler/ir/fixpipe.h"
#include "compiler/ir/ops/copying_rules.h"
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {
namespace {

using enum Element;

constexpr int kAccumulatorBoxSide = 16;

bool quantises(const Call& call) { return quantisation_of(*call.op.def) != Quantisation::None; }

void cast_rules(Call& call) {
  if (!call.on_a5()) {
    call.require_elements("src", {F32}, "npu/a2a3/common.hpp:108");
    call.require_elements("dst", {F16, BF16}, "npu/a2a3/common.hpp:109");
  } else if (call.element("src") == F32) {
    call.require_elements("dst", {F16, BF16, F32}, "npu/a5/common.hpp:167");
  } else {
    call.require_elements("dst", {I32}, "npu/a5/common.hpp:172");
    if (extracts(call)) call.require_elements("src", {F32}, "npu/a5/TExtract.hpp:564");
  }
}

void destination_rules(Call& call) {
  const TileType& result = call.tile("dst");
  if (!call.on_a5()) {
    call.require_layout("dst", Order::ColumnMajor, Order::RowMajor, "npu/a2a3/common.hpp:101");
    call.require(result.fractal == 512, {"npu/a2a3/common.hpp:93", "declare it so"},
                 "needs {} with fractal=512, but it has {}", call.name("dst"), result.fractal);
    if (call.op.offsets().empty()) require_equal_capacities(call, "npu/a2a3/TMov.hpp:139");
  } else if (call.op.offsets().empty()) {
    require_layout_of(call, "dst", result.box_order == Order::Unboxed || is_nz(result),
                      "slayout=none_box, or blayout=col_major and slayout=row_major",
                      "npu/a5/common.hpp:176");
  } else if (result.space == Space::L1) {
    call.require_layout("dst", Order::ColumnMajor, Order::RowMajor,
                        extracts(call) ? "npu/a5/TExtract.hpp:426" : "npu/a5/TInsert.hpp:132");
  } else if (extracts(call)) {
    call.require_layout("dst", Order::RowMajor, Order::Unboxed, "npu/a5/TExtract.hpp:1228");
  } else {
    require_layout_of(call, "dst", is_nd(result) || is_nz(result),
                      "blayout=row_major and slayout=none_box, or col_major and row_major",
                      "PTOAS lib/PTO/IR/PTO.cpp:8407");
  }
}

void halving_rules(RunningCall& call) {
  const bool rows = receivers_of(*call.op.op) == Receivers::HalfTheRows;
  const int32_t side = rows ? call.valid("src").rows : call.valid("src").cols;
  const int multiple = rows ? 2 : 32;
  call.require(side % multiple == 0,
               {rows ? "npu/a5/TPush.hpp:220" : "npu/a5/TPush.hpp:230", "round the valid shape up"},
               "halves {}, so it needs a multiple of {} valid {}, but it has {}", call.name("src"), multiple,
               rows ? "rows" : "columns", side);
}

}  // namespace

void quantisation_type_rules(Call& call) {
  const bool stores = call.op.window() != nullptr;
  const bool from_floats = call.element("src") == F32;
  call.require_elements("src", {F32, I32},
                        call.on_a5() ? "npu/a5/common.hpp:147" : "npu/a2a3/common.hpp:104");
  if (call.on_a5() && from_floats && stores)
    call.require_elements("dst", {I8, U8, F16, BF16, F32, HiF8, F8E4M3}, "npu/a5/TStore.hpp:143");
  else if (call.on_a5() && from_floats)  // A copy to f32 compiles too, but applies no scale.
    call.require_elements("dst", {I8, U8, F16, BF16, HiF8, F8E4M3}, "npu/a5/common.hpp:85");
  else if (call.on_a5())
    call.require_elements("dst", {I8, U8, F16, BF16}, "npu/a5/common.hpp:160");
  else if (stores && from_floats)
    call.require_elements("dst", {I8, U8}, "npu/a2a3/TStore.hpp:210");
  else if (stores)
    call.require_elements("dst", {I8, U8, F16}, "npu/a2a3/TStore.hpp:215");
  else if (from_floats)
    call.require_elements("dst", {I8}, "npu/a2a3/common.hpp:114");
  else
    call.require_elements("dst", {I8, U8, F16, I16}, "npu/a2a3/common.hpp:116");
  if (stores && quantisation_of(*call.op.def) == Quantisation::PerColumn)
    call.require(work_of(*call.op.op).unit_flag == UnitFlag::Off, {"common/pto_instr.hpp:462", "use flags"},
                 "with fp takes no stPhase, but has {}", call.op.op->attributes.word("stPhase"));
}

void quantisation_value_rules(RunningCall& call) {
  if (quantisation_of(*call.op.def) != Quantisation::PerColumn) return;
  const TileRef& parameters = call.valid(kPerColumnForm);
  const std::string_view source =
      call.on_a5() ? "npu/a5/TMov.hpp:892" : "common/arch/memory/tmov_common.hpp:86";
  const int64_t skipped = extracts(call) ? call.integer("col") * size_of(parameters.element) : 0;
  const int64_t first = parameters.address_of(0, 0) + skipped;
  call.require(first % kQuantisationAlignment == 0, {source, "move the tile, or start at another column"},
               "needs its first parameter at a multiple of {} bytes, but it is at byte {}",
               kQuantisationAlignment, first);
  int64_t columns = call.valid(extracts(call) ? "dst" : "src").cols;
  if (call.window != nullptr && !call.form.is_stacked) columns = std::min(columns, call.window->cols);
  const int64_t wanted = skipped + columns * kQuantisationParameterBytes;
  call.require(wanted <= parameters.region().run, {source, "give it one ui64 for each column"},
               "reads {} bytes of parameters for {} columns, but {} has {}", wanted, columns,
               call.name(kPerColumnForm), parameters.region().run);
}

void accumulator_type_rules(Call& call) {
  const bool a5 = call.on_a5();
  call.require_layout("src", Order::ColumnMajor, Order::RowMajor,
                      a5 ? "npu/a5/common.hpp:144" : "npu/a2a3/common.hpp:98");
  call.require_elements("src", {F32, I32}, a5 ? "npu/a5/common.hpp:147" : "npu/a2a3/common.hpp:104");
  quantises(call) ? quantisation_type_rules(call) : cast_rules(call);
  destination_rules(call);
  if (!reaches_both_cores(*call.op.op)) return;
  const Rule rule{"npu/a5/common.hpp:187", "copy to one core, or convert on the vector cores"};
  call.require(!quantises(call) && call.element("src") == call.element("dst"), rule,
               "cannot convert or quantise on the way to both vector cores, but turns {} into {}",
               kElementNames[call.element("src")], kElementNames[call.element("dst")]);
  require_layout_of(call, "dst", is_nd(call.tile("dst")) || is_nz(call.tile("dst")),
                    "rows that lie together, for both vector cores", "npu/a5/common.hpp:188");
}

void accumulator_value_rules(RunningCall& call) {
  const bool a5 = call.on_a5();
  quantisation_value_rules(call);
  if (reaches_both_cores(*call.op.op)) halving_rules(call);
  if (extracts(call))
    require_offset_multiple(call, "col", kAccumulatorBoxSide,
                            a5 ? "npu/a5/TExtract.hpp:426" : "npu/a2a3/TExtract.hpp:38");
  if (inserts(call))
    require_offset_multiple(
        call, "col",
        std::max<int64_t>(call.valid("dst").layout.box_cols, kBlockBytes / size_of(call.element("dst"))),
        a5 ? "npu/a5/TInsert.hpp:33" : "npu/a2a3/TInsert.hpp:107");
  if (extracts(call) || !is_nz(call.tile("dst")) || reaches_both_cores(*call.op.op)) return;
  // Into boxes it copies every row of the accumulator, valid or not.
  const int64_t first = call.valid("dst").row + (inserts(call) ? call.integer("row") : 0);
  constexpr CopySources kA5{"npu/a5/TMov.hpp:152", {}, "npu/a5/TInsert.hpp:33"};
  call.require(first + call.tile("src").rows <= call.held("dst").storage.rows,
               {a5 ? kA5.of(call) : "npu/a2a3/TInsert.hpp:182", "use an accumulator with fewer rows"},
               "writes all {} rows of {} from row {}, but {} has {}", call.tile("src").rows, call.name("src"),
               first, call.name("dst"), call.held("dst").storage.rows);
}

}  // namespace ptolab::ops
