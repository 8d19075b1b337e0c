#include "hw/workload/compiled_workload.h"

#include <algorithm>

#include "compiler/driver/tiled_compilation.h"
#include "hw/workload/carried_graph.h"
#include "hw/workload/graph_inputs.h"
#include "hw/workload/seeded_indices.h"
#include "support/hash.h"

namespace ptolab {
namespace {

class CompiledWorkload final : public Workload {
 public:
  CompiledWorkload(ModuleSource source, const WorkloadOptions& options)
      : source_{source.path, hash_of(source.text), source.chip}, work_factor_(options.work_factor) {
    const TaskGraph& graph = source_.graph = read_carried_graph(std::move(source), options.source.limits);
    std::ranges::copy_if(graph.parameters, std::back_inserter(contract_.signature), is_users);
    contract_.index_uses = *graph.index_uses;
    if (options.dtype) fail("--dtype is for ONNX graphs, but {} is compiled already", path());
    if (!options.in_place.empty()) fail("--in-place is for ONNX graphs, but {} is compiled already", path());
    DimensionValues open = options.dimensions;
    for (const auto& [symbol, value] : graph.fixed_dimensions) {
      const auto given = open.extract(symbol);
      if (given && given.mapped() != value)
        fail("{} was compiled with {} = {}, but --dim has {}", path(), symbol, value, given.mapped());
    }
    for (const auto& [symbol, value] : open) dimensions_[dimension_named(symbol)] = value;
  }

  const std::string& path() const override { return source_.path; }
  const Chip& chip() const override { return source_.chip; }
  const KernelSource* kernel_source() const override { return nullptr; }
  const std::vector<GraphParameter>& parameters() const override { return contract_.signature; }

  Arguments complete(const RunRequest& given, std::optional<uint64_t> seed) const override {
    Arguments arguments = given.arguments;
    arguments.resize(parameters().size());
    for (const auto& [place, value] : dimensions_) {
      if (arguments[place].given && arguments[place].scalar != value)
        fail("{} is {} by --dim, but {} by its argument", parameters()[place].name, value,
             arguments[place].scalar);
      arguments[place] = {.given = true, .scalar = value};
    }
    arguments = complete_inputs(contract_, std::move(arguments), seed);
    if (!seed) return arguments;
    return with_indices_in_bounds(compilation(arguments)->build({}).graph, chip(), arguments, given.limits);
  }

  std::unique_ptr<Compilation> compilation(const Arguments&) const override {
    return compilation_of(source_, work_factor_);
  }

 private:
  size_t dimension_named(const std::string& symbol) const {
    for (size_t i = 0; i < parameters().size(); ++i)
      if (parameters()[i].role == ParameterRole::Dimension && parameters()[i].name == symbol) return i;
    fail("{} has no symbolic dimension '{}'", path(), symbol);
  }

  TiledGraph source_;
  double work_factor_;
  graphs::Contract contract_;
  std::map<size_t, int64_t> dimensions_;  ///< What --dim gives, by the parameter's place.
};

}  // namespace

std::unique_ptr<Workload> make_compiled_workload(ModuleSource source, const WorkloadOptions& options) {
  return std::make_unique<CompiledWorkload>(std::move(source), options);
}

}  // namespace ptolab
