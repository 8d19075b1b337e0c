// Measuring an exported search on a card, and bringing the times back.
#pragma once

#include "experiments/compare/compare.h"
#include "experiments/tune.h"

namespace ptolab {

/// The runner started and found its card, but gave no result.
class MeasuringFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct MeasuredSearch {
  ResultSet simulated, measured;              ///< The notes of `measured` are what the runner said.
  std::optional<ResultComparison> agreement;  ///< Nothing if no candidate has both times.
};

/// Starts ptolab-pgo-runner on the folder, and checks what it leaves there. Throws MissingError if the
/// machine lacks something, InputError if the folder is damaged, and else MeasuringFailed.
MeasuredSearch measure_search(const std::string& folder, int card, int topn);
/// A folder that has been measured, here or elsewhere.
MeasuredSearch read_measured_search(const std::string& folder);

/// Ranks the candidates that have a measured time by that, rejects those that failed on the card, and drops
/// the others. Throws InputError if the search is another one.
void adopt_measurements(const MeasuredSearch& search, Tuning& tuning);

std::string to_text(const MeasuredSearch& search);
nlohmann::ordered_json to_json(const MeasuredSearch& search);

}  // namespace ptolab
