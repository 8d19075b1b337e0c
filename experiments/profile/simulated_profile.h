// Our kernel for each operator of a profile, simulated, beside the vendor's measured time.
#pragma once

#include "experiments/profile/profiled_chip.h"
#include "models/conditions.h"
#include "support/workers.h"

namespace ptolab::profiling {

struct ProfileSettings {
  SourceOptions source;
  std::optional<LaunchMode> launch;  ///< By default as the kind of file says.
  std::optional<L2State> l2;
  WorkerOptions workers{.timeout_s = 30};
};

/// The launches that agree in type, shapes, formats and element types.
struct ProfiledOperator {
  size_t first_record = 0;
  LaunchMode launch = LaunchMode::Stream;
  L2State l2 = L2State::Dirty;
  int64_t launches = 0;
  double total_us = 0;  ///< Measured.
  std::optional<double> simulated_us, bound_us;
  std::optional<std::array<double, 2>> interval_us;
  std::string assumption;
  std::string not_simulated;     ///< Why.
  std::vector<double> times_us;  ///< Of each launch.

  double mean_us() const { return total_us / static_cast<double>(launches); }
  double saving_us() const {
    return simulated_us ? total_us - static_cast<double>(launches) * *simulated_us : 0;
  }
};

struct SimulatedProfile {
  ProfiledChip chip;
  std::vector<ProfiledOperator> simulated;  ///< The largest saving first.
  std::vector<ProfiledOperator> not_simulated;
};

/// Gives the records `simulated_us` with its interval, `bound_us` and `assumption`, or else `not_simulated`.
SimulatedProfile simulate_profile(ResultSet& profile, const ProfileSettings& settings);

std::string to_text(const SimulatedProfile& simulated, const ResultSet& profile);
void add_to_json(const SimulatedProfile& simulated, const ResultSet& profile, nlohmann::ordered_json& object);

}  // namespace ptolab::profiling
