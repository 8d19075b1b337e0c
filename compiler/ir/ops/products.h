// What the definitions of the products share with their rules.
#pragma once

#include "compiler/ir/ops/families.h"

namespace ptolab::ops {

/// How many numbers along k share one scale of an MX product.
inline constexpr int kScaleGroup = 32;

inline int numbers_in(Element element) { return is_pair(element) ? 2 : 1; }
inline bool is_gemv(const TileOp& op) { return op.def->name.starts_with("pto.tgemv"); }
inline bool has_scales(const TileOp& product) { return product.sources().size() > 3; }
inline bool has_addend(const TileOp& product) { return product.sources().size() % 2 == 1; }

void product_type_rules(Call& call);
void product_value_rules(RunningCall& call);

}  // namespace ptolab::ops
