#include "sim/aicpu/core_array.h"

#include <bit>
#include <ranges>
#include <unordered_map>

#include "models/detailed/parts.h"
#include "models/estimate/launch_cost.h"
#include "sim/aicpu/dependence_checker.h"
#include "sim/run/kernel_launch.h"
#include "sim/run/mapped_launch.h"
#include "sim/timing/platform.h"

namespace ptolab {

namespace {

double cycles_to_unpack(const Executable& executable) {
  const std::vector<KernelParameter>& parameters = executable.kernel.parameters;
  const auto kind_of = [](const KernelParameter& parameter) { return parameter.type.kind; };
  return cycles_to_unpack(executable.chip, std::ssize(parameters),
                          std::ranges::count(parameters, TypeKind::Pointer, kind_of));
}

}  // namespace

/// Tasks on the core model, which meet in one memory system.
class CoreArray::Kernels {
 public:
  Kernels(Simulation& simulation, CoreArray& array, const CoreModel& model)
      : array_(array),
        run_(array.run_),
        model_(model),
        uncore_{array.chip_, model.models,
                MemorySystem(array.chip_, *model.models.memory, static_cast<int>(array.cores_.size())),
                CriticalPath(false), model.listener},
        cores_(array.cores_.size()),
        memory_(simulation, "memory", [this] { run_memory(); }) {
    uncore_.wake = [this](int core) {
      cores_[core].model->signal_arrived();
      runnable_.push_back(core);
    };
    for (const TaskKernel& kernel : model.kernels)
      for (const TaskKernel::Place& place : kernel.places)
        first_private_ = std::max(first_private_, place.buffer + 1);
    next_private_ = first_private_;
    model.models.issue->next_launch();
  }

  bool simulates(int task) const { return model_.kernels[task].executable != nullptr; }

  /// Call advance() afterwards.
  void start(int number) {
    const CoreDispatch& dispatch = run_.dispatches[number];
    Running& running = running_.try_emplace(dispatch.task, *this, dispatch.task).first->second;
    ModelledCore& core = cores_[dispatch.core];
    if (!core.model) core.model = std::make_unique<Core>(uncore_, dispatch.core);
    core.dispatch = number;
    const bool mixed = run_.graph.tasks[dispatch.task].kernels[0] >= 0;
    const CoreId share{dispatch.block, run_.kind_of(dispatch.core),
                       mixed ? std::max(dispatch.slot - 1, 0) : 0};
    const Chip& chip = uncore_.chip;
    const int together = running.placement.together(running.launch->shape(), share.kind);
    // A task's blocks share its tensors' descriptors. A launch's cost covers a cold core.
    core.entry_cycles = running.entry_cycles +
                        turn_cycles(chip, share.kind, together, std::popcount(running.pointers)) +
                        (dispatch.previous < 0 && !run_.graph.launched
                             ? chip.when(Effect::InstructionCache, chip.fetch.cold_core_cycles)
                             : 0);
    core.model->start_block(share, stream_of(running, share), running.signals,
                            {dispatch.start * chip.clock_mhz + core.entry_cycles, 0}, together);
    runnable_.push_back(dispatch.core);
  }

  void advance() {
    while (!runnable_.empty()) {
      const int core = runnable_.front();
      runnable_.pop_front();
      if (cores_[core].dispatch >= 0) advance(cores_[core]);
    }
    memory_.wake_at(uncore_.memory.next_event());
  }

  std::optional<TaskFinding> deadlock() const {
    for (const ModelledCore& core : cores_) {
      if (core.dispatch < 0) continue;
      const int task = run_.dispatches[core.dispatch].task;
      for (const Core::Wait& wait : core.model->waits())
        return TaskFinding{task,
                           {FaultKind::Deadlock,
                            fmt::format("in {}, {}", run_.graph.describe(task), wait.text), wait.where}};
    }
    return std::nullopt;
  }

  Timing usage() const {
    PlatformResult result{.traffic = uncore_.memory.traffic(),
                          .left_written = uncore_.models.memory->written_lines()};
    for (const ModelledCore& core : cores_)
      if (core.model) result.cores.emplace_back(core.model->kind(), core.model->usage());
    return summarise_usage(uncore_.chip, result, true);
  }

