#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "experiments/survey/survey.h"
#include "sim/finding_json.h"

namespace ptolab {
namespace {

using Json = nlohmann::ordered_json;
using Rows = std::vector<const SurveyRow*>;

Json ratio(const Rows& rows, double SurveyRow::* top, double SurveyRow::* bottom) {
  std::vector<double> ratios;
  for (const SurveyRow* row : rows)
    if (row->works) ratios.push_back(row->*top / row->*bottom);
  if (ratios.empty()) return nullptr;
  std::ranges::sort(ratios);
  double logs = 0;
  for (const double value : ratios) logs += std::log(value);
  return {{"geometric_mean", std::exp(logs / static_cast<double>(ratios.size()))},
          {"smallest", ratios.front()},
          {"largest", ratios.back()}};
}

Json times(const Rows& rows, double SurveyRow::* field) {
  std::vector<double> values;
  for (const SurveyRow* row : rows) values.push_back(row->*field);
  if (values.empty()) return nullptr;
  std::ranges::sort(values);
  return {{"median", values[values.size() / 2]}, {"largest", values.back()}};
}

Json summary_of(const std::vector<SurveyRow>& all) {
  Rows rows;
  for (const SurveyRow& row : all)
    if (row.refused_because.empty()) rows.push_back(&row);
  Rows long_rows = rows;
  std::erase_if(long_rows, [](const SurveyRow* row) { return row->in_order_us < 10; });
  const auto total = [&](auto&& of) {
    int64_t sum = 0;
    for (const SurveyRow* row : rows) sum += static_cast<int64_t>(of(*row));
    return sum;
  };
  using R = const SurveyRow&;
  return {{"kernels", all.size()},
          {"refused", all.size() - rows.size()},
          {"compiled", rows.size()},
          {"failed", total([](R row) { return row.failed(); })},
          {"with_findings", total([](R row) { return !row.findings.empty() || !row.auto_findings.empty(); })},
          {"working", total([](R row) { return row.works; })},
          {"working_with_loads_and_stores", total([](R row) { return row.loads_and_stores; })},
          {"working_with_same_values", total([](R row) { return row.works && row.same_values; })},
          {"tile_ops", total([](R row) { return row.tile_ops; })},
          {"tile_ops_executed", total([](R row) { return row.tile_ops_executed; })},
          {"set_flag_sites", total([](R row) { return row.sites.sets; })},
          {"barrier_sites", total([](R row) { return row.sites.barriers; })},
          {"minimal_over_ideal", ratio(rows, &SurveyRow::minimal_us, &SurveyRow::ideal_us)},
          {"minimal_over_pairwise", ratio(rows, &SurveyRow::minimal_us, &SurveyRow::pairwise_us)},
          {"auto_speedup", ratio(rows, &SurveyRow::default_us, &SurveyRow::auto_us)},
          {"reorder_speedup_from_10_us", ratio(long_rows, &SurveyRow::in_order_us, &SurveyRow::auto_us)},
          {"compile_ms", times(rows, &SurveyRow::compile_ms)},
          {"auto_compile_ms", times(rows, &SurveyRow::auto_compile_ms)},
          {"mutants", total([](R row) { return row.mutations.tried; })},
          {"mutants_survived", total([](R row) { return row.mutations.survivors.size(); })}};
}

Json json_of(const SurveyRow& row) {
  if (!row.refused_because.empty()) return {{"path", row.path}, {"refused_because", row.refused_because}};
  Json survivors = Json::array();
  for (const Survivor& survivor : row.mutations.survivors) {
    survivors.push_back({{"line", survivor.where.line}, {"what", survivor.what}});
    add_origin(survivor.where, survivors.back());
  }
  return {{"path", row.path},
          {"findings", to_json(row.findings, row.path)},
          {"auto_findings", to_json(row.auto_findings, row.path)},
          {"works", row.works},
          {"same_values", row.same_values},
          {"tile_ops", row.tile_ops},
          {"tile_ops_executed", row.tile_ops_executed},
          {"set_flag_sites", row.sites.sets},
          {"barrier_sites", row.sites.barriers},
          {"minimal_us", row.minimal_us},
          {"ideal_us", row.ideal_us},
          {"pairwise_us", row.pairwise_us},
          {"default_us", row.default_us},
          {"auto_us", row.auto_us},
          {"no_reorder_us", row.in_order_us},
          {"compile_ms", row.compile_ms},
          {"auto_compile_ms", row.auto_compile_ms},
          {"mutants", row.mutations.tried},
          {"survivors", survivors}};
}

std::string remarks_on(const SurveyRow& row) {
  if (!row.refused_because.empty()) return fmt::format("{}: refused: {}\n", row.path, row.refused_because);
  std::string text;
  if (const auto& findings = row.findings.empty() ? row.auto_findings : row.findings; !findings.empty())
    text += fmt::format("{}: {}{}: {}\n", file_and_line(findings[0].where, row.path),
                        row.findings.empty() ? "with --auto, " : "", kFaultKindNames[findings[0].kind],
                        findings[0].message);
  if (!row.works)
    text += fmt::format(
        "{}: no arguments were found for which it works within bounds, so it is left out of the means\n",
        row.path);
  if (!row.same_values) text += fmt::format("{}: values differ with --auto\n", row.path);
  return text;
}

}  // namespace

Json survey_json(const std::vector<SurveyRow>& rows) {
  Json kernels = Json::array();
  for (const SurveyRow& row : rows) kernels.push_back(json_of(row));
  return {{"source", "simulated"}, {"summary", summary_of(rows)}, {"kernels", kernels}};
}

std::string survey_text(const std::vector<SurveyRow>& rows) {
  std::string text;
  for (const SurveyRow& row : rows) text += remarks_on(row);
  text += "\nTimes are simulated, on one block or those of a C++ launcher, without the launch cost.\n";
  const Json summary = summary_of(rows);
  for (const auto& [name, value] : summary.items()) {
    std::string figures = value.is_number() ? value.dump() : "";
    for (const auto& [part, number] : value.items())
      if (value.is_object())
        figures += fmt::format("{}{} {:.4f}", figures.empty() ? "" : ", ", part, number.get<double>());
    std::string line = fmt::format("  {:<32}{}\n", name, figures);
    std::replace(line.begin(), line.end(), '_', ' ');
    text += line;
  }
  return text;
}

}  // namespace ptolab
