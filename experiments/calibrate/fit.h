// The values that the rows single out, and how well each is known.
#pragma once

#include "experiments/calibrate/calibrate.h"
#include "experiments/calibrate/unknowns.h"

namespace ptolab::validation {

struct FitResult {
  std::vector<double> ratios;
  std::vector<Calibration::Change> changes;
  std::optional<ByteRange> l2_holds;
  double noise = 0;
  std::vector<std::string> promising;  ///< Keys that were not moved, and would mend the rows most.
};

FitResult fit_unknowns(const Chip& chip, const std::vector<Case>& cases, const std::vector<Case>& edge_probes,
                       const std::vector<Unknown>& unknowns, const CalibrationOptions& options);

}  // namespace ptolab::validation
