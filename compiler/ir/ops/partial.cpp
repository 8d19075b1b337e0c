// Ops on two tiles of which one may be valid over less: they combine where both are valid, and copy
// elsewhere.
#include "compiler/ir/ops/arithmetic.h"

namespace ptolab::ops {
namespace {

using enum Arithmetic;

OperandDef part(std::string_view name) {
  return {.name = name, .in_place = InPlace::InStep, .may_be_empty = true};
}

void within_destination(TileOp& op) {
  const Shape<TouchedSide> most = op.main().touched;
  for (size_t i = 0; i < op.sources().size(); ++i) {
    Shape<TouchedSide>& touched = op.operands[i].touched;
    touched = {smaller(touched.rows, most.rows), smaller(touched.cols, most.cols)};
  }
}

OpDef partial(const Line& line) {
  OpDef def = with_rules(elementwise(line, CostClass::Binary, {part("a"), part("b"), writes("d")}),
                         elementwise_types, partial_values);
  def.touch = within_destination;
  return assumed(def);
}

/// It keeps the index that goes with each value. Like a select, it waits twice in each row.
OpDef with_places(std::string_view name, std::string_view cpp) {
  OpDef def =
      with_rules(elementwise({name, cpp}, CostClass::Select,
                             {part("a"), part("b"), part("ai"), part("bi"), writes("d"), writes("di")}),
                 partial_place_types, partial_place_values);
  def.verify = [](const TileOp& op) {
    op.require_integers(op["di"]);
    for (const std::string_view value : {"a", "b"}) op.require_same_element(op[value], op["d"]);
    for (const std::string_view place : {"ai", "bi"}) op.require_same_element(op[place], op["di"]);
  };
  def.touch = [](TileOp& op) {
    within_destination(op);
    op["ai"].touched = op["a"].touched;
    op["bi"].touched = op["b"].touched;
    op["di"].touched = op["d"].touched;
  };
  def.call_order = {"d", "a", "b", "di", "ai", "bi"};
  return assumed(def);
}

}  // namespace

Family partial_ops() {
  return {
      partial({"pto.tpartadd", "TPARTADD"}),         partial({"pto.tpartmul", "TPARTMUL", Mul}),
      partial({"pto.tpartmax", "TPARTMAX", Max}),    partial({"pto.tpartmin", "TPARTMIN", Max}),
      with_places("pto.tpartargmax", "TPARTARGMAX"), with_places("pto.tpartargmin", "TPARTARGMIN"),
  };
}

}  // namespace ptolab::ops
