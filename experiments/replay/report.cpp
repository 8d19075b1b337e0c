#include <cmath>
#include <nlohmann/json.hpp>

#include "experiments/replay/replay.h"
#include "sim/finding_json.h"
#include "support/json_or_null.h"

namespace ptolab {
namespace {

using Json = nlohmann::ordered_json;

/// How the replay stands to the measurement.
struct Agreement {
  explicit Agreement(const Replay& replay) : sources(replay.kernels.size(), DurationSource::Simulated) {
    const GraphRun& run = replay.run;
    for (size_t task = 0; task < replay.sources.size(); ++task) {
      DurationSource& source = sources[run.kernels.of_task[task]];
      source = std::max(source, replay.sources[task]);
    }
    const auto measured_us = [&](const CoreDispatch& dispatch) {
      return replay.sources[dispatch.task] == DurationSource::Measured ? dispatch.end - dispatch.start : 0;
    };
    double busy = 0;
    for (const CoreDispatch& dispatch : run.dispatches) {
      busy += dispatch.end - dispatch.start;
      share_of_work += measured_us(dispatch);
    }
    for (const GraphAnalysis::Step& step : replay.analysis->path)
      share_of_path += measured_us(run.dispatches[step.dispatch]);
    if (busy > 0) share_of_work /= busy;
    if (run.timing.time_us > 0) share_of_path /= run.timing.time_us;

    std::vector<double> sizes;
    for (size_t i = 0; i < sources.size(); ++i) {
      const double measured = replay.kernels[i].measured_us.value_or(0);
      errors.emplace_back();
      if (sources[i] != DurationSource::Simulated || measured <= 0) continue;
      errors.back() = replay.analysis->kernels[i].mean_us() / measured - 1;
      sizes.push_back(std::abs(*errors.back()));
    }
    compared = sizes.size();
    median_error = median_of(std::move(sizes));
    if (replay.measured && replay.measured->time_us > 0)
      error = run.timing.time_us / replay.measured->time_us - 1;
  }

  std::vector<DurationSource> sources;        ///< By kernel: the least certain of its tasks'.
  std::vector<std::optional<double>> errors;  ///< By kernel, of those that were simulated and measured.
  size_t compared = 0;
  std::optional<double> error, median_error;
  double share_of_work = 0, share_of_path = 0;  ///< Taken from the measurement.
};

std::string or_dash(std::optional<double> value) { return value ? fmt::format("{:.2f}", *value) : "-"; }

std::string medians_text(const Replay& replay, std::string_view measured_word) {
  std::string text =
      fmt::format("{:<38}{:>10}{:>11}\n", "median us", "simulated", replay.measured ? measured_word : "");
  for (const auto& [name, figure] :
       {std::pair{"dispatch to start, idle core", &DispatchFigures::idle_start_us},
        {"dispatch to start, first task", &DispatchFigures::first_start_us},
        {"end to next start, already sent", &DispatchFigures::back_to_back_us},
        {"end until the scheduler sees it", &DispatchFigures::seen_us}})
    text += fmt::format("  {:<36}{:>10}{:>11}\n", name, or_dash(replay.analysis->figures.*figure),
                        replay.measured ? or_dash(*replay.measured.*figure) : "");
  return text;
}

}  // namespace

std::string explain(const Replay& replay) {
  const GraphRun& run = replay.run;
  std::string text =
      fmt::format("on {}: {}\n", replay.chip,
                  replay.analysis ? describe_setup(run) : fmt::format("{} tasks", run.graph.tasks.size()));
  for (const std::string& note : replay.notes) text += fmt::format("note: {}\n", note);
  if (run.deadlocked) return text + "the graph deadlocks, so no time is given\n";
  if (!replay.analysis) return text + fmt::format("{} fault(s), so no time is given\n", run.findings.size());

  const Agreement agreement(replay);
  const std::string_view measured = replay.measured_is_synthetic ? "recorded" : "measured";
  text += fmt::format("{:.2f} us simulated", run.timing.time_us);
  if (agreement.error)
    text += fmt::format(
        ", {:.2f} us {} ({:+.1f}%)\ntaken from the records: {:.0f}% of the cores' work, {:.0f}% of the "
        "critical path",
        replay.measured->time_us, measured, 100 * *agreement.error, 100 * agreement.share_of_work,
        100 * agreement.share_of_path);
  if (agreement.median_error)
    text += fmt::format("\nmedian error of {} simulated kernels: {:.1f}%", agreement.compared,
                        100 * *agreement.median_error);
  text += "\n\n" + explain(run, *replay.analysis) + medians_text(replay, measured);
  if (const Traffic& traffic = run.timing.traffic; traffic.read + traffic.written > 0)
    text += fmt::format("GM: {:.1f} MB read, {:.0f}% of it from L2; {:.1f} MB written\n", traffic.read / 1e6,
                        100 * traffic.l2_hit_rate(), traffic.written / 1e6);
  return text + '\n' + kernel_table(run, *replay.analysis, [&](int i) {
           if (i < 0) return fmt::format(" {:>10}   error  duration", measured);
           const ReplayedKernel& kernel = replay.kernels[i];
           const DurationSource source = agreement.sources[i];
           return fmt::format(" {:>10} {:>7}  {}{}{}", or_dash(kernel.measured_us),
                              agreement.errors[i] ? fmt::format("{:+.0f}%", 100 * *agreement.errors[i]) : "-",
                              source == DurationSource::Measured ? measured : kDurationSourceNames[source],
                              kernel.note.empty() ? "" : ": ", kernel.note);
         });
}

void add_to_json(const Replay& replay, Json& object, bool timeline) {
  const GraphRun& run = replay.run;
  object["chip"] = replay.chip;
  object["source"] = "simulated";
  object["notes"] = replay.notes;
  Json& findings = object["findings"] = Json::array();
  for (const auto& [task, finding] : run.findings) {
    findings.push_back(to_json(finding, replay.kernels[run.kernels.of_task[task]].path));
    findings.back()["task"] = std::to_string(run.graph.tasks[task].id);
  }
  if (!replay.analysis) return;

  if (run.timing.traffic.read + run.timing.traffic.written > 0) add_to_json(run.timing, object);
  add_to_json(run, *replay.analysis, object);
  const Agreement agreement(replay);
  for (size_t i = 0; i < replay.kernels.size(); ++i)
    object["kernels"][i].update({{"duration", kDurationSourceNames[agreement.sources[i]]},
                                 {"measured_us", or_null(replay.kernels[i].measured_us)},
                                 {"error", or_null(agreement.errors[i])},
                                 {"note", replay.kernels[i].note}});
  if (replay.measured) {
    Json measured{
        {"time_us", replay.measured->time_us},      {"synthetic", replay.measured_is_synthetic},
        {"error", or_null(agreement.error)},        {"median_kernel_error", or_null(agreement.median_error)},
        {"share_of_work", agreement.share_of_work}, {"share_of_critical_path", agreement.share_of_path}};
    measured["early_dispatches"] = replay.measured->early;
    measured["runs_us"] = replay.measured_runs_us;
    add_to_json(*replay.measured, measured["medians"]);
    object["measured"] = std::move(measured);
  }
  if (timeline) add_timeline_to_json(run, object);
}

}  // namespace ptolab
