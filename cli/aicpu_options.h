#pragma once

#include "cli/command.h"
#include "sim/aicpu/options.h"

namespace ptolab {

/// The options of `run` and `replay` on scheduling and profiling.
class AicpuCommandOptions {
 public:
  void add_to(std::vector<Option>& options);
  /// Empty if none was given. Refuses a --capture folder that is not ours to write.
  std::optional<AicpuOptions> chosen() const;

 private:
  std::optional<ProfilerOptions> profiler() const;

  std::string policy_, version_, collectors_, profiler_policy_, capture_;
  std::optional<int> threads_, buffer_records_;
};

}  // namespace ptolab
