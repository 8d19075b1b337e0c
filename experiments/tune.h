#pragma once

#include "hw/device.h"
#include "hw/kernel_source.h"

namespace ptolab {

struct Candidate {
  std::string file;
  Choices choices;
  SyncSites sites;
  TimeSource source = TimeSource::Simulated;
  double time_us = 0;
  std::string rejected_because;  ///< Empty for a candidate that has a time.
};

struct Tuning {
  std::vector<Candidate> ranked;  ///< Fastest first; ties keep the order of the search.
  std::vector<Candidate> rejected;
  bool does_work = false;  ///< Whether any candidate executed a tile op.
  bool any_faulty = false;
};

/// Runs every combination of the choices that `fixed` leaves open on the first source. The others are
/// rivals, which run as written and take the same arguments by position.
Tuning tune(const std::vector<KernelSource>& sources, const CompileOptions& fixed, const RunRequest& request,
            Device& device);

/// One row for each candidate, the rejected ones last.
std::string to_csv(const Tuning& tuning, const Chip& chip, std::string_view model);

}  // namespace ptolab
