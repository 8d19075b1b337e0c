#include "hw/workload/onnx_workload.h"

#include <algorithm>

#include "compiler/driver/graph_compilation.h"
#include "hw/device/graph_arguments.h"
#include "hw/workload/graph_inputs.h"
#include "hw/workload/larger_chip.h"
#include "hw/workload/seeded_indices.h"

namespace ptolab {
namespace {

bool is_tensor_of_graph(const GraphParameter& parameter) {
  return parameter.role == ParameterRole::Input || parameter.role == ParameterRole::Output;
}

class GraphWorkload final : public Workload {
 public:
  GraphWorkload(const Input& file, const WorkloadOptions& options) : source_(file, options) {}

  const std::string& path() const override { return source_.path(); }
  const Chip& chip() const override { return source_.chip(); }
  const KernelSource* kernel_source() const override { return nullptr; }
  const std::vector<GraphParameter>& parameters() const override { return source_.parameters(); }

  Arguments complete(const RunRequest& given, std::optional<uint64_t> seed) const override {
    Arguments arguments = given.arguments;
    arguments.resize(parameters().size());
    bind_dimensions(parameters(), arguments);
    DimensionValues sizes;
    for (size_t i = 0; i < arguments.size(); ++i)
      if (parameters()[i].role == ParameterRole::Dimension && !arguments[i].is_guess())
        sizes[parameters()[i].name] = arguments[i].scalar;
    const std::shared_ptr<const LoweredGraph> lowered = source_.lowered(sizes, replacements_in(arguments));
    fill_in(arguments, *lowered, lowered->values_for(sizes).value(), seed);
    if (!seed || std::ranges::none_of(lowered->dispatch.kernels, &graphs::FusedKernel::is_indexed))
      return arguments;
    return with_indices_in_bounds(plain_compilation(arguments)->build({}).graph, chip(), arguments,
                                  given.limits);
  }

  std::unique_ptr<Compilation> compilation(const Arguments& arguments) const override {
    const bool lacks_sizes = arguments.empty() && std::ranges::count(parameters(), ParameterRole::Dimension,
                                                                     &GraphParameter::role) > 0;
    if (!has_other_cores_ || lacks_sizes) return plain_compilation(arguments);
    Arguments complete_ones = arguments.empty() ? complete({}, std::nullopt) : arguments;
    std::unique_ptr<Compilation> trial = plain_compilation(complete_ones);
    return trying_smaller_chips(plain_compilation(arguments), std::move(trial), std::move(complete_ones),
                                source_);
  }

 private:
  std::unique_ptr<Compilation> plain_compilation(const Arguments& arguments) const {
    if (arguments.empty()) return compilation_of(source_);
    GraphCall call{.sizes = dimensions_of(parameters(), arguments), .tensors = replacements_in(arguments)};
    for (size_t i = 0; i < parameters().size(); ++i)
      if (parameters()[i].role == ParameterRole::Dimension && arguments[i].given)
        call.given[parameters()[i].name] = arguments[i].scalar;
    return compilation_of(source_, call);
  }

  graphs::Replacements replacements_in(const Arguments& arguments) const {
    // By name, since a default can be an output too, which is then what the name finds.
    std::map<std::string, const Tensor*> given;
    for (size_t i = 0; i < parameters().size(); ++i)
      if (arguments[i].tensor) given.emplace(parameters()[i].name, arguments[i].tensor.get());
    graphs::Replacements tensors;
    for (const GraphParameter& parameter : parameters()) {
      if (parameter.role != ParameterRole::Constant || !given.contains(parameter.name)) continue;
      const Tensor& tensor = *given.at(parameter.name);
      tensors[parameter.name] = {{parameter.is_boolean ? Element::I1 : parameter.type.element,
                                  {tensor.shape.begin(), tensor.shape.end()}},
                                 graphs::Contents(tensor.bytes)};
    }
    return tensors;
  }

  /// `known` has the symbols of the contract whose values are not to be made up.
  void fill_in(Arguments& arguments, const LoweredGraph& lowered, const DimensionValues& known,
               std::optional<uint64_t> seed) const {
    // The contract has the same inputs and outputs, but only the symbols that are still open.
    const std::vector<GraphParameter>& signature = lowered.contract.signature;
    const auto tensors = static_cast<size_t>(std::ranges::count_if(signature, is_tensor_of_graph));
    Arguments own = arguments;
    own.resize(signature.size());
    for (size_t i = tensors; i < own.size(); ++i) {
      const auto size = known.find(signature[i].name);
      own[i] = size == known.end() ? Argument{} : Argument{.given = true, .scalar = size->second};
    }
    own = complete_inputs(lowered.contract, std::move(own), seed);

    const DimensionValues values = dimensions_of(signature, own);
    std::copy_n(own.begin(), tensors, arguments.begin());
    for (size_t i = tensors; i < arguments.size(); ++i) {
      if (parameters()[i].role == ParameterRole::Constant) {
        arguments[i].given = true;
      } else if (!arguments[i].given) {
        const Extent& length = lowered.lengths.at(parameters()[i].name);
        const bool is_derived = length.constant() || known.contains(length.as_symbol().value());
        arguments[i] = {
            .given = is_derived, .scalar = length.evaluate(values), .seeded = seed && !is_derived};
      }
    }
  }

  GraphSource source_;
  bool has_other_cores_ = has_other_cores_than_real(source_.chip());
};

}  // namespace

std::unique_ptr<Workload> load_graph_workload(const Input& file, const WorkloadOptions& options) {
  if (!options.source.entry.empty()) fail("--entry is for .pto files, but {} is a graph", file.path);
  return std::make_unique<GraphWorkload>(file, options);
}

}  // namespace ptolab
