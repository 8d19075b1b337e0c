// Arithmetic on each element with its row's or its column's value.
#include "compiler/ir/ops/arithmetic.h"

namespace ptolab::ops {
namespace {

using enum Arithmetic;

bool has_column(const TileOp& op) { return op["v"].tile().order == Order::ColumnMajor; }

OpDef by_row(const Line& line) {
  OpDef def = with_rules(elementwise(line, CostClass::RowBroadcast,
                                     {reads("a", InPlace::Allowed), reads("v"), kScratch, writes("d")}),
                         row_broadcast_types, row_broadcast_values);
  // ptoas's own tests carry these, and it reads none of them.
  def.attributes = {inert(integer("src1Col")), inert(flag("src0eqdst")), inert(flag("highPrecision"))};
  def.touch = [](TileOp& op) {
    op["a"].touched = op["d"].touched;
    op["v"].touched.rows = op["d"].touched.rows;
  };
  // A column is spread to one block for each row, eight rows at a time.
  def.a2a3.scratch = [](const TileOp& op, const TileRef&, const TileRef& d) {
    return ScratchUse{has_column(op) ? std::min<int64_t>(round_up(d.rows, 8), 256) * kBlockBytes : 0, 0,
                      "npu/a2a3/TRowExpandBinOp.hpp:107"};
  };
  def.a2a3.hidden_scratch = has_column;
  return line.arithmetic == Div ? precise("DivAlgorithm", def) : def;
}

/// Whether the first operand is a column or one block wide, and the second is neither.
bool values_lead(const Op& op, const Function& function) {
  if (op.operands.size() < 3) return false;
  const auto is_narrow = [&](int i) {
    const Type& type = function.type_of(op.operands[i]);
    const int cols = type.tile.valid_cols == kDynamic ? type.tile.cols : type.tile.valid_cols;
    return type.tile.order == Order::ColumnMajor || cols * size_of(type.element) <= kBlockBytes;
  };
  const auto is_column = [&](int i) {
    return function.type_of(op.operands[i]).tile.order == Order::ColumnMajor;
  };
  return !is_column(1) && (is_column(0) || (is_narrow(0) && !is_narrow(1) &&
                                            !is_narrow(static_cast<int>(op.operands.size()) - 1)));
}

/// As in v - a.
OpDef with_values_leading(OpDef def) {
  std::swap(def.operands[0], def.operands[1]);
  def.form = "leading";
  def.is_form = values_lead;
  return def;
}

OpDef by_column(const Line& line) {
  OpDef def = with_rules(
      elementwise(line, CostClass::ColBroadcast, {reads("a", InPlace::Allowed), reads("v"), writes("d")}),
      elementwise_types, column_broadcast_values);
  def.touch = [](TileOp& op) {
    op["a"].touched = op["d"].touched;
    op["v"].touched = {kOne, op["d"].touched.cols};
  };
  return def;
}

}  // namespace

Family broadcasting_ops() {
  Family family;
  for (const Line& line : std::initializer_list<Line>{
           {"pto.trowexpandadd", "TROWEXPANDADD"},
           {"pto.trowexpandsub", "TROWEXPANDSUB"},
           {"pto.trowexpandmul", "TROWEXPANDMUL", Mul},
           {"pto.trowexpandmax", "TROWEXPANDMAX", Max},
           {"pto.trowexpandmin", "TROWEXPANDMIN", Max},
           {"pto.trowexpandexpdif", "TROWEXPANDEXPDIF", ExpOfDifference, kFloats},
           {"pto.trowexpanddiv", "TROWEXPANDDIV", Div},
       })
    family.insert(family.end(), {by_row(line), with_values_leading(by_row(line))});
  family.insert(family.end(),
                {
                    by_column({"pto.tcolexpandadd", "TCOLEXPANDADD"}),
                    by_column({"pto.tcolexpandsub", "TCOLEXPANDSUB"}),
                    by_column({"pto.tcolexpandmul", "TCOLEXPANDMUL", Mul}),
                    by_column({"pto.tcolexpandmax", "TCOLEXPANDMAX", Max}),
                    by_column({"pto.tcolexpandmin", "TCOLEXPANDMIN", Max}),
                    by_column({"pto.tcolexpandexpdif", "TCOLEXPANDEXPDIF", ExpOfDifference, kFloats}),
                    precise("DivAlgorithm", by_column({"pto.tcolexpanddiv", "TCOLEXPANDDIV", Div})),
                });
  return family;
}

}  // namespace ptolab::ops
