#include "sim/timing/simulate.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/ir.h"
#include "models/estimate/launch_cost.h"
#include "models/registry.h"
#include "sim/timing/platform.h"
#include "sim/timing/trace.h"
#include "support/error.h"

namespace ptolab {
namespace {

/// Tells `on_work` of the work, and passes all on to the trace if there is one.
class WorkTap final : public Listener {
 public:
  WorkTap(const TimingOptions& options, Listener* trace) : options_(options), trace_(trace) {}

  void block_started(int core, CoreId share, double time) override {
    shares_.resize(std::max<size_t>(shares_.size(), core + 1));
    shares_[core] = share;
    if (trace_) trace_->block_started(core, share, time);
  }
  void issued(PipeId where, const Work& work) override {
    if (trace_) trace_->issued(where, work);
  }
  void worked(PipeId where, const Site* site, double start, double end, double done) override {
    const Location place = site != nullptr && site->op != nullptr ? site->op->location : Location();
    options_.on_work({shares_[where.core], where.pipe, place, start, end, done});
    if (trace_) trace_->worked(where, site, start, end, done);
  }
  void stalled(PipeId where, const Site* site, Stall cause, double from, double to) override {
    if (trace_) trace_->stalled(where, site, cause, from, to);
  }
  void flag_set(PipeId where, Pipe to, int id) override {
    if (trace_) trace_->flag_set(where, to, id);
  }
  void flag_taken(PipeId where, Pipe from, int id) override {
    if (trace_) trace_->flag_taken(where, from, id);
  }
  void transferred(double start, double end, double bytes, double hbm_bytes) override {
    if (trace_) trace_->transferred(start, end, bytes, hbm_bytes);
  }

 private:
  const TimingOptions& options_;
  Listener* trace_;
  std::vector<CoreId> shares_;
};

Timing deadlocked(const Chip& chip, const PlatformResult& result) {
  constexpr size_t kMostShown = 6;
  Timing timing{.deadlock_at = result.stuck.front().where, .clock_mhz = chip.clock_mhz};
  for (size_t i = 0; i < std::min(result.stuck.size(), kMostShown); ++i)
    timing.deadlock += (i > 0 ? "; " : "") + result.stuck[i].text;
  if (result.stuck.size() > kMostShown)
    timing.deadlock += fmt::format("; and {} more pipes wait", result.stuck.size() - kMostShown);
  if (result.blocks_not_started > 0)
    timing.deadlock += fmt::format("; {} more blocks never get a core", result.blocks_not_started);
  return timing;
}

CoreUsage mean_usage(const PlatformResult& result, CoreKind kind, bool scheduled) {
  CoreUsage mean;
  for (const auto& core : result.cores) mean.count += core.first == kind ? 1 : 0;
  for (const auto& [core_kind, usage] : result.cores)
    if (core_kind == kind) add_usage(usage, 1, mean);
  if (!scheduled)
    for (const Pipe pipe : kPipes) {
      mean.pipes[pipe].busy = mean.pipes[pipe].cost;
      mean.pipes[pipe].stalled = {};
    }
  return mean;
}

Timing summarise(const Chip& chip, const Models& models, PlatformResult result, const LaunchCost& launch) {
  Timing timing = summarise_usage(chip, result, !models.formula);
  Totals totals;
  for (const auto& [kind, usage] : result.cores)
    for (Pipe pipe : kPipes) totals.busiest[pipe] = std::max(totals.busiest[pipe], usage.pipes[pipe].cost);
  totals.roofline_cycles =
      std::max(timing.compute_bound_us, result.traffic.hbm / (chip.memory.hbm_peak_gb_s * 1e3)) *
      chip.clock_mhz;

  double cycles = result.cycles + launch.before_us * chip.clock_mhz;
  if (timing.scheduled) {
    timing.launch_us = launch.total_us;
    timing.critical_path = std::move(result.critical_path);
  } else {
    cycles = models.formula(totals);
    require_duration(cycles);
    for (CoreUsage& usage : timing.cores) usage.cycles = usage.count > 0 ? cycles : 0;
  }
  timing.time_us = timing.microseconds(cycles);
  timing.cycles = std::llround(std::min(cycles, 0x1p62));
  return timing;
}

}  // namespace

void add_usage(const CoreUsage& usage, int cores, CoreUsage& mean) {
  const auto add = [&](double part, double& sum) { sum += cores * part / mean.count; };
  add(usage.cycles, mean.cycles);
  for (const Pipe pipe : kPipes) {
    const PipeUsage& part = usage.pipes[pipe];
    PipeUsage& sum = mean.pipes[pipe];
    add(part.busy, sum.busy);
    add(part.cost, sum.cost);
    add(part.peak, sum.peak);
    for (size_t i = 0; i < kStallCount; ++i) add(part.stalled.at(i), sum.stalled.at(i));
  }
}

Timing summarise_usage(const Chip& chip, const PlatformResult& result, bool scheduled) {
  Timing timing{.clock_mhz = chip.clock_mhz, .scheduled = scheduled, .traffic = result.traffic};
  timing.traffic.left_written = result.left_written.bytes;
  timing.write_back_us = timing.microseconds(result.left_written.write_back_cycles);
  for (CoreKind kind : kCoreKinds) timing.cores[kind] = mean_usage(result, kind, scheduled);
  for (const auto& [kind, usage] : result.cores)
    for (const PipeUsage& pipe : usage.pipes)
      timing.compute_bound_us = std::max(timing.compute_bound_us, timing.microseconds(pipe.peak));
  const MemoryParameters& memory = chip.memory;
  // No byte crosses faster than this, even where a written one is set to cost less than a read one.
  const double peak_gb_s = std::max(memory.hbm_peak_gb_s, memory.hbm_gb_s);
  const double cheaper =
      std::min(result.traffic.written, result.traffic.hbm) * std::max(0.0, 1 - memory.write_back_cost);
  timing.memory_bound_us =
      chip.when(Effect::SharedBandwidth, (result.traffic.hbm - cheaper) / (peak_gb_s * 1e3));
  return timing;
}

Timing time_launch(const Chip& chip, Models& models, Launch& launch, const TimingOptions& options,
                   Listener* listener) {
  models.on_transfer = options.on_transfer;
  PlatformResult result = run_platform(chip, models, launch, options.explain, listener);
  if (!result.stuck.empty()) return deadlocked(chip, result);
  return summarise(chip, models, std::move(result),
                   Placement(chip, launch.shape()).launch_cost(chip, options.launch));
}

Timing simulate(const Chip& chip, const std::function<std::unique_ptr<Launch>()>& make_launch,
                const TimingOptions& options) {
  std::unique_ptr<Launch> launch = make_launch();
  const Placement placement(chip, launch->shape());
  Models models = make_models(options.model, chip, placement.cores(), options.l2);
  std::optional<Trace> trace;
  if (!options.trace_path.empty()) {
    if (models.formula)
      fail("the model '{}' gives a time without a schedule, so it has no trace; use 'detailed'",
           options.model);
    trace.emplace(options.trace_path, chip.clock_mhz);
  }

  if (options.l2 == L2State::Warm) {
    const PlatformResult first = run_platform(chip, models, *launch, false, nullptr);
    if (!first.stuck.empty()) return deadlocked(chip, first);
    models.memory->next_launch();
    launch.reset();
    launch = make_launch();
  }
  Listener* const tracer = trace ? &*trace : nullptr;
  WorkTap tap(options, tracer);
  Timing timing = time_launch(chip, models, *launch, options, options.on_work ? &tap : tracer);
  if (trace) trace->commit();
  return timing;
}

}  // namespace ptolab
