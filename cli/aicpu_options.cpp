#include "cli/aicpu_options.h"

#include "cli/choice.h"
#include "hw/capture/capture.h"

namespace ptolab {

void AicpuCommandOptions::add_to(std::vector<Option>& options) {
  options.insert(
      options.end(),
      {{"--threads", "N", &threads_, "The AICPU's scheduler threads; default: the capture's, or the chip's"},
       {"--policy", "NAME|FILE.so", &policy_,
        "The order of ready tasks: fifo (default), critical-path, or a plug-in"},
       {"--runtime", "2026-08|2026-06", &version_,
        "The runtime's version; default: the capture's, or 2026-08"},
       {"--profile", "LIST", &collectors_,
        "Simulate these collectors of the device profiler: none, all, or some of "
        "scopes,deps,tensors,pmu,swimlane. "
        "Default: swimlane with --measured, else none"},
       {"--profile-policy", "drop|block", &profiler_policy_,
        "When the host is behind, drop records after 20 us (default), or wait"},
       {"--profile-records", "N", &buffer_records_, "At most so many records in a buffer of the profiler"},
       {"--capture", "FOLDER", &capture_,
        "Write the simulated run as deps.json, swimlane records and pmu.csv"}});
}

std::optional<ProfilerOptions> AicpuCommandOptions::profiler() const {
  if (collectors_.empty()) {
    if (!profiler_policy_.empty() || buffer_records_)
      fail("--profile-policy and --profile-records need --profile");
    return std::nullopt;
  }
  ProfilerOptions profiler{
      .policy =
          choice("--profile-policy", profiler_policy_, kProfilerPolicyNames).value_or(ProfilerPolicy::Drop),
      .buffer_records = buffer_records_};
  if (collectors_ == "all" || collectors_ == "none") {
    profiler.collectors.fill(collectors_ == "all");
    return profiler;
  }
  for (size_t start = 0; start < collectors_.size();) {
    const size_t end = std::min(collectors_.find_first_of(", ", start), collectors_.size());
    if (const auto kind = choice("--profile", collectors_.substr(start, end - start), kCollectorNames))
      profiler.collectors[*kind] = true;
    start = end + 1;
  }
  return profiler;
}

std::optional<AicpuOptions> AicpuCommandOptions::chosen() const {
  AicpuOptions options{.threads = threads_,
                       .version = choice("--runtime", version_, kRuntimeVersionNames),
                       .profiler = profiler(),
                       .capture_folder = capture_};
  if (!capture_.empty()) require_capture_folder(capture_);
  if (!policy_.empty()) options.policy = policy_;
  if (policy_.empty() && capture_.empty() && !options.threads && !options.version && !options.profiler)
    return std::nullopt;
  return options;
}

}  // namespace ptolab
