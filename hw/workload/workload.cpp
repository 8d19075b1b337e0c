#include "hw/workload/workload.h"

#include "compiler/passes/compile.h"
#include "compiler/text/printer.h"
#include "hw/simulated/simulator.h"
#include "hw/workload/compiled_workload.h"
#include "hw/workload/graph_workload.h"
#include "support/hash.h"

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

  Arguments complete(const RunRequest& given, std::optional<uint64_t> seed) override {
    if (!seed) return given.arguments;
    return source_.locating_errors(
        [&] { return seeded_arguments(source_.kernel, source_.chip, given, *seed); });
  }

  std::vector<KernelKnobs> knobs() override { return {}; }
  std::optional<double> estimate_us(int, const KnobSettings&) override { return std::nullopt; }

  Build build(const BuildOptions& options) override {
    require_target_stage(source_.path, options);
    Compiled compiled = source_.locating_errors(
        [&] { return compile(source_.kernel, source_.chip, options.compile, work_factor_); });
    const std::string printed = print_module(to_module(compiled.kernel));
    const StageRecord record = seal(Stage::Target, target_passes(),
                                    effective(options.compile, compiled.choices), source_hash(), printed);
    const int blocks = options.blocks.value_or(source_.blocks.value_or(1));
    return {single_task_graph(std::move(compiled), blocks, source_.path, source_.text),
            {},
            record.hash,
            {record},
            options.dump ? printed : "",
            1};
  }

 private:
  RecordedOptions effective(const CompileOptions& options, const Choices& choices) const {
    RecordedOptions all = target_options(source_.chip, options, choices);
    if (choices.memory != MemoryMode::Keep && has_assignments(source_.kernel))
      all["disregards_tassign"] = "true";
    return all;
  }

  /// Of the IR, which comments and line endings do not change.
  const std::string& source_hash() {
    if (source_hash_.empty()) source_hash_ = hash_of(print_module(to_module(source_.kernel)));
    return source_hash_;
  }

  KernelSource source_;
  std::vector<GraphParameter> parameters_;
  double work_factor_;
  std::string source_hash_;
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

}  // namespace ptolab
