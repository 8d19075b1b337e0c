// What a sweep's C++ kernels read besides themselves.
#pragma once

#include <set>

#include "experiments/sweep/experiment.h"

namespace ptolab {

/// The part of a point that decides which headers it reads.
SweepPoint cpp_reading_of(const SweepPoint& point);

/// Reads the kernel as the point's command will. Gives the absolute paths of its headers, but not the
/// system's, and of its ptolab.toml with the kernels named there. Throws MissingError if there is no lifter.
std::set<std::string> cpp_inputs_of(const Experiment& experiment, const SweepPoint& point);

/// Throws InputError if one of these files names another, or its folder, by an absolute path.
void require_relative_includes(const std::set<std::string>& paths);

}  // namespace ptolab
