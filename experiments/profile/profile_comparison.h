// A profile's operators against the model, with no simulated file to join.
#pragma once

#include "experiments/compare/compare.h"
#include "experiments/profile/simulated_profile.h"

namespace ptolab::profiling {

struct ProfileComparison {
  ResultComparison comparison;  ///< A row for each operator, over all its launches.
  ProfiledChip chip;
  std::map<std::string, std::string> graphs;  ///< The ONNX text of each row, by its name.
};

/// `options.only` selects by the profiler's name, or by type and shapes. The chip is that of the whole
/// profile. Throws InputError if no operator can be simulated.
ProfileComparison compare_profile(const ResultSet& profile, const ProfileSettings& settings,
                                  const CompareOptions& options);

std::string to_text(const ProfileComparison& compared);

/// Writes the table for `calibrate`. Its graphs, and its chip unless that is a shipped one, go into a folder
/// beside it.
void write_measurements(ProfileComparison compared, const std::string& path);

}  // namespace ptolab::profiling
