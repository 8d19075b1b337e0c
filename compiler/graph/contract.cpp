#include "compiler/graph/contract.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "compiler/graph/lower.h"
#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

/// In the order in which the inputs first have them.
std::vector<std::string> symbols_of(const OnnxModel& model) {
  std::vector<std::string> symbols;
  std::set<std::string> seen;
  for (const OnnxValue& input : model.inputs)
    for (const std::optional<Extent>& length : input.shape.value())
      if (const std::optional<std::string> name = length.value().as_symbol();
          name && seen.insert(*name).second)
        symbols.push_back(*name);
  return symbols;
}

/// A symbol in an output's declaration is only a name for whatever its length turns out to be.
bool agrees(const OnnxValue& declared, const TensorType& type) {
  if (declared.element.value_or(type.element) != type.element) return false;
  if (!declared.shape) return true;
  return std::ranges::equal(
      *declared.shape, type.shape, [](const std::optional<Extent>& stated, const Extent& length) {
        return !stated || !stated->constant() || !length.constant() || *stated == length;
      });
}

/// For messages. What the declaration leaves out is as in `actual`.
TensorType declared_type(const OnnxValue& value, const TensorType& actual) {
  TensorType declared{value.element.value_or(actual.element), value.shape ? Extents{} : actual.shape};
  for (const std::optional<Extent>& length : value.shape.value_or(std::vector<std::optional<Extent>>{}))
    declared.shape.push_back(length.value_or(Extent::symbol("?")));
  return declared;
}

/// Leaves the model without the symbols that its nodes tie.
Lowered lower_with_ties(OnnxModel& model, TiedSymbols& tied) {
  while (true) {
    const size_t before = tied.size();
    try {
      Lowered lowered = lower(model, tied);
      if (tied.size() == before) return lowered;
    } catch (const InputError&) {
      if (tied.size() == before) throw;
    }
    for (OnnxValue& input : model.inputs)
      for (std::optional<Extent>& length : input.shape.value()) length = tied.resolved(length.value());
  }
}

GraphParameter dimension_parameter(const std::string& symbol) {
  return {symbol, Type::scalar(Element::Index), ParameterRole::Dimension};
}

}  // namespace

void fix_dimensions(OnnxModel& model, const DimensionValues& values) {
  const std::vector<std::string> symbols = symbols_of(model);
  std::set<std::string> names(symbols.begin(), symbols.end());
  DimensionValues all = values;
  for (const auto& [symbol, word] : model.placeholders) {
    names.insert(word);
    if (values.contains(word)) all.emplace(symbol, values.at(word));
  }
  for (const auto& [name, value] : values) {
    spend_work();
    if (!names.contains(name))
      fail("the graph has no symbolic dimension '{}'; it has: {}", name,
           symbols.empty() ? "none" : fmt::format("{}", fmt::join(symbols, ", ")));
    if (value < 0) fail("the dimension {} must be from 0 on, but is {}", name, value);
  }
  for (OnnxValue& input : model.inputs)
    for (std::optional<Extent>& length : input.shape.value())
      if (const auto fixed = all.find(length.value().as_symbol().value_or("")); fixed != all.end())
        length = fixed->second;
}

void replace_defaults(OnnxModel& model, const Replacements& tensors) {
  for (const OnnxValue& input : model.defaults) {
    const auto given = tensors.find(input.name);
    if (given == tensors.end()) continue;
    const TensorType& type = given->second.type;
    if (!agrees(input, type))
      fail("'{}' must be {}, but is {}", input.name, to_string(declared_type(input, type)), to_string(type));
    model.initialisers[input.name] = given->second;
  }
}

void drop_unused(OnnxModel& model) {
  std::set<std::string> needed;
  for (const OnnxValue& input : model.inputs) needed.insert(input.name);
  std::erase_if(model.outputs, [&](const OnnxValue& output) { return !needed.insert(output.name).second; });
  if (model.outputs.empty())
    fail("every output of the graph is one of its inputs, so there is nothing to compute");
  std::vector<OnnxNode> kept;
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    spend_work();
    if (std::none_of(node->outputs.begin(), node->outputs.end(),
                     [&](const std::string& name) { return !name.empty() && needed.contains(name); }))
      continue;
    needed.insert(node->inputs.begin(), node->inputs.end());
    kept.push_back(std::move(*node));
  }
  model.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  std::erase_if(model.initialisers, [&](const auto& entry) { return !needed.contains(entry.first); });
}

