#pragma once

#include "experiments/tuning/runner.h"

namespace ptolab {

struct GraphSearch {
  std::vector<Attempt> attempts;  ///< At the whole graph.
  std::vector<KernelSearch> kernels;
};

/// Searches each fused kernel's knobs alone, then times the best together and varies the choices. `standard`
/// is the build with nothing but `options.fixed`, less its table.
GraphSearch search_graph(Compilation& graph, const std::string& path, const Build& standard,
                         CandidateRunner& runner, const TuneOptions& options, bool check);

}  // namespace ptolab
