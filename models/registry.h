#pragma once

#include <span>
#include <string>
#include <string_view>

#include "models/chip.h"
#include "models/interfaces.h"

namespace ptolab {

struct BuiltInModel {
  std::string_view name;
  std::string_view description;
  Models (*make)(const Chip& chip, int active_cores);
};

std::span<const BuiltInModel> built_in_models();

/// A built-in model by name, or the detailed one as changed by the plug-in at that path, for a launch that
/// uses `active_cores` at once. `chip` must outlive the result.
Models make_models(const std::string& name_or_path, const Chip& chip, int active_cores);

}  // namespace ptolab
