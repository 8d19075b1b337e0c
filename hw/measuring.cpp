#include "hw/measuring.h"

#include <algorithm>
#include <cmath>

namespace ptolab {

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
