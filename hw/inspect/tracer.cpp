#include "hw/inspect/tracer.h"

#include "hw/device/graph_arguments.h"
#include "hw/device/guesses.h"
#include "sim/run/execute.h"
#include "sim/run/run_observer.h"

namespace ptolab {
namespace {

/// Numbers the executions of one task's ops.
class TaskObserver final : public RunObserver {
 public:
  TaskObserver(int number, const Task& task, const Arguments& arguments, Tracer& tracer, int64_t& order)
      : number_(number), task_(task), arguments_(arguments), tracer_(tracer), order_(order) {}

  void issued(const ExecutedOp& op, int32_t number, const RunState& run) override {
    Core& core = cores_[number];
    const bool is_counted = run.record.tile_instructions != tile_ops_;
    tile_ops_ = run.record.tile_instructions;
    const bool is_work = op.kind == InstructionKind::Work;
    if (is_counted || (is_work && (op.site != core.site || op.site->op->code() == OpCode::StoreScalar))) {
      core.site = op.site;
      core.latest = {number_, op.site->name, op.site->where, number, core.counts[source_op(*op.site)]++,
                     order_++};
    }
    if (is_work) core.queued[op.pipe].push_back(core.latest);
  }

  void apply(const ExecutedOp& op, int32_t core, RunState& run, ValueEngine& values) override {
    std::deque<OpRun>& queue = cores_[core].queued[op.pipe];
    const TracedOp traced{op, queue.front(), task_, arguments_, run, values};
    tracer_.before(traced);
    values.apply(op, core);
    tracer_.after(traced);
    queue.pop_front();
  }

 private:
  struct Core {
    const Site* site = nullptr;
    OpRun latest;
    std::unordered_map<size_t, int64_t> counts;
    std::map<Pipe, std::deque<OpRun>> queued;
  };

  /// A number that an op shares with its unrolled copies, and with those in other calls of its function.
  size_t source_op(const Site& site) {
    const auto [known, is_new] = by_site_.try_emplace(&site);
    if (is_new)
      known->second =
          by_place_
              .try_emplace({file_of(site.where), site.where.line, site.op->location.column, site.name},
                           by_place_.size())
              .first->second;
    return known->second;
  }

  int number_;
  const Task& task_;
  const Arguments& arguments_;
  Tracer& tracer_;
  int64_t& order_;
  int64_t tile_ops_ = 0;
  std::unordered_map<int32_t, Core> cores_;
  std::unordered_map<const Site*, size_t> by_site_;
  std::map<std::tuple<std::string_view, int, int, std::string_view>, size_t> by_place_;
};

}  // namespace

void trace_run(const InspectedRun& run, Tracer& tracer) {
  const TaskGraph& graph = run.graph;
  RunRequest state = run.request;
  state.arguments = with_constants(graph, std::move(state.arguments));
  const DimensionValues dimensions = dimensions_of(graph.parameters, state.arguments);
  int64_t order = 0;
  for (int number = 0; const Task& task : graph.tasks) {
    const bool is_last = &task == &graph.tasks.back();
    const RunRequest own = task_request(task, state, is_last ? std::vector<int>{} : task.writes);
    // The lineage follows guesses alone.
    Arguments unseeded = own.arguments;
    for (Argument& argument : unseeded) argument.seeded = false;
    TaskObserver observer(number++, task, own.arguments, tracer, order);
    Execution execution = locating_errors(task, [&] {
      return execute(Executable(task.compiled.kernel, run.chip), unseeded,
                     {.blocks = own.blocks,
                      .check = false,
                      .ideal = task.compiled.choices.sync == SyncMode::Ideal,
                      .outputs = own.outputs,
                      .limits = own.limits,
                      .stale_byte = own.stale_byte,
                      .observer = &observer});
    });
    for (size_t i = 0; i < execution.outputs.size(); ++i) {
      const int parameter = task.parameters[own.outputs[i]];
      Tensor& tensor = execution.outputs[i];
      if (graph.parameters[parameter].shape)
        tensor.bytes.resize(stated_bytes(graph.parameters[parameter], dimensions));
      const Taint taint = execution.output_taints[i];
      state.arguments[parameter] = {.given = taint == 0,
                                    .tensor = std::make_shared<Tensor>(std::move(tensor)),
                                    .seeded = guesses_among(taint, own.arguments).empty()};
    }
  }
}

}  // namespace ptolab
