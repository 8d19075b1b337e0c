#include "experiments/validate/validate.h"

#include <algorithm>
#include <cmath>

#include "models/registry.h"

namespace ptolab::validation {

ErrorSummary Validation::errors(size_t model, Role role, std::optional<size_t> pipe) const {
  const auto figure = [&](const Times& times) { return pipe ? times.pipe_us[*pipe] : times.time_us; };
  ErrorSummary summary;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].role != role || figure(rows[i].measured) == 0) continue;
    const double error = std::abs(error_percent(figure(predicted[model][i]), figure(rows[i].measured)));
    summary.mean_percent += error;
    if (summary.count++ == 0 || error > summary.worst_percent) {
      summary.worst_percent = error;
      summary.worst_case = rows[i].name;
    }
  }
  summary.mean_percent /= std::max(summary.count, 1);
  return summary;
}

std::vector<LadderOrder> Validation::order(size_t model) const {
  std::vector<LadderOrder> ladders;
  const auto ranked = [](const Measurement& row) { return !row.ladder.empty() && row.role != Role::Show; };
  for (size_t fast = 0; fast < rows.size(); ++fast) {
    if (!ranked(rows[fast])) continue;
    auto ladder = std::ranges::find(ladders, rows[fast].ladder, &LadderOrder::ladder);
    if (ladder == ladders.end()) ladder = ladders.insert(ladder, {rows[fast].ladder});
    for (size_t slow = 0; slow < rows.size(); ++slow) {
      if (!ranked(rows[slow]) || rows[slow].ladder != ladder->ladder ||
          rows[slow].measured.time_us <= rows[fast].measured.time_us * (1 + kDistinctShare))
        continue;
      ++ladder->pairs;
      if (predicted[model][fast].time_us >= predicted[model][slow].time_us)
        ladder->wrong.push_back(fmt::format("{} < {}", rows[fast].name, rows[slow].name));
    }
  }
  return ladders;
}

Validation validate(const std::vector<Case>& cases, const std::string& model, bool baselines) {
  Validation validation{.models = {model}};
  for (const BuiltInModel& other : built_in_models())
    if (baselines && other.name != model) validation.models.emplace_back(other.name);
  for (const Case& each : cases) validation.rows.push_back(each.row());
  for (const std::string& name : validation.models) {
    std::vector<Times>& times = validation.predicted.emplace_back();
    for (const Case& each : cases) times.push_back(each.predict(each.chip(), name));
  }
  return validation;
}

std::vector<std::string> missed_thresholds(const Validation& validation, const Thresholds& thresholds) {
  if (!thresholds.mean_percent && !thresholds.worst_percent) return {};
  const ErrorSummary scored = validation.errors(0, Role::Score);
  if (scored.count == 0)
    return {
        "the error cannot be judged: a threshold applies to cases whose role is 'score', and none was run"};
  std::vector<std::string> missed;
  if (thresholds.mean_percent && !(scored.mean_percent <= *thresholds.mean_percent))
    missed.push_back(
        fmt::format("the mean error is {:.2f}%, above {}%", scored.mean_percent, *thresholds.mean_percent));
  if (thresholds.worst_percent && !(scored.worst_percent <= *thresholds.worst_percent))
    missed.push_back(fmt::format("{} is {:.2f}% off, above {}%", scored.worst_case, scored.worst_percent,
                                 *thresholds.worst_percent));
  for (const LadderOrder& ladder : validation.order(0))
    for (const std::string& pair : ladder.wrong)
      missed.push_back(fmt::format("the model does not find {}", pair));
  return missed;
}

}  // namespace ptolab::validation
