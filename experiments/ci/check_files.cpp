#include "experiments/ci/check_files.h"

#include <strings.h>

#include <algorithm>
#include <filesystem>

#include "compiler/cpp/cpp_files.h"
#include "compiler/driver/kernel_source.h"
#include "hw/device/graph_arguments.h"
#include "hw/simulated/simulator.h"
#include "sim/interpreter/data_flow.h"
#include "support/progress_log.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

/// What shows only when the tasks run together: missing dependences, and indices that one computes for
/// another.
RunResult check_across_tasks(const TaskGraph& graph, const Chip& chip, const RunRequest& request) {
  if (std::ranges::count(tasks_steered_by_earlier_ones(graph), true) > 0)
    if (RunResult evaluated = Evaluator().run_tasks(graph, chip, request);
        !evaluated.findings.empty() && evaluated.guessed.empty())
      return evaluated;
  return check_dependences(graph, chip, request);
}

CheckProblem problem_of(const std::string& path, const Task& task, const Finding& finding,
                        std::string_view severity) {
  const InputError diagnostic = diagnostic_of(task, finding);
  CheckProblem problem{
      std::string(kFaultKindNames[finding.kind]), finding.message, {}, {}, diagnostic.render(severity)};
  if (task.path == path || finding.where.origin != nullptr) {
    problem.where = diagnostic.location;
    problem.other = finding.other;
  } else {
    problem.message = fmt::format("line {} of {}: {}", finding.where.line, task.path, finding.message);
  }
  return problem;
}

}  // namespace

std::vector<TaskVerdict> check_graph(const TaskGraph& graph, const Chip& chip, RunRequest request,
                                     bool any_launch, const KernelSettings& settings) {
  request.arguments = with_constants(graph, without_idle_weights(graph, request));
  std::vector<TaskVerdict> verdicts;
  verdicts.reserve(graph.tasks.size());
  for (const Task& task : graph.tasks) {
    ProgressLog::note(verdicts.size(), graph.tasks.size(), "checking");
    verdicts.push_back({locating_errors(task, [&] {
      return check_kernel(task.compiled, chip, task_request(task, request, {}), any_launch);
    })});
    verdicts.back().waived = settings.waive(verdicts.back().findings);
  }
  if (std::ranges::all_of(verdicts, [](const TaskVerdict& task) { return task.findings.empty(); })) {
    RunResult across = check_across_tasks(graph, chip, request);
    TaskVerdict& blamed = verdicts[across.faulty_task];
    std::ranges::move(settings.waive(across.findings), std::back_inserter(blamed.waived));
    blamed.findings = std::move(across.findings);
  }
  return verdicts;
}

std::vector<std::string> kernels_under(const std::string& folder) {
  std::vector<std::string> found;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    const fs::directory_entry& entry = *at;
    const bool is_kernel = strcasecmp(entry.path().extension().c_str(), ".pto") == 0;
    if (!entry.is_directory() &&
        (is_kernel || is_graph_file(entry.path()) || is_cpp_kernel_file(entry.path())))
      found.push_back(entry.path().lexically_normal().string());
  }
  if (error) fail("cannot read the folder {}: {}", folder, error.message());
  std::ranges::sort(found);
  return found;
}

std::vector<Input> kernel_files_in(const std::string& path) {
  if (std::error_code ignored; !fs::is_directory(path, ignored)) return {Input(path)};
  const std::vector<std::string> found = kernels_under(path);
  if (found.empty())
    fail("there is no .pto, .onnx or .onnxtxt file under {}, and no C++ file that defines a PTO kernel",
         path);
  return {found.begin(), found.end()};
}

InputError diagnostic_of(const Task& task, const Finding& finding) {
  Location where = finding.where;
  if (where.origin == nullptr) {
    const size_t indent = line_of(task.text, where.line).find_first_not_of(" \t");
    where.column = indent == std::string_view::npos ? 1 : static_cast<int>(indent) + 1;
  }
  InputError diagnostic(fmt::format("{}: {}", kFaultKindNames[finding.kind], finding.message), where);
  diagnostic.attach(task.path, task.text);
  return diagnostic;
}

void Coverage::add(const Exploration& exploration) {
  tile_ops += exploration.tile_ops;
  tile_ops_executed += exploration.tile_ops_executed;
  paths += exploration.paths.size();
  budget_spent = budget_spent || exploration.budget_spent;
}

void CheckedFile::add(const Task& task, const TaskVerdict& verdict) {
  coverage.add(verdict);
  for (const Finding& finding : verdict.findings)
    problems.push_back(problem_of(path, task, finding, "error"));
  for (const Finding& finding : verdict.warnings)
    warnings.push_back(problem_of(path, task, finding, "warning"));
  for (const auto& [finding, waiver] : verdict.waived)
    waived.emplace_back(problem_of(path, task, finding, "waived")).waived_because = waiver->reason;
}

void CheckedFile::refuse(const InputError& error) {
  refused = true;
  const bool has_place = error.file == path || error.location.origin != nullptr;
  problems.push_back(
      {"input", error.what(), has_place ? error.location : Location{}, {}, refusal_of(path, error)});
}

std::string refusal_of(const std::string& path, const InputError& error) {
  const std::string rendered = error.render();
  return rendered.find(path) != std::string::npos ? rendered
                                                  : fmt::format("{}: error: {}\n", path, error.what());
}

}  // namespace ptolab
