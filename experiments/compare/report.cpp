// A ResultComparison for people, for programs, and for calibrate.
#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "experiments/compare/compare.h"
#include "experiments/compare/ranking_report.h"
#include "experiments/validate/measurements.h"
#include "support/csv_table.h"
#include "support/json_or_null.h"

namespace ptolab {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kMostListed = 20;

bool says(const std::string& sources, TimeSource source) {
  return sources.find(kTimeSourceNames[source]) != std::string::npos;
}

/// The second side is called measured only if nothing says otherwise.
std::string_view second_heading(const ResultComparison& comparison) {
  if (says(comparison.measured_source, TimeSource::StandIn)) return kTimeSourceNames[TimeSource::StandIn];
  return says(comparison.measured_source, TimeSource::Simulated) ? "reference" : "measured";
}

std::string line_of(const TimePair& pair, std::string_view margin, std::string_view name) {
  return fmt::format("{:>13.3f} {:>13.3f} {:>7} {:>+7.1f}%  {}\n", pair.simulated_us, pair.measured_us,
                     margin, pair.error_percent(), name);
}

std::string line_of(const ErrorFigures& errors, std::string_view name) {
  return fmt::format("{:<12} {:>5} {:>7.1f}% {:>+7.1f}% {:>7.1f}%  {}\n", name, errors.count,
                     errors.mean_percent, errors.bias_percent, errors.worst_percent, errors.worst);
}

std::string lines_of(const std::vector<UnmatchedRow>& rows, const std::string& path) {
  std::string text = rows.empty() ? "" : fmt::format("\n{} unmatched in {}:\n", rows.size(), path);
  for (size_t i = 0; i < std::min(rows.size(), kMostListed); ++i)
    text += fmt::format("  {}: {}\n", rows[i].name, rows[i].reason);
  if (rows.size() > kMostListed)
    text += fmt::format("  and {} more, which --json lists\n", rows.size() - kMostListed);
  return text;
}

Json json_of(const TimePair& pair) {
  return {{"simulated_us", pair.simulated_us},
          {"measured_us", pair.measured_us},
          {"error_percent", pair.error_percent()}};
}

Json json_of(const ErrorFigures& errors) {
  return {{"count", errors.count},
          {"mean_error_percent", errors.mean_percent},
          {"bias_percent", errors.bias_percent},
          {"worst_error_percent", errors.worst_percent},
          {"worst_case", errors.worst}};
}

Json json_of(const std::vector<UnmatchedRow>& rows) {
  Json list = Json::array();
  for (const UnmatchedRow& row : rows) list.push_back({{"name", row.name}, {"reason", row.reason}});
  return list;
}

std::string either_detail(const ComparedRow& row, const std::string& key) {
  return row.measured.details.contains(key) ? row.measured.detail(key) : row.simulated.detail(key);
}

/// Empty if neither side states it.
std::string either_figure(const ComparedRow& row, const std::string& key) {
  for (const ResultRecord* side : {&row.measured, &row.simulated})
    if (side->figures.contains(key)) return fmt::to_string(side->figures.at(key));
  return "";
}

std::string measurement_line(const ComparedRow& row, const ResultComparison& comparison,
                             const std::string& path) {
  namespace fs = std::filesystem;
  // The arguments of a built-in kernel are its own settings, so they come from the side that names it.
  const ResultRecord& launch = row.measured.details.contains("kernel") ? row.measured : row.simulated;
  auto [kernel, choices, is_file] = validation::recipe_of(launch);
  // A sweep, whose `kernel` is a function's name, has no column for conditions that it left as they are.
  if (kernel.empty() || !(launch.details.contains("kernel") || launch.details.contains("l2")))
    fail(
        "neither file says which kernel '{}' is and how it was launched, so calibrate could not run "
        "it; compare the JSON of run, the table of tune or sweep or the simulated.csv of an exported search, "
        "or add "
        "the columns kernel, settings and blocks",
        row.name);
  const auto from_table = [&](const std::string& file) {
    return fs::proximate(file, fs::absolute(path).parent_path()).string();
  };
  // A sweep's files are relative to the experiment, beside which its table lies by default.
  const auto found_beside = [&](const ResultRecord& side, const std::string& file) {
    const fs::path table = &side == &row.measured ? comparison.measured_path : comparison.simulated_path;
    std::error_code ignored;
    return fs::exists(table.parent_path() / file, ignored) ? (table.parent_path() / file).string() : file;
  };
  if (is_file && launch.details.contains("kernel") && kernel != launch.detail("kernel"))
    kernel = found_beside(launch, kernel);
  if (is_file) kernel = from_table(kernel);
  std::string chip = either_detail(row, "chip");
  if (chip.ends_with(".toml"))
    chip =
        from_table(found_beside(row.measured.details.contains("chip") ? row.measured : row.simulated, chip));
  const std::string citation = row.measured.detail("citation");
  const std::string arguments =
      launch.details.contains("arguments") ? launch.detail("arguments") : either_detail(row, "arguments");
  std::string line = "1";
  for (const std::string& text :
       {row.name, chip, either_detail(row, "role"), either_detail(row, "ladder"), kernel, arguments, choices,
        either_detail(row, "launch"), either_detail(row, "l2"), either_detail(row, "timer"),
        citation.empty() ? comparison.measured_path : citation})
    line += "," + csv_quoted(text);
  line += fmt::format(",{},{},{}", either_figure(row, "blocks"), either_figure(row, "scale"),
                      row.time.measured_us);
  for (const validation::PipeColumn& pipe : validation::kPipeColumns) {
    const auto found = row.measured.pipes_us.find(std::string(pipe.name));
    line += found == row.measured.pipes_us.end() ? "," : fmt::format(",{}", found->second);
  }
  return line + '\n';
}

}  // namespace

