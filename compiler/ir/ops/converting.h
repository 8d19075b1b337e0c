// What the definitions of conversions and quantising ops share with their rules, values and calls.
#pragma once

#include "compiler/ir/ops/products.h"

namespace ptolab::ops {

inline constexpr EnumNames<Rounding, 6> kRoundings{{{"RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", "ODD"}}};
/// What the attribute of a pto.tcvt asks for, which the library does not heed for every pair of types.
Rounding stated_rounding(const TileOp& conversion);

inline bool has_operand(const TileOp& op, std::string_view name) {
  return std::ranges::count(op.def->operands, name, &OperandDef::name) > 0;
}

/// The attributes of a pto.tquant.mx.
struct MxQuantising {
  explicit MxQuantising(const TileOp& op)
      : to_fp4(op.op->attributes.word("quant_type") == "MXFP4_E2M1"),
        rounds_up(op.op->attributes.word("quantScaleAlg") == "nv"),
        down_columns(op.op->attributes.word("grpAxis") == "axis0"),
        interleaves(op.op->attributes.flag("interleave")) {}

  bool to_fp4;
  bool rounds_up;  ///< The scale, so that no number of the group overflows.
  bool down_columns;
  bool interleaves;
};

void conversion_rules(Call& call);
void quantising_rules(Call& call);
void dequantising_rules(Call& call);
void mx_quantising_rules(Call& call);

}  // namespace ptolab::ops
