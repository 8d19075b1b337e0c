// What the compiler produces: kernels to launch, over one list of parameters.
#pragma once

#include <memory>

#include "compiler/ir/cpp_spelling.h"
#include "compiler/ir/extent.h"
#include "compiler/passes/compile.h"

namespace ptolab {

namespace graphs {
struct IndexUse;
}

enum class ParameterRole : uint8_t {
  Input,
  Output,
  Pointer,    ///< Of a .pto kernel, which states neither direction nor shape.
  Scalar,     ///< Of a .pto kernel.
  Dimension,  ///< An index: the value of the symbol of that name.
  Constant,   ///< The graph supplies the contents.
  Workspace,  ///< Scratch memory in GM, which may hold anything at the start.
};
inline constexpr EnumNames<ParameterRole, 7> kParameterRoleNames{
    {{"input", "output", "pointer", "scalar", "dimension", "constant", "workspace"}}};

struct GraphParameter {
  std::string name;  ///< As the user wrote it, so not always an identifier.
  Type type;         ///< A pointer or a scalar.
  ParameterRole role = ParameterRole::Input;
  std::optional<Extents>
      shape;                ///< Dense and row-major. Absent for scalars and the pointers of a .pto kernel.
  bool is_boolean = false;  ///< ONNX's bool, which kernels see as ui8 zeros and ones.
  std::shared_ptr<const std::string> contents;  ///< A constant's bytes.
  int64_t index_limit =
      0;  ///< If an input is used as indices: the length of the shortest axis that it indexes.
  /// Of an output: the input that already lies in its leading block when the first task starts. No task
  /// reads that input's own buffer.
  std::optional<int> continues;
};

/// Whether a user gives or takes it, which holds for neither a constant nor the workspace.
inline bool is_users(const GraphParameter& parameter) { return parameter.role < ParameterRole::Constant; }

struct Task {
  Compiled compiled;
  int blocks = 1;
  std::vector<int> parameters;  ///< For each of the kernel's parameters, its place among the graph's.
  std::vector<int> reads;       ///< The graph's parameters that it may read,
  std::vector<int> writes;      ///< and those that it may write.
  std::vector<int> after;       ///< The earlier tasks that must finish first.
  std::string path;             ///< What messages call the kernel's text,
  std::string text;             ///< to which the lines of its ops refer.
};

struct TaskGraph {
  std::string name;
  /// Inputs, outputs and dimensions come first and do not depend on the schedule; constants and workspace
  /// follow.
  std::vector<GraphParameter> parameters;
  std::vector<Task> tasks;  ///< At least one. Running them in this order is right.
  /// Only for what a compiled file must know of its source: the inputs that are indices, and what --dim
  /// fixed.
  std::shared_ptr<const std::vector<graphs::IndexUse>> index_uses;
  DimensionValues fixed_dimensions;
};

/// The parameters of a .pto kernel, in their order.
std::vector<GraphParameter> graph_parameters_of(const Kernel& kernel);
TaskGraph single_task_graph(Compiled compiled, int blocks, std::string path = {}, std::string text = {});

/// Whether the graph is a .pto kernel, whose launch size is the caller's and whose pointers have no shapes.
bool is_bare_kernel(const TaskGraph& graph);

/// Runs `action`. An InputError that has a line gets the name of the task's text, and that line. One in C++
/// is spelt as C++.
template <class Action>
decltype(auto) locating_errors(const Task& task, Action&& action) {
  try {
    return action();
  } catch (InputError& error) {
    if (error.location.line > 0 && !task.path.empty()) error.attach(task.path, task.text);
    respell(error);
    throw;
  }
}

/// As for one kernel, with the error located in the task's text.
void require_valid_addresses(const TaskGraph& graph, const Chip& chip);

}  // namespace ptolab
