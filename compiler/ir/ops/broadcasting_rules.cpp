// What the library and ptoas ask of the broadcasts.
#include "compiler/ir/ops/arithmetic.h"

namespace ptolab::ops {
namespace {

constexpr int64_t kLargestByte = 255;

/// The library tells the whole operand from the other by its valid shape.
void require_whole(RunningCall& call) {
  const TileRef& a = call.valid("a");
  const TileRef& d = call.valid("d");
  call.require(same_shape(a, d), {asserted_of(call).shape_at, "give both one valid shape"},
               "broadcasts the wrong operand unless {} is valid over {} x {} like {}, but it is over {} x {}",
               call.name("a"), d.rows, d.cols, call.name("d"), a.rows, a.cols);
}

/// Whether the type that the library sees says that the rows follow each other without gaps.
bool is_declared_dense(const RunningCall& call) {
  return call.tile("d").valid_cols == call.valid("d").leading;
}

void require_block_for_each_row(RunningCall& call) {
  const TileRef& v = call.valid("v");
  const TileRef& d = call.valid("d");
  const int64_t block = kBlockBytes / size_of(v.element);
  const Rule rule{
      call.on_a5() ? "npu/a5/TRowExpandBinOp.hpp:146" : "npu/a2a3/TRowExpandBinOp.hpp:25",
      "give it blayout=col_major and one column, or fill a block for each row with pto.trowexpand"};
  call.require(v.cols == block || d.cols <= std::min<int64_t>(v.cols, block), rule,
               "needs a row-major {} with {} valid columns, but it has {}", call.name("v"), block, v.cols);
  call.require(d.rows == 1 || v.leading == block, rule,
               "needs the rows of {} to be {} bytes apart, but they are {}", call.name("v"), kBlockBytes,
               bytes_of(v, v.leading));
}

}  // namespace

void row_broadcast_types(Call& call) {
  require_asserted_elements(call, "d");
  require_plain(call, "d", asserted_of(call).layout_at);
  require_plain(call, "a", asserted_of(call).shape_at);
  if (call.op.def->arithmetic == Arithmetic::Div)
    require_scratch_if_precise(call, "PTOAS lib/PTO/IR/PTO.cpp:14191, TRowExpandDivOp::verify");
  if (!call.on_a5() && call.op.scratch() != nullptr)
    call.require(call.tile("v").order == Order::ColumnMajor,
                 {"npu/a2a3/TRowExpandBinOp.hpp:228", "leave the scratch tile out"},
                 "with a scratch tile needs {} with blayout=col_major, but it has row_major", call.name("v"));
}

void row_broadcast_values(RunningCall& call) {
  const TileRef& a = call.valid("a");
  const TileRef& v = call.valid("v");
  const TileRef& d = call.valid("d");
  require_whole(call);
  call.advise(v.rows == d.rows, {asserted_of(call).shape_at, "give both as many valid rows"},
              "reads {} row(s) of {}, which has {} valid; a debug build stops there", d.rows, call.name("v"),
              v.rows);
  if (!v.layout.column_major)
    require_block_for_each_row(call);
  else
    call.require(v.cols == 1 && (!call.on_a5() || d.rows == 1 || call.tile("v").cols == 1),
                 {call.on_a5() ? "npu/a5/TRowExpandBinOp.hpp:113" : "npu/a2a3/TRowExpandBinOp.hpp:107",
                  "take one column of it with pto.subview"},
                 "needs a column-major {} of one column, but it has {}", call.name("v"), call.tile("v").cols);
  if (call.on_a5() && d.rows > 1 && is_declared_dense(call) && bytes_of(d, d.leading) < kRepeatBytes)
    call.require(a.leading == d.leading, {"npu/a5/TRowExpandBinOp.hpp:50", "give both one shape"},
                 "needs the rows of {} to be {} bytes apart like those of {}, but they are {}",
                 call.name("a"), bytes_of(d, d.leading), call.name("d"), bytes_of(a, a.leading));
}

void column_broadcast_values(RunningCall& call) {
  const TileRef& d = call.valid("d");
  // With one row, the operands may change places.
  if (d.rows == 1) return;
  require_whole(call);
  if (call.on_a5() || !is_declared_dense(call)) return;
  // Each row is then one repeat of an instruction.
  constexpr std::string_view kRemedy = "split the tile, or give the result's type valid=?x?";
  call.require(d.rows <= kLargestByte, {"npu/a2a3/TColExpandBinOp.hpp:43", kRemedy},
               "counts at most {} rows where the type says that all columns are valid, but {} has {}",
               kLargestByte, call.name("d"), d.rows);
  for (const std::string_view operand : {"d", "a"}) {
    const int64_t pitch = bytes_of(d, call.valid(operand).leading);
    call.require(
        pitch <= kLargestByte * kBlockBytes, {"npu/a2a3/TColExpandBinOp.hpp:39", kRemedy},
        "steps at most {} bytes from row to row where the type says that all columns are valid, but the "
        "rows of {} are {} apart",
        kLargestByte * kBlockBytes, call.name(operand), pitch);
  }
}

}  // namespace ptolab::ops
