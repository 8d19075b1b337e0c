#include "experiments/advice/advice_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "support/place_json.h"
#include "support/printable.h"

namespace ptolab::advice {
namespace {

std::string message_of(const Change& change) {
  return change.what_if
             ? change.message + " (an upper limit: the cost was left out, and no edit was simulated)"
             : change.message;
}

}  // namespace

std::string whole_message(const Change& change) {
  return change.steps.empty() ? message_of(change)
                              : fmt::format("{}: {}", change.message, fmt::join(change.steps, " / "));
}

nlohmann::ordered_json advice_json(const Advice& advice, std::string_view path, double before_us) {
  const Change& change = advice.change;
  nlohmann::ordered_json row{{"kind", kTopicNames[change.topic]},
                             {"message", whole_message(change)},
                             {"file", path},
                             {"line", change.where.line},
                             {"time_us", advice.time_us},
                             {"saved_us", before_us - advice.time_us},
                             {"options", change.options},
                             {"upper_limit", change.what_if.has_value()},
                             {"combined", advice.is_combined}};
  add_origin(change.where, row);
  return row;
}

std::string advice_text(const Advice& advice, std::string_view path, double before_us) {
  const Change& change = advice.change;
  const std::string saved =
      fmt::format("{}{:.1f}%", change.what_if ? "<=" : "", 100 * (1 - advice.time_us / before_us));
  std::string text =
      printable(fmt::format("{}{:>8}{:>11.3f} us  {}: {}", advice.is_combined ? '*' : ' ', saved,
                            advice.time_us, file_and_line(change.where, path), message_of(change)));
  if (!change.options.empty()) text += fmt::format("\n{:25}with {}", "", fmt::join(change.options, " "));
  for (const std::string& step : change.steps) text += fmt::format("\n{:25}{}", "", printable(step));
  return text + '\n';
}

std::string limit_text(const Timing& timing, double bound_us) {
  const auto share = [&](double cycles) { return 100 * timing.microseconds(cycles) / timing.time_us; };
  double most = 0;
  std::string pipe_name;
  for (const CoreKind kind : kCoreKinds)
    for (const Pipe pipe : kPipes)
      if (const double busy = timing.cores[kind].pipes[pipe].busy; busy > most) {
        most = busy;
        pipe_name = fmt::format("{} {}", kCoreKindNames[kind], kPipeNames[pipe]);
      }
  std::vector<std::string> parts;
  if (most > 0)
    parts.push_back(fmt::format("the busiest pipe, {}, works {:.0f}% of the time", pipe_name, share(most)));
  const auto step = std::ranges::find_if(timing.critical_path,
                                         [](const CriticalStep& each) { return each.where.line > 0; });
  if (step != timing.critical_path.end())
    parts.push_back(fmt::format("{} at {} is {:.0f}% of the critical path", step->name,
                                line_name(step->where), share(step->cycles)));
  if (timing.launch_us > 0)
    parts.push_back(fmt::format("the launch takes {:.0f}%", 100 * timing.launch_us / timing.time_us));
  if (bound_us > 0)
    parts.push_back(
        fmt::format("the time is {:.2f} times the bound of {:.3f} us", timing.time_us / bound_us, bound_us));
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string closing_text(std::pair<double, double> times_us, const std::string& limit, int untried,
                         const std::vector<std::string>& notes) {
  const auto [before_us, after_us] = times_us;
  std::string text = "\n";
  if (after_us < before_us)
    text +=
        fmt::format("with those marked *: {:.3f} us, {:.2f} times as fast\n", after_us, before_us / after_us);
  text += fmt::format("what limits it{}: {}\n", after_us < before_us ? " then" : "", printable(limit));
  if (untried > 0)
    text += fmt::format("note: {} more changes were not tried; --work-factor allows more\n", untried);
  for (const std::string& note : notes) text += fmt::format("note: {}\n", printable(note));
  return text;
}

void add_to_json(const KernelAdvice& result, const std::string& limit, nlohmann::ordered_json& object) {
  const Task& task = result.combined.task();
  nlohmann::ordered_json& rows = object["advice"] = nlohmann::ordered_json::array();
  for (const Advice& advice : result.advice) rows.push_back(advice_json(advice, task.path, result.time_us));
  object.update({{"combined_us", result.combined.time_us},
                 {"limit", limit},
                 {"tried", result.tried},
                 {"untried", result.untried},
                 {"notes", result.notes}});
}

std::string to_text(const KernelAdvice& result, const std::string& limit) {
  const Variant& combined = result.combined;
  std::string text = result.advice.empty()
                         ? fmt::format("none of {} changes is safe and saves time\n", result.tried)
                         : fmt::format("{:>9}{:>14}  of {} changes tried\n", "saves", "time", result.tried);
  for (const Advice& advice : result.advice)
    text += advice_text(advice, combined.task().path, result.time_us);
  return text + closing_text({result.time_us, combined.time_us}, limit, result.untried, result.notes);
}

}  // namespace ptolab::advice
