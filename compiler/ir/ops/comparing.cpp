// Comparisons into masks, and choices by a mask.
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {
namespace {

using enum Element;

constexpr EnumNames<Comparison, 6> kComparisons{{{"eq", "ne", "lt", "le", "gt", "ge"}}};

/// TCmps.hpp takes any mode on i32 as eq, and the bits of 16-bit integers as f16.
void check_a2_comparison(const TileOp& op) {
  const Element element = op["a"].element();
  const Comparison comparison = comparison_of(*op.op);
  if (!is_float(element) && (element != I32 || comparison > Comparison::Ne))
    fail_at(op.op->location, "A2/A3 compares only floats, and i32 by eq or ne, but not {} by {}",
            kElementNames[element], kComparisons[comparison]);
}

OpDef compare(std::string_view name, std::string_view cpp, OperandDef second, CostClass cost) {
  return {.name = name,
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
          .a2a3 = {.flags = flags_with_mte2, .check_call = check_a2_comparison},
          .modes = [](const TileOp& op) -> std::vector<std::string> {
            constexpr EnumNames<Comparison, 6> kModes{{{"EQ", "NE", "LT", "LE", "GT", "GE"}}};
            return {fmt::format("CmpMode::{}", kModes[comparison_of(*op.op)])};
          }};
}

}  // namespace

Family comparing_ops() {
  return {
      compare("pto.tcmp", "TCMP", reads("b", InPlace::Tolerated), CostClass::Binary),
      compare("pto.tcmps", "TCMPS", scalar("b"), CostClass::WithScalar),
      {.name = "pto.tsel",
       .cpp = "TSEL",
       .operands = {reads("mask"), reads("a", InPlace::InStep), reads("b", InPlace::InStep), kScratch,
                    writes("d")},
       .verify =
           [](const TileOp& op) {
             op.require_integers(op["mask"]);
             op.require_same_element(op["a"], op["d"]);
             op.require_same_element(op["b"], op["d"]);
           },
       .touch =
           [](TileOp& op) {
             op["mask"].touched.rows = op["d"].touched.rows;
             op["a"].touched = op["b"].touched = op["d"].touched;
           },
       .cost = CostClass::Select,
       .a2a3 = {.scratch = one_block},
       .default_scratch = [](const TileOp&, const TileType&,
                             ScratchUse) { return std::optional(plain_tile(U32, 1, 1)); }},
  };
}

}  // namespace ptolab::ops

namespace ptolab {

Comparison comparison_of(const Op& comparison) {
  return ops::kComparisons.find(comparison.attributes.word("cmpMode")).value_or(Comparison::Eq);
}

}  // namespace ptolab
