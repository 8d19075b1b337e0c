#include "hw/simulator.h"

#include "sim/kernel_launch.h"

namespace ptolab {
namespace {

ExecuteOptions execute_options(const Compiled& compiled, const RunRequest& request) {
  if (request.blocks < 1 || request.blocks > request.limits.blocks)
    fail("--blocks must be from 1 to {} (--max-blocks), but is {}", request.limits.blocks, request.blocks);
  return {request.blocks, request.check, compiled.choices.sync == SyncMode::Ideal, request.outputs,
          request.limits};
}

/// Whether a made-up value left out a loop or one side of a branch, and with it perhaps a write.
bool skipped_code_by_assumption(const RunRecord& record, const Executable& executable) {
  return std::any_of(executable.ops.begin(), executable.ops.end(), [&](const DecodedOp& decoded) {
    const uint8_t outcomes = record.outcomes[decoded.index];
    return (outcomes & kOpenOutcome) != 0 && (decoded.op().code() == OpCode::If || (outcomes & 1) != 0);
  });
}

void take_record(const RunRecord& record, const Executable& executable, RunResult& result) {
  const bool skipped_code = skipped_code_by_assumption(record, executable);
  for (const Finding& finding : record.log.findings()) {
    const bool excused = finding.provisional || (finding.kind == FaultKind::Uninitialised && skipped_code);
    const bool counts = finding.kind == FaultKind::Deadlock || (result.checked && !excused);
    (counts ? result.findings : result.warnings).push_back(finding);
  }
  result.instructions = record.tile_instructions;
  std::tie(result.tile_ops, result.tile_ops_executed) = tile_op_coverage(executable, record.outcomes);
  result.read_global = record.read_global;
  result.wrote_global = record.wrote_global;
}

RunResult evaluate(const Executable& executable, const Arguments& arguments, const ExecuteOptions& options) {
  RunResult result{.checked = options.check};
  Execution execution = execute(executable, arguments, options);
  take_record(execution.record, executable, result);
  if (result.findings.empty()) result.outputs = std::move(execution.outputs);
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
  if (!result.findings.empty()) return result;
  RunRecord record;
  Timing timing = simulate(
      chip, [&] { return launch_kernel(executable, request.arguments, options, &record); }, request.timing);
  if (!executes_first) take_record(record, executable, result);
  if (timing.deadlock.empty()) {
    result.timing = std::move(timing);
  } else {
    result.findings.push_back({FaultKind::Deadlock, timing.deadlock, timing.deadlock_line});
    result.outputs.clear();
  }
  return result;
}

Exploration check_kernel(const Compiled& compiled, const Chip& chip, const RunRequest& request) {
  return explore(Executable(compiled.kernel, chip), request.arguments, execute_options(compiled, request));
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
