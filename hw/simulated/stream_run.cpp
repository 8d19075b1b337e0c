#include "hw/simulated/stream_run.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "hw/device/graph_arguments.h"
#include "models/estimate/launch_cost.h"
#include "models/registry.h"
#include "sim/aicpu/task_trace.h"
#include "sim/run/kernel_launch.h"
#include "sim/run/mapped_launch.h"
#include "sim/timing/platform.h"
#include "sim/timing/trace.h"
#include "support/progress_log.h"

namespace ptolab {
namespace {

/// Beyond the trace's processes for the cores' pipes.
constexpr int kStreamLane = 1'000'000;

const std::string& name_of(const Task& task) { return task.compiled.kernel.name; }

/// Passes on a launch's events in the stream's time, and with the chip's numbers for its cores.
class PlacedListener final : public Listener {
 public:
  PlacedListener(Listener& trace, const Chip& chip, LaunchShape shape, double start)
      : trace_(trace), cube_cores_(chip.cube_cores), shape_(shape), start_(start) {}

  void block_started(int core, CoreId share, double time) override {
    trace_.block_started(on_chip({core}).core, share, start_ + time);
  }
  void issued(PipeId where, const Work& work) override { trace_.issued(on_chip(where), work); }
  void worked(PipeId where, const Site* site, double start, double end, double done) override {
    trace_.worked(on_chip(where), site, start_ + start, start_ + end, start_ + done);
  }
  void stalled(PipeId where, const Site* site, Stall cause, double from, double to) override {
    trace_.stalled(on_chip(where), site, cause, start_ + from, start_ + to);
  }
  void flag_set(PipeId where, Pipe to, int id) override { trace_.flag_set(on_chip(where), to, id); }
  void flag_taken(PipeId where, Pipe from, int id) override { trace_.flag_taken(on_chip(where), from, id); }
  void transferred(double start, double end, double bytes, double hbm_bytes) override {
    trace_.transferred(start_ + start, start_ + end, bytes, hbm_bytes);
  }

 private:
  /// Cube cores come first, as on the AICPU.
  PipeId on_chip(PipeId where) const {
    if (!shape_.cube) return {cube_cores_ + where.core, where.pipe};
    const int slot = where.core / (1 + shape_.vector_cores), place = where.core % (1 + shape_.vector_cores);
    return {place == 0 ? slot : cube_cores_ + slot * shape_.vector_cores + place - 1, where.pipe};
  }

  Listener& trace_;
  int cube_cores_;
  LaunchShape shape_;
  double start_;
};

void add_slice(Trace& trace, std::string_view name, std::string_view category, double from_us, double to_us) {
  const auto rounded = [](double us) { return std::round(us * 1e3) / 1e3; };
  trace.event(fmt::format(
      R"("ph":"X","pid":{0},"tid":{0},"name":{1},"cat":"{2}","ts":{3:.3f},"dur":{4:.3f},"args":{{}})",
      kStreamLane, json_string(name), category, rounded(from_us), rounded(to_us) - rounded(from_us)));
}

class StreamTimer {
 public:
  StreamTimer(const TaskGraph& graph, const Chip& chip, const RunRequest& request,
              std::span<const TaskKernel> kernels)
      : graph_(graph),
        chip_(chip),
        request_(request),
        kernels_(kernels),
        options_(request.timing),
        lasting_(make_models(options_.model, chip, chip.cube_cores + chip.vector_cores, options_.l2)) {
    if (lasting_.formula && !options_.trace_path.empty())
      fail("the model '{}' gives a time without a schedule, so it has no trace; use 'detailed'",
           options_.model);
    options_.explain = false;
  }

  /// Runs all the tasks once more. `trace` may be null.
  std::vector<Timing> pass(Trace* trace) {
    std::vector<Timing> launches;
    double now_us = 0;
    for (size_t task = 0; task < kernels_.size(); ++task) {
      ProgressLog::note(task, kernels_.size(), "timing");
      launches.push_back(locating_errors(graph_.tasks[task], [&] { return time_task(task, now_us, trace); }));
      if (!launches.back().deadlock.empty()) break;
      now_us += launches.back().time_us;
    }
    return launches;
  }

 private:
  int32_t buffer_of(size_t task, int32_t buffer) {
    const std::vector<int>& parameters = graph_.tasks[task].parameters;
    if (buffer < std::ssize(parameters)) return parameters[buffer];
    // The buffers after the parameters are a FIFO's slots, which no other task has.
    const auto next = static_cast<int32_t>(graph_.parameters.size() + own_buffers_.size());
    return own_buffers_.try_emplace({task, buffer}, next).first->second;
  }

