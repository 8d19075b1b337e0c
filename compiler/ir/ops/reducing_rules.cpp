// What the library and ptoas ask of the reductions.
#include "compiler/ir/ops/arithmetic.h"

namespace ptolab::ops {
namespace {

using enum Element;

/// The library goes by the source, and objects to a result of another length only in a debug build.
void advise_length(RunningCall& call, int32_t TileRef::* side, std::string_view lines) {
  const int32_t written = call.valid("a").*side;
  for (const TileOperand& result : call.op.destinations())
    if (const int32_t valid = call.valid(result.def->name).*side; valid != written)
      call.advise(false, {asserted_of(call).shape_at, "give it as many as the source"},
                  "writes {} {} of {}, which has {} valid; a debug build stops there", written, lines,
                  call.name(result.def->name), valid);
}

void require_some_source(Call& call) {
  const TileType& a = call.tile("a");
  call.require(a.valid_rows != 0 && a.valid_cols != 0,
               {call.op.def->cost == CostClass::RowReduce
                    ? "PTOAS lib/PTO/IR/PTO.cpp:2351, verifyRowReductionValidRegion"
                    : "PTOAS lib/PTO/IR/PTO.cpp:2781, verifyColReductionValidRegion",
                "leave the op out"},
               "needs {} with a valid element, but its type gives it none", call.name("a"));
}

}  // namespace

void row_reduction_types(Call& call) {
  require_asserted_elements(call, "a");
  require_plain(call, "a", asserted_of(call).layout_at);
  for (const TileOperand& result : call.op.destinations()) {
    const TileType& tile = result.tile();
    call.require(
        tile.box_order == Order::Unboxed && (tile.order == Order::RowMajor || tile.cols == 1),
        {call.on_a5() ? "npu/a5/TRowReduce.hpp:188" : "npu/a2a3/TRowReduceOps.hpp:190", "declare it so"},
        "needs {} unboxed, and row-major or of one column, but it has {} columns, {} and {}",
        call.name(result.def->name), tile.cols, kOrderSpellings[tile.order], kOrderSpellings[tile.box_order]);
  }
}

void row_reduction_values(RunningCall& call) { advise_length(call, &TileRef::rows, "row(s)"); }

void column_reduction_types(Call& call) {
  require_asserted_elements(call, "a");
  for (const TileOperand& tile : call.op.tiles())
    require_plain(call, tile.def->name, asserted_of(call).layout_at);
  if (has_a2_scratch(call) && call.op.def->arithmetic == Arithmetic::Add)
    require_plain(call, "tmp", "npu/a2a3/TColSum.hpp:99");
}

void column_reduction_values(RunningCall& call) {
  advise_length(call, &TileRef::cols, "column(s)");
  // The indices are widened by way of f16.
  constexpr int kMostExactRows = 2049;
  if (const TileRef& a = call.valid("a"); !call.on_a5() && call.op.def->arithmetic == Arithmetic::Place &&
                                          size_of(a.element) == 2 && !gives_value(call.op))
    call.require(a.rows <= kMostExactRows,
                 {"npu/a2a3/TColReduceIdx.hpp:181", "split the tile, or convert it to f32"},
                 "numbers at most {} rows of 16-bit elements exactly, but {} has {}", kMostExactRows,
                 call.name("a"), a.rows);
}

void row_place_types(Call& call) {
  row_reduction_types(call);
  const std::string_view source =
      call.on_a5() ? (gives_value(call.op) ? "npu/a5/TRowReduceIdx.hpp:55" : "npu/a5/TRowReduceIdx.hpp:62")
      : gives_value(call.op) ? "npu/a2a3/TRowReduceIdxOps.hpp:29"
                             : "npu/a2a3/TRowReduceIdxOps.hpp:36";
  if (gives_value(call.op) && size_of(call.element("a")) == 2)
    call.require_elements("d", {I16, I32, U16, U32}, source);
  else
    call.require_elements("d", {I32, U32}, source);
  if (has_a2_scratch(call))
    call.require_same_element("tmp", "a", "PTOAS lib/PTO/IR/PTO.cpp:2610, verifyTRowArgTmpA2A3");
  require_some_source(call);
}

void column_place_types(Call& call) {
  column_reduction_types(call);
  if (gives_value(call.op) && call.on_a5())
    call.require_elements("a", {I16, I32, U16, U32, F16, BF16, F32}, "npu/a5/TColReduceIdx.hpp:86");
  if (gives_value(call.op) && size_of(call.element("a")) == 2)
    call.require_elements("d", {I16, U16},
                          call.on_a5() ? "npu/a5/TColReduceIdx.hpp:106" : "npu/a2a3/TColReduceIdx.hpp:74");
  else
    call.require_elements("d", {I32, U32},
                          call.on_a5() ? "npu/a5/TColReduceIdx.hpp:117" : "npu/a2a3/TColReduceIdx.hpp:85");
  if (has_a2_scratch(call)) call.require_same_element("tmp", "a", "npu/a2a3/TColReduceIdx.hpp:42");
  const int rows = call.tile("d").valid_rows;
  call.require(rows == 1 || rows == kDynamic,
               {"PTOAS lib/PTO/IR/PTO.cpp:2814, verifyColArgReductionDstLayout", "declare it so"},
               "needs {} with 1 valid row, but it has {}", call.name("d"), rows);
  require_some_source(call);
}

}  // namespace ptolab::ops
