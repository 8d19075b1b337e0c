#include "hw/workload/workload.h"

#include "compiler/driver/record_files.h"
#include "compiler/ir/entry_arguments.h"
#include "hw/simulated/plan_judge.h"
#include "hw/simulated/simulator.h"
#include "hw/workload/compiled_workload.h"
#include "hw/workload/onnx_workload.h"

namespace ptolab {
namespace {

/// Gives each `?` of a view argument the size that its array has.
void take_view_sizes(const Kernel& kernel, Arguments& arguments) {
  for (const Program& program : kernel.programs) {
    for (const DeclaredArgument& declared : program.declared) {
      const auto& [name, type] = program.function.values[declared.value];
      const std::shared_ptr<const Tensor> tensor = arguments[find_parameter(kernel, name)].tensor;
      if (!tensor || type.kind == TypeKind::Tile || tensor->shape.size() != type.shape.size()) continue;
      for (size_t d = 0; d < type.shape.size(); ++d) {
        Argument size{.given = true, .scalar = type.shape[d]};
        if (type.shape[d] == kDynamic) {
          Argument& open = arguments[find_parameter(kernel, size_argument_name(name, d))];
          if (!open.given) open = {.given = true, .scalar = tensor->shape[d]};
          size = open;
        }
        // Other rows than the array's would be a misreading of it.
        if (d > 0 && size.scalar != tensor->shape[d])
          fail("dimension {} of %{} is {}, but that of its array is {}", d, name, size.scalar,
               tensor->shape[d]);
      }
    }
  }
}

/// The runtime's entry reads `shapes[i]` of a tensor, which is that side of its array.
void take_record_shapes(const std::vector<RuntimeWord>& words, Arguments& arguments) {
  for (size_t size = 0; size < words.size(); ++size) {
    const std::optional<int> side = words[size].dimension;
    for (size_t pointer = 0; side && pointer < words.size() && !arguments[size].given; ++pointer)
      if (const auto& tensor = arguments[pointer].tensor;
          tensor && words[pointer].word == words[size].word && *side < std::ssize(tensor->shape))
        arguments[size] = {.given = true, .scalar = tensor->shape[*side]};
  }
}

class KernelWorkload final : public Workload {
 public:
  KernelWorkload(KernelSource source, const WorkloadOptions& options)
      : source_(std::move(source)),
        parameters_(graph_parameters_of(source_.kernel)),
        trial_{
            .launch = options.launch, .limits = options.source.limits, .work_factor = options.work_factor} {}

  const std::string& path() const override { return source_.path; }
  const Chip& chip() const override { return source_.chip; }
  const KernelSource* kernel_source() const override { return &source_; }
  const std::vector<GraphParameter>& parameters() const override { return parameters_; }

  Arguments complete(const RunRequest& given, std::optional<uint64_t> seed) const override {
    RunRequest sized = given;
    take_view_sizes(source_.kernel, sized.arguments);
    if (source_.cpp) take_record_shapes(source_.cpp->kernel.entry.words, sized.arguments);
    if (!seed) return sized.arguments;
    return source_.locating_errors(
        [&] { return seeded_arguments(source_.kernel, source_.chip, sized, *seed); });
  }

  std::unique_ptr<Compilation> compilation(const Arguments& arguments) const override {
    PlanTrial trial = trial_;
    trial.arguments = arguments;
    return judged_compilation_of(source_, std::move(trial));
  }

 private:
  KernelSource source_;
  std::vector<GraphParameter> parameters_;
  PlanTrial trial_;
};

std::unique_ptr<Workload> workload_of(ModuleSource source, const WorkloadOptions& options) {
  if (source.carries_graph() && options.source.entry.empty())
    return make_compiled_workload(std::move(source), options);
  return make_workload(kernel_of(std::move(source), options.source), options);
}

}  // namespace

std::unique_ptr<Workload> make_workload(KernelSource source, const WorkloadOptions& options) {
  if (!options.dimensions.empty())
    fail("--dim is for ONNX graphs; give the sizes of {} with --arg", source.path);
  if (options.dtype) fail("--dtype is for ONNX graphs, but {} is a kernel", source.path);
  if (!options.in_place.empty()) fail("--in-place is for ONNX graphs, but {} is a kernel", source.path);
  return std::make_unique<KernelWorkload>(std::move(source), options);
}

std::unique_ptr<Workload> load_workload(const Input& file, const WorkloadOptions& options) {
  if (is_graph_file(file.path)) return load_graph_workload(file, options);
  return workload_of(load_module(file, options.source), options);
}

std::vector<std::unique_ptr<Workload>> load_workloads(const Input& file, WorkloadOptions options) {
  std::vector<std::unique_ptr<Workload>> workloads;
  if (is_graph_file(file.path) || !options.source.entry.empty()) {
    workloads.push_back(load_workload(file, options));
    return workloads;
  }
  ModuleSource source = load_module(file, options.source);
  const std::vector<std::string> names = kernel_names(source);
  for (const std::string& name : names) {
    if (names.size() > 1) options.source.entry = name;
    workloads.push_back(workload_of(names.size() > 1 ? source : std::exchange(source, {}), options));
  }
  return workloads;
}

Reproduction reproduce(const std::string& path, const Input& source, WorkloadOptions options,
                       std::optional<Stage> dump) {
  RecordedCompile recorded(path, std::move(options));
  const auto load = [&] {
    return load_workload(source.path.empty() ? recorded.source() : source, recorded.options());
  };
  std::unique_ptr<Workload> workload = load();
  Chip named = workload->chip();
  if (recorded.restore_values(named)) workload = load();
  Build build = recorded.rebuild(*workload->compilation(), workload->chip(), dump);
  return {std::move(workload), std::move(build), recorded.emit(), std::move(named)};
}

}  // namespace ptolab