std::string to_text(const ResultComparison& comparison) {
  std::string text =
      fmt::format("{} ({}) against {} ({})\n", comparison.simulated_path, comparison.simulated_source,
                  comparison.measured_path, comparison.measured_source);
  if (says(comparison.measured_source, TimeSource::StandIn) ||
      says(comparison.simulated_source, TimeSource::StandIn))
    text += kStandInWarning;
  text += fmt::format("\n simulated_us {:>10}_us     +/-    error  name\n", second_heading(comparison));
  for (const ComparedRow& row : comparison.rows) {
    text += line_of(
        row.time, fmt::format("{:.1f}%", 100 * (row.measured_interval_us[1] / row.time.measured_us - 1)),
        row.spread.samples > 1 ? fmt::format("{} (median of {})", row.name, row.spread.samples) : row.name);
    for (const auto& [pipe, pair] : row.pipes) text += line_of(pair, "", "  " + pipe);
  }
  text += "\nerror of      rows     mean     bias    worst\n" + line_of(comparison.errors, "task time");
  for (const auto& [pipe, errors] : comparison.pipe_errors) text += line_of(errors, pipe);
  const Ranking& ranking = comparison.ranking;
  text += fmt::format(
      "with 95% confidence, the task time's mean error is {:.1f} to {:.1f}%, and its bias {:+.1f} to "
      "{:+.1f}%\n\n{}",
      ranking.mean_error_percent[0], ranking.mean_error_percent[1], ranking.bias_percent[0],
      ranking.bias_percent[1], ranking_text(comparison));
  return text + lines_of(comparison.only_simulated, comparison.simulated_path) +
         lines_of(comparison.only_measured, comparison.measured_path);
}

Json to_json(const ResultComparison& comparison) {
  Json rows = Json::array(), pipes = Json::object();
  for (const ComparedRow& row : comparison.rows) {
    Json entry{{"name", row.name}};
    entry.update(json_of(row.time));
    entry.update({{"launches", row.launches},
                  {"measured_interval_us", row.measured_interval_us},
                  {"ties_with_best", row.ties_with_best},
                  {"pipes", Json::object()}});
    for (const auto& [pipe, pair] : row.pipes) entry["pipes"][pipe] = json_of(pair);
    rows.push_back(std::move(entry));
  }
  for (const auto& [pipe, errors] : comparison.pipe_errors) pipes[pipe] = json_of(errors);
  Json object{{"version", 1},
              {"simulated_source", comparison.simulated_source},
              {"measured_source", comparison.measured_source}};
  object.update(json_of(comparison.errors));
  add_ranking_to_json(comparison, object);
  object.update({{"kendall_tau", or_null(comparison.kendall)},
                 {"spearman_rho", or_null(comparison.spearman)},
                 {"topn", comparison.topn},
                 {"topn_recall", or_null(comparison.recall)},
                 {"regret_percent", or_null(comparison.regret_percent)},
                 {"pick", comparison.pick},
                 {"best", comparison.best},
                 {"pipes", pipes},
                 {"rows", rows},
                 {"unmatched_simulated", json_of(comparison.only_simulated)},
                 {"unmatched_measured", json_of(comparison.only_measured)},
                 {"notes", comparison.notes}});
  return object;
}

std::string to_measurement_table(const ResultComparison& comparison, const std::string& path) {
  if (second_heading(comparison) != "measured")
    fail("the times in {} are {}, not measured, so they cannot go into a table of measurements",
         comparison.measured_path, comparison.measured_source);
  std::string csv =
      "version,name,chip,role,ladder,kernel,settings,choices,launch,l2,timer,source,blocks,scale,time_us";
  for (const validation::PipeColumn& pipe : validation::kPipeColumns) csv += fmt::format(",{}_us", pipe.name);
  csv += '\n';
  for (const ComparedRow& row : comparison.rows) csv += measurement_line(row, comparison, path);
  return csv;
}

}  // namespace ptolab
