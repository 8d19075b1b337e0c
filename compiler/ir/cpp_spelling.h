#pragma once

#include <string>

#include "support/error.h"

namespace ptolab {

/// A message about `where`, which names ops and values as .pto does. If the place is in C++, they become what
/// the user wrote: `pto.tload` is TLOAD, `pto.barrier <PIPE_V>` is pipe_barrier(PIPE_V), and `%x` is x.
std::string spelt_for(Location where, std::string message);

/// The same for an error's message.
void respell(InputError& error);

}  // namespace ptolab