void infer_types(Contract& contract) {
  // One function for each operator says what it computes, and so what it gives.
  Lowered lowered = lower_with_ties(contract.model, contract.tied);
  contract.types = std::move(lowered.types);
  contract.index_uses = std::move(lowered.index_uses);
  for (const OnnxValue& output : contract.model.outputs) {
    const TensorType& type = contract.types.at(output.name);
    if (!agrees(output, type))
      fail("the output '{}' is declared as {}, but the graph gives {}", output.name,
           to_string(declared_type(output, type)), to_string(type));
  }
}

void make_signature(Contract& contract) {
  std::vector<GraphParameter>& signature = contract.signature;
  for (const OnnxValue& input : contract.model.inputs)
    signature.push_back(tensor_parameter(input.name, contract.types.at(input.name), ParameterRole::Input));
  for (const OnnxValue& output : contract.model.outputs) {
    signature.push_back(tensor_parameter(output.name, contract.types.at(output.name), ParameterRole::Output));
    if (!output.continues.empty())
      signature.back().continues =
          std::ranges::find(signature, output.continues, &GraphParameter::name) - signature.begin();
  }
  for (const std::string& symbol : symbols_of(contract.model))
    signature.push_back(dimension_parameter(symbol));
  for (const IndexUse& use : contract.index_uses) {
    int64_t& limit = signature[use.input].index_limit;
    const int64_t length = use.limit.constant().value_or(1);
    limit = limit == 0 ? length : std::min(limit, length);
  }
}

std::vector<GraphParameter> declared_parameters(const OnnxModel& model, const DimensionValues& fixed) {
  OnnxModel outline{.inputs = model.inputs, .outputs = model.outputs, .placeholders = model.placeholders};
  fix_dimensions(outline, fixed);
  drop_unused(outline);
  std::vector<GraphParameter> parameters;
  for (const OnnxValue& input : outline.inputs)
    parameters.push_back(tensor_parameter(input.name, declared_type(input, {}), ParameterRole::Input));
  for (const OnnxValue& output : outline.outputs)
    parameters.push_back(
        tensor_parameter(output.name, {output.element.value_or(Element::F32)}, ParameterRole::Output));
  for (const std::string& symbol : symbols_of(outline)) parameters.push_back(dimension_parameter(symbol));
  for (const OnnxValue& input : model.defaults)
    parameters.push_back(constant_parameter(input.name, model.initialisers.at(input.name)));
  return parameters;
}

DimensionValues assumed_dimensions(const Contract& contract, int bits) {
  ptrdiff_t degree = 1;
  for (const GraphParameter& parameter : contract.signature)
    if (const std::optional<Extents>& shape = parameter.shape)
      degree = std::max(degree, std::count_if(shape->begin(), shape->end(),
                                              [](const Extent& length) { return !length.constant(); }));
  DimensionValues values;
  for (const GraphParameter& parameter : contract.signature)
    if (parameter.role == ParameterRole::Dimension) values[parameter.name] = int64_t{1} << bits / degree;
  return values;
}

GraphParameter constant_parameter(std::string name, const OnnxTensor& tensor) {
  GraphParameter parameter = tensor_parameter(std::move(name), tensor.type, ParameterRole::Constant);
  parameter.contents = tensor.contents.bytes;
  return parameter;
}

GraphParameter tensor_parameter(std::string name, const TensorType& type, ParameterRole role) {
  const bool is_boolean = type.element == Element::I1;
  return {std::move(name),
          {TypeKind::Pointer, is_boolean ? Element::U8 : type.element},
          role,
          type.shape,
          is_boolean};
}

std::string describe(const GraphParameter& parameter) {
  const std::string text = fmt::format("{} {}", kParameterRoleNames[parameter.role], parameter.name);
  if (!parameter.shape) return text;
  return text + ": " +
         to_string(TensorType{parameter.is_boolean ? Element::I1 : parameter.type.element, *parameter.shape});
}

std::string to_string(const Contract& contract) {
  std::string text;
  for (const GraphParameter& parameter : contract.signature) text += describe(parameter) + "\n";
  for (const OnnxNode& node : contract.model.nodes)
    for (const std::string& output : node.outputs)
      if (!output.empty())
        text += fmt::format("value {}: {}  // {}\n", output, to_string(contract.types.at(output)), node.op);
  return text;
}

}  // namespace ptolab::graphs