 private:
  /// A task, from the start of its first block to the end of its last.
  struct Running {
    Running(const Kernels& owner, int number)
        : task(number),
          kernel(owner.model_.kernels[number]),
          launch(launch_kernel(*kernel.executable, kernel.arguments,
                               {.blocks = owner.run_.graph.tasks[number].blocks,
                                .ideal = kernel.ideal,
                                .limits = owner.model_.limits},
                               kernel.record)),
          placement(owner.uncore_.chip, launch->shape()),
          signals(launch->shape()),
          dispatches_left(int64_t{launch->shape().blocks} * owner.run_.graph.tasks[number].cores_per_block()),
          entry_cycles(cycles_to_unpack(*kernel.executable)) {
      for (size_t i = 0; i < kernel.arguments.size(); ++i)
        if (kernel.executable->kernel.parameters[i].type.kind == TypeKind::Pointer) pointers |= taint_of(i);
    }

    int task;
    const TaskKernel& kernel;
    std::unique_ptr<Launch> launch;
    Placement placement;
    Signals signals;
    int64_t dispatches_left;
    double entry_cycles;
    Taint pointers = 0;
    std::map<std::pair<int32_t, Taint>, int32_t> private_buffers;
  };

  /// A kernel's instructions, with its parameters turned into the graph's buffers.
  std::unique_ptr<InstructionStream> stream_of(Running& running, CoreId share) {
    return mapped_stream(
        running.launch->start(share),
        [this, &running, moved = ExecutedOp()](const Instruction& own) mutable -> const Instruction* {
          if (!touches_global(own)) return &own;
          moved = static_cast<const ExecutedOp&>(own);
          relocate(running, moved);
          return &moved;
        });
  }

  struct ModelledCore {
    std::unique_ptr<Core> model;
    int dispatch = -1;
    double entry_cycles = 0;
    PerPipe<double> busy{};  ///< Before this dispatch.
  };

  int32_t private_buffer() {
    if (next_private_ == INT32_MAX) next_private_ = first_private_;
    return next_private_++;
  }

  void relocate(Running& running, ExecutedOp& op) {
    GlobalRef& global = op.work.global;
    const TaskKernel& kernel = running.kernel;
    const int parameter = global.buffer;
    // The buffers after the parameters are a FIFO's slots.
    const TaskKernel::Place place =
        parameter < std::ssize(kernel.places) ? kernel.places[parameter] : TaskKernel::Place{};
    const Taint guessed = kernel.isolates_guesses ? op.global_taint : 0;
    global.offset += place.offset;
    if ((guessed & running.pointers) != 0) {
      // Made-up indices are all equal, so not even one task's accesses may be taken to meet.
      global.buffer = private_buffer();
    } else if (guessed != 0 || place.buffer < 0) {
      const auto [entry, fresh] = running.private_buffers.try_emplace({parameter, guessed});
      global.buffer = fresh ? entry->second = private_buffer() : entry->second;
    } else {
      global.buffer = place.buffer;
      if (model_.checker != nullptr) model_.checker->check(running.task, parameter, op);
    }
  }

  void advance(ModelledCore& core) {
    const int dispatch = core.dispatch;
    const int task = run_.dispatches[dispatch].task;
    std::optional<TimeAndCause> end;
    try {
      end = core.model->advance();
    } catch (InputError& error) {
      if (error.location.line > 0) error.attach(model_.kernels[task].path, model_.kernels[task].text);
      respell(error);
      throw;
    }
    if (!end) return;
    core.dispatch = -1;
    if (std::ssize(run_.busy_cycles) <= dispatch) run_.busy_cycles.resize(dispatch + 1);
    const CoreUsage usage = core.model->usage();
    for (const Pipe pipe : kPipes) {
      run_.busy_cycles[dispatch][pipe] = static_cast<float>(usage.pipes[pipe].busy - core.busy[pipe]);
      core.busy[pipe] = usage.pipes[pipe].busy;
    }
    run_.busy_cycles[dispatch][Pipe::S] += static_cast<float>(core.entry_cycles);
    if (--running_.at(task).dispatches_left == 0) running_.erase(task);
    array_.end(dispatch, end->time / uncore_.chip.clock_mhz);
  }

  void run_memory() {
    if (const MemorySystem::Served* served = uncore_.memory.step()) {
      cores_[served->pipe.core].model->finish_transfer(*served);
      runnable_.push_back(served->pipe.core);
    }
    advance();
  }

