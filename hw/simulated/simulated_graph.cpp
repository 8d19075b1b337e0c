#include "hw/simulated/simulated_graph.h"

#include "hw/device/graph_arguments.h"
#include "sim/interpreter/data_flow.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// The whole of a parameter, as a task's argument.
TaskArgument view_of(const GraphParameter& parameter, const Argument& argument,
                     const DimensionValues& dimensions) {
  std::vector<int64_t> shape = parameter.shape   ? shape_of(parameter, dimensions)
                               : argument.tensor ? argument.tensor->shape
                                                 : std::vector<int64_t>{0};
  for (; shape.size() > TaskArgument::kMostDimensions; shape.erase(shape.begin())) shape[1] *= shape[0];
  TaskArgument view{.rank = static_cast<uint8_t>(shape.size()),
                    .type = std::string(runtime_type_of(parameter.type.element))};
  for (int64_t d = view.rank - 1, stride = 1; d >= 0; stride *= shape[d--]) {
    view.shape[d] = shape[d];
    view.strides[d] = stride;
  }
  return view;
}

/// Each program of the kernel gets the next id.
std::array<int, 3> name_kernels(const Executable& executable, RuntimeGraph& graph) {
  std::array<int, 3> ids{-1, -1, -1};
  for (const Program& program : executable.kernel.programs) {
    const int id = static_cast<int>(graph.kernel_names.size());
    graph.kernel_names[id] = program.function.name;
    if (program.core == CoreKind::Cube)
      ids[0] = id;
    else
      std::fill_n(ids.begin() + 1, std::min(executable.vector_cores, kVectorCoresPerBlock), id);
  }
  return ids;
}

}  // namespace

SimulatedGraph::SimulatedGraph(const TaskGraph& source, const Chip& chip, const RunRequest& request)
    : needs_earlier_values(tasks_steered_by_earlier_ones(source)) {
  constexpr int64_t kAlignment = 1024;
  graph.launched = true;
  const DimensionValues dimensions = dimensions_of(source.parameters, request.arguments);
  std::vector<TaskArgument> views(source.parameters.size());
  uint64_t address = kAlignment;
  for (size_t i = 0; i < views.size(); ++i) {
    const GraphParameter& parameter = source.parameters[i];
    if (parameter.type.kind != TypeKind::Pointer) continue;
    views[i] = view_of(parameter, request.arguments[i], dimensions);
    views[i].tensor = static_cast<int>(graph.tensors.size());
    graph.tensors.push_back({i + 1, address, 0, views[i].elements(), views[i].type});
    address += round_up(views[i].elements() * size_of(parameter.type.element) + 1, kAlignment);
  }

  for (const Task& task : source.tasks) {
    const int number = static_cast<int>(graph.tasks.size());
    const Executable& executable = executables.emplace_back(task.compiled.kernel, chip);
    RuntimeTask submitted{
        .id = graph.tasks.size(),
        .kernels = name_kernels(executable, graph),
        .blocks = task.blocks,
        .manual = true,
        .sync_start = executable.couples_blocks,
        .further_vector_cores = std::max(executable.vector_cores - kVectorCoresPerBlock, 0)};
    TaskKernel kernel{.executable = &executable,
                      .ideal = task.compiled.choices.sync == SyncMode::Ideal,
                      .path = task.path,
                      .text = task.text};
    for (size_t i = 0; i < task.parameters.size(); ++i) {
      const int parameter = task.parameters[i];
      kernel.arguments.push_back(request.arguments[parameter]);
      kernel.places.push_back({views[parameter].tensor});
      if (views[parameter].tensor < 0) continue;
      submitted.arguments.push_back(views[parameter]);
      submitted.arguments.back().tag = !executable.written[i] ? ArgumentTag::Input
                                       : std::ranges::count(task.reads, parameter) > 0
                                           ? ArgumentTag::InOut
                                           : ArgumentTag::OutputExisting;
    }
    for (const int earlier : task.after) {
      if (earlier < 0 || earlier >= number)
        fail("task {} waits for task {}, which is not an earlier one", number, earlier);
      graph.edges.push_back({earlier, number});
    }
    graph.tasks.push_back(std::move(submitted));
    kernels.push_back(std::move(kernel));
  }
}

}  // namespace ptolab
