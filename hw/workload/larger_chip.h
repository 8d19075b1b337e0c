// Default schedules on a chip with other numbers of cores than the real one that it extends.
#pragma once

#include "compiler/driver/compilation.h"
#include "compiler/driver/graph_source.h"
#include "hw/device/device.h"

namespace ptolab {

/// Only such a chip tries smaller ones. Were it every changed chip, each change would seem to gain what that
/// does.
bool has_other_cores_than_real(const Chip& chip);

/// The estimate errs, so with more cores to fill it can prefer a schedule that is slower than the one that
/// it took with fewer. For each kernel whose knobs are all open, this simulates the choices for the smaller
/// chips too, and keeps the fastest. `trial` is the same graph as `plain`, for the complete `arguments`.
std::unique_ptr<Compilation> trying_smaller_chips(std::unique_ptr<Compilation> plain,
                                                  std::unique_ptr<Compilation> trial, Arguments arguments,
                                                  const GraphSource& source);

}  // namespace ptolab
