#pragma once

#include <span>
#include <string>
#include <string_view>

#include "models/chip.h"
#include "models/conditions.h"
#include "models/interfaces.h"
#include "models/policy.h"

namespace ptolab {

/// Whether the name of a model or a policy is the path of a library.
bool names_plugin(const std::string& name);

struct BuiltInModel {
  std::string_view name;
  std::string_view description;
  Models (*make)(const Chip& chip, int active_cores);
};

std::span<const BuiltInModel> built_in_models();

/// A built-in model by name, or the detailed one as changed by the plug-in at that path, for a launch that
/// uses `active_cores` at once. L2 is empty unless `l2` is dirty. `chip` must outlive the result.
Models make_models(const std::string& name_or_path, const Chip& chip, int active_cores,
                   L2State l2 = L2State::Cold);

inline constexpr std::string_view kDocumentedPolicy = "fifo";

struct BuiltInPolicy {
  std::string_view name;
  std::string_view description;
  std::unique_ptr<SchedulingPolicy> (*make)(const Chip& chip, std::span<const PolicyTask> tasks);
};

std::span<const BuiltInPolicy> built_in_policies();

/// A built-in policy by name, or that of the plug-in at that path. `chip` and `tasks` must outlive it.
std::unique_ptr<SchedulingPolicy> make_policy(const std::string& name_or_path, const Chip& chip,
                                              std::span<const PolicyTask> tasks);

}  // namespace ptolab
