#include "hw/simulated/simulator.h"

#include "hw/capture/capture.h"
#include "hw/device/graph_arguments.h"
#include "hw/device/guesses.h"
#include "hw/simulated/simulated_graph.h"
#include "hw/simulated/stream_run.h"
#include "models/registry.h"
#include "sim/aicpu/dependence_checker.h"
#include "sim/run/kernel_launch.h"

namespace ptolab {
namespace {

ExecuteOptions execute_options(const Compiled& compiled, const RunRequest& request) {
  if (request.blocks < 1 || request.blocks > request.limits.blocks)
    fail("--blocks must be from 1 to {} (--max-blocks), but is {}", request.limits.blocks, request.blocks);
  return {.blocks = request.blocks,
          .check = request.check,
          .ideal = compiled.choices.sync == SyncMode::Ideal,
          .outputs = request.outputs,
          .limits = request.limits,
          .stale_byte = request.stale_byte};
}

void take_record(const RunRecord& record, const Executable& executable, const Arguments& arguments,
                 RunResult& result) {
  result.guessed = guesses_in_time(record, executable.kernel, arguments);
  for (Finding finding : record.log.findings()) {
    const Taint causes = finding.provisional ? record.influential() : record.control_taint;
    if (const std::string values = describe_made_up(executable.kernel, arguments, causes); !values.empty())
      finding.message += fmt::format(" (with the made-up {})", values);
    // Without the checker, a run that is still defined keeps its time.
    (result.checked || finding.kind != FaultKind::Flag ? result.findings : result.warnings)
        .push_back(finding);
  }
  if (result.checked) std::ranges::copy(record.warnings.findings(), std::back_inserter(result.warnings));
  result.instructions = record.tile_instructions;
  std::tie(result.tile_ops, result.tile_ops_executed) = tile_op_coverage(executable, record.outcomes);
  result.could_work = has_work(executable);
  result.worked = did_work(executable, record);
  result.read_global = record.read_global;
  result.wrote_global = record.wrote_global;
}

RunResult evaluate(const Executable& executable, const Arguments& arguments, const ExecuteOptions& options) {
  RunResult result{.checked = options.check};
  Execution execution = execute(executable, arguments, options);
  take_record(execution.record, executable, arguments, result);
  if (!result.findings.empty()) return result;
  result.outputs = std::move(execution.outputs);
  for (size_t i = 0; i < options.outputs.size(); ++i)
    result.guessed_in_output[options.outputs[i]] = guesses_among(execution.output_taints[i], arguments);
  return result;
}

/// Evaluates a graph's tasks in their order, and leaves each the data that its timing depends on.
class GraphEvaluator final : public Device {
 public:
  explicit GraphEvaluator(SimulatedGraph& simulated) : simulated_(simulated) {}

  using Device::run_tasks;

 private:
  RunResult run(const Compiled& compiled, const Chip&, const RunRequest& request) override {
    const size_t task = next_task_++;
    if (simulated_.needs_earlier_values[task]) simulated_.kernels[task].arguments = request.arguments;
    return evaluate(simulated_.executables[task], request.arguments, execute_options(compiled, request));
  }

