// Searching the macros of a C++ kernel.
#pragma once

#include "experiments/tuning/tune.h"

namespace ptolab {

inline constexpr int kMostMacroCombinations = 4096;

/// Takes each NAME=A,B,C out of `definitions`. A comma in brackets or quotes, or written `\,`, splits
/// nothing. Throws InputError for more than kMostMacroCombinations.
std::vector<Knob> take_searched_macros(std::vector<std::string>& definitions);

struct MacroSearch {
  Input file;
  SourceOptions source;  ///< With the macros that have one value.
  std::vector<Knob> macros;
  std::function<RunRequest(Workload&)> bind;  ///< As in KernelGenerator.
};

/// Each combination first runs as written, or with the choices that are fixed.
Tuning tune(const MacroSearch& search, Device& device, const TuneOptions& options);

/// `fixed`, and a NAME=VALUE for each of the point's macros.
std::vector<std::string> definitions_of(const KnobSettings& point, std::vector<std::string> fixed);

}  // namespace ptolab