  CoreArray& array_;
  GraphRun& run_;
  const CoreModel& model_;
  Uncore uncore_;
  std::unordered_map<int, Running> running_;
  std::vector<ModelledCore> cores_;
  std::deque<int> runnable_;
  int32_t first_private_ = 0;
  int32_t next_private_ = 0;
  SimulatedProcess memory_;
};

CoreArray::CoreArray(Simulation& simulation, const Chip& chip, GraphRun& run, const CoreModel* model,
                     std::function<void(int, double)> on_signal)
    : chip_(chip),
      run_(run),
      on_signal_(std::move(on_signal)),
      between_tasks_us_(chip.aicpu.turnaround_us + (run.profiler.collectors[CollectorKind::Swimlane]
                                                        ? chip.profiler.core_record_us
                                                        : 0)),
      cores_(run.thread_of_core.size()) {
  run.busy_cycles.clear();
  if (run.graph.launched) launch_.emplace(chip, run);
  if (model != nullptr) kernels_ = std::make_unique<Kernels>(simulation, *this, *model);
}

CoreArray::~CoreArray() = default;

double CoreArray::load(double now_us) const {
  if (chip_.aicpu.to_core_load_us == 0) return 0;
  PerCoreKind<double> busy{};
  for (int core = 0; core < std::ssize(cores_); ++core) {
    int number = cores_[core].latest;
    if (number >= 0 && run_.dispatches[number].start > now_us) number = run_.dispatches[number].previous;
    if (number >= 0 && now_us < run_.dispatches[number].end) ++busy[run_.kind_of(core)];
  }
  return std::max(busy[CoreKind::Cube] / std::max(chip_.cube_cores, 1),
                  busy[CoreKind::Vector] / std::max(chip_.vector_cores, 1));
}

double CoreArray::travel_us(double load) const {
  return chip_.aicpu.to_core_us + load * chip_.aicpu.to_core_load_us;
}

void CoreArray::send(int dispatch, double now_us, double load) {
  CoreState& core = cores_[run_.dispatches[dispatch].core];
  core.arrival_us = now_us + chip_.aicpu.publish_us + travel_us(load);
  if (core.executing)
    core.waiting = dispatch;
  else
    begin(dispatch);
  if (kernels_) kernels_->advance();
}

void CoreArray::ring(int dispatch, double now_us, double load) {
  run_.dispatches[dispatch].rung = now_us;
  CoreState& core = cores_[run_.dispatches[dispatch].core];
  core.doorbell_us = now_us + travel_us(load);
  if (core.latest == dispatch) start(dispatch);
  if (kernels_) kernels_->advance();
}

void CoreArray::begin(int number) {
  CoreDispatch& dispatch = run_.dispatches[number];
  CoreState& core = cores_[dispatch.core];
  core.executing = true;
  core.latest = number;
  dispatch.received = std::max(core.arrival_us, core.free_us);
  if (!dispatch.early || dispatch.rung != kNever) start(number);
}

void CoreArray::start(int number) {
  const AicpuParameters& costs = chip_.aicpu;
  CoreDispatch& dispatch = run_.dispatches[number];
  dispatch.start = dispatch.received + costs.pickup_us + (dispatch.previous < 0 ? costs.first_task_us : 0);
  if (dispatch.early)
    dispatch.start =
        std::max(dispatch.start + costs.fill_arguments_us, cores_[dispatch.core].doorbell_us + costs.gate_us);
  if (launch_) dispatch.start = std::max(dispatch.start, launch_->earliest_start(dispatch));
  on_signal_(dispatch.core, dispatch.start + costs.to_aicpu_us);
  if (kernels_ && kernels_->simulates(dispatch.task)) return kernels_->start(number);

  const RuntimeTask& task = run_.graph.tasks[dispatch.task];
  const auto earlier_slots = std::ranges::count_if(std::views::iota(0, dispatch.slot),
                                                   [&](int slot) { return task.kernel_in(slot) >= 0; });
  const size_t index = static_cast<size_t>(dispatch.block) * task.cores_per_block() + earlier_slots;
  end(number, dispatch.start + task.durations_us[index % task.durations_us.size()]);
}

void CoreArray::end(int number, double end_us) {
  CoreDispatch& dispatch = run_.dispatches[number];
  CoreState& core = cores_[dispatch.core];
  dispatch.end = std::max(end_us, dispatch.start);
  core.executing = false;
  core.free_us = dispatch.end + between_tasks_us_;
  if (dispatch.previous < 0 && run_.profiler.collectors[CollectorKind::Swimlane])
    core.free_us += chip_.profiler.first_core_record_us;
  on_signal_(dispatch.core, dispatch.end + chip_.aicpu.to_aicpu_us);
  if (core.waiting >= 0) begin(std::exchange(core.waiting, -1));
}

std::optional<TaskFinding> CoreArray::deadlock() const {
  return kernels_ ? kernels_->deadlock() : std::nullopt;
}

Timing CoreArray::usage() const {
  return kernels_ ? kernels_->usage() : Timing{.clock_mhz = chip_.clock_mhz};
}

}  // namespace ptolab
