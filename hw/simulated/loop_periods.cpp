#include "hw/simulated/loop_periods.h"

#include <fmt/format.h>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/howard_cycle_ratio.hpp>
#include <nlohmann/json.hpp>

namespace ptolab {
namespace {

constexpr size_t kMostSpans = 1 << 17;

/// In cycles for each trip.
struct Pace {
  double period = 0;
  double resource = 0;
  CoreKind busiest_core = CoreKind::Vector;
  Pipe busiest_pipe = Pipe::S;
  double recurrence = 0;
  std::vector<Location> chain;
};

/// Steps of one core that stand in one place of the source cannot be told apart.
using Place = std::tuple<CoreKind, Pipe, Location>;

struct Usage {
  int steps = 0;
  int steps_run_once = 0;
  std::vector<const WorkSpan*> spans;
  double least_hold = 0;
  double least_latency = 0;
};

Place place_of(const LoopPlan::Step& step) { return {step.core, step.pipe, step.where}; }

void find_recurrence(const LoopPlan& plan, const std::map<Place, Usage>& usages, Pace& pace) {
  using Weights =
      boost::property<boost::edge_weight_t, double, boost::property<boost::edge_weight2_t, double>>;
  using Graph =
      boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, Weights>;
  Graph graph(plan.steps.size());
  for (const auto& [from, to, distance] : plan.links) {
    const LoopPlan::Step &first = plan.steps[from], &second = plan.steps[to];
    const Usage& usage = usages.at(place_of(first));
    // A pipe that keeps its own order need not wait for the result.
    const double cycles =
        first.core == second.core && first.pipe == second.pipe ? usage.least_hold : usage.least_latency;
    if (first.runs_once && second.runs_once) boost::add_edge(from, to, Weights(cycles, distance), graph);
  }
  std::vector<Graph::edge_descriptor> cycle;
  const double ratio =
      boost::maximum_cycle_ratio(graph, get(boost::vertex_index, graph), get(boost::edge_weight, graph),
                                 get(boost::edge_weight2, graph), &cycle);
  if (!std::isfinite(ratio) || ratio <= 0) return;
  pace.recurrence = ratio;
  for (const auto edge : cycle) pace.chain.push_back(plan.steps[boost::source(edge, graph)].where);
  std::sort(pace.chain.begin(), pace.chain.end());
  pace.chain.erase(std::ranges::unique(pace.chain).begin(), pace.chain.end());
}

int stages_of(const LoopPlan& plan) {
  return std::ranges::max(plan.sides, {}, &LoopPlan::Side::stages).stages;
}

struct TripWindow {
  double begin, end, trips;
};

/// The middle half of the trips, as an op that runs once in each marks them. The first stage hurries while
/// the loop fills, and the last while it drains, so the slowest op counts.
std::optional<TripWindow> steady_window(const std::map<Place, Usage>& usages, int lag) {
  const auto trips_of = [](const Usage& usage) {
    return usage.steps == usage.steps_run_once ? std::ssize(usage.spans) / usage.steps : 0;
  };
  // An op that moves a FIFO's two halves apart runs twice.
  ptrdiff_t trips = PTRDIFF_MAX;
  for (const auto& [place, usage] : usages)
    if (trips_of(usage) > 0) trips = std::min(trips, trips_of(usage));
  if (trips < lag + 2) return {};
  const ptrdiff_t first = trips / 4, last = trips - 1 - first;
  std::optional<TripWindow> slowest;
  for (const auto& [place, usage] : usages) {
    if (trips_of(usage) != trips) continue;
    const TripWindow window{usage.spans[first * usage.steps]->start, usage.spans[last * usage.steps]->start,
                            static_cast<double>(last - first)};
    if (!slowest || window.end - window.begin > slowest->end - slowest->begin) slowest = window;
  }
  return slowest;
}

std::optional<Pace> pace_of(const LoopPlan& plan, std::span<const WorkSpan> spans) {
  std::map<Place, Usage> usages;
  for (const LoopPlan::Step& step : plan.steps) {
    Usage& usage = usages[place_of(step)];
    ++usage.steps;
    usage.steps_run_once += step.runs_once ? 1 : 0;
  }
  for (const WorkSpan& span : spans)
    if (const auto usage = usages.find({span.core.kind, span.pipe, span.where}); usage != usages.end())
      usage->second.spans.push_back(&span);
  const std::optional<TripWindow> window = steady_window(usages, (stages_of(plan) - 1) * plan.lead);
  if (!window) return {};
  const auto [begin, end, trips] = *window;
  Pace pace{(end - begin) / trips};
  PerCoreKind<PerPipe<double>> busy{};
  for (auto& [place, usage] : usages) {
    for (const WorkSpan* span : usage.spans) {
      const bool is_first = span == usage.spans[0];
      usage.least_hold = std::min(span->end - span->start, is_first ? HUGE_VAL : usage.least_hold);
      usage.least_latency = std::min(span->done - span->start, is_first ? HUGE_VAL : usage.least_latency);
      busy[span->core.kind][span->pipe] +=
          std::max(std::min(span->end, end) - std::max(span->start, begin), 0.0) / trips;
    }
  }
  for (const CoreKind kind : kCoreKinds)
    for (const Pipe pipe : kPipes)
      if (busy[kind][pipe] > pace.resource)
        std::tie(pace.resource, pace.busiest_core, pace.busiest_pipe) =
            std::tuple(busy[kind][pipe], kind, pipe);
  find_recurrence(plan, usages, pace);
  return pace;
}

std::string busiest_of(const Pace& pace) {
  return fmt::format("{} {}", kCoreKindNames[pace.busiest_core], kPipeNames[pace.busiest_pipe]);
}

int crossing_tiles_of(const LoopPlan& plan) {
  int tiles = 0;
  for (const LoopPlan::Side& side : plan.sides) tiles += side.crossing_tiles;
  return tiles;
}

}  // namespace

LoopPeriods::LoopPeriods(std::shared_ptr<const LoopPlans> plans, TimingOptions& options)
    : plans_(std::move(plans)) {
  if (plans_ == nullptr) return;
  options.on_work = [this](const WorkSpan& span) {
    if (span.core.block == 0 && span.core.subblock == 0 && spans_.size() < kMostSpans) spans_.push_back(span);
  };
}

void LoopPeriods::add_to_json(const Timing& timing, nlohmann::ordered_json& object) const {
  if (plans_ == nullptr) return;
  for (const LoopPlan& plan : plans_->list) {
    nlohmann::ordered_json& loop = object["loops"].emplace_back();
    for (const LoopPlan::Side& side : plan.sides) loop["lines"][kCoreKindNames[side.core]] = side.where.line;
    loop.update(
        {{"stages", stages_of(plan)}, {"lead", plan.lead}, {"crossing_tiles", crossing_tiles_of(plan)}});
    if (plan.lead == 0) loop["not_pipelined_because"] = plan.obstacle;
    if (const std::optional<Pace> pace = timing.scheduled ? pace_of(plan, spans_) : std::nullopt) {
      loop.update({{"period_us", timing.microseconds(pace->period)},
                   {"resource_bound_us", timing.microseconds(pace->resource)},
                   {"resource", busiest_of(*pace)},
                   {"recurrence_bound_us", timing.microseconds(pace->recurrence)},
                   {"recurrence_lines", nlohmann::ordered_json::array()}});
      for (const Location where : pace->chain) loop["recurrence_lines"].push_back(where.line);
    }
  }
}

std::string LoopPeriods::text(const Timing& timing) const {
  std::string text;
  for (const LoopPlan& plan : plans_ == nullptr ? std::span<const LoopPlan>() : plans_->list) {
    std::vector<std::string> sides;
    for (const LoopPlan::Side& side : plan.sides)
      sides.push_back(fmt::format("{} ({})", line_name(side.where), kCoreKindNames[side.core]));
    text += fmt::format("loop on {}: {}\n", fmt::join(sides, " and "),
                        plan.lead == 0 ? "not pipelined across cores: " + plan.obstacle
                                       : fmt::format("{} stages, lead {}, {} tile(s) with slots",
                                                     stages_of(plan), plan.lead, crossing_tiles_of(plan)));
    const std::optional<Pace> pace = timing.scheduled ? pace_of(plan, spans_) : std::nullopt;
    if (!pace) continue;
    text += fmt::format("  {:.3f} us a trip; at least {:.3f} us for {}", timing.microseconds(pace->period),
                        timing.microseconds(pace->resource), busiest_of(*pace));
    text += pace->chain.empty()
                ? "; no recurrence among the ops that run once a trip\n"
                : fmt::format(", and {:.3f} us for the recurrence through {}\n",
                              timing.microseconds(pace->recurrence), line_name(pace->chain.back()));
  }
  return text;
}

}  // namespace ptolab
