#include "sim/aicpu/profiling.h"

namespace ptolab {
namespace {

/// A larger tensor is dumped in part, since the arena is bounded. The figure is our assumption.
constexpr int64_t kMostDumpedBytes = int64_t{64} << 20;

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

GraphProfiler::GraphProfiler(const Chip& chip, GraphRun& run, const TaskLinks& links)
    : chip_(chip), run_(run), links_(links), dispatches_by_core_(run.thread_of_core.size()) {
  const ProfilerOptions& options = run.profiler;
  const bool blocking = options.policy == ProfilerPolicy::Block;
  ProfilerSetup setup{run.threads, run.thread_of_core, blocking,
                      blocking ? chip.profiler.block_budget_us : chip.profiler.wait_budget_us,
                      static_cast<uint32_t>(options.buffer_records.value_or(INT32_MAX))};
  const auto start = [&](CollectorKind kind, auto& collector, decltype(setup.sink) sink) {
    setup.sink = std::move(sink);
    if (options.collectors[kind]) collector.emplace(setup, chip.profiler);
  };
  CollectedRecords& collected = run.collected = {};

  start(CollectorKind::Scopes, scopes_, {});
  start(CollectorKind::Tensors, tensors_, {});
  start(CollectorKind::Dependences, dependences_, [&](const BufferOwner&, const std::byte* bytes) {
    const auto record = record_at<DependenceRecord>(bytes);
    if ((record.flags & DependenceRecord::kIsOverflow) == 0)
      mark(collected.dependences, task_by_id_.at(record.task));
  });
  start(CollectorKind::Pmu, pmu_, [&](const BufferOwner& owner, const std::byte* bytes) {
    mark(collected.pmus, dispatches_by_core_[owner.index][record_at<PmuRecord>(bytes).number - 1]);
  });
  start(CollectorKind::Swimlane, swimlane_, [&](const BufferOwner& owner, const std::byte* bytes) {
    const std::vector<int>& dispatches = dispatches_by_core_[swimlane_->collector.core_of(owner)];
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

void GraphProfiler::scope(double& now, const ScopeRecord& record) {
  if (!scopes_) return;
  scopes_->clock.on_thread(run_.threads, now, [&] {
    scopes_->collector.record(scopes_->clock, record);
    scopes_->clock.write_record(sizeof record);
  });
}

void GraphProfiler::submitted(double& now, int number) {
  const RuntimeTask& task = run_.graph.tasks[number];
  if (swimlane_) {
    const TaskTimes& times = run_.tasks[number];
    const SubmitRecord record{ticks(times.submit_start), ticks(times.submit_end), task.id,
                              static_cast<uint32_t>(number)};
    swimlane_->clock.on_thread(run_.threads, now, [&] {
      swimlane_->collector.record_phase(swimlane_->clock, run_.threads, record);
      swimlane_->clock.write_record(sizeof record);
    });
  }
  if (!dependences_) return;
  task_by_id_[task.id] = number;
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
  dependences_->clock.on_thread(run_.threads, now, [&] {
    for (int records = dependences_->collector.record(dependences_->clock, record, producers); records > 0;
         --records)
      dependences_->clock.write_record(sizeof record);
  });
}

void GraphProfiler::dump_tensors(int thread, double& now, int number, bool completed) {
  if (!tensors_) return;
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
    tensors_->clock.on_thread(thread, now, [&] {
      const bool kept = tensors_->collector.record(tensors_->clock, thread, record);
      tensors_->clock.write_record(static_cast<double>(sizeof record + (kept ? record.payload_bytes : 0)));
    });
  }
}

void GraphProfiler::finished(int thread, double& now, int number) {
  if (!swimlane_ && !pmu_) return;
  const CoreDispatch& dispatch = run_.dispatches[number];
  const RuntimeTask& task = run_.graph.tasks[dispatch.task];
  dispatches_by_core_[dispatch.core].push_back(number);
  if (swimlane_)
    swimlane_->clock.on_thread(thread, now, [&] {
      swimlane_->collector.record(
          swimlane_->clock, dispatch.core,
          AicpuTaskRecord{ticks(dispatch.sent), ticks(dispatch.seen), dispatch.number});
      swimlane_->clock.write_record(sizeof(AicpuTaskRecord));
      if (dispatch.previous < 0) swimlane_->clock.spend(chip_.profiler.first_record_us);
      // The core pays for writing this one, but the scheduler for changing its buffer.
      swimlane_->collector.record(
          swimlane_->clock, dispatch.core,
          CoreTaskRecord{ticks(dispatch.start), ticks(dispatch.end), task.id, dispatch.number,
                         static_cast<uint32_t>(ticks(dispatch.start - dispatch.received))});
    });
  if (pmu_)
    pmu_->clock.on_thread(thread, now, [&] {
      const PmuRecord record = pmu_record_of(run_, number);
      // Each counter is a register of the core, and the cycles are two.
      pmu_->clock.spend(static_cast<double>(record.counters.size() + 2) * chip_.aicpu.register_read_us);
      pmu_->collector.record(pmu_->clock, dispatch.core, record);
      pmu_->clock.write_record(sizeof record);
    });
}

void GraphProfiler::phase_ended(int thread, double& now, size_t index) {
  if (!swimlane_) return;
  const SchedulerPhase& phase = run_.phases[index];
  const SchedulerPhaseRecord record{ticks(phase.start),
                                    ticks(phase.end),
                                    phase.loop,
                                    static_cast<uint32_t>(phase.kind),
                                    static_cast<uint32_t>(phase.items),
                                    static_cast<uint32_t>(phase.pops),
                                    index};
  swimlane_->clock.on_thread(thread, now, [&] {
    swimlane_->collector.record_phase(swimlane_->clock, thread, record);
    swimlane_->clock.write_record(sizeof record);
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
  flush(CollectorKind::Scopes, scopes_);
  flush(CollectorKind::Dependences, dependences_);
  flush(CollectorKind::Tensors, tensors_);
  flush(CollectorKind::Pmu, pmu_);
  flush(CollectorKind::Swimlane, swimlane_);

  CollectedRecords& collected = run_.collected;
  if (dependences_) collected.dependences.resize(run_.tasks.size());
  if (pmu_) collected.pmus.resize(run_.dispatches.size());
  if (!swimlane_) return;
  collected.submits.resize(run_.tasks.size());
  collected.aicpu_tasks.resize(run_.dispatches.size());
  collected.core_tasks.resize(run_.dispatches.size());
  collected.phases.resize(run_.phases.size());
}

PmuRecord pmu_record_of(const GraphRun& run, int number) {
  const CoreDispatch& dispatch = run.dispatches[number];
  const RuntimeTask& task = run.graph.tasks[dispatch.task];
  PmuRecord record{.task = task.id,
                   .kernel = static_cast<uint32_t>(task.kernel_in(dispatch.slot)),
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