  Timing time_task(size_t task, double now_us, Trace* trace) {
    const TaskKernel& kernel = kernels_[task];
    // Its buffers are numbered as in the whole graph.
    const auto renumber = [this, task,
                           moved = Instruction()](const Instruction& own) mutable -> const Instruction* {
      if (!touches_global(own)) return &own;
      moved = own;
      moved.work.global.buffer = buffer_of(task, own.work.global.buffer);
      return &moved;
    };
    const std::unique_ptr<Launch> launch = mapped_launch(
        launch_kernel(*kernel.executable, kernel.arguments,
                      {.blocks = graph_.tasks[task].blocks, .ideal = kernel.ideal, .limits = request_.limits},
                      kernel.record),
        [&] { return renumber; });
    const Placement placement(chip_, launch->shape());
    const double start_us = now_us + placement.launch_cost(chip_, LaunchMode::Stream).before_us;
    std::optional<PlacedListener> listener;
    if (trace != nullptr) listener.emplace(*trace, chip_, launch->shape(), start_us * chip_.clock_mhz);

    Models models = make_models(options_.model, chip_, placement.cores());
    models.on_transfer = options_.on_transfer;
    std::swap(models.memory, lasting_.memory);
    Timing timing = time_launch(chip_, models, *launch, options_, listener ? &*listener : nullptr);
    std::swap(models.memory, lasting_.memory);
    lasting_.memory->next_launch();

    if (trace != nullptr && timing.deadlock.empty()) {
      add_slice(*trace, "launch", "launch", now_us, start_us);
      add_slice(*trace, name_of(graph_.tasks[task]), "task", start_us, now_us + timing.time_us);
    }
    return timing;
  }

  const TaskGraph& graph_;
  const Chip& chip_;
  const RunRequest& request_;
  std::span<const TaskKernel> kernels_;
  TimingOptions options_;
  Models lasting_;  ///< Its memory serves every launch.
  std::map<std::pair<size_t, int32_t>, int32_t> own_buffers_;
};

}  // namespace

std::vector<Timing> time_stream(const TaskGraph& graph, const Chip& chip, const RunRequest& request,
                                std::span<const TaskKernel> kernels) {
  for (const Task& task : graph.tasks)
    if (task.blocks < 1 || task.blocks > request.limits.blocks)
      fail("{} must have from 1 to {} blocks (--max-blocks), but has {}", name_of(task),
           request.limits.blocks, task.blocks);
  StreamTimer timer(graph, chip, request, kernels);
  std::optional<Trace> trace;
  if (!request.timing.trace_path.empty()) {
    trace.emplace(request.timing.trace_path, chip.clock_mhz);
    trace->event(fmt::format(
        R"json("ph":"M","pid":{},"name":"process_name","args":{{"name":"stream (simulated)"}})json",
        kStreamLane));
  }
  if (request.timing.l2 == L2State::Warm) timer.pass(nullptr);
  std::vector<Timing> launches = timer.pass(trace ? &*trace : nullptr);
  if (trace) trace->commit();
  return launches;
}

Timing total_of(const TaskGraph& graph, std::span<const Timing> launches) {
  const Timing& last = launches.back();
  Timing whole{.clock_mhz = last.clock_mhz, .scheduled = last.scheduled};
  for (const Timing& launch : launches)
    for (const CoreKind kind : kCoreKinds)
      whole.cores[kind].count = std::max(whole.cores[kind].count, launch.cores[kind].count);
  for (size_t task = 0; task < launches.size(); ++task) {
    const Timing& launch = launches[task];
    whole.time_us += launch.time_us;
    whole.launch_us += launch.launch_us;
    for (const CoreKind kind : kCoreKinds)
      if (const CoreUsage& own = launch.cores[kind]; own.count > 0)
        add_usage(own, own.count, whole.cores[kind]);
    whole.traffic.read += launch.traffic.read;
    whole.traffic.written += launch.traffic.written;
    whole.traffic.read_hits += launch.traffic.read_hits;
    whole.traffic.hbm += launch.traffic.hbm;
    whole.compute_bound_us += launch.compute_bound_us;
    whole.memory_bound_us += launch.memory_bound_us;
    if (launch.scheduled)
      whole.critical_path.push_back(
          {name_of(graph.tasks[task]), {}, (launch.time_us - launch.launch_us) * launch.clock_mhz});
  }
  std::ranges::stable_sort(whole.critical_path, std::greater(), &CriticalStep::cycles);
  whole.cycles = std::llround(std::min(whole.time_us * whole.clock_mhz, 0x1p62));
  whole.traffic.left_written = last.traffic.left_written;
  whole.write_back_us = last.write_back_us;
  return whole;
}

std::string stream_table(const TaskGraph& graph, std::span<const Timing> launches) {
  constexpr size_t kMostRows = 100;
  const size_t rows = std::min(launches.size(), kMostRows);
  std::string text = fmt::format(
      "in one stream: {} launches\n        us  launch us  blocks  from L2  kernel\n", launches.size());
  for (size_t task = 0; task < rows; ++task) {
    const Timing& launch = launches[task];
    text +=
        fmt::format("{:>10.2f} {:>10.2f} {:>7} {:>7.0f}%  {}\n", launch.time_us, launch.launch_us,
                    graph.tasks[task].blocks, 100 * launch.traffic.l2_hit_rate(), name_of(graph.tasks[task]));
  }
  if (rows < launches.size())
    text += fmt::format("and {} more, which --json lists\n", launches.size() - rows);
  return text;
}

nlohmann::ordered_json stream_json(const TaskGraph& graph, std::span<const Timing> launches) {
  nlohmann::ordered_json kernels = nlohmann::ordered_json::array();
  double now_us = 0;
  for (size_t task = 0; task < launches.size(); ++task) {
    const Timing& launch = launches[task];
    kernels.push_back({{"name", name_of(graph.tasks[task])},
                       {"blocks", graph.tasks[task].blocks},
                       {"start_us", now_us},
                       {"time_us", launch.time_us},
                       {"launch_us", launch.launch_us},
                       {"l2_hit_rate", launch.traffic.l2_hit_rate()},
                       {"hbm_bytes", launch.traffic.hbm}});
    now_us += launch.time_us;
  }
  return kernels;
}

}  // namespace ptolab
