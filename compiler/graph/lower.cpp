#include "compiler/graph/lower.h"

#include <algorithm>

namespace ptolab::graphs {
namespace {

constexpr int64_t kOldestOpset = 13;
constexpr int64_t kNewestOpset = 23;

const std::map<std::string_view, const Operator*>& operators() {
  static const auto by_name = [] {
    std::map<std::string_view, const Operator*> all;
    for (const std::span<const Operator> list :
         {elementwise_operators(), reducing_operators(), multiplying_operators(), layout_operators(),
          indexing_operators()})
      for (const Operator& row : list) all[row.name] = &row;
    return all;
  }();
  return by_name;
}

const Operator& operator_of(const OnnxNode& node, int64_t opset) {
  const auto found = operators().find(node.op);
  if (found == operators().end()) fail("this operator is not supported; docs/graphs.md lists those that are");
  const Operator& row = *found->second;
  if (opset < row.oldest_opset || opset > kNewestOpset)
    fail("the model has opset {}, but only {} to {} are supported; onnx.version_converter can change it",
         opset, kOldestOpset, kNewestOpset);
  if (node.inputs.size() > row.most_inputs)
    fail("it has {} inputs, but takes at most {}", node.inputs.size(), row.most_inputs);
  if (node.outputs.empty()) fail("it has no output");
  for (const auto& [name, attribute] : node.attributes)
    if (name.empty() || fmt::format(" {} ", row.attributes).find(" " + name + " ") == std::string::npos)
      fail("its attribute '{}' is not supported", name);
  return row;
}

class Lowering {
 public:
  explicit Lowering(const OnnxModel& model) : model_(model) {}

  Lowered run() {
    for (size_t index = 0; index < model_.inputs.size(); ++index) {
      const OnnxValue& input = model_.inputs[index];
      TensorType type{input.element.value()};
      for (const std::optional<Extent>& length : input.shape.value()) type.shape.push_back(length.value());
      builder_.origin = input.name;
      values_[input.name] =
          builder_.add({.kind = PrimitiveKind::Input, .type = type, .value = static_cast<Word>(index)});
    }
    for (const auto& [name, tensor] : model_.initialisers) {
      builder_.origin = name;
      values_[name] = builder_.constant(tensor);
    }
    for (const OnnxNode& node : model_.nodes) {
      try {
        lower_node(node);
      } catch (const InputError& error) {
        fail_at(node.location, "cannot compile {}: {}", describe(node), error.what());
      }
    }
    for (const auto& [name, term] : values_) result_.types[name] = term.primitive().type;
    for (const OnnxValue& output : model_.outputs)
      builder_.graph.outputs.push_back(values_.at(output.name).id);
    result_.graph = std::move(builder_.graph);
    return std::move(result_);
  }

 private:
  void lower_node(const OnnxNode& node) {
    Call call{node, builder_, {}, result_.index_uses};
    for (const std::string& input : node.inputs)
      call.inputs.push_back(input.empty() ? std::nullopt : std::optional(values_.at(input)));
    builder_.origin = node.op;
    const Results results = operator_of(node, model_.opset).lower(call);
    if (node.outputs.size() > results.size())
      fail("it has {} outputs, but gives {}", node.outputs.size(), results.size());
    for (size_t i = 0; i < node.outputs.size(); ++i)
      if (!node.outputs[i].empty()) values_[node.outputs[i]] = results[i];
  }

  const OnnxModel& model_;
  TensorBuilder builder_;
  std::map<std::string, Term> values_;
  Lowered result_;
};

}  // namespace

Lowered lower(const OnnxModel& model) { return Lowering(model).run(); }

std::vector<std::string_view> operator_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, row] : operators()) names.push_back(name);
  return names;
}

}  // namespace ptolab::graphs
