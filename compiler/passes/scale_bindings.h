#pragma once

#include "compiler/ir/ir.h"

namespace ptolab {

/// Carries out and removes each pto.tget_scale_addr. Its scale tile gets the address that goes with its
/// operand's or, if that has none yet, loses its own, so that both are placed together.
void bind_scales(Function& function);

}  // namespace ptolab
