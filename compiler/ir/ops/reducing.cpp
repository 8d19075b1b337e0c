// Reductions of each row or each column.
#include "compiler/ir/ops/arithmetic.h"

namespace ptolab::ops {
namespace {

using enum Arithmetic;

/// TRowReduceOps.hpp has code of its own for four shapes, which reduces each block first.
bool reduces_by_blocks(const TileOp& op, int leading) {
  const TileType& tile = op["a"].tile();
  return op["a"].element() == Element::F32 && tile.valid_rows == tile.rows && tile.valid_cols == tile.cols &&
         leading == tile.cols && tile.rows * tile.cols == 8192 && tile.rows >= 8 && tile.rows <= 64 &&
         op["d"].tile().order == Order::ColumnMajor && op["d"].tile().valid_cols == 1;
}

bool finishes_on_s(const TileOp& op) { return !is_float(op["d"].element()) || op.def->arithmetic == Mul; }

ScratchUse row_scratch(const TileOp& op, const TileRef& source, const TileRef&) {
  if (finishes_on_s(op))
    return {kBlockBytes, 0,
            op.def->arithmetic == Mul   ? "npu/a2a3/TRowProd.hpp:40"
            : op.def->arithmetic == Add ? "npu/a2a3/TRowSum.hpp:128"
                                        : "npu/a2a3/TRowMax.hpp:86"};
  const std::string_view line =
      op.def->arithmetic == Add ? "npu/a2a3/TRowSum.hpp:50" : "npu/a2a3/TRowReduceOps.hpp:162";
  const int64_t size = size_of(source.element);
  const int64_t row_bytes = source.cols * size;
  if (reduces_by_blocks(op, source.leading))
    return {source.rows * row_bytes / kBlockBytes * size, 0, "npu/a2a3/TRowReduceOps.hpp:249"};
  if (row_bytes <= kRepeatBytes) return {};
  const int64_t pairs = row_bytes / (2 * kRepeatBytes);
  const int64_t bytes = kRepeatBytes * (op.def->arithmetic == Add ? std::max<int64_t>(pairs, 1) : 1);
  if (source.rows == 1 && pairs > 0) return {bytes, 0, line};
  // The scratch's columns are counted in the source's elements.
  const int64_t own_size = op.scratch() == nullptr ? size : size_of(op.scratch()->element());
  return {bytes / size * std::max(size, own_size), source.rows, line};
}

OpDef of_rows(std::string_view name, std::string_view cpp, Arithmetic arithmetic) {
  return {.name = name,
          .cpp = cpp,
          .operands = {reads("a"), kScratch, writes("d")},
          .verify = same_elements,
          .touch = [](TileOp& op) { op["d"].touched = {op["a"].touched.rows, kOne}; },
          .cost = CostClass::RowReduce,
          .arithmetic = arithmetic,
          .a2a3 = {.type_rules = row_reduction_types,
                   .value_rules = row_reduction_values,
                   .scratch = row_scratch,
                   .flags = [](const TileOp& op) { return flags_if(finishes_on_s(op)); }},
          .a5 = {.type_rules = row_reduction_types, .value_rules = row_reduction_values},
          .default_scratch =
              [](const TileOp& op, const TileType&, ScratchUse) {
                return std::optional(plain_tile(op["a"].element(), op["a"].tile().rows, op["a"].tile().cols));
              }};
}

OpDef of_columns(std::string_view name, std::string_view cpp, Arithmetic arithmetic) {
  return {.name = name,
          .cpp = cpp,
          .operands = {reads("a", InPlace::Tolerated), writes("d")},
          .verify = same_elements,
          .touch = [](TileOp& op) { op["d"].touched = {kOne, op["a"].touched.cols}; },
          .cost = CostClass::ColReduce,
          .arithmetic = arithmetic,
          .a2a3 = {.type_rules = column_reduction_types, .value_rules = column_reduction_values},
          .a5 = {.type_rules = column_reduction_types, .value_rules = column_reduction_values}};
}

/// With scratch, it can add the rows in pairs.
OpDef column_sum() {
  OpDef def = of_columns("pto.tcolsum", "TCOLSUM", Add);
  def.operands.insert(def.operands.begin() + 1, kScratch);
  def.attributes = {inside_ins(flag("isBinary"))};
  def.a2a3.scratch = def.a5.scratch = [](const TileOp& op, const TileRef& a, const TileRef&) {
    if (!op.op->attributes.flag("isBinary") || a.rows < 2) return ScratchUse{};
    return ScratchUse{int64_t{a.cols} * size_of(a.element), a.rows / 2,
                      op.arch == Arch::A5 ? "npu/a5/TColSum.hpp:143" : "npu/a2a3/TColSum.hpp:24"};
  };
  def.modes = [](const TileOp& op) -> std::vector<std::string> {
    if (op.scratch() == nullptr) return {};
    return {op.op->attributes.flag("isBinary") ? "true" : "false"};
  };
  return def;
}

/// Each repeat of a row leaves a value and an index, which are then sorted into two lists.
ScratchUse row_place_scratch(const TileOp& op, const TileRef& a, const TileRef&) {
  const int64_t pair = bytes_of(a, 2);
  const int64_t repeats = ceil_div(bytes_of(a, a.cols), kRepeatBytes);
  if (repeats == 1) return {gives_value(op) ? a.rows * pair : 0, 0, "npu/a2a3/TRowReduceIdxOps.hpp:324"};
  return {round_up(repeats * pair, kBlockBytes) + round_up(bytes_of(a, repeats), kBlockBytes), a.rows,
          "npu/a2a3/TRowReduceIdxOps.hpp:147"};
}

/// A repeat each of the row's number and the best values, and one of 16-bit indices that are to be widened.
ScratchUse column_place_scratch(const TileOp& op, const TileRef& a, const TileRef&) {
  const int64_t lists = size_of(a.element) == 2 && !gives_value(op) ? 3 : 2;
  return {lists * std::min(round_up(bytes_of(a, a.cols), kBlockBytes), kRepeatBytes), 0,
          "npu/a2a3/TColReduceIdx.hpp:129"};
}

/// It gives the index of the first of the largest or the smallest elements.
OpDef of_places(OpDef def, void (*type_rules)(Call&), decltype(BackEnd::scratch) use) {
  def.operands = {reads("a"), kScratch, writes("d")};
  def.verify = [](const TileOp& op) {
    op.require_integers(op["d"]);
    if (gives_value(op)) op.require_same_element(op["a"], op["value"]);
  };
  def.touch = [](TileOp& op) {
    const Shape<TouchedSide> a = op["a"].touched;
    op["d"].touched = op.def->cost == CostClass::RowReduce ? Shape<TouchedSide>{a.rows, kOne}
                                                           : Shape<TouchedSide>{kOne, a.cols};
    if (gives_value(op)) op["value"].touched = op["d"].touched;
  };
  def.a2a3.type_rules = def.a5.type_rules = type_rules;
  def.a2a3.scratch = use;
  def.default_scratch = [](const TileOp& op, const TileType&, ScratchUse most) {
    const Element element = op["a"].element();
    return std::optional(plain_tile(element, std::max<int64_t>(most.rows, 1),
                                    std::max<int64_t>(most.bytes / size_of(element), 1)));
  };
  return assumed(def);
}

OpDef place_in_row(std::string_view name, std::string_view cpp) {
  OpDef def = of_places(of_rows(name, cpp, Place), row_place_types, row_place_scratch);
  def.a2a3.flags = [](const TileOp& op) {
    return flags_if(gives_value(op) || op["a"].tile().cols * size_of(op["a"].element()) > kRepeatBytes);
  };
  return def;
}

OpDef place_in_column(std::string_view name, std::string_view cpp) {
  return of_places(of_columns(name, cpp, Place), column_place_types, column_place_scratch);
}

/// It gives the element too. Only the scratch tile tells this form from the other, so it must be there.
OpDef with_value(OpDef def) {
  def.operands.insert(def.operands.end() - 1, writes("value"));
  def.form = "value";
  def.is_form = [](const Op& op, const Function&) { return op.operands.size() == 4; };
  return def;
}

}  // namespace

Family reducing_ops() {
  return {
      of_rows("pto.trowsum", "TROWSUM", Add),
      of_rows("pto.trowmax", "TROWMAX", Max),
      of_rows("pto.trowmin", "TROWMIN", Max),
      of_rows("pto.trowprod", "TROWPROD", Mul),
      column_sum(),
      of_columns("pto.tcolmax", "TCOLMAX", Max),
      of_columns("pto.tcolmin", "TCOLMIN", Max),
      of_columns("pto.tcolprod", "TCOLPROD", Mul),
      place_in_row("pto.trowargmax", "TROWARGMAX"),
      with_value(place_in_row("pto.trowargmax", "TROWARGMAX")),
      place_in_row("pto.trowargmin", "TROWARGMIN"),
      with_value(place_in_row("pto.trowargmin", "TROWARGMIN")),
      place_in_column("pto.tcolargmax", "TCOLARGMAX"),
      with_value(place_in_column("pto.tcolargmax", "TCOLARGMAX")),
      place_in_column("pto.tcolargmin", "TCOLARGMIN"),
      with_value(place_in_column("pto.tcolargmin", "TCOLARGMIN")),
  };
}

}  // namespace ptolab::ops
