#include "api/aicpu_options.h"

#include "hw/capture/capture.h"
#include "support/error.h"

namespace ptolab::api {

OptionTable options_of(RuntimeOptions& options) {
  const auto parse_collectors = [&](const Option& option, const std::string& list) {
    if (list.empty()) return;
    auto& collectors = options.collectors.emplace();
    if (list == "all" || list == "none") return collectors.fill(list == "all");
    for (size_t start = 0, end = 0; start < list.size(); start = end + 1) {
      end = std::min(list.find_first_of(", ", start), list.size());
      const std::string name = list.substr(start, end - start);
      require_choice(option.name, name, kCollectorNames);
      if (const auto kind = kCollectorNames.find(name)) collectors[*kind] = true;
    }
  };
  return {{"--threads", "N", &options.threads,
           "The AICPU's scheduler threads; default: the capture's, or the chip's", kSwept},
          {"--policy", "NAME|FILE.so", &options.policy,
           "The order of ready tasks: fifo (default), critical-path, or a plug-in", kSwept | kPlugin},
          {"--runtime", "2026-08|2026-06", choice(options.version, kRuntimeVersionNames),
           "The runtime's version; default: the capture's, or 2026-08", kSwept},
          {"--profile", "LIST", Option::Parser{parse_collectors},
           "Simulate these collectors of the device profiler: none, all, or some of "
           "scopes,deps,tensors,pmu,swimlane. Default: swimlane with --measured, else none",
           kSwept},
          {"--profile-policy", "drop|block", choice(options.profiler_policy, kProfilerPolicyNames),
           "When the host is behind, drop records after 20 us (default), or wait", kSwept},
          {"--profile-records", "N", &options.buffer_records,
           "At most so many records in a buffer of the profiler", kSwept},
          {"--capture", "FOLDER", &options.capture,
           "Write the simulated run as deps.json, swimlane records and pmu.csv"}};
}

std::optional<AicpuOptions> aicpu_options(const RuntimeOptions& options) {
  AicpuOptions chosen{
      .threads = options.threads, .version = options.version, .capture_folder = options.capture};
  if (options.collectors)
    chosen.profiler = {*options.collectors, options.profiler_policy.value_or(ProfilerPolicy::Drop),
                       options.buffer_records};
  else if (options.profiler_policy || options.buffer_records)
    fail("--profile-policy and --profile-records need --profile");
  if (!options.capture.empty()) require_capture_folder(options.capture);
  if (!options.policy.empty()) chosen.policy = options.policy;
  if (options.policy.empty() && options.capture.empty() && !chosen.threads && !chosen.version &&
      !chosen.profiler)
    return std::nullopt;
  return chosen;
}

}  // namespace ptolab::api
