// A Validation for people and for programs. The text has a row for each case, with its pipes below it:
//
//   scored cases           measured us      detailed us  error     analytic us  error ...
//   add/a2/case3                268.50           262.10  -2.4%          306.20 +14.0%
//     vector_mte2               184.37           190.50  +3.3%          ...
#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "experiments/validate/validate.h"

namespace ptolab::validation {
namespace {

constexpr EnumNames<Role, 3> kTitles{{{"fitted", "scored", "unscored"}}};
constexpr std::array kSummedRoles{Role::Fit, Role::Score};

class Table {
 public:
  explicit Table(const Validation& validation) : validation_(validation) {}

  /// `cell` gives the text for each model.
  void row(std::string_view label, std::string_view first, const auto& cell) {
    text += fmt::format("{:<34} {:>12}", label, first);
    for (size_t model = 0; model < validation_.models.size(); ++model)
      text += fmt::format(" {:>21}", cell(model));
    text += '\n';
  }

  void heading(std::string_view title, std::string_view first) {
    text += '\n';
    row(title, first,
        [&](size_t model) { return std::filesystem::path(validation_.models[model]).filename().string(); });
  }

  void cases(Role role) {
    if (validation_.errors(0, role).count == 0) return;
    heading(fmt::format("{} cases: us, error", kTitles[role]), "measured");
    for (size_t i = 0; i < validation_.rows.size(); ++i) {
      if (validation_.rows[i].role != role) continue;
      figures(validation_.rows[i].name, i, [](const Times& times) { return times.time_us; });
      for (size_t pipe = 0; pipe < kPipeColumns.size(); ++pipe)
        figures(fmt::format("  {}", kPipeColumns[pipe].name), i,
                [&](const Times& times) { return times.pipe_us[pipe]; });
    }
  }

  void errors(Role role, std::optional<size_t> pipe) {
    const int count = validation_.errors(0, role, pipe).count;
    if (count == 0) return;
    row(pipe ? fmt::format("  {}", kPipeColumns[*pipe].name) : "task time", std::to_string(count),
        [&](size_t model) {
          const ErrorSummary summary = validation_.errors(model, role, pipe);
          return fmt::format("{:.1f}% {:>7.1f}%", summary.mean_percent, summary.worst_percent);
        });
  }

  void ladders() {
    std::vector<std::vector<LadderOrder>> orders;
    for (size_t model = 0; model < validation_.models.size(); ++model)
      orders.push_back(validation_.order(model));
    if (orders[0].empty()) return;
    heading("ladders: pairs in the right order", "pairs");
    for (size_t i = 0; i < orders[0].size(); ++i) {
      const LadderOrder& ladder = orders[0][i];
      row(ladder.ladder, std::to_string(ladder.pairs),
          [&](size_t model) { return ladder.pairs - std::ssize(orders[model][i].wrong); });
      for (const std::string& pair : ladder.wrong)
        text += fmt::format("  {} misses {}\n", validation_.models[0], pair);
    }
  }

  std::string text =
      "The models' times are simulated; the measured ones are from the table of measurements.\n";

 private:
  void figures(std::string_view label, size_t i, const auto& figure) {
    const double measured = figure(validation_.rows[i].measured);
    if (measured == 0) return;
    row(label, fmt::format("{:.2f}", measured), [&](size_t model) {
      const double predicted = figure(validation_.predicted[model][i]);
      return fmt::format("{:.2f} {:>+7.1f}%", predicted, error_percent(predicted, measured));
    });
  }

  const Validation& validation_;
};

using Json = nlohmann::ordered_json;

Json json_of(const ErrorSummary& summary) {
  return {{"count", summary.count},
          {"mean_error_percent", summary.mean_percent},
          {"worst_error_percent", summary.worst_percent},
          {"worst_case", summary.worst_case}};
}

Json json_of(const Times& times, const Times& measured) {
  Json pipes = Json::object();
  for (size_t pipe = 0; pipe < kPipeColumns.size(); ++pipe)
    if (measured.pipe_us[pipe] > 0) pipes[std::string(kPipeColumns[pipe].name)] = times.pipe_us[pipe];
  Json object{{"time_us", times.time_us}, {"pipes_us", pipes}};
  if (times.interval_us[1] > 0) object["interval_us"] = times.interval_us;
  return object;
}

Json summary_of(const Validation& validation, size_t model) {
  Json summary = Json::object();
  for (Role role : kSummedRoles) {
    Json& part = summary[std::string(kTitles[role])] = json_of(validation.errors(model, role));
    for (size_t pipe = 0; pipe < kPipeColumns.size(); ++pipe)
      if (const ErrorSummary errors = validation.errors(model, role, pipe); errors.count > 0)
        part["pipes"][std::string(kPipeColumns[pipe].name)] = json_of(errors);
  }
  summary["ladders"] = Json::array();
  for (const LadderOrder& ladder : validation.order(model))
    summary["ladders"].push_back({{"name", ladder.ladder}, {"pairs", ladder.pairs}, {"wrong", ladder.wrong}});
  return summary;
}

}  // namespace

std::string to_text(const Validation& validation) {
  Table table(validation);
  for (Role role : {Role::Fit, Role::Score, Role::Show}) table.cases(role);
  table.ladders();
  for (Role role : kSummedRoles) {
    if (validation.errors(0, role).count == 0) continue;
    table.heading(fmt::format("{}: mean and worst error", kTitles[role]), "cases");
    table.errors(role, std::nullopt);
    for (size_t pipe = 0; pipe < kPipeColumns.size(); ++pipe) table.errors(role, pipe);
  }
  return table.text;
}

Json to_json(const Validation& validation) {
  Json cases = Json::array();
  for (size_t i = 0; i < validation.rows.size(); ++i) {
    const Measurement& row = validation.rows[i];
    Json entry{{"name", row.name},
               {"chip", row.chip},
               {"role", kRoleNames[row.role]},
               {"published_in", row.source},
               {"measured", json_of(row.measured, row.measured)}};
    for (size_t model = 0; model < validation.models.size(); ++model) {
      const Times& times = validation.predicted[model][i];
      Json& result = entry["simulated"][validation.models[model]] = json_of(times, row.measured);
      result["error_percent"] = error_percent(times.time_us, row.measured.time_us);
    }
    cases.push_back(entry);
  }
  Json models = Json::object();
  for (size_t model = 0; model < validation.models.size(); ++model)
    models[validation.models[model]] = summary_of(validation, model);
  return {{"version", 1}, {"models", models}, {"cases", cases}};
}

}  // namespace ptolab::validation
