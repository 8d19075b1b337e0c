#include "hw/device/measuring.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace ptolab {

std::string to_string(RunConditions conditions) {
  return fmt::format("{} launch, {} L2", kLaunchModeNames[conditions.launch], kL2StateNames[conditions.l2]);
}

void require_valid(const MeasureOptions& options) {
  constexpr int kMostLaunches = 100'000;
  if (options.warmups < 0 || options.warmups > kMostLaunches)
    fail("--warmups must be from 0 to {}, but is {}", kMostLaunches, options.warmups);
  if (options.repeats < 1 || options.repeats > kMostLaunches)
    fail("--repeats must be from 1 to {}, but is {}", kMostLaunches, options.repeats);
  if (!(options.timeout_s > 0 && std::isfinite(options.timeout_s)))
    fail("--kernel-timeout must be above 0, but is {}", options.timeout_s);
  if (const double share = options.tolerance.value_or(0); !(share >= 0 && std::isfinite(share)))
    fail("--tolerance must be a number from 0 on, but is {}", share);
}

TimeSpread spread_of(std::vector<double> times_us) {
  std::ranges::sort(times_us);
  const auto quantile = [&](double share) {
    const double place = share * static_cast<double>(times_us.size() - 1);
    const auto below = static_cast<size_t>(place);
    return std::lerp(times_us[below], times_us[std::min(below + 1, times_us.size() - 1)],
                     place - static_cast<double>(below));
  };
  return {static_cast<int>(times_us.size()),
          quantile(0),
          quantile(0.25),
          quantile(0.5),
          quantile(0.75),
          quantile(1)};
}

}  // namespace ptolab
