#pragma once

#include <optional>
#include <string>

#include "support/enum_array.h"

namespace ptolab {

enum class CollectorKind : uint8_t { Scopes, Dependences, Tensors, Pmu, Swimlane };
inline constexpr EnumNames<CollectorKind, 5> kCollectorNames{
    {{"scopes", "deps", "tensors", "pmu", "swimlane"}}};

/// What the device does when the host is behind: give up after a short wait, or wait for it.
enum class ProfilerPolicy : uint8_t { Drop, Block };
inline constexpr EnumNames<ProfilerPolicy, 2> kProfilerPolicyNames{{{"drop", "block"}}};

struct ProfilerOptions {
  EnumArray<CollectorKind, bool, 5> collectors{};
  ProfilerPolicy policy = ProfilerPolicy::Drop;
  std::optional<int> buffer_records;  ///< Smaller buffers than the runtime's, for experiments.
};

/// In June 2026 the first scheduler linked new tasks to their producers, in batches, and every scheduler
/// polled again after dispatching. By August the orchestrator did the linking.
enum class RuntimeVersion : uint8_t { August, June };
inline constexpr EnumNames<RuntimeVersion, 2> kRuntimeVersionNames{{{"2026-08", "2026-06"}}};

/// What is left empty is as in the capture, if there is one; else as in the chip file and the current
/// runtime.
struct AicpuOptions {
  std::string policy = "fifo";  ///< A built-in policy's name, or the path of a plug-in.
  std::optional<int> threads;   ///< Scheduler threads.
  std::optional<RuntimeVersion> version;
  std::optional<ProfilerOptions> profiler;
  std::string capture_folder;  ///< Where to write the run in the runtime's formats; empty for nowhere.
};

}  // namespace ptolab