  SimulatedGraph& simulated_;
  size_t next_task_ = 0;
};

/// A result's findings are all in one task's text.
void take_findings(const GraphRun& run, RunResult& result) {
  result.faulty_task = run.findings.front().task;
  for (const auto& [task, finding] : run.findings)
    if (task == result.faulty_task) result.findings.push_back(finding);
  result.outputs.clear();
}

/// The pass without time, if anything needs it. Otherwise the timed one fills `records`, one for each task.
RunResult evaluate_first(const TaskGraph& graph, const Chip& chip, const RunRequest& request,
                         SimulatedGraph& simulated, std::vector<RunRecord>& records) {
  const bool with_values = std::ranges::count(simulated.needs_earlier_values, true) > 0;
  if (request.check || with_values || !request.outputs.empty())
    return GraphEvaluator(simulated).run_tasks(graph, chip, request);
  records.resize(graph.tasks.size());
  for (size_t i = 0; i < records.size(); ++i) simulated.kernels[i].record = &records[i];
  return {};
}

/// Stops at the first task that makes the result void.
void take_records(const TaskGraph& graph, const RunRequest& request, const SimulatedGraph& simulated,
                  const std::vector<RunRecord>& records, RunResult& result) {
  for (size_t i = 0; i < records.size() && !result.is_void(); ++i) {
    RunResult part;
    const Task& task = graph.tasks[i];
    take_record(records[i], simulated.executables[i], task_request(task, request, {}).arguments, part);
    add_counts(part, result);
    for (const int parameter : part.guessed) result.guessed.insert(task.parameters[parameter]);
    result.findings = std::move(part.findings);
    if (result.is_void()) result.faulty_task = static_cast<int>(i);
  }
}

RunResult run_on_model(const TaskGraph& graph, const Chip& chip, const RunRequest& request,
                       SimulatedGraph& simulated) {
  std::vector<RunRecord> records;
  RunResult result = evaluate_first(graph, chip, request, simulated, records);
  if (result.is_void()) return result;

  const GraphRequest how{request.aicpu ? *request.aicpu : AicpuOptions{}, request.timing, request.check, true,
                         request.limits};
  auto run =
      std::make_shared<GraphRun>(run_on_aicpu(chip, std::move(simulated.graph), simulated.kernels, how));
  if (!run->findings.empty()) {
    take_findings(*run, result);
    return result;
  }
  take_records(graph, request, simulated, records, result);
  if (result.is_void()) return result;
  if (!how.aicpu.capture_folder.empty()) write_capture(*run, chip, how.aicpu.capture_folder);
  result.timing = run->timing;
  result.graph_run = std::move(run);
  return result;
}

/// A stream orders all its kernels, so no dependence can be missing.
RunResult run_in_stream(const TaskGraph& graph, const Chip& chip, const RunRequest& request) {
  if (request.aicpu)
    fail(
        "--launch stream runs kernels without the AICPU's scheduler, so it goes with none of --threads, "
        "--policy, --runtime, --profile and --capture");
  SimulatedGraph simulated(graph, chip, request);
  std::vector<RunRecord> records;
  RunResult result = evaluate_first(graph, chip, request, simulated, records);
  if (result.is_void()) return result;

  std::vector<Timing> launches = time_stream(graph, chip, request, simulated.kernels);
  records.resize(std::min(records.size(), launches.size()));
  take_records(graph, request, simulated, records, result);
  if (result.is_void()) return result;
  if (const Timing& last = launches.back(); !last.deadlock.empty()) {
    result.findings.push_back({FaultKind::Deadlock, last.deadlock, last.deadlock_at});
    result.faulty_task = static_cast<int>(launches.size()) - 1;
    result.outputs.clear();
    return result;
  }
  result.timing = total_of(graph, launches);
  for (double now_us = 0; const Timing& launch : launches) {
    result.task_spans.emplace_back(now_us, now_us + launch.time_us);
    now_us += launch.time_us;
  }
  result.stream = std::move(launches);
  return result;
}

}  // namespace

RunResult Evaluator::run(const Compiled& compiled, const Chip& chip, const RunRequest& request) {
  return evaluate(Executable(compiled.kernel, chip), request.arguments, execute_options(compiled, request));
}

RunResult starting_contents(const Compiled& compiled, const Chip& chip, const RunRequest& request) {
  ExecuteOptions options = execute_options(compiled, request);
  options.starting_contents = true;
  return evaluate(Executable(compiled.kernel, chip), request.arguments, options);
}

RunResult Simulator::run(const Compiled& compiled, const Chip& chip, const RunRequest& request) {
  const Executable executable(compiled.kernel, chip);
  const ExecuteOptions options = execute_options(compiled, request);
  RunResult result{.checked = request.check};
  const bool executes_first = request.check || !request.outputs.empty();
  if (executes_first) result = evaluate(executable, request.arguments, options);
  if (result.is_void()) return result;
  RunRecord record;
  Timing timing = simulate(
      chip, [&] { return launch_kernel(executable, request.arguments, options, &record); }, request.timing);
  if (!executes_first) take_record(record, executable, request.arguments, result);
  if (result.is_void()) return result;
  if (timing.deadlock.empty()) {
    result.timing = std::move(timing);
  } else {
    result.findings.push_back({FaultKind::Deadlock, timing.deadlock, timing.deadlock_at});
    result.outputs.clear();
  }
  return result;
}

RunResult Simulator::run_tasks(const TaskGraph& graph, const Chip& chip, const RunRequest& request) {
  if (request.timing.launch == LaunchMode::Stream) return run_in_stream(graph, chip, request);
  if (request.aicpu || !make_models(request.timing.model, chip, 1).formula) {
    SimulatedGraph simulated(graph, chip, request);
    return run_on_model(graph, chip, request, simulated);
  }
  // A formula knows one launch at a time, so the times are added.
  if (request.check)
    if (RunResult checked = check_dependences(graph, chip, request); !checked.findings.empty())
      return checked;
  return Device::run_tasks(graph, chip, request);
}

RunResult check_dependences(const TaskGraph& graph, const Chip& chip, const RunRequest& request) {
  if (graph.tasks.size() < 2) return {};
  SimulatedGraph simulated(graph, chip, request);
  const TaskLinks links(simulated.graph);
  if (!DependenceChecker(simulated.graph, links, simulated.kernels).follows_a_buffer()) return {};
  // A missing dependence is one for any arguments, so stand-ins will do. Other faults may be their doing.
  RunRequest any{.arguments = request.arguments, .limits = request.limits};
  for (Argument& argument : any.arguments) argument.seeded = !argument.given;
  RunResult result = run_on_model(graph, chip, any, simulated);
  std::erase_if(result.findings, [](const Finding& finding) {
    return finding.kind == FaultKind::Bounds || finding.kind == FaultKind::Illegal;
  });
  return result;
}

Exploration check_kernel(const Compiled& compiled, const Chip& chip, const RunRequest& request,
                         bool any_launch) {
  return explore(Executable(compiled.kernel, chip), request.arguments, execute_options(compiled, request),
                 any_launch);
}

Arguments seeded_arguments(const Kernel& kernel, const Chip& chip, const RunRequest& request, uint64_t seed) {
  const bool misplaced =
      std::any_of(kernel.programs.begin(), kernel.programs.end(),
                  [&](const Program& program) { return find_misplaced_tile(program, chip).has_value(); });
  const MemoryMode memory = has_addresses(kernel) && !misplaced ? MemoryMode::Keep : MemoryMode::Compact;
  const Compiled plain = compile(kernel, chip, {SyncMode::Barrier, memory, 1, true});
  return make_up_arguments(Executable(plain.kernel, chip), request.arguments, seed,
                           execute_options(plain, request));
}

}  // namespace ptolab
