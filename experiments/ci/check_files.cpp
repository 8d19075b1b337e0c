#include "experiments/ci/check_files.h"

#include <algorithm>
#include <filesystem>

#include "hw/graph_arguments.h"
#include "hw/simulator.h"

namespace ptolab {

std::vector<Exploration> check_graph(const TaskGraph& graph, const Chip& chip, RunRequest request) {
  request.arguments = with_constants(graph, std::move(request.arguments));
  std::vector<Exploration> explorations;
  for (const Task& task : graph.tasks) {
    try {
      explorations.push_back(check_kernel(task.compiled, chip, task_request(task, request, {})));
    } catch (InputError& error) {
      if (error.location.line > 0) error.attach(task.path, task.text);
      throw;
    }
  }
  if (std::ranges::all_of(explorations, [](const Exploration& task) { return task.findings.empty(); })) {
    RunResult across = check_dependences(graph, chip, request);
    explorations[across.faulty_task].findings = std::move(across.findings);
  }
  return explorations;
}

std::vector<std::string> kernel_files_in(const std::vector<std::string>& paths) {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (std::error_code ignored; !fs::is_directory(path, ignored)) {
      files.push_back(path);
      continue;
    }
    std::vector<std::string> found;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
      const fs::path ending = entry.path().extension();
      if (!entry.is_directory() && (ending == ".pto" || ending == ".onnx" || ending == ".onnxtxt"))
        found.push_back(entry.path().lexically_normal().string());
    }
    if (found.empty()) fail("there is no .pto, .onnx or .onnxtxt file under {}", path);
    std::ranges::sort(found);
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

InputError diagnostic_of(const Task& task, const Finding& finding) {
  const size_t indent = line_of(task.text, finding.line).find_first_not_of(" \t");
  InputError diagnostic(fmt::format("{}: {}", kFaultKindNames[finding.kind], finding.message),
                        {finding.line, indent == std::string_view::npos ? 1 : static_cast<int>(indent) + 1});
  diagnostic.attach(task.path, task.text);
  return diagnostic;
}

void CheckedFile::add(const Task& task, const Finding& finding) {
  const InputError diagnostic = diagnostic_of(task, finding);
  CheckProblem problem{
      std::string(kFaultKindNames[finding.kind]), finding.message, {}, 0, diagnostic.render()};
  if (task.path == path) {
    problem.where = diagnostic.location;
    problem.other_line = finding.other_line;
  } else {
    problem.message = fmt::format("line {} of {}: {}", finding.line, task.path, finding.message);
  }
  problems.push_back(std::move(problem));
}

void CheckedFile::refuse(const InputError& error) {
  refused = true;
  const bool is_here = error.file == path;
  std::string rendered = error.render();
  if (rendered.find(path) == std::string::npos) rendered = fmt::format("{}: error: {}\n", path, error.what());
  problems.push_back({"input", error.what(), is_here ? error.location : Location{}, 0, std::move(rendered)});
}

}  // namespace ptolab
