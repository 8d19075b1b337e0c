#include "sim/aicpu/profiling.h"

#include <unordered_map>

#include "sim/profiler/collectors.h"
#include "sim/profiler/simulated_host.h"

namespace ptolab {
namespace {

/// A larger tensor is dumped in part, since the arena is bounded. The figure is our assumption.
constexpr int64_t kMostDumpedBytes = int64_t{64} << 20;

template <class Kind>
struct SimulatedCollector {
  SimulatedCollector(const ProfilerSetup& setup, const ProfilerParameters& costs)
      : collector(setup), clock(collector.host, costs) {}

  Kind collector;
  SimulatedHost clock;
};

template <class Record>
Record record_at(const std::byte* bytes) {
  Record record;
  std::memcpy(&record, bytes, sizeof record);
  return record;
}

void mark(std::vector<bool>& list, size_t index) {
  if (list.size() <= index) list.resize(index + 1);
  list[index] = true;
}

template <class Record>
void copy_view(const TaskArgument& argument, Record& record) {
  record.start = argument.start;
  std::ranges::copy(argument.shape, record.shape.begin());
  std::ranges::copy(argument.strides, record.strides.begin());
}

}  // namespace

struct GraphProfiler::Collectors {
  std::optional<SimulatedCollector<ScopeCollector>> scopes;
  std::optional<SimulatedCollector<DependenceCollector>> dependences;
  std::optional<SimulatedCollector<TensorCollector>> tensors;
  std::optional<SimulatedCollector<PmuCollector>> pmu;
  std::optional<SimulatedCollector<SwimlaneCollector>> swimlane;

