// The built-in suite: probes from whose times each parameter can be told, and whole kernels to hold out.
#pragma once

#include "experiments/validate/case.h"

namespace ptolab::validation {

struct Probe {
  Case run;                           ///< Its row has no time.
  std::vector<int64_t> buffer_bytes;  ///< For each argument.
};

/// Sized for the chip's cores and caches. Only the probes with `filter` in their name.
std::vector<Probe> suite_for(const Chip& chip, std::string_view filter = {});

/// Starts the names of the probes below. Their times jump with the size of L2, so only that is taken from
/// them.
inline constexpr std::string_view kEdgePrefix = "l2/edge_";

/// For each size, a probe that reads about so many bytes, which the launch before it has read too.
std::vector<Probe> edge_probes(const Chip& chip, const std::vector<double>& sizes);

}  // namespace ptolab::validation
