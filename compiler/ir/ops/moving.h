// What loads and stores share with copies between tiles.
#pragma once

#include "compiler/ir/ops/families.h"

namespace ptolab::ops {

inline AttributeDef store_phase() { return choice("stPhase", {"unspecified", "partial", "final"}); }
inline AttributeDef relu_mode() {
  return choice("reluPreMode", {"no_relu", "normal_relu"}, {"scalar_relu", "vector_relu", "pwl"});
}

/// Adds the forms of the family's last op that quantise an accumulator, with a scalar or a tile of
/// parameters.
void add_quantising_forms(Family& family);

/// Both sides move what the smaller has.
inline void common_shape(TileOp& op) {
  Shape<TouchedSide>& from = op["src"].touched;
  Shape<TouchedSide>& to = op["dst"].touched;
  from = to = {smaller(from.rows, to.rows), smaller(from.cols, to.cols)};
}

/// Only the fix pipe and the bias table convert on the way, and only from one float type to another.
inline void verify_contents(const TileOp& op) {
  const TileOperand& from = op["src"];
  const TileOperand& to = op["dst"];
  const bool from_accumulator = from.tile().space == Space::L0C;
  if ((!from_accumulator && to.tile().space != Space::Bias) || !is_float(from.element()) ||
      !is_float(to.element()))
    op.require_same_size(from, to);
  if (!from_accumulator && (applies_relu(*op.op) || work_of(*op.op).unit_flag != UnitFlag::Off))
    op.refuse("with {} needs %{} in acc, but it is in {}", applies_relu(*op.op) ? "reluPreMode" : "stPhase",
              op.name_of(from), kSpaceSpellings[from.tile().space]);
}

}  // namespace ptolab::ops
