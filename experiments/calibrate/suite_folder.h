// The suite as a folder, to be measured on another machine:
//
//   suite.json, chip.toml   the format's version, and the chip that it was made for
//   simulated.csv           each probe with its launch, its kernel function and its simulated time
//   kernels/                each probe as .pto
//   host/, run.sh           the probes as C++ and a program that launches them, for a machine without ptolab
//
// Measuring adds measured.csv, and with the vendor's profiler profile/.
#pragma once

#include <functional>

#include "experiments/calibrate/suite_card.h"

namespace ptolab::validation {

bool is_suite_folder(const std::string& folder);

/// Into a new or empty folder. Returns card_seconds().
double export_suite(const std::vector<Probe>& probes, const std::string& folder);

/// Writes measured.csv. Throws InputError if this ptolab's probes are not the folder's.
void measure_suite_folder(const std::string& folder, int card);

/// The rows of a suite or of an exported search that have a time in `profile`, or if that is empty in the
/// folder. `chip_for` is told the folder's own chip, and gives the one to start from.
TimedRows import_folder(const std::string& folder, const std::string& profile, const std::string& only,
                        const std::function<Chip(const std::string&)>& chip_for);

}  // namespace ptolab::validation
