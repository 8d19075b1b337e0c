// What reports say of the plans that `--auto` has tried.
#pragma once

#include <nlohmann/json.hpp>

#include "compiler/driver/compilation.h"
#include "experiments/tuning/report.h"

namespace ptolab::api {

/// The key `auto`, unless there was no choice.
inline void add_plans_to_json(const Build& build, nlohmann::ordered_json& object) {
  if (build.judged_on.empty()) return;
  nlohmann::ordered_json plans = nlohmann::ordered_json::array();
  for (const auto& [choices, as_written, taken, time_us, rejected_because] : build.plans) {
    plans.push_back({{"choices", choices_json(choices)}, {"as_written", as_written}, {"taken", taken}});
    if (time_us) plans.back()["time_us"] = *time_us;
    if (!rejected_because.empty()) plans.back()["rejected_because"] = rejected_because;
  }
  object["auto"] = {{plans.empty() ? "not_judged_because" : "judged_on", build.judged_on}, {"plans", plans}};
}

/// A line, or nothing if there was no choice.
inline std::string plans_text(const Build& build) {
  if (build.judged_on.empty()) return "";
  if (build.plans.empty()) return fmt::format("--auto took its usual plan, untimed: {}\n", build.judged_on);
  const JudgedPlan& taken = *std::ranges::find(build.plans, true, &JudgedPlan::taken);
  return fmt::format("--auto took {}, the fastest of {} plans in {}\n",
                     taken.as_written ? "the file as written" : to_string(taken.choices),
                     std::ranges::count(build.plans, "", &JudgedPlan::rejected_because), build.judged_on);
}

}  // namespace ptolab::api
