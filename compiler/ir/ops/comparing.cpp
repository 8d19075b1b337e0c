// Comparisons into masks, and choices by a mask.
#include "compiler/ir/ops/arithmetic.h"

namespace ptolab::ops {
namespace {

using enum Element;

constexpr EnumNames<Comparison, 6> kComparisons{{{"eq", "ne", "lt", "le", "gt", "ge"}}};

OpDef compare(std::string_view name, std::string_view cpp, OperandDef second, CostClass cost) {
  return {
      .name = name,
      .cpp = cpp,
      .operands = {reads("a", InPlace::Tolerated), second, writes("mask")},
      .attributes = {inside_ins(choice("cmpMode", {kComparisons.begin(), kComparisons.end()}))},
      .verify =
          [](const TileOp& op) {
            op.require_integers(op["mask"]);
            op.require_same_element(op.sources().back(), op["a"]);
          },
      .touch =
          [](TileOp& op) {
            op["b"].touched = op["a"].touched;
            op["mask"].touched.rows = op["a"].touched.rows;
          },
      .cost = cost,
      .a2a3 = {.type_rules = comparison_types, .value_rules = comparison_values, .flags = flags_with_mte2},
      .a5 = {.type_rules = comparison_types, .value_rules = comparison_values},
      .modes = [](const TileOp& op) -> std::vector<std::string> {
        constexpr EnumNames<Comparison, 6> kModes{{{"EQ", "NE", "LT", "LE", "GT", "GE"}}};
        return {fmt::format("CmpMode::{}", kModes[comparison_of(*op.op)])};
      }};
}

/// `second` is taken where the mask's bit is clear.
OpDef choose(std::string_view name, std::string_view cpp, OperandDef second) {
  return with_rules(
      {.name = name,
       .cpp = cpp,
       .operands = {reads("mask"), reads("a", InPlace::InStep), second, kScratch, writes("d")},
       .verify =
           [](const TileOp& op) {
             op.require_integers(op["mask"]);
             for (const TileOperand& source : op.sources().subspan(1))
               op.require_same_element(source, op["d"]);
           },
       .touch =
           [](TileOp& op) {
             op["mask"].touched.rows = op["d"].touched.rows;
             op["a"].touched = op["b"].touched = op["d"].touched;
           },
       .cost = CostClass::Select,
       .a2a3 = {.scratch =
                    [](const TileOp& op, const TileRef&, const TileRef&) {
                      return ScratchUse{
                          kBlockBytes, 0,
                          op.scalars().empty() ? "npu/a2a3/TSel.hpp:51" : "npu/a2a3/TSels.hpp:39"};
                    }},
       .default_scratch =
           [](const TileOp& op, const TileType&, ScratchUse) {
             return std::optional(plain_tile(op.scalars().empty() ? U32 : op["d"].element(), 1, 1));
           }},
      choice_types, choice_values);
}

/// S puts the scalar into the scratch tile, and the rows then follow each other without waiting.
OpDef choose_scalar() {
  OpDef def = choose("pto.tsels", "TSELS", scalar("b"));
  std::swap(def.operands[2], def.operands[3]);
  def.cost = CostClass::Binary;
  def.a2a3.flags = flags_with_v;
  def.call_order = {"d", "mask", "a", "tmp", "b"};
  return assumed(def);
}

}  // namespace

Family comparing_ops() {
  return {
      compare("pto.tcmp", "TCMP", reads("b", InPlace::Tolerated), CostClass::Binary),
      compare("pto.tcmps", "TCMPS", scalar("b"), CostClass::WithScalar),
      choose("pto.tsel", "TSEL", reads("b", InPlace::InStep)),
      choose_scalar(),
  };
}

}  // namespace ptolab::ops

namespace ptolab {

Comparison comparison_of(const Op& comparison) {
  return ops::kComparisons.find(comparison.attributes.word("cmpMode")).value_or(Comparison::Eq);
}

}  // namespace ptolab
