#pragma once

#include "compiler/ir/ir.h"

namespace ptolab {

/// Rewrites the FIFO ops that ptoas prints into the forms that front ends write, which are the only ones
/// that later stages know:
///
///   %p = pto.initialize_l2l_pipe {...}(%ring)        pto.aiv_initialize_pipe {id = 0, ...}(...)
///   %t = pto.declare_tile                       to
///   pto.tpop(%t, %p)                                 %t = pto.tpop_from_aic {id = 0}
void raise_lowered_fifos(Function& function, CoreKind core);

}  // namespace ptolab
