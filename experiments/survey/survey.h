// The compiler's report card on a folder of kernels.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "compiler/driver/kernel_source.h"
#include "experiments/survey/mutation.h"

namespace ptolab {

struct SurveyOptions {
  SourceOptions source;
  uint64_t seed = 1;
  bool mutate = false;
};

/// One kernel, on one block or those of its C++ launcher, with seeded arguments. Times are simulated and
/// leave out the launch cost.
struct SurveyRow {
  std::string path;
  std::string refused_because;
  std::vector<Finding> findings;       ///< Of `check` with the default choices,
  std::vector<Finding> auto_findings;  ///< and in automatic mode.
  bool works = false;             ///< It loaded and stored within bounds, as far as it has loads and stores.
  bool loads_and_stores = false;  ///< It has both, and works.
  bool same_values = false;       ///< Bit for bit, by default and in automatic mode.
  int tile_ops = 0;
  int tile_ops_executed = 0;
  SyncSites sites;  ///< Of minimal synchronisation, with the default placement, as are the next three.
  double minimal_us = 0;
  double ideal_us = 0;
  double pairwise_us = 0;
  double default_us = 0;
  double auto_us = 0;
  double in_order_us = 0;  ///< With --auto --no-reorder.
  double compile_ms = 0;   ///< CPU time from text to text.
  double auto_compile_ms = 0;
  Mutations mutations;

  /// Whether the compiler let it down: a race, deadlock or flag fault, or values that differ.
  bool failed() const;
};

SurveyRow survey_kernel(const Input& file, const SurveyOptions& options);

/// Totals, geometric means over the kernels that work, and a row for each kernel.
nlohmann::ordered_json survey_json(const std::vector<SurveyRow>& rows);
std::string survey_text(const std::vector<SurveyRow>& rows);

}  // namespace ptolab
