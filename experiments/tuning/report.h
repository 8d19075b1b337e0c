#pragma once

#include <nlohmann/json_fwd.hpp>

#include "experiments/tuning/tune.h"

namespace ptolab {

/// `sync`, `memory` and `buffers`, and whichever of `settings` have other names.
nlohmann::ordered_json choices_json(const Choices& choices, const KnobSettings& settings = {});

/// The options of `run` that build a candidate, by their names in Python.
nlohmann::ordered_json options_json(const Candidate& candidate, bool is_graph);

/// Those of a C++ kernel with these macros, as words for a shell.
std::string options_text(const Candidate& candidate, const std::vector<std::string>& definitions);

/// Adds `candidates` (the `top` fastest, or all), `rejected`, `baselines`, `searches`, `runs`, `resumed` and
/// any `failure`.
void add_to_json(const Tuning& tuning, std::optional<int> top, nlohmann::ordered_json& object);

/// Without `top`, a search over schedules shows ten, and the default's, greedy's and rivals' rows.
std::string to_text(const Tuning& tuning, std::optional<int> top);

}  // namespace ptolab
