// Ops that move the rows or elements of a table in GM that a list of indices names.
#include "compiler/ir/ops/arranging_rules.h"

namespace ptolab {

OutOfRange out_of_range_of(const Op& op) {
  const std::string_view mode =
      op.attributes.word(op.info->global_use == GlobalUse::Read ? "gatherOob" : "scatterOob");
  return mode == "clamp"                    ? OutOfRange::Clamp
         : mode == "wrap"                   ? OutOfRange::Wrap
         : mode == "zero" || mode == "skip" ? OutOfRange::Skip
                                            : OutOfRange::Fault;
}

bool indexes_elements(const Op& op) { return op.attributes.word("coalesce") == "elem"; }

std::string_view combination_of(const Op& scatter) {
  const std::string_view word = scatter.attributes.word("scatterAtomicOp");
  return word == "none" ? std::string_view() : word;
}

namespace ops {
namespace {

using namespace arranging;
using enum Space;

constexpr OperandDef kTable{.name = "table", .role = OperandRole::Window, .is_table = true};

void verify_indexed(const TileOp& op) {
  op.require_same_element(op["table"], op["data"]);
  op.require_integers(op["indices"]);
  const Op& stated = *op.op;
  if (stated.attributes.find("coalesce") == nullptr &&
      (out_of_range_of(stated) != OutOfRange::Fault || !combination_of(stated).empty() ||
       stated.attributes.find("scatterConflict") != nullptr))
    op.refuse("has a mode, so it needs coalesce = #pto<coalesce row> or elem too");
}

LibraryFlags with_all_pipes(const TileOp&) { return LibraryFlags::WithAll; }

/// A2/A3 moves rows on `pipe`. A5 moves everything with the threads of its vector unit.
OpDef by_rows(OpDef def, Pipe pipe) {
  def.attributes.insert(def.attributes.begin(), choice("coalesce", {"row", "elem"}));
  def.legal = {{{UB}, pipe, Arch::A2A3}, {{UB}, Pipe::V}};
  def.verify = verify_indexed;
  def.cost = CostClass::Move;
  def.a2a3.flags = with_all_pipes;
  def.a5.flags = flags_with_v;
  def.call = CallStyle::Indexed;
  return with_rules(assumed(def), indexed_types, indexed_values);
}

OpDef by_elements(OpDef def) {
  def.legal[0].pipe = Pipe::S;
  def.form = "elements";
  def.is_form = [](const Op& op, const Function&) { return indexes_elements(op); };
  return def;
}

/// A5 leaves a single element to the scalar unit.
OpDef of_one_element(OpDef def) {
  def.legal = {{{UB}, Pipe::S}};
  def.form = "element";
  def.is_form = [](const Op& op, const Function& function) {
    if (op.operands.empty() || !indexes_elements(op)) return false;
    const bool gathers = op.info->global_use == GlobalUse::Read;
    const TileType& data = function.type_of(gathers ? op.operands.back() : op.operands[0]).tile;
    return data.valid_rows == 1 && data.valid_cols == 1;
  };
  return def;
}

bool fills_l1(const Op& op, const Function& function) {
  return !op.operands.empty() && function.type_of(op.operands.back()).tile.space == L1;
}

/// A cube core has no UB, so the indices lie in GM.
OpDef rows_into_l1(OpDef def) {
  def.operands = {kTable, {"indices", OperandRole::Window}, writes("data")};
  def.legal = {{{L1}, Pipe::MTE2}};
  def.touch = [](TileOp& op) {
    if (indexes_elements(*op.op) || out_of_range_of(*op.op) == OutOfRange::Skip)
      op["data"].touched = whole_tile(op["data"]);
  };
  def.form = "l1_rows";
  def.is_form = fills_l1;
  return def;
}

/// The scalar unit lays the whole tile out in GM first.
OpDef elements_into_l1(OpDef def) {
  def.operands.insert(def.operands.end() - 1,
                      {.name = "staging", .role = OperandRole::Window, .is_updated = true});
  def.verify = [](const TileOp& op) {
    verify_indexed(op);
    op.require_same_element(op["staging"], op["data"]);
  };
  def.form = "l1_elements";
  def.is_form = [](const Op& op, const Function& function) {
    return fills_l1(op, function) && indexes_elements(op);
  };
  return def;
}

}  // namespace

Family indexing_ops() {
  const OpDef gather = by_rows({.name = "pto.mgather",
                                .cpp = "MGATHER",
                                .operands = {kTable, reads("indices"), writes("data")},
                                .attributes = {choice("gatherOob", {"undefined", "clamp", "wrap", "zero"})},
                                .global_use = GlobalUse::Read},
                               Pipe::MTE2);
  const OpDef scatter = by_rows({.name = "pto.mscatter",
                                 .cpp = "MSCATTER",
                                 .operands = {reads("data"), reads("indices"), kTable},
                                 .attributes = {choice("scatterAtomicOp", {"none", "add", "max", "min"}),
                                                choice("scatterOob", {"undefined", "skip", "clamp", "wrap"}),
                                                choice("scatterConflict", {"default", "last"})},
                                 .global_use = GlobalUse::Write},
                                Pipe::MTE3);
  return {gather,
          by_elements(gather),
          of_one_element(gather),
          rows_into_l1(gather),
          elements_into_l1(rows_into_l1(gather)),
          scatter,
          by_elements(scatter),
          of_one_element(scatter)};
}

}  // namespace ops
}  // namespace ptolab
