// Ops that pick elements out of a tile, or spread them over one, by indices, a pattern or a comparison.
#include "compiler/ir/ops/arranging_rules.h"

namespace ptolab {

MaskPattern mask_pattern_of(const Op& op) {
  // A pattern such as P0010 names four places, from the right.
  const std::string_view bits = op.attributes.word("maskPattern").substr(1);
  return {4 / static_cast<int>(std::ranges::count(bits, '1')), 3 - static_cast<int>(bits.rfind('1')),
          op.attributes.word("axis") == "col"};
}

namespace ops {
namespace {

using namespace arranging;

/// The offsets of 32-bit elements are computed in the result itself.
ScratchUse gather_scratch(const TileOp&, const TileRef&, const TileRef& d) {
  return {size_of(d.element) == 4 ? 0 : 4 * (int64_t{d.rows - 1} * d.leading + d.cols), 0,
          "npu/a2a3/TGather.hpp:80"};
}

bool has_pattern(const Op& op, const Function&) { return op.attributes.find("maskPattern") != nullptr; }

std::vector<AttributeDef> pattern_attributes() {
  AttributeDef axis = inside_ins(choice("axis", {"row", "col"}));
  axis.stands_alone = true;
  return {inside_ins(choice("maskPattern", {"P0101", "P1010", "P0001", "P0010", "P0100", "P1000", "P1111"})),
          axis};
}

OpDef gather_by_indices() {
  return {.name = "pto.tgather",
          .cpp = "TGATHER",
          .operands = {looks_up("a"), reads("indices"), kScratch, writes("d")},
          .verify =
              [](const TileOp& op) {
                op.require_integers(op["indices"]);
                op.require_same_size(op["a"], op["d"]);
              },
          .touch =
              [](TileOp& op) {
                op["a"].touched = whole_tile(op["a"]);
                op["indices"].touched = op["d"].touched;
              },
          .cost = CostClass::Gather,
          .a2a3 = {.scratch = gather_scratch, .flags = flags_with_v},
          .default_scratch =
              [](const TileOp& op, const TileType& result, ScratchUse) {
                return std::optional(plain_tile(op["indices"].element(), result.rows, result.cols));
              }};
}

OpDef gather_by_pattern() {
  return {.name = "pto.tgather",
          .cpp = "TGATHER",
          .operands = {reads("a"), writes("d")},
          .attributes = pattern_attributes(),
          .verify = [](const TileOp& op) { op.require_same_size(op["a"], op["d"]); },
          .cost = CostClass::Gather,
          .call = CallStyle::Pattern,
          .form = "pattern",
          .is_form = has_pattern};
}

OpDef gather_matches() {
  return {.name = "pto.tgather",
          .cpp = "TGATHER",
          .operands = {reads("a"), scalar("threshold"), kScratch, writes("d"), writes("counts")},
          .attributes = {choice("cmpMode", {"eq", "gt"}, {"ne", "lt", "le", "ge"}), integer("offset")},
          .verify =
              [](const TileOp& op) {
                op.require_integers(op["d"]);
                op.require_integers(op["counts"]);
              },
          .touch = [](TileOp& op) { op["d"].touched.rows = op["a"].touched.rows; },
          .cost = CostClass::ElementLoop,
          .a2a3 = {.flags = flags_with_v},
          .a5 = {.flags = flags_with_v},
          .call = CallStyle::Matches,
          .form = "matches",
          .is_form =
              [](const Op& op, const Function& function) {
                return std::ranges::any_of(op.operands, [&](Value value) {
                  return function.type_of(value).kind == TypeKind::Scalar;
                });
              }};
}

OpDef gather_blocks() {
  return {.name = "pto.tgatherb",
          .cpp = "TGATHERB",
          .operands = {looks_up("a"), reads("offsets"), writes("d")},
          .verify = [](const TileOp& op) { op.require_integers(op["offsets"]); },
          .touch =
              [](TileOp& op) {
                const TileOperand& d = op["d"];
                const int64_t cols = d.tile().valid_cols == kDynamic ? d.tile().cols : d.tile().valid_cols;
                op["a"].touched = whole_tile(op["a"]);
                op["offsets"].touched.rows = d.touched.rows;
                op["offsets"].touched.cols.most =
                    static_cast<int>(ceil_div(cols * size_of(d.element()), kBlockBytes));
              },
          // One instruction for each row moves whole blocks.
          .cost = CostClass::ColExpand};
}

/// The library clears all of the destination first.
OpDef scatter_by_indices() {
  return {.name = "pto.tscatter",
          .cpp = "TSCATTER",
          .operands = {{.name = "a", .may_be_empty = true},
                       {.name = "indices", .may_be_empty = true},
                       writes("d")},
          .verify =
              [](const TileOp& op) {
                op.require_integers(op["indices"]);
                op.require_same_element(op["a"], op["d"]);
              },
          .touch =
              [](TileOp& op) {
                op["a"].touched = op["indices"].touched;
                op["d"].touched = whole_tile(op["d"]);
              },
          .cost = CostClass::Scatter,
          .a2a3 = {.flags = flags_with_v}};
}

OpDef scatter_by_pattern() {
  return {.name = "pto.tscatter",
          .cpp = "TSCATTER",
          .operands = {reads("a"), writes("d")},
          .attributes = pattern_attributes(),
          .verify = same_elements,
          .touch =
              [](TileOp& op) {
                if (op.op->attributes.word("maskPattern") != "P1111") op["d"].touched = whole_tile(op["d"]);
              },
          .cost = CostClass::Scatter,
          .a2a3 = {.flags = flags_with_v},
          .call = CallStyle::Pattern,
          .form = "pattern",
          .is_form = has_pattern};
}

}  // namespace

Family gathering_ops() {
  return {
      with_rules(gather_by_indices(), gather_types),
      with_rules(assumed(gather_by_pattern()), pattern_gather_types, pattern_gather_values),
      with_rules(assumed(gather_matches()), matches_types, matches_values),
      with_rules(assumed(gather_blocks()), block_gather_types, block_gather_values),
      with_rules(assumed(scatter_by_indices()), scatter_types, scatter_values),
      with_rules(assumed(scatter_by_pattern()), pattern_scatter_types, pattern_scatter_values),
  };
}

}  // namespace ops
}  // namespace ptolab
