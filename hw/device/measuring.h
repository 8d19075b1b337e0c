// Where a time comes from, and how one is taken on a card.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "models/conditions.h"
#include "support/enum_array.h"

namespace ptolab {

/// `StandIn` is what the tests' imitation of the vendor's runtime answers. It says nothing about hardware.
enum class TimeSource : uint8_t { Simulated, Measured, StandIn };
inline constexpr EnumNames<TimeSource, 3> kTimeSourceNames{{{"simulated", "measured", "stand-in"}}};

struct RunConditions {
  LaunchMode launch = LaunchMode::Single;
  L2State l2 = L2State::Cold;

  bool operator==(const RunConditions&) const = default;
};

/// The state of L2 where none is named.
constexpr L2State usual_l2(LaunchMode launch) {
  return launch == LaunchMode::Stream ? L2State::Dirty : L2State::Cold;
}

/// What a card did for a file that states no launch mode. Its `cold` was a flush by writing, and its `warm`
/// was timed back to back.
constexpr RunConditions conditions_of_early_card_time(bool says_warm) {
  return says_warm ? RunConditions{LaunchMode::Stream, L2State::Warm}
                   : RunConditions{LaunchMode::Single, L2State::Dirty};
}

/// As in "single launch, cold L2".
std::string to_string(RunConditions conditions);

struct MeasureOptions {
  int warmups = 3;
  int repeats = 20;
  double timeout_s = 10;  ///< For one wait on the card.
  /// How far a float may be from the simulator's, as a share of its size plus the typical size around it.
  /// By default it depends on the element type.
  std::optional<double> tolerance;
  bool vendor_auto = false;  ///< Leave addresses and flags to the vendor's compiler.
};

/// Throws InputError, naming the option, for a count or a time that cannot be used.
void require_valid(const MeasureOptions& options);

/// Of repeated times.
struct TimeSpread {
  int samples = 0;
  double min_us = 0, q1_us = 0, median_us = 0, q3_us = 0, max_us = 0;
};

/// Quartiles are interpolated linearly. `times_us` is not empty.
TimeSpread spread_of(std::vector<double> times_us);

/// What a run on a card adds to its time.
struct CardReport {
  std::string card;  ///< As in "Ascend910B2".
  TimeSpread spread;
  double simulated_us = 0;
};

}  // namespace ptolab
