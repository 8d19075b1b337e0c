#pragma once

#include "api/option.h"
#include "sim/aicpu/options.h"

namespace ptolab::api {

/// The options of `run` and `replay` on scheduling and profiling.
struct RuntimeOptions {
  std::optional<int> threads, buffer_records;
  std::string policy, capture;
  std::optional<RuntimeVersion> version;
  std::optional<EnumArray<CollectorKind, bool, kCollectorNames.size()>> collectors;
  std::optional<ProfilerPolicy> profiler_policy;
};
OptionTable options_of(RuntimeOptions& options);

/// Empty if none was given. Refuses a --capture folder that is not ours to write.
std::optional<AicpuOptions> aicpu_options(const RuntimeOptions& options);

}  // namespace ptolab::api
