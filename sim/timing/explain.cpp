// Reports on a Timing. The text reads:
//
//   48 vector cores, 251.20 us each on average
//     pipe      busy us  share  stalled us by cause
//     V           12.85     5%  flag from MTE2 236.10, bank conflict 5.90
//
// A pipe is busy while it has an instruction in flight, so bank conflicts, shared bandwidth, unit flags and
// barriers on the pipe itself are part of its busy time; the other stalls come on top.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sim/timing/simulate.h"
#include "support/place_json.h"

namespace ptolab {
namespace {

double percent(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

std::string bytes_text(double bytes) {
  for (auto [unit, size] : {std::pair{"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}})
    if (bytes >= size) return fmt::format("{:.1f} {}", bytes / size, unit);
  return fmt::format("{:.0f} B", bytes);
}

/// Longest first.
std::vector<std::pair<double, std::string_view>> stalls_of(const PipeUsage& usage) {
  std::vector<std::pair<double, std::string_view>> stalls;
  for (size_t i = 0; i < kStallCount; ++i)
    if (usage.stalled.at(i) > 0) stalls.emplace_back(usage.stalled.at(i), kStallNames.at(i));
  std::ranges::sort(stalls, std::greater());
  return stalls;
}

std::string busiest_pipe(const Timing& timing) {
  std::string name = "none";
  double most = 0;
  for (CoreKind kind : kCoreKinds) {
    for (Pipe pipe : kPipes) {
      if (timing.cores[kind].pipes[pipe].busy <= most) continue;
      most = timing.cores[kind].pipes[pipe].busy;
      name = fmt::format("{} {}", kCoreKindNames[kind], kPipeNames[pipe]);
    }
  }
  return name;
}

std::string pipes_text(const Timing& timing, CoreKind kind) {
  const CoreUsage& core = timing.cores[kind];
  if (core.count == 0) return "";
  std::string text =
      fmt::format("{} {} core{}, {:.2f} us{}\n  pipe     busy us  share  stalled us by cause\n", core.count,
                  kCoreKindNames[kind], core.count > 1 ? "s" : "", timing.microseconds(core.cycles),
                  core.count > 1 ? " each on average" : "");
  for (Pipe pipe : kPipes) {
    const PipeUsage& usage = core.pipes[pipe];
    if (usage.busy == 0) continue;
    text += fmt::format("  {:<5} {:>10.2f} {:>5.0f}%", kPipeNames[pipe], timing.microseconds(usage.busy),
                        percent(usage.busy, core.cycles));
    const char* separator = "  ";
    for (const auto& [cycles, cause] : stalls_of(usage))
      if (percent(cycles, core.cycles) >= 0.5)
        text +=
            fmt::format("{}{} {:.2f}", std::exchange(separator, ", "), cause, timing.microseconds(cycles));
    text += '\n';
  }
  return text;
}

std::string excerpt(std::string_view source, const CriticalStep& step) {
  constexpr size_t kWidth = 70;
  const Origin* origin = step.where.origin;
  std::string_view line = origin != nullptr ? origin->source_line : line_of(source, step.where.line);
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  if (line.empty()) return step.name;
  std::string shown(line.substr(0, std::min(line.find(origin != nullptr ? " //" : " : "), kWidth)));
  if (origin != nullptr)
    shown.erase(shown.find_last_not_of(" \t") + 1);
  else if (std::ranges::count(shown, '(') > std::ranges::count(shown, ')'))
    shown += ')';
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return shown;
}

/// A step's line, with as many of the calls that lead to it as tell it from the other steps.
std::string place_text(const CriticalStep& step, const std::vector<CriticalStep>& path) {
  const std::vector<Location> chain = calls_to(step.where);
  const auto is_same_line = [](Location a, Location b) {
    return a.line == b.line && file_of(a) == file_of(b);
  };
  size_t callers = 0;
  for (const CriticalStep& rival : path) {
    if (rival.where.line != step.where.line) continue;
    const std::vector<Location> other = calls_to(rival.where);
    const auto parting =
        std::mismatch(chain.rbegin(), chain.rend(), other.rbegin(), other.rend(), is_same_line);
    if (parting.first != chain.rend())
      callers = std::max(callers, static_cast<size_t>(parting.first - chain.rbegin()));
  }
  return line_name_with(step.where, callers);
}

/// A line of C++ can hold several ops, as when it records an event.
std::string step_text(const CriticalStep& step, const Timing& timing, std::string_view source) {
  if (step.where.line == 0) return step.name;
  const std::string quoted = excerpt(source, step);
  const bool hides_op = step.where.origin != nullptr && quoted.find(step.name) == std::string::npos;
  return fmt::format("{}: {}{}", place_text(step, timing.critical_path), quoted,
                     hides_op ? fmt::format("  [{}]", step.name) : "");
}

std::string critical_path_text(const Timing& timing, std::string_view source) {
  constexpr size_t kMostShown = 8;
  if (timing.critical_path.empty()) return "";
  std::string text = "critical path\n";
  const auto row = [&](double us, std::string_view what) {
    text += fmt::format("  {:>10.2f} us {:>4.0f}%  {}\n", us, percent(us, timing.time_us), what);
  };
  double rest = 0;
  double launch_us = timing.time_us;
  for (size_t i = 0; i < timing.critical_path.size(); ++i) {
    const CriticalStep& step = timing.critical_path[i];
    launch_us -= timing.microseconds(step.cycles);
    if (i >= kMostShown)
      rest += step.cycles;
    else
      row(timing.microseconds(step.cycles), step_text(step, timing, source));
  }
  if (rest > 0)
    row(timing.microseconds(rest), fmt::format("{} other lines", timing.critical_path.size() - kMostShown));
  row(std::max(launch_us, 0.0), "launch");
  return text;
}

double roofline_us(const Timing& timing) { return std::max(timing.compute_bound_us, timing.memory_bound_us); }

/// A baseline or a plug-in has rates of its own.
bool heeds_roofline(const Timing& timing) { return roofline_us(timing) <= timing.time_us * (1 + 1e-9); }

}  // namespace

std::string explain(const Timing& timing, std::string_view source) {
  if (!timing.deadlock.empty()) return fmt::format("deadlock: {}\n", timing.deadlock);
  std::string text;
  for (CoreKind kind : kCoreKinds) text += pipes_text(timing, kind);
  const Traffic& traffic = timing.traffic;
  text += fmt::format("busiest pipe: {}\n", busiest_pipe(timing));
  text += fmt::format("GM: {} read, {:.0f}% of it from L2; {} written; {} to or from HBM\n",
                      bytes_text(traffic.read), 100 * traffic.l2_hit_rate(), bytes_text(traffic.written),
                      bytes_text(traffic.hbm));
  if (traffic.left_written > 0)
    text += fmt::format("left in L2: {} written, which would take {:.2f} us more to write back\n",
                        bytes_text(traffic.left_written), timing.write_back_us);
  text += fmt::format("roofline: arithmetic {:.2f} us, HBM {:.2f} us; ", timing.compute_bound_us,
                      timing.memory_bound_us);
  text += heeds_roofline(timing) ? fmt::format("the kernel reaches {:.0f}% of that speed\n",
                                               percent(roofline_us(timing), timing.time_us))
                                 : "this model gives less, since it does not follow the chip's peak rates\n";
  return text + critical_path_text(timing, source);
}

void add_to_json(const Timing& timing, nlohmann::ordered_json& object) {
  using Json = nlohmann::ordered_json;
  if (!timing.deadlock.empty()) {
    object["deadlock"] = {{"message", timing.deadlock}, {"line", timing.deadlock_at.line}};
    add_origin(timing.deadlock_at, object["deadlock"]);
    return;
  }
  object["time_us"] = timing.time_us;
  object["cycles"] = timing.cycles;
  object["launch_us"] = timing.launch_us;
  object["busiest_pipe"] = busiest_pipe(timing);
  Json& cores = object["cores"] = Json::object();
  for (CoreKind kind : kCoreKinds) {
    const CoreUsage& core = timing.cores[kind];
    if (core.count == 0) continue;
    Json pipes = Json::object();
    for (Pipe pipe : kPipes) {
      if (!has_pipe(kind, pipe)) continue;
      const PipeUsage& usage = core.pipes[pipe];
      Json stalls = Json::object();
      for (const auto& [cycles, cause] : stalls_of(usage))
        stalls[std::string(cause)] = timing.microseconds(cycles);
      pipes[std::string(kPipeNames[pipe])] = {{"busy_us", timing.microseconds(usage.busy)},
                                              {"ratio", percent(usage.busy, core.cycles) / 100},
                                              {"stalled_us", stalls}};
    }
    cores[std::string(kCoreKindNames[kind])] = {
        {"count", core.count}, {"time_us", timing.microseconds(core.cycles)}, {"pipes", pipes}};
  }
  object["memory"] = {{"bytes_read", timing.traffic.read},
                      {"bytes_written", timing.traffic.written},
                      {"hbm_bytes", timing.traffic.hbm},
                      {"l2_hit_rate", timing.traffic.l2_hit_rate()},
                      {"written_bytes_left_in_l2", timing.traffic.left_written},
                      {"write_back_us", timing.write_back_us}};
  object["roofline"] = {
      {"compute_us", timing.compute_bound_us},
      {"memory_us", timing.memory_bound_us},
      {"fraction",
       heeds_roofline(timing) ? Json(percent(roofline_us(timing), timing.time_us) / 100) : Json()}};
  Json& path = object["critical_path"] = Json::array();
  for (const CriticalStep& step : timing.critical_path) {
    path.push_back(
        {{"line", step.where.line}, {"op", step.name}, {"time_us", timing.microseconds(step.cycles)}});
    add_origin(step.where, path.back());
  }
}

}  // namespace ptolab
