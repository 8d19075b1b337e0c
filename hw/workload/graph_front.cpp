#include "hw/workload/graph_front.h"

#include <algorithm>

#include "hw/device/graph_arguments.h"
#include "hw/workload/graph_inputs.h"

namespace ptolab {
namespace {

bool is_tensor_of_graph(const GraphParameter& parameter) {
  return parameter.role == ParameterRole::Input || parameter.role == ParameterRole::Output;
}

}  // namespace

GraphFront::GraphFront(const graphs::OnnxFile& file, const WorkloadOptions& options)
    : path_(file.path),
      text_(file.is_text ? file.bytes : ""),
      dimensions_(options.dimensions),
      work_factor_(options.work_factor) {
  try {
    semantic_ = graphs::run_semantic_stage(file, options.source.limits, work_factor_);
    parameters_ = graphs::declared_parameters(semantic_.contract.model, dimensions_);
  } catch (InputError& error) {
    error.attach(path_, text_);
    throw;
  }
  compile({});
}

void GraphFront::compile(DimensionValues sizes) {
  sizes_ = sizes;
  sizes.insert(dimensions_.begin(), dimensions_.end());
  output_.reset();
  refusal_.reset();
  try {
    output_ = std::make_shared<graphs::FrontOutput>(
        graphs::run_front_stages(semantic_, sizes, replacements_, work_factor_));
  } catch (InputError& error) {
    // Whatever the cause is, the tensors may yet lift it.
    error.attach(path_, text_);
    refusal_ = error;
    return;
  }
  tied_ = output_->contract.tied;
  const std::vector<GraphParameter>& signature = output_->contract.signature;
  for (size_t i = 0; i < signature.size(); ++i) {
    if (signature[i].role == ParameterRole::Input) parameters_[i].index_limit = signature[i].index_limit;
    if (signature[i].role == ParameterRole::Output) parameters_[i] = signature[i];
  }
}

const std::shared_ptr<const graphs::FrontOutput>& GraphFront::output() const {
  if (refusal_) throw InputError(*refusal_);
  return output_;
}

/// Whether they differ from those before.
bool GraphFront::take_replacements(const Arguments& arguments) {
  // By name, since a default can be an output too, which is then what the name finds.
  std::map<std::string, const Tensor*> given;
  for (size_t i = 0; i < parameters_.size(); ++i)
    if (arguments[i].tensor) given.emplace(parameters_[i].name, arguments[i].tensor.get());
  graphs::Replacements tensors;
  bool differ = false;
  for (const GraphParameter& parameter : parameters_) {
    if (parameter.role != ParameterRole::Constant || !given.contains(parameter.name)) continue;
    const Tensor& tensor = *given.at(parameter.name);
    const graphs::OnnxTensor taken{{parameter.is_boolean ? Element::I1 : parameter.type.element,
                                    {tensor.shape.begin(), tensor.shape.end()}},
                                   graphs::Contents(tensor.bytes)};
    const auto before = replacements_.find(parameter.name);
    differ = differ || before == replacements_.end() || before->second.type != taken.type ||
             before->second.contents.hash != taken.contents.hash;
    tensors[parameter.name] = taken;
  }
  if (!differ && tensors.size() == replacements_.size()) return false;
  replacements_ = std::move(tensors);
  for (GraphParameter& parameter : parameters_)
    if (const std::string& name = parameter.name; parameter.role == ParameterRole::Constant)
      parameter = graphs::constant_parameter(
          name,
          (replacements_.contains(name) ? replacements_ : semantic_.contract.model.initialisers).at(name));
  return true;
}

Extent GraphFront::length_of(const std::string& symbol) {
  return sizes_.contains(symbol) ? Extent(sizes_.at(symbol)) : tied_.resolved(Extent::symbol(symbol));
}

std::optional<DimensionValues> GraphFront::sizes_in_output(const DimensionValues& sizes) {
  if (refusal_ || !std::includes(sizes.begin(), sizes.end(), sizes_.begin(), sizes_.end()))
    return std::nullopt;
  DimensionValues values;
  for (const auto& [symbol, size] : sizes) {
    const Extent length = length_of(symbol);
    if (const std::optional<std::string> kept = length.as_symbol()) values.emplace(*kept, size);
    if (length.evaluate(values) != size) return std::nullopt;
  }
  return values;
}

Arguments GraphFront::complete(Arguments arguments, std::optional<uint64_t> seed) {
  arguments.resize(parameters_.size());
  bind_dimensions(parameters_, arguments);
  DimensionValues sizes;
  for (size_t i = 0; i < parameters_.size(); ++i)
    if (parameters_[i].role == ParameterRole::Dimension && !arguments[i].is_guess())
      sizes[parameters_[i].name] = arguments[i].scalar;
  if (take_replacements(arguments)) compile({});
  if (!sizes_in_output(sizes) && sizes != sizes_) compile(sizes);
  const graphs::Contract& contract = output()->contract;

  // The contract has the same inputs and outputs, but only the symbols that are still open.
  const std::vector<GraphParameter>& signature = contract.signature;
  const auto tensors = static_cast<size_t>(std::ranges::count_if(signature, is_tensor_of_graph));
  const DimensionValues known = sizes_in_output(sizes).value();
  Arguments own = arguments;
  own.resize(signature.size());
  for (size_t i = tensors; i < own.size(); ++i) {
    const auto size = known.find(signature[i].name);
    own[i] = size == known.end() ? Argument{} : Argument{.given = true, .scalar = size->second};
  }
  own = complete_inputs(contract, std::move(own), seed);

  const DimensionValues values = dimensions_of(signature, own);
  std::copy_n(own.begin(), tensors, arguments.begin());
  for (size_t i = tensors; i < arguments.size(); ++i) {
    if (parameters_[i].role == ParameterRole::Constant) {
      arguments[i].given = true;
    } else if (arguments[i].is_guess()) {
      const Extent length = length_of(parameters_[i].name);
      const bool is_derived = length.constant() || known.contains(length.as_symbol().value());
      arguments[i] = {.given = is_derived, .scalar = length.evaluate(values), .seeded = seed && !is_derived};
    }
  }
  is_complete_ = true;
  return arguments;
}

void GraphFront::lead_with_parameters(TaskGraph& graph) const {
  if (!is_complete_) return;
  std::vector<GraphParameter> all = parameters_;
  std::map<std::string, int> symbols;
  std::map<const std::string*, int> defaults;
  for (int i = 0; i < std::ssize(all); ++i) {
    if (all[i].role == ParameterRole::Dimension) symbols[all[i].name] = i;
    if (all[i].role == ParameterRole::Constant) defaults[all[i].contents.get()] = i;
  }
  std::vector<int> places;
  for (GraphParameter& parameter : graph.parameters) {
    if (is_tensor_of_graph(parameter)) {
      all[places.size()] = std::move(parameter);
      places.push_back(static_cast<int>(places.size()));
    } else if (parameter.role == ParameterRole::Dimension) {
      places.push_back(symbols.at(parameter.name));
    } else if (defaults.contains(parameter.contents.get())) {
      places.push_back(defaults.at(parameter.contents.get()));
    } else {
      places.push_back(static_cast<int>(all.size()));
      all.push_back(std::move(parameter));
    }
  }
  graph.parameters = std::move(all);
  for (Task& task : graph.tasks)
    for (std::vector<int>* list : {&task.parameters, &task.reads, &task.writes})
      for (int& parameter : *list) parameter = places[parameter];
}

}  // namespace ptolab
