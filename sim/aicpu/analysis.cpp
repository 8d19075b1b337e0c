#include "sim/aicpu/analysis.h"

#include <algorithm>
#include <utility>

namespace ptolab {
namespace {

void trace_critical_path(const GraphRun& run, GraphAnalysis& analysis) {
  if (run.dispatches.empty()) return;
  double at = run.last_end;
  const auto go_back = [&](double& sum, double to) {
    to = std::clamp(to, run.first_start, at);
    sum += at - to;
    at = to;
  };
  auto& overhead = analysis.overhead_us;
  const auto last = std::ranges::max_element(run.dispatches, {}, &CoreDispatch::end);
  for (int number = static_cast<int>(last - run.dispatches.begin()); number >= 0;) {
    const CoreDispatch& dispatch = run.dispatches[number];
    const TaskTimes* task = &run.tasks[dispatch.task];
    const CoreDispatch* before = dispatch.previous >= 0 ? &run.dispatches[dispatch.previous] : nullptr;
    const bool waited_for_core = before != nullptr && before->end > task->ready;
    analysis.path.push_back({number, waited_for_core});
    go_back(analysis.kernels[run.kernels.of_task[dispatch.task]].critical_us, dispatch.start);
    const double on_core = std::max(dispatch.sent, before ? before->end : 0);
    if (dispatch.early && task->ready > on_core)
      go_back(overhead[Overhead::Doorbell], task->ready);
    else
      go_back(overhead[Overhead::Pickup], on_core);
    go_back(overhead[Overhead::Dispatch], waited_for_core ? before->seen : task->ready);
    if (waited_for_core) {
      number = dispatch.previous;
    } else {
      // Tasks without a kernel pass their producer on.
      for (number = -1; number < 0 && task->released_by >= 0; number = task->last_dispatch)
        task = &run.tasks[task->released_by];
    }
    if (number >= 0) go_back(overhead[Overhead::Completion], run.dispatches[number].end);
  }
  go_back(overhead[Overhead::Submission], run.first_start);
  std::ranges::reverse(analysis.path);
}

double dependence_bound(const GraphRun& run) {
  std::vector<double> finish(run.tasks.size());
  for (const CoreDispatch& dispatch : run.dispatches)
    finish[dispatch.task] = std::max(finish[dispatch.task], dispatch.end - dispatch.start);
  const TaskLinks links(run.graph);
  double bound = 0;
  for (int task = 0; task < std::ssize(finish); ++task) {
    double start = 0;
    for (const int producer : links.producers(task)) start = std::max(start, finish[producer]);
    bound = std::max(bound, finish[task] += start);
  }
  return bound;
}

/// Sweeps over the run, counting how many cores of one kind have nothing, and which causes apply.
class IdleSweep {
 public:
  IdleSweep(const GraphRun& run, CoreKind kind) : run_(run) {
    std::vector<const CoreDispatch*> latest(run.thread_of_core.size());
    double last_sent = 0;
    for (const CoreDispatch& dispatch : run.dispatches) {
      if (run.kind_of(dispatch.core) != kind) continue;
      const CoreDispatch* before = std::exchange(latest[dispatch.core], &dispatch);
      const TaskTimes& task = run.tasks[dispatch.task];
      cores_.busy_us += dispatch.end - dispatch.start;
      add_gap(before, dispatch.sent, dispatch.early ? dispatch.rung : dispatch.sent, dispatch.start);
      const double runnable = std::max(dispatch.sent, task.ready);
      add(IdleCause::Dispatch, task.ready, dispatch.sent);
      if (before != nullptr) add(IdleCause::QueuedElsewhere, runnable, before->end);
      add(IdleCause::Submission, task.unblocked, task.ready);
      last_sent = std::max(last_sent, runnable);
    }
    for (int core = 0; core < std::ssize(latest); ++core) {
      if (run.kind_of(core) != kind) continue;
      ++cores_.count;
      add_gap(latest[core], run.last_end, run.last_end, run.last_end);
    }
    for (const RingStall& stall : run.stalls) add(IdleCause::FullRing, stall.start, stall.end);
    add(IdleCause::Dependences, 0, last_sent);
  }

