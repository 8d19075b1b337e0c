#pragma once

#include "api/study_commands.h"

namespace ptolab::api {

OptionTable case_options(CaseOptions& options);

/// Reports what the checker finds in the user's kernels. Some built-in ones have no flags on purpose.
bool report_faults(const std::vector<validation::Case>& cases, Report& report);

}  // namespace ptolab::api
