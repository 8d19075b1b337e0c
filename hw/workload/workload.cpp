#include "hw/workload/workload.h"

#include "compiler/driver/record_files.h"
#include "compiler/driver/tiled_compilation.h"
#include "hw/simulated/simulator.h"
#include "hw/workload/compiled_workload.h"
#include "hw/workload/onnx_workload.h"

namespace ptolab {
namespace {

class KernelWorkload final : public Workload {
 public:
  KernelWorkload(KernelSource source, double work_factor)
      : source_(std::move(source)),
        parameters_(graph_parameters_of(source_.kernel)),
        work_factor_(work_factor) {}

  const std::string& path() const override { return source_.path; }
  const Chip& chip() const override { return source_.chip; }
  const KernelSource* kernel_source() const override { return &source_; }
  const std::vector<GraphParameter>& parameters() const override { return parameters_; }

  Arguments complete(const RunRequest& given, std::optional<uint64_t> seed) const override {
    if (!seed) return given.arguments;
    return source_.locating_errors(
        [&] { return seeded_arguments(source_.kernel, source_.chip, given, *seed); });
  }

  std::unique_ptr<Compilation> compilation(const Arguments&) const override {
    return compilation_of(source_, work_factor_);
  }

 private:
  KernelSource source_;
  std::vector<GraphParameter> parameters_;
  double work_factor_;
};

}  // namespace

std::unique_ptr<Workload> make_workload(KernelSource source, const WorkloadOptions& options) {
  if (!options.dimensions.empty())
    fail("--dim is for ONNX graphs; give the sizes of {} with --arg", source.path);
  return std::make_unique<KernelWorkload>(std::move(source), options.work_factor);
}

std::unique_ptr<Workload> load_workload(const Input& file, const WorkloadOptions& options) {
  if (is_graph_file(file.path)) return load_graph_workload(file, options);
  ModuleSource source = load_module(file, options.source);
  if (source.carries_graph() && options.source.entry.empty())
    return make_compiled_workload(std::move(source), options);
  return make_workload(kernel_of(std::move(source), options.source), options);
}

Reproduction reproduce(const std::string& path, const Input& source, WorkloadOptions options,
                       std::optional<Stage> dump) {
  RecordedCompile recorded(path, std::move(options));
  const auto load = [&] {
    return load_workload(source.path.empty() ? Input(recorded.source()) : source, recorded.options());
  };
  std::unique_ptr<Workload> workload = load();
  Chip named = workload->chip();
  if (recorded.restore_values(named)) workload = load();
  Build build = recorded.rebuild(*workload->compilation(), workload->chip(), dump);
  return {std::move(workload), std::move(build), recorded.emit(), std::move(named)};
}

}  // namespace ptolab
