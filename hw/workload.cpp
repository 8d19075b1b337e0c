#include "hw/workload.h"

#include "compiler/text/printer.h"
#include "hw/simulator.h"
#include "support/hash.h"

namespace ptolab {
namespace {

class KernelWorkload final : public Workload {
 public:
  explicit KernelWorkload(KernelSource source)
      : source_(std::move(source)), parameters_(graph_parameters_of(source_.kernel)) {}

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
    if (!options.settings.empty())
      fail("{} is tiled already, so it has no knob '{}' to set", source_.path,
           options.settings.begin()->first);
    Compiled compiled =
        source_.locating_errors([&] { return compile(source_.kernel, source_.chip, options.compile); });
    const std::string hash = hash_of(print_module(to_module(compiled.kernel)));
    return {single_task_graph(std::move(compiled), options.blocks.value_or(1), source_.path, source_.text),
            {},
            hash};
  }

 private:
  KernelSource source_;
  std::vector<GraphParameter> parameters_;
};

}  // namespace

std::unique_ptr<Workload> make_workload(KernelSource source, const WorkloadOptions& options) {
  if (!options.dimensions.empty())
    fail("--dim is for ONNX graphs; give the sizes of {} with --arg", source.path);
  return std::make_unique<KernelWorkload>(std::move(source));
}

std::unique_ptr<Workload> load_workload(const std::string& path, const WorkloadOptions& options) {
  return make_workload(load_kernel(path, options.source), options);
}

}  // namespace ptolab
