// What the library and ptoas demand of the ops that fill a tile or move its elements.
#include "compiler/ir/ops/arithmetic.h"
#include "compiler/ir/ops/arranging_rules.h"

namespace ptolab::ops::arranging {
namespace {

using enum Element;

/// The library's lists that A5 extends with 64-bit integers.
void require_common_or_wide(Call& call, std::string_view a2a3, std::string_view a5) {
  if (!call.on_a5() || size_of(call.element("d")) != 8)
    call.require_elements("d", kCommonElements, in_library(call, a2a3, a5));
}

void require_stated_rows_agree(Call& call, std::string_view operand, std::string_view source) {
  const int rows = call.tile(operand).valid_rows;
  const int wanted = call.tile("d").valid_rows;
  call.require(rows == wanted || rows == kDynamic || wanted == kDynamic,
               {source, "give both as many valid rows"},
               "needs {} with {} valid row(s) like {}, but it has {}", call.name(operand), wanted,
               call.name("d"), rows);
}

}  // namespace

void require_element_bytes(Call& call, std::string_view operand, int least, int most,
                           std::string_view source) {
  const int bytes = size_of(call.element(operand));
  if (bytes >= least && bytes <= most) return;
  call.require(false, {source, "use such a type, by way of pto.tcvt or pto.bitcast"},
               "needs {} with elements of {} bytes, but those of {} have {}", call.name(operand),
               least == most ? std::to_string(least) : fmt::format("{} to {}", least, most),
               kElementNames[call.element(operand)], bytes);
}

void require_rows(Call& call, std::initializer_list<std::string_view> operands, std::string_view source) {
  for (const std::string_view operand : operands)
    call.require_layout(operand, Order::RowMajor, Order::Unboxed, source);
}

void require_on_a5(Call& call, std::string_view source) {
  call.require(call.on_a5(), {source, "use --chip with an A5 chip"}, "does not exist: only A5 has it");
}

void fill_types(Call& call) {
  require_common_or_wide(call, "npu/a2a3/TExpandS.hpp:144", "npu/a5/TExpandS.hpp:149");
  if (call.tile("d").space != Space::UB) return;
  // The library fills columns too, and ptoas never sees C++.
  if (!call.on_a5() && call.op.op->location.origin == nullptr)
    call.require_row_major("d", "PTOAS lib/PTO/IR/PTO.cpp, TExpandsOp::verify");
  if (size_of(call.element("d")) == 8) call.require_row_major("d", "npu/a5/TExpandS.hpp:46");
}

void fill_values(RunningCall& call) {
  if (!call.on_a5()) require_fillable(call, "d");
}

void iota_types(Call& call) {
  require_element_bytes(call, "d", 2, 4, in_library(call, "npu/a2a3/TCI.hpp:21", "npu/a5/Tci.hpp:30"));
  call.require(call.tile("d").rows == 1,
               {in_library(call, "npu/a2a3/TCI.hpp:24", "npu/a5/Tci.hpp:34"), "count into a tile of one row"},
               "needs {} with 1 row, but it has {}", call.name("d"), call.tile("d").rows);
  if (call.op.scratch() == nullptr || call.on_a5()) return;
  call.require_elements("tmp", {Element::F32}, "npu/a2a3/TCI.hpp:60");
  require_rows(call, {"tmp"}, "PTOAS lib/PTO/IR/PTO.cpp, TCIOp::verify");
}

void row_expand_types(Call& call) {
  constexpr std::string_view kPtoas = "PTOAS lib/PTO/IR/PTO.cpp, TRowExpandOp::verify";
  const TileType& v = call.tile("v");
  const TileType& d = call.tile("d");
  if (!call.on_a5()) require_element_bytes(call, "d", 1, 4, "npu/a2a3/TRowExpand.hpp:82");
  call.require_layout("v", v.order, Order::Unboxed,
                      in_library(call, "npu/a2a3/TRowExpand.hpp:91", "npu/a5/TRowExpand.hpp:33"));
  require_rows(call, {"d"}, in_library(call, "npu/a2a3/TRowExpand.hpp:92", "npu/a5/TRowExpand.hpp:34"));
  if (d.valid_rows == 0 && d.valid_cols == 0) return;
  require_stated_rows_agree(call, "v", kPtoas);
  for (const std::string_view operand : {"v", "d"})
    call.require(call.tile(operand).valid_rows != 0 && call.tile(operand).valid_cols != 0,
                 {kPtoas, "give it valid elements, or make the destination valid=0x0"},
                 "needs {} with at least 1 valid row and column, but its type has a side of 0",
                 call.name(operand));
  call.require(!call.on_a5() || v.valid_cols == 1 || v.valid_cols == kDynamic,
               {"npu/a5/TRowExpand.hpp:25", "declare it with v_col=1"},
               "needs {} with 1 valid column, but it has {}", call.name("v"), v.valid_cols);
}

void row_expand_values(RunningCall& call) {
  call.advise(call.valid("v").rows >= call.valid("d").rows,
              {in_library(call, "npu/a2a3/TRowExpand.hpp:99", "npu/a5/TRowExpand.hpp:40"),
               "give both as many valid rows"},
              "reads {} row(s) of {}, of which only {} are valid", call.valid("d").rows, call.name("v"),
              call.valid("v").rows);
}

void col_expand_types(Call& call) {
  if (!call.on_a5()) require_element_bytes(call, "d", 1, 4, "npu/a2a3/TColExpand.hpp:44");
  require_rows(call, {"v"}, in_library(call, "npu/a2a3/TColExpand.hpp:38", "npu/a5/TColExpand.hpp:36"));
  require_rows(call, {"d"}, in_library(call, "npu/a2a3/TColExpand.hpp:41", "npu/a5/TColExpand.hpp:33"));
  const int cols = call.tile("v").valid_cols;
  const int wanted = call.tile("d").valid_cols;
  call.require(cols == wanted || cols == kDynamic || wanted == kDynamic,
               {"PTOAS lib/PTO/IR/PTO.cpp, TColExpandOp::verify", "give both as many valid columns"},
               "needs {} with {} valid column(s) like {}, but it has {}", call.name("v"), wanted,
               call.name("d"), cols);
}

void transpose_types(Call& call) {
  const TileType& a = call.tile("a");
  require_element_bytes(call, "a", 1, 4,
                        in_library(call, "npu/a2a3/TTrans.hpp:1118", "npu/a5/TTrans.hpp:825"));
  require_rows(call, {"a"}, in_library(call, "npu/a2a3/TTrans.hpp:1124", "npu/a5/TTrans.hpp:831"));
  // A2/A3 steps by the destination's rows, which a single column bears.
  if (call.on_a5() || call.tile("d").cols != 1)
    require_rows(call, {"d"}, in_library(call, "npu/a2a3/TTrans.hpp:218", "npu/a5/TTrans.hpp:833"));
  if (call.op.scratch() != nullptr)
    call.require_same_element("tmp", "a", "PTOAS lib/PTO/IR/PTO.cpp, TTransOp::verify");
  if (!call.on_a5() || size_of(call.element("a")) == 4) return;
  const std::string_view indexed = a.rows < a.cols ? "d" : "a";
  const int64_t elements = int64_t{call.tile(indexed).rows} * call.tile(indexed).cols;
  call.require(elements <= 65536, {"npu/a5/TTrans.hpp:317", "transpose it in smaller tiles"},
               "needs {} with at most 65536 elements, but it has {}", call.name(indexed), elements);
}

void concat_types(Call& call) {
  call.require_elements("d", kCommonElements,
                        in_library(call, "npu/a2a3/TConcat.hpp:75", "npu/a5/TConcat.hpp:82"));
  require_rows(call, {"a", "b", "d"}, in_library(call, "npu/a2a3/TConcat.hpp:41", "npu/a5/TConcat.hpp:87"));
  for (const std::string_view operand : {"a", "b"})
    require_stated_rows_agree(call, operand, "PTOAS lib/PTO/IR/PTO.cpp, TConcatOp::verify");
}

void concat_values(RunningCall& call) {
  const int cols = call.valid("a").cols + call.valid("b").cols;
  call.require(
      cols <= call.tile("d").cols,
      {in_library(call, "npu/a2a3/TConcat.hpp:95", "npu/a5/TConcat.hpp:101"), "widen the destination"},
      "writes {} columns, but {} has {}", cols, call.name("d"), call.tile("d").cols);
  call.advise(!call.on_a5() || cols == call.valid("d").cols,
              {"npu/a5/TConcat.hpp:101", "make them the sum of the sources' valid columns"},
              "writes {} columns, but {} has {} valid ones", cols, call.name("d"), call.valid("d").cols);
}

void counted_concat_types(Call& call) {
  concat_types(call);
  require_element_bytes(call, "a_bytes", 1, 4,
                        in_library(call, "npu/a2a3/TConcat.hpp:206", "npu/a5/TConcat.hpp:212"));
  call.require_same_element("b_bytes", "a_bytes",
                            in_library(call, "npu/a2a3/TConcat.hpp:193", "npu/a5/TConcat.hpp:195"));
  constexpr std::string_view kPtoas = "PTOAS lib/PTO/IR/PTO.cpp, TConcatidxOp::verify";
  for (const std::string_view counts : {"a_bytes", "b_bytes"}) {
    require_stated_rows_agree(call, counts, kPtoas);
    if (call.on_a5()) call.require_row_major(counts, kPtoas);
  }
}

void fill_pad_types(Call& call) {
  const TileType& a = call.tile("a");
  const TileType& d = call.tile("d");
  require_element_bytes(call, "d", 1, 4,
                        in_library(call, "npu/a2a3/TFillPad.hpp:314", "npu/a5/TFillPad.hpp:120"));
  call.require(
      d.rows >= a.rows && d.cols >= a.cols,
      {in_library(call, "npu/a2a3/TFillPad.hpp:371", "npu/a5/TFillPad.hpp:149"), "enlarge the destination"},
      "needs {} of at least {} x {} like {}, but it is {} x {}", call.name("d"), a.rows, a.cols,
      call.name("a"), d.rows, d.cols);
  if (d.space != Space::L1) return;
  call.require(
      *call.op["a"].type == *call.op["d"].type,
      {in_library(call, "npu/a2a3/TFillPad.hpp:396", "npu/a5/TFillPad.hpp:211"), "give both one type"},
      "pads a mat tile only from one of the same type, but {} is {} and {} is {}", call.name("a"),
      to_string(*call.op["a"].type), call.name("d"), to_string(*call.op["d"].type));
  call.require_layout("d", Order::ColumnMajor, Order::RowMajor,
                      in_library(call, "npu/a2a3/TFillPad.hpp:401", "npu/a5/TFillPad.hpp:213"));
  call.require(
      d.pad == Pad::Zero,
      {in_library(call, "npu/a2a3/TFillPad.hpp:398", "npu/a5/TFillPad.hpp:216"), "pad it in a vec tile"},
      "pads a mat tile only with zeros (pad=1), but {} has pad={}", call.name("d"), static_cast<int>(d.pad));
}

void triangle_types(Call& call) {
  if (!call.on_a5()) call.require_elements("d", {I16, U16, I32, U32, F16, F32}, "npu/a2a3/TTri.hpp:93");
  require_common_or_wide(call, "npu/a2a3/TTri.hpp:93", "npu/a5/TTri.hpp:99");
  require_rows(call, {"d"},
               in_library(call, "npu/a2a3/TTri.hpp:99", "PTOAS lib/PTO/IR/PTO.cpp, TTriOp::verify"));
}

void random_types(Call& call) {
  require_on_a5(call, "PTOAS lib/PTO/IR/PTO.cpp, TRandomOp::verify");
  call.require_elements("d", {I32, U32}, "npu/a5/TRandom.hpp:151");
  require_rows(call, {"d"}, "npu/a5/TRandom.hpp:154");
}

void print_types(Call& call) {
  call.require_elements("a", {I8, U8, I16, U16, I32, U32, F16, F32},
                        "PTOAS lib/PTO/IR/PTO.cpp, TPrintOp::verify");
  call.require(!call.on_a5() || call.tile("a").space != Space::L1,
               {"npu/a2a3/TPrint.hpp:316", "print the window that it was loaded from"},
               "needs {} in vec or acc, but it is in mat", call.name("a"));
}

}  // namespace ptolab::ops::arranging
