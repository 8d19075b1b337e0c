// Advice, for people and for programs.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "experiments/advice/advisor.h"

namespace ptolab::advice {

/// With its steps.
std::string whole_message(const Change& change);

/// One row of the list. `path` is the kernel's file, and `before_us` the time without the change.
nlohmann::ordered_json advice_json(const Advice& advice, std::string_view path, double before_us);
std::string advice_text(const Advice& advice, std::string_view path, double before_us);

/// What keeps a launch from being faster, and how far it is from the bound.
std::string limit_text(const Timing& timing, double bound_us);

/// What follows the list. `times_us` are those before and after the combined changes.
std::string closing_text(std::pair<double, double> times_us, const std::string& limit, int untried,
                         const std::vector<std::string>& notes);

/// `limit` is that of the combined kernel.
void add_to_json(const KernelAdvice& result, const std::string& limit, nlohmann::ordered_json& object);
std::string to_text(const KernelAdvice& result, const std::string& limit);

}  // namespace ptolab::advice