  GraphAnalysis::Cores sweep() {
    std::ranges::sort(changes_, {}, &Change::time);
    EnumArray<IdleCause, int, 9> counts{};
    double at = 0;
    for (const Change& change : changes_) {
      IdleCause cause = IdleCause::NoWorkLeft;
      for (const IdleCause candidate :
           {IdleCause::Dependences, IdleCause::Submission, IdleCause::QueuedElsewhere, IdleCause::Dispatch})
        if (counts[candidate] > 0) cause = candidate;
      if (cause == IdleCause::Submission && counts[IdleCause::FullRing] > 0) cause = IdleCause::FullRing;
      cores_.idle_us[cause] += (change.time - at) * counts[kUnemployed];
      at = change.time;
      counts[change.what] += change.step;
    }
    cores_.busy_us /= std::max(cores_.count, 1);
    for (double& idle : cores_.idle_us) idle /= std::max(cores_.count, 1);
    return cores_;
  }

 private:
  struct Change {
    double time = 0;
    IdleCause what = IdleCause::Dispatch;
    int step = 0;
  };
  /// Counts the cores that are known to have nothing.
  static constexpr IdleCause kUnemployed = IdleCause::NoWorkLeft;

  double clip(double time) const { return std::clamp(time, run_.first_start, run_.last_end); }

  void add(IdleCause what, double from, double to) {
    if (clip(from) >= clip(to)) return;
    changes_.push_back({clip(from), what, 1});
    changes_.push_back({clip(to), what, -1});
  }

  void add_gap(const CoreDispatch* before, double sent, double rung, double start) {
    const double ended = clip(before != nullptr ? before->end : 0);
    sent = std::max(clip(sent), ended);
    const double seen = before != nullptr ? std::clamp(before->seen, ended, sent) : ended;
    cores_.idle_us[IdleCause::Completion] += seen - ended;
    rung = std::max(clip(rung), sent);
    cores_.idle_us[IdleCause::Staged] += rung - sent;
    cores_.idle_us[IdleCause::Pickup] += start - rung;
    add(kUnemployed, seen, sent);
  }

  const GraphRun& run_;
  GraphAnalysis::Cores cores_;
  std::vector<Change> changes_;
};

}  // namespace

std::optional<double> median_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  const auto upper = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), upper, values.end());
  return values.size() % 2 != 0 ? *upper : (*upper + *std::max_element(values.begin(), upper)) / 2;
}

DispatchFigures figures_of(std::span<const CoreDispatch> dispatches) {
  std::vector<double> idle, first, back_to_back, seen;
  double start = kNever, end = 0;
  int64_t early = 0;
  for (const CoreDispatch& dispatch : dispatches) {
    start = std::min(start, dispatch.start);
    end = std::max(end, dispatch.end);
    if (dispatch.sent == kNever) continue;
    seen.push_back(dispatch.seen - dispatch.end);
    if (dispatch.early)
      ++early;
    else if (dispatch.previous < 0)
      first.push_back(dispatch.start - dispatch.sent);
    else if (const double free = dispatches[dispatch.previous].end; free <= dispatch.sent)
      idle.push_back(dispatch.start - dispatch.sent);
    else
      back_to_back.push_back(dispatch.start - free);
  }
  return {std::max(0.0, end - start),         median_of(std::move(idle)), median_of(std::move(first)),
          median_of(std::move(back_to_back)), median_of(std::move(seen)), early};
}

GraphAnalysis analyse(const GraphRun& run) {
  GraphAnalysis analysis{.figures = figures_of(run.dispatches), .dependence_bound_us = dependence_bound(run)};
  analysis.kernels.resize(run.kernels.names.size());
  for (const int group : run.kernels.of_task) ++analysis.kernels[group].tasks;
  for (const CoreDispatch& dispatch : run.dispatches) {
    GraphAnalysis::Kernel& kernel = analysis.kernels[run.kernels.of_task[dispatch.task]];
    ++kernel.dispatches;
    kernel.busy_us += dispatch.end - dispatch.start;
  }
  trace_critical_path(run, analysis);
  for (const CoreKind kind : kCoreKinds) analysis.cores[kind] = IdleSweep(run, kind).sweep();
  return analysis;
}

}  // namespace ptolab
