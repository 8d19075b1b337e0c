#include "experiments/tuning/fingerprint.h"

#include <algorithm>

#include "models/registry.h"
#include "support/build_stamp.h"
#include "support/hash.h"
#include "support/user_cache.h"

namespace ptolab {

std::string model_fingerprint(const std::string& model) {
  const bool built_in =
      std::ranges::any_of(built_in_models(), [&](const BuiltInModel& known) { return known.name == model; });
  return hash_of(kBuildStamp + (built_in ? model : stamp_of(model)));
}

std::string fingerprint_of(const RunRequest& request) {
  const Limits& limits = request.limits;
  std::string text =
      fmt::format("{} {} {} {} {} {} {} {} {}", model_fingerprint(request.timing.model),
                  to_string(conditions_of(request.timing)), request.blocks, limits.steps, limits.tensor_bytes,
                  limits.blocks, limits.tasks, limits.nesting, limits.text_bytes);
  for (const Argument& argument : request.arguments) {
    text += fmt::format("\n{} {} {} {} {} {} {}", argument.given, argument.seeded, argument.scalar,
                        argument.fill.low, argument.fill.high, argument.fill.seed, argument.fill.counts);
    if (!argument.tensor) continue;
    text += ' ' + hash_of(argument.tensor->bytes);
    for (const int64_t side : argument.tensor->shape) text += fmt::format(" {}", side);
  }
  return hash_of(text);
}

}  // namespace ptolab
