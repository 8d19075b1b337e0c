// A Calibration as one HTML page. It needs no Python, since the card's machine may have none.
#include <fmt/format.h>

#include <algorithm>
#include <boost/property_tree/detail/xml_parser_utils.hpp>
#include <cmath>

#include "experiments/calibrate/calibrate.h"
#include "experiments/validate/validate.h"

namespace ptolab::validation {
namespace {

using Cells = std::vector<std::string>;
using PageRow = Calibration::Residual;

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 62em; margin: 2em auto; padding: 0 1em }
h2 { margin: 1.6em 0 .3em } summary { cursor: pointer; margin: .6em 0 }
.wide { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .7em; border-bottom: 1px solid #d8dde4; text-align: right }
tr > :first-child { text-align: left; padding-left: 0 } td:first-child { overflow-wrap: anywhere; min-width: 9em }
.note, .failure { padding: .5em .9em; border-left: 4px solid #c98a00; background: #fff6df; overflow-wrap: anywhere }
.failure { border-color: #b3261e; background: #fdeceb }
svg { width: 30em; max-width: 100%; font-size: 13px } line { stroke: #d8dde4 } line.zero { stroke: #1c2430 }
.fitted { fill: #2b6cb0; opacity: .55 } .held { fill: #dd6b20; stroke: #fff }
</style>)";

std::string escaped(const std::string& text) {
  return boost::property_tree::xml_parser::encode_char_entities(text);
}

std::string percent(const std::optional<double>& value) {
  return value ? fmt::format("{:.1f}%", *value) : "undefined";
}

std::string table_of(const Cells& headings, const std::vector<Cells>& rows) {
  std::string html = fmt::format("<div class=\"wide\"><table><tr><th>{}</tr>\n", fmt::join(headings, "<th>"));
  for (const Cells& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row) html += "<td>" + escaped(cell);
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

/// Each row's error against its time, on axes that hold the errors both before and after.
class ErrorPlot {
 public:
  explicit ErrorPlot(const Calibration& calibration) : calibration_(calibration) {
    double worst = 1;
    for (const auto* rows : {&calibration.residuals, &calibration.held_out}) {
      for (const PageRow& row : *rows) {
        first_decade_ = std::min(first_decade_, static_cast<int>(std::floor(std::log10(row.measured_us))));
        last_decade_ = std::max(last_decade_, static_cast<int>(std::floor(std::log10(row.measured_us))) + 1);
        for (const double time : {row.before_us, row.after_us})
          worst = std::max(worst, std::abs(error_percent(time, row.measured_us)));
      }
    }
    const double unit = std::pow(10, std::floor(std::log10(worst)));
    reach_ = std::ceil(worst / unit) * unit;
  }

  std::string svg(std::string_view title, double PageRow::* time) const {
    std::string html = fmt::format(
        R"(<svg viewBox="0 0 480 330" role="img" aria-label="{0}"><text x="{1}" y="18" font-weight="bold">{0}</text>)"
        R"(<circle class="fitted" cx="310" cy="14" r="3"/><text x="319" y="18">fitted</text>)"
        R"(<circle class="held" cx="385" cy="14" r="4.5"/><text x="394" y="18">held out</text>)"
        R"(<text x="260" y="322" text-anchor="middle">{2} time (µs)</text>)",
        title, kLeft, kTimeSourceNames[calibration_.source]);
    for (const double share : {-1.0, -0.5, 0.0, 0.5, 1.0})
      html += fmt::format(
          R"(<line class="{0}" x1="{1}" x2="{2}" y1="{3}" y2="{3}"/><text x="{4}" y="{5}" text-anchor="end">{6:g}%</text>)",
          share == 0 ? "zero" : "", kLeft, kRight, y_of(share * reach_), kLeft - 8, y_of(share * reach_) + 4,
          share * reach_);
    for (int decade = first_decade_; decade <= last_decade_; ++decade)
      html += fmt::format(
          R"(<line x1="{0}" x2="{0}" y1="{1}" y2="{2}"/><text x="{0}" y="{3}" text-anchor="middle">{4:.5g}</text>)",
          x_of(decade), kTop, kBottom, kBottom + 20, std::pow(10, decade));
    for (const auto* rows : {&calibration_.residuals, &calibration_.held_out}) {
      const bool held = rows == &calibration_.held_out;
      for (const PageRow& row : *rows) {
        const double error = error_percent(row.*time, row.measured_us);
        html += fmt::format(
            R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}: {:+.1f}%</title></circle>)",
            held ? "held" : "fitted", x_of(std::log10(row.measured_us)), y_of(error), held ? 4.5 : 3,
            escaped(row.name), error);
      }
    }
    return html + "</svg>\n";
  }

 private:
  static constexpr double kLeft = 60, kRight = 455, kTop = 36, kBottom = 280;

  double x_of(double decade) const {
    return kLeft + (kRight - kLeft) * (decade - first_decade_) / (last_decade_ - first_decade_);
  }
  double y_of(double error) const { return kTop + (kBottom - kTop) * (1 - error / reach_) / 2; }

  const Calibration& calibration_;
  int first_decade_ = 100, last_decade_ = -100;
  double reach_ = 1;
};

std::string errors_section(const Calibration& calibration) {
  std::vector<Cells> lines;
  for (const auto* rows : {&calibration.held_out, &calibration.residuals}) {
    if (rows->empty()) continue;
    const RowErrors before = errors_of(*rows, &PageRow::before_us),
                    after = errors_of(*rows, &PageRow::after_us);
    lines.push_back({rows == &calibration.held_out ? "Held out" : "Fitted", std::to_string(rows->size()),
                     percent(before.mean_percent), percent(after.mean_percent), percent(before.worst_percent),
                     percent(after.worst_percent)});
  }
  const ErrorPlot plot(calibration);
  return "<h2>Errors before and after</h2>\n<p>An error is the model's time over the row's, less one. The "
         "fit "
         "never saw the held-out rows.</p>\n" +
         table_of({"Rows", "Count", "Mean before", "Mean after", "Worst before", "Worst after"}, lines) +
         "<p>" + plot.svg("Error before", &PageRow::before_us) + plot.svg("Error after", &PageRow::after_us) +
         "</p>\n";
}

std::string ranking_section(const Calibration& calibration) {
  const std::string heading = "<h2>Rank agreement and regret</h2>\n";
  if (calibration.rankings.empty()) return heading + "<p>No two rows do the same job.</p>\n";
  const auto tau = [](const std::optional<double>& value) {
    return value ? fmt::format("{:.2f}", *value) : "all tie";
  };
  std::vector<Cells> lines;
  for (const auto& [ladder, rows, agreement, kendall, regret] : calibration.rankings)
    lines.push_back({ladder, std::to_string(rows), tau(agreement[0]), tau(agreement[1]), tau(kendall[0]),
                     tau(kendall[1]), percent(regret[0]), percent(regret[1])});
  return heading +
         "<p>Agreement is 1 if the model has the right order for every two variants that differ by more than "
         "noise. Kendall's tau takes every gap at face value. Regret is how much longer the model's pick "
         "takes than the best.</p>\n" +
         table_of({"Job", "Variants", "Agreement before", "Agreement after", "Tau before", "Tau after",
                   "Regret before", "Regret after"},
                  lines);
}

std::string parameters_section(const Calibration& calibration) {
  std::vector<Cells> moved, others;
  for (const Calibration::Change& change : calibration.changes) {
    const std::string error = change.uncertainty_percent ? "± " + percent(change.uncertainty_percent) : "";
    if (change.verdict == Verdict::Fitted)
      moved.push_back({change.key, fmt::to_string(change.before), fmt::to_string(change.after),
                       fmt::format("{:+.1f}%", error_percent(change.after, change.before)), error});
    else
      others.push_back(
          {change.key, fmt::to_string(change.before), error, std::string(kVerdictNames[change.verdict])});
  }
  std::string html = "<h2>Parameters</h2>\n";
  html += moved.empty() ? "<p>None was moved.</p>\n"
                        : table_of({"Fitted", "Before", "After", "Change", "Uncertainty (95%)"}, moved);
  if (others.empty()) return html;
  return html + fmt::format("<details><summary>{} left as they were</summary>{}</details>\n", others.size(),
                            table_of({"Parameter", "Value", "Uncertainty (95%)", "Verdict"}, others));
}

std::string rows_section(const Calibration& calibration) {
  std::string html = "<h2>Rows</h2>\n";
  for (const auto* rows : {&calibration.held_out, &calibration.residuals}) {
    std::vector<Cells> lines;
    for (const PageRow& row : *rows)
      lines.push_back({row.name, fmt::format("{:.2f}", row.measured_us), fmt::format("{:.2f}", row.after_us),
                       fmt::format("{:+.1f}%", error_percent(row.before_us, row.measured_us)),
                       fmt::format("{:+.1f}%", error_percent(row.after_us, row.measured_us))});
    const bool held = rows == &calibration.held_out;
    if (!lines.empty())
      html += fmt::format("<details{}><summary>{} {}</summary>{}</details>\n", held ? " open" : "",
                          lines.size(), held ? "held out" : "fitted",
                          table_of({"Row", fmt::format("Time, {} (µs)", kTimeSourceNames[calibration.source]),
                                    "Fitted model (µs)", "Error before", "Error after"},
                                   lines));
  }
  return html;
}

}  // namespace

std::string to_page(const Calibration& calibration) {
  std::string html =
      fmt::format("{0}<title>Calibration of {1}</title></head><body>\n<h1>Calibration of {1}</h1>\n", kHead,
                  escaped(calibration.chip.name));
  const auto say = [&](std::string_view style, const std::string& text) {
    html += fmt::format("<p class=\"{}\">{}</p>\n", style, escaped(text));
  };
  say(calibration.source == TimeSource::Measured ? "" : "note", origin_of(calibration));
  if (!calibration.failure.empty()) say("failure", "Failed: " + calibration.failure);
  for (const std::string& warning : calibration.warnings) say("note", warning);
  if (calibration.l2_holds) say("note", l2_doubt_of(calibration));
  return html + errors_section(calibration) + ranking_section(calibration) + parameters_section(calibration) +
         rows_section(calibration) + "</body></html>\n";
}

}  // namespace ptolab::validation
