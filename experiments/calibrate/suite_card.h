// The suite on a card, or on a simulated one. None of it has run on an NPU.
#pragma once

#include <functional>

#include "experiments/calibrate/suite.h"
#include "hw/ascend/launch_plan.h"
#include "hw/results/result_record.h"

namespace ptolab::validation {

/// Rows for a fit, with what is known of their times.
struct TimedRows {
  Chip chip;  ///< To start from.
  std::vector<Measurement> rows;
  TimeSource source = TimeSource::Measured;
  std::string card;
  bool is_whole_suite = false;
  std::optional<double> card_seconds;
  std::vector<std::string> notes;
  /// Times further probes, if the card is at hand.
  std::function<ResultSet(const std::vector<Probe>&)> time_more;
};

/// A launch for each probe. Those of one kind of core share their code, so that the vendor's compiler runs
/// only three times. The first word is the probe's number, and the others are the buffers from 0 on.
std::vector<PlanLaunch> launches_of(const std::vector<Probe>& probes);

/// A record for each probe: its time, or why it has none. Throws as Bench does for a missing or wrong card.
ResultSet measure_suite(const std::vector<Probe>& probes, int card);
/// Each time is off by a normal error with that standard deviation, which the seed and its name decide.
ResultSet simulate_suite(const std::vector<Probe>& probes, const Chip& card, double noise_percent,
                         uint64_t seed);

/// A record of the probe, without a time.
ResultRecord record_of(const Probe& probe);
/// `times` has a record for each probe. Those without a time are left out, with a note.
TimedRows rows_of(const std::vector<Probe>& probes, const ResultSet& times);

/// Whether enough probes have a time for a fit to rely on the suite's design.
inline bool is_most_of_suite(size_t timed, size_t all) { return 10 * timed >= 9 * all; }

/// What a card takes for the probes, by their `times` and an assumed cost of compiling them as so many files.
double card_seconds(const std::vector<Probe>& probes, const ResultSet& times, int files = 3);

}  // namespace ptolab::validation