  // What lets the host tell which task or dispatch a record is of.
  std::unordered_map<uint64_t, int> task_by_id;
  std::vector<std::vector<int>> dispatches_by_core;
};

GraphProfiler::GraphProfiler(const Chip& chip, GraphRun& run, const TaskLinks& links)
    : chip_(chip), run_(run), links_(links), collectors_(std::make_unique<Collectors>()) {
  const ProfilerOptions& options = run.profiler;
  const bool blocking = options.policy == ProfilerPolicy::Block;
  ProfilerSetup setup{run.threads, run.thread_of_core, blocking,
                      blocking ? chip.profiler.block_budget_us : chip.profiler.wait_budget_us,
                      static_cast<uint32_t>(options.buffer_records.value_or(INT32_MAX))};
  const auto start = [&](CollectorKind kind, auto& collector, decltype(setup.sink) sink) {
    setup.sink = std::move(sink);
    if (options.collectors[kind]) collector.emplace(setup, chip.profiler);
  };
  Collectors& all = *collectors_;
  CollectedRecords& collected = run.collected = {};
  all.dispatches_by_core.resize(run.thread_of_core.size());

  start(CollectorKind::Scopes, all.scopes, {});
  start(CollectorKind::Tensors, all.tensors, {});
  start(CollectorKind::Dependences, all.dependences, [&](const BufferOwner&, const std::byte* bytes) {
    const auto record = record_at<DependenceRecord>(bytes);
    if ((record.flags & DependenceRecord::kIsOverflow) == 0)
      mark(collected.dependences, all.task_by_id.at(record.task));
  });
  start(CollectorKind::Pmu, all.pmu, [&](const BufferOwner& owner, const std::byte* bytes) {
    mark(collected.pmus, all.dispatches_by_core[owner.index][record_at<PmuRecord>(bytes).number - 1]);
  });
  start(CollectorKind::Swimlane, all.swimlane, [&](const BufferOwner& owner, const std::byte* bytes) {
    const std::vector<int>& dispatches = all.dispatches_by_core[all.swimlane->collector.core_of(owner)];
    if (owner.kind == SwimlaneCollector::kAicpuTask)
      mark(collected.aicpu_tasks, dispatches[record_at<AicpuTaskRecord>(bytes).number - 1]);
    else if (owner.kind == SwimlaneCollector::kCoreTask)
      mark(collected.core_tasks, dispatches[record_at<CoreTaskRecord>(bytes).number - 1]);
    else if (owner.kind == SwimlaneCollector::kSubmit)
      mark(collected.submits, record_at<SubmitRecord>(bytes).index);
    else
      mark(collected.phases, record_at<SchedulerPhaseRecord>(bytes).index);
  });
}

GraphProfiler::~GraphProfiler() = default;

void GraphProfiler::scope(double& now, const ScopeRecord& record) {
  auto& scopes = collectors_->scopes;
  if (!scopes) return;
  scopes->clock.on_thread(run_.threads, now, [&] {
    scopes->collector.record(scopes->clock, record);
    scopes->clock.write_record(sizeof record);
  });
}

void GraphProfiler::submitted(double& now, int number) {
  const RuntimeTask& task = run_.graph.tasks[number];
  if (auto& swimlane = collectors_->swimlane) {
    const TaskTimes& times = run_.tasks[number];
    const SubmitRecord record{ticks(times.submit_start), ticks(times.submit_end), task.id,
                              static_cast<uint32_t>(number)};
    swimlane->clock.on_thread(run_.threads, now, [&] {
      swimlane->collector.record_phase(swimlane->clock, run_.threads, record);
      swimlane->clock.write_record(sizeof record);
    });
  }
  auto& dependences = collectors_->dependences;
  if (!dependences) return;
  collectors_->task_by_id[task.id] = number;
  DependenceRecord record{.task = task.id,
                          .flags = task.manual ? DependenceRecord::kManual : 0,
                          .kernels = task.kernels,
                          .blocks = static_cast<uint32_t>(task.blocks)};
  record.tensor_count = static_cast<uint16_t>(std::min(task.arguments.size(), record.tensors.size()));
  for (size_t i = 0; i < record.tensor_count; ++i) {
    const TaskArgument& argument = task.arguments[i];
    record.tags[i] = static_cast<uint8_t>(argument.tag);
    if (argument.tensor >= 0) record.tensors[i].address = run_.graph.tensors[argument.tensor].address;
    copy_view(argument, record.tensors[i]);
  }
  std::vector<uint64_t> producers;
  for (const int producer : links_.producers(number)) producers.push_back(run_.graph.tasks[producer].id);
  dependences->clock.on_thread(run_.threads, now, [&] {
    for (int records = dependences->collector.record(dependences->clock, record, producers); records > 0;
         --records)
      dependences->clock.write_record(sizeof record);
  });
}

void GraphProfiler::dump_tensors(int thread, double& now, int number, bool completed) {
  auto& tensors = collectors_->tensors;
  if (!tensors) return;
  const RuntimeTask& task = run_.graph.tasks[number];
  for (uint32_t i = 0; i < task.arguments.size(); ++i) {
    const TaskArgument& argument = task.arguments[i];
    const bool reads = argument.tag != ArgumentTag::Output && argument.tag != ArgumentTag::OutputExisting;
    const bool writes = !reads || argument.tag == ArgumentTag::InOut;
    if (!(completed ? writes : reads)) continue;
    const int64_t bytes = argument.elements() * element_bytes_of(argument.type);
    TensorRecord record{.task = task.id,
                        .role = static_cast<uint8_t>(writes + (reads && writes)),
                        .stage = completed,
                        .rank = argument.rank,
                        .argument = i,
                        .truncated = bytes > kMostDumpedBytes,
                        .payload_bytes = static_cast<uint64_t>(std::min(bytes, kMostDumpedBytes))};
    copy_view(argument, record);
    tensors->clock.on_thread(thread, now, [&] {
      const bool kept = tensors->collector.record(tensors->clock, thread, record);
      tensors->clock.write_record(static_cast<double>(sizeof record + (kept ? record.payload_bytes : 0)));
    });
  }
}

void GraphProfiler::finished(int thread, double& now, int number) {
  auto& swimlane = collectors_->swimlane;
  auto& pmu = collectors_->pmu;
  if (!swimlane && !pmu) return;
  const CoreDispatch& dispatch = run_.dispatches[number];
  const RuntimeTask& task = run_.graph.tasks[dispatch.task];
  collectors_->dispatches_by_core[dispatch.core].push_back(number);
  if (swimlane)
    swimlane->clock.on_thread(thread, now, [&] {
      swimlane->collector.record(
          swimlane->clock, dispatch.core,
          AicpuTaskRecord{ticks(dispatch.sent), ticks(dispatch.seen), dispatch.number});
      swimlane->clock.write_record(sizeof(AicpuTaskRecord));
      // The core pays for writing this one, but the scheduler for changing its buffer.
      swimlane->collector.record(
          swimlane->clock, dispatch.core,
          CoreTaskRecord{ticks(dispatch.start), ticks(dispatch.end), task.id, dispatch.number,
                         static_cast<uint32_t>(ticks(dispatch.start - dispatch.received))});
    });
  if (pmu)
    pmu->clock.on_thread(thread, now, [&] {
      const PmuRecord record = pmu_record_of(run_, number);
      // Each counter is a register of the core, and the cycles are two.
      pmu->clock.spend(static_cast<double>(record.counters.size() + 2) * chip_.aicpu.register_read_us);
      pmu->collector.record(pmu->clock, dispatch.core, record);
      pmu->clock.write_record(sizeof record);
    });
}

void GraphProfiler::phase_ended(int thread, double& now, size_t index) {
  auto& swimlane = collectors_->swimlane;
  if (!swimlane) return;
  const SchedulerPhase& phase = run_.phases[index];
  const SchedulerPhaseRecord record{ticks(phase.start),
                                    ticks(phase.end),
                                    phase.loop,
                                    static_cast<uint32_t>(phase.kind),
                                    static_cast<uint32_t>(phase.items),
                                    static_cast<uint32_t>(phase.pops),
                                    index};
  swimlane->clock.on_thread(thread, now, [&] {
    swimlane->collector.record_phase(swimlane->clock, thread, record);
    swimlane->clock.write_record(sizeof record);
  });
}

void GraphProfiler::finish() {
  double end = run_.tasks.empty() ? 0 : run_.tasks.back().submit_end;
  for (const SchedulerPhase& phase : run_.phases) end = std::max(end, phase.end);
  run_.collectors.clear();
  const auto flush = [&](CollectorKind kind, auto& simulated) {
    if (!simulated) return;
    SimulatedHost& clock = simulated->clock;
    // Flushing comes after the last task, and so disturbs nothing.
    CollectorUsage usage{kind, {}, clock.spent_us, clock.waited_us};
    for (int thread = 0; thread <= run_.threads; ++thread) {
      double now = end;
      clock.on_thread(thread, now, [&] { simulated->collector.flush(clock, thread); });
    }
    clock.finish();
    usage.records = simulated->collector.host.counts();
    run_.collectors.push_back(usage);
  };
  Collectors& all = *collectors_;
  flush(CollectorKind::Scopes, all.scopes);
  flush(CollectorKind::Dependences, all.dependences);
  flush(CollectorKind::Tensors, all.tensors);
  flush(CollectorKind::Pmu, all.pmu);
  flush(CollectorKind::Swimlane, all.swimlane);

  CollectedRecords& collected = run_.collected;
  if (all.dependences) collected.dependences.resize(run_.tasks.size());
  if (all.pmu) collected.pmus.resize(run_.dispatches.size());
  if (!all.swimlane) return;
  collected.submits.resize(run_.tasks.size());
  collected.aicpu_tasks.resize(run_.dispatches.size());
  collected.core_tasks.resize(run_.dispatches.size());
  collected.phases.resize(run_.phases.size());
}

PmuRecord pmu_record_of(const GraphRun& run, int number) {
  const CoreDispatch& dispatch = run.dispatches[number];
  const RuntimeTask& task = run.graph.tasks[dispatch.task];
  PmuRecord record{.task = task.id,
                   .kernel = static_cast<uint32_t>(task.kernels[dispatch.slot]),
                   .core_type = static_cast<uint32_t>(run.kind_of(dispatch.core)),
                   .cycles = counter_ticks(dispatch.end - dispatch.start, run.timing.clock_mhz),
                   .number = dispatch.number};
  if (number >= std::ssize(run.busy_cycles)) return record;
  constexpr std::array kCounted{Pipe::V, Pipe::M, Pipe::S, Pipe::MTE1, Pipe::MTE2, Pipe::MTE3, Pipe::FIX};
  for (size_t i = 0; i < kCounted.size(); ++i)
    record.counters[i] = static_cast<uint32_t>(std::llround(run.busy_cycles[number][kCounted[i]]));
  return record;
}

}  // namespace ptolab
