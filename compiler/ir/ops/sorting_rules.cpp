// What the library and ptoas demand of the ops that sort, merge and count.
#include "compiler/ir/ops/arranging_rules.h"

namespace ptolab::ops::arranging {
namespace {

using enum Element;

constexpr std::string_view kPtoasMerge = "PTOAS lib/PTO/IR/PTO.cpp, TMrgSortOp::verify";

void require_lists(Call& call) {
  call.require_elements("d", {F16, F32},
                        in_library(call, "npu/a2a3/TMrgSort.hpp:183", "npu/a5/TMrgSort.hpp:189"));
  for (const TileOperand& operand : call.op.operands) {
    if (operand.type->kind != TypeKind::Tile) continue;
    const std::string_view name = operand.def->name;
    call.require_same_element(name, "d",
                              in_library(call, "npu/a2a3/TMrgSort.hpp:186", "npu/a5/TMrgSort.hpp:182"));
    call.require(operand.tile().rows == 1,
                 {in_library(call, "npu/a2a3/TMrgSort.hpp:198", "npu/a5/TMrgSort.hpp:201"),
                  "merge one row at a time, through subviews"},
                 "needs {} with 1 row, but it has {}", call.name(name), operand.tile().rows);
    require_rows(call, {name}, in_library(call, "npu/a2a3/TMrgSort.hpp:202", "npu/a5/TMrgSort.hpp:192"));
  }
}

}  // namespace

void sort_types(Call& call) {
  call.require_elements("d", {F16, F32},
                        in_library(call, "npu/a2a3/TSort32.hpp:150", "npu/a5/TSort32.hpp:171"));
  call.require_elements("indices", {U32},
                        in_library(call, "npu/a2a3/TSort32.hpp:154", "npu/a5/TSort32.hpp:175"));
  require_rows(call, {"a", "indices", "d"},
               in_library(call, "npu/a2a3/TSort32.hpp:161", "npu/a5/TSort32.hpp:182"));
}

void sort_values(RunningCall& call) {
  const TileRef& a = call.valid("a");
  const TileRef& d = call.valid("d");
  const std::string_view source = in_library(call, "npu/a2a3/TSort32.hpp:166", "npu/a5/TSort32.hpp:186");
  const int64_t runs = ceil_div(a.cols, kSortedRun);
  const int64_t cols = runs * kSortedRun * kSortedPairBytes / size_of(d.element);
  call.require(cols <= call.tile("d").cols, {source, "give it 256 bytes for each run of 32 values"},
               "writes {} columns for the {} of {}, but {} has {}", cols, a.cols, call.name("a"),
               call.name("d"), call.tile("d").cols);
  const int index_rows = call.valid("indices").rows;
  call.require(index_rows == 1 || index_rows >= d.rows, {source, "give it one row, or one for each"},
               "needs {} with 1 or {} valid rows, but it has {}", call.name("indices"), d.rows, index_rows);
  // The last instruction of a row gets what is left after whole ones of 255 runs, which here is nothing.
  call.require(call.on_a5() || runs <= 255 || runs % 255 != 0,
               {"npu/a2a3/TSort32.hpp:90", "sort the row in two parts"},
               "sorts {} runs of a row of {}, and leaves out the last 255", runs, call.name("a"));
}

void merge_runs_types(Call& call) {
  require_lists(call);
  call.require(call.tile("a").cols == call.tile("d").cols, {kPtoasMerge, "give both one shape"},
               "needs {} with {} columns like {}, but it has {}", call.name("d"), call.tile("a").cols,
               call.name("a"), call.tile("d").cols);
}

void merge_runs_values(RunningCall& call) {
  const int64_t length = call.integer("length");
  const int64_t cols = call.valid("a").cols;
  if (!call.require(
          length > 0 && length % 64 == 0 && length <= cols,
          {in_library(call, "npu/a2a3/TMrgSort.hpp:291", kPtoasMerge), "merge runs of such a length"},
          "needs a run length that is a multiple of 64, from 64 to the {} valid columns, but has {}", cols,
          length))
    return;
  const std::string_view source = in_library(call, "npu/a2a3/TMrgSort.hpp:292", "npu/a5/TMrgSort.hpp:266");
  call.require(cols % (4 * length) == 0, {source, "merge the remaining runs as separate lists"},
               "needs {} with a multiple of {} valid columns, which are four runs, but it has {}",
               call.name("a"), 4 * length, cols);
  call.require(cols / (4 * length) <= 255, {source, "merge the row in parts"},
               "merges at most 255 groups of four runs, but {} has {}", call.name("a"), cols / (4 * length));
}

void merge_lists_types(Call& call) {
  require_lists(call);
  if (call.op.scratch() == nullptr) return;
  int cols = 0;
  for (const TileOperand& list : call.op.sources()) cols += list.tile().cols;
  cols = std::max(cols, call.tile("d").cols);
  call.require(call.tile("tmp").cols >= cols,
               {kPtoasMerge, "make it as long as all lists together, and as the result"},
               "needs the scratch {} with {} columns, but it has {}", call.name("tmp"), cols,
               call.tile("tmp").cols);
}

void histogram_types(Call& call) {
  require_on_a5(call, "PTOAS lib/PTO/IR/PTO.cpp, THistogramOp::verify");
  call.require_elements("d", {U32}, "npu/a5/THistogram.hpp:243");
  call.require_elements("filter", {U8}, "npu/a5/THistogram.hpp:244");
  call.require_elements("a", {U16, U32}, "npu/a5/THistogram.hpp:245");
  require_rows(call, {"a", "d"}, "npu/a5/THistogram.hpp:248");
  const TileType& filter = call.tile("filter");
  if (call.element("a") == U16) {
    call.require_layout("filter", Order::ColumnMajor, Order::Unboxed, "npu/a5/THistogram.hpp:256");
    call.require(filter.cols == 1, {"npu/a5/THistogram.hpp:256", "declare it so"},
                 "needs {} with 1 column, but it has {}", call.name("filter"), filter.cols);
  } else if (const int64_t rows = 3 - counted_byte_of(*call.op.op); rows > 0) {
    call.require_row_major("filter", "npu/a5/THistogram.hpp:273");
    call.require(filter.rows == rows && filter.cols == call.tile("a").cols,
                 {"npu/a5/THistogram.hpp:274", "give it a row as wide as the source for each higher byte"},
                 "needs {} of {} x {}, but it is {} x {}", call.name("filter"), rows, call.tile("a").cols,
                 filter.rows, filter.cols);
  }
}

void histogram_values(RunningCall& call) {
  call.require(call.valid("a").rows == 1 || call.valid("d").leading == kHistogramBins,
               {"npu/a5/THistogram.hpp:92", "declare it with 256 columns"},
               "writes rows 256 elements apart, but those of {} are {} apart", call.name("d"),
               call.valid("d").leading);
}

}  // namespace ptolab::ops::arranging
