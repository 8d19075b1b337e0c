#include "compiler/graph/lower.h"

#include <algorithm>

namespace ptolab::graphs {
namespace {

const Operator* operator_named(std::string_view name) {
  for (const std::span<const Operator> list :
       {activation_operators(), normalising_operators(), positional_operators(), quantising_operators(),
        searching_operators(), convolving_operators(), pooling_operators(), padding_operators(),
        resizing_operators(), elementwise_operators(), reducing_operators(), multiplying_operators(),
        layout_operators(), indexing_operators(), attending_operators()})
    if (const auto row = std::ranges::find(list, name, &Operator::name); row != list.end()) return &*row;
  return nullptr;
}

/// All at once, so that a user does not learn of them one by one.
void refuse_unknown_operators(const OnnxModel& model) {
  std::map<std::string, std::vector<const OnnxNode*>> unknown;
  const OnnxNode* first = nullptr;
  for (const OnnxNode& node : model.nodes) {
    if (operator_named(node.op) != nullptr) continue;
    unknown[node.op].push_back(&node);
    if (first == nullptr) first = &node;
  }
  if (first == nullptr) return;
  unknown.erase(first->op);
  std::string others;
  for (const auto& [op, nodes] : unknown)
    others +=
        fmt::format("{} {} (node '{}'{})", others.empty() ? ", and neither are:" : ",", op, nodes[0]->name,
                    nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "");
  fail_at(first->location,
          "cannot compile {}: this operator is not supported{}; docs/graphs.md lists those that are",
          describe(*first), others);
}

const Operator& operator_of(const OnnxNode& node) {
  const Operator& row = *operator_named(node.op);
  if (node.opset < row.oldest_opset || node.opset > kNewestOpset)
    fail("it has opset {}, but only {} to {} are supported; onnx.version_converter can change it", node.opset,
         kOldestOpset, kNewestOpset);
  const bool is_older = node.opset < row.inputs_since;
  if (const size_t most = is_older ? 1 : row.most_inputs; node.inputs.size() > most)
    fail("it has {} inputs, but takes at most {} in opset {}", node.inputs.size(), most, node.opset);
  if (node.outputs.empty()) fail("it has no output");
  const std::string understood = fmt::format(" {} {} ", row.attributes, is_older ? row.older_attributes : "");
  for (const auto& [name, attribute] : node.attributes)
    if (name.empty() || understood.find(" " + name + " ") == std::string::npos)
      fail("its attribute '{}' is not supported in opset {}", name, node.opset);
  return row;
}

class Lowering {
 public:
  Lowering(const OnnxModel& model, TiedSymbols& tied) : model_(model), tied_(tied) {}

  Lowered run() {
    refuse_unknown_operators(model_);
    for (size_t index = 0; index < model_.inputs.size(); ++index) {
      const OnnxValue& input = model_.inputs[index];
      TensorType type{input.element.value()};
      for (const std::optional<Extent>& length : input.shape.value()) type.shape.push_back(length.value());
      builder_.origin = input.name;
      values_[input.name] =
          builder_.add({.kind = PrimitiveKind::Input, .type = type, .value = static_cast<Word>(index)});
      if (input.is_narrowed) values_[input.name] = cast(values_[input.name], Element::F32);
    }
    for (const auto& [name, tensor] : model_.initialisers) {
      builder_.origin = name;
      values_[name] = builder_.constant(tensor);
    }
    for (const OnnxNode& node : model_.nodes) {
      ++builder_.node;
      try {
        while (!lowers_or_ties(node)) continue;
      } catch (const InputError& error) {
        fail_at(node.location, "cannot compile {}: {}", describe(node), error.what());
      }
    }
    if (model_.dtype) narrow_boundary(*model_.dtype);
    for (const auto& [name, term] : values_) result_.types[name] = term.primitive().type;
    for (const OnnxValue& output : model_.outputs)
      builder_.graph.outputs.push_back(values_.at(output.name).id);
    result_.graph = std::move(builder_.graph);
    return std::move(result_);
  }

 private:
  /// The types that are reported are those of the signature.
  void narrow_boundary(Element dtype) {
    for (const std::vector<OnnxValue>* boundary : {&model_.inputs, &model_.outputs}) {
      for (const OnnxValue& value : *boundary) {
        Term& term = values_.at(value.name);
        builder_.origin = term.primitive().origin;
        builder_.node = term.primitive().node;
        if (term.element() == Element::F32) term = cast(term, dtype);
      }
    }
  }

  /// False if it tied a symbol instead, after which the node may go through.
  bool lowers_or_ties(const OnnxNode& node) {
    try {
      lower_node(node);
      return true;
    } catch (const SymbolError& error) {
      if ((error.is_forced || are_written_alike(error.difference)) && tied_.solve(error.difference))
        return false;
      throw;
    }
  }

  /// Two lengths that are both called None, and meet in a broadcast, are taken for one as their name says,
  /// until tensors say otherwise.
  bool are_written_alike(const Extent& difference) const {
    std::vector<std::string> words;
    for (const auto& [symbols, coefficient] : difference.terms()) {
      if (symbols.size() != 1 || !model_.placeholders.contains(symbols[0])) return false;
      words.push_back(model_.placeholders.at(symbols[0]));
    }
    return words.size() == 2 && words[0] == words[1];
  }

  /// A copy with the new shape stands for a value that was made before one of its symbols was tied.
  Term value_of(const std::string& name) {
    const Term value = values_.at(name);
    const Extents shape = tied_.resolved(value.shape());
    if (shape == value.shape()) return value;
    return builder_.add(
        {.kind = PrimitiveKind::Map, .type = {value.element(), shape}, .operands = {value.id}});
  }

  void lower_node(const OnnxNode& node) {
    const Operator& row = operator_of(node);
    Call call{node, builder_, {}, result_.index_uses, tied_, node.opset < row.inputs_since};
    for (const std::string& input : node.inputs)
      call.inputs.push_back(input.empty() ? std::nullopt : std::optional(value_of(input)));
    builder_.origin = node.op;
    const Results results = row.lower(call);
    if (node.outputs.size() > results.size())
      fail("it has {} outputs, but gives {}", node.outputs.size(), results.size());
    for (size_t i = 0; i < node.outputs.size(); ++i)
      if (!node.outputs[i].empty()) values_[node.outputs[i]] = results[i];
  }

  const OnnxModel& model_;
  TiedSymbols& tied_;
  TensorBuilder builder_;
  std::map<std::string, Term> values_;
  Lowered result_;
};

}  // namespace

Lowered lower(const OnnxModel& model, TiedSymbols& tied) { return Lowering(model, tied).run(); }

}  // namespace ptolab::graphs
