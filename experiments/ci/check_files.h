// Checking many kernels and graphs, and the reports that CI services read.
#pragma once

#include "experiments/ci/settings.h"
#include "hw/device/device.h"
#include "sim/explore/explore.h"
#include "support/input.h"

namespace ptolab {

struct TaskVerdict : Exploration {
  std::vector<WaivedFinding> waived;
};

/// One for each task. `request` has the graph's arguments. For `any_launch`, see explore().
std::vector<TaskVerdict> check_graph(const TaskGraph& graph, const Chip& chip, RunRequest request,
                                     bool any_launch = false, const KernelSettings& settings = {});

/// How much of a file, or of several, the checker saw.
struct Coverage {
  int tile_ops = 0;
  int tile_ops_executed = 0;
  size_t paths = 0;
  bool budget_spent = false;

  void add(const Exploration& exploration);
};

/// The .pto, .onnx and .onnxtxt files under a folder, and the C++ files that define kernels, in order of
/// name.
std::vector<std::string> kernels_under(const std::string& folder);
/// The file itself, or those of a folder. Throws InputError if it has none.
std::vector<Input> kernel_files_in(const std::string& path);

/// A finding, or what kept a file from being checked.
struct CheckProblem {
  std::string rule;  ///< A fault's kind, or "input".
  std::string message;
  /// In the checked file, unless it has an origin. Line 0 if it has no such place, as a graph has not.
  Location where;
  Location other;  ///< Of the earlier op, where two are involved.
  std::string rendered;
  std::string waived_because;
};

struct CheckedFile {
  std::string path;
  std::string summary;  ///< What was checked, for which chip, with which choices, and how much of it.
  Coverage coverage;
  double seconds = 0;
  bool refused = false;
  std::vector<CheckProblem> problems;
  std::vector<CheckProblem> warnings;
  std::vector<CheckProblem> waived;

  void add(const Task& task, const TaskVerdict& verdict);
  void refuse(const InputError& error);
};

/// The error as it is printed, with the file's name.
std::string refusal_of(const std::string& path, const InputError& error);

/// A test case for each file: a failure if it is faulty, an error if it was refused.
std::string to_junit(const std::vector<CheckedFile>& files, const std::vector<InputError>& unused_waivers);
/// SARIF 2.1.0.
std::string to_sarif(const std::vector<CheckedFile>& files, const std::vector<InputError>& unused_waivers,
                     std::string_view tool_version);

/// The finding as a diagnostic that quotes its line of the task's text.
InputError diagnostic_of(const Task& task, const Finding& finding);

}  // namespace ptolab
