// Measuring an exported search on a card, and bringing the times back.
#pragma once

#include "experiments/compare/compare.h"
#include "experiments/tuning/tune.h"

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
/// machine lacks something, InputError if the folder is damaged or the card is another chip, and else
/// MeasuringFailed. If every variant fails on the card, the records say so.
MeasuredSearch measure_search(const std::string& folder, int card, int topn);
/// A folder that has been measured, here or elsewhere.
MeasuredSearch read_measured_search(const std::string& folder);

/// Throws InputError unless the times were taken on `chip`.
void require_measured_on(const MeasuredSearch& search, const Chip& chip);

/// Ranks the candidates that have a measured time by that, rejects those that failed on the card, and drops
/// the others. Throws InputError if the search is another one.
void adopt_measurements(const MeasuredSearch& search, Tuning& tuning);

std::string to_text(const MeasuredSearch& search);
nlohmann::ordered_json to_json(const MeasuredSearch& search);

}  // namespace ptolab
