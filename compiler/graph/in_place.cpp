#include "compiler/graph/in_place.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "compiler/graph/inline_producers.h"
#include "support/printable.h"
#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

/// What the pattern's `*` stands for in the name, if the name fits.
std::optional<std::string> starred_part(const std::string& pattern, const std::string& name) {
  const size_t star = pattern.find('*');
  if (star == std::string::npos || name == pattern)
    return name == pattern ? std::optional("*") : std::nullopt;
  const size_t fixed = pattern.size() - 1;
  if (name.size() < fixed || !name.starts_with(pattern.substr(0, star)) ||
      !name.ends_with(pattern.substr(star + 1)))
    return {};
  return name.substr(star, name.size() - fixed);
}

std::string some_names(const std::vector<OnnxValue>& values) {
  constexpr size_t kMostNamed = 8;
  std::string names;
  for (const OnnxValue& value : std::span(values).first(std::min(values.size(), kMostNamed)))
    names += (names.empty() ? "" : ", ") + value.name;
  return printable(names) + (values.size() > kMostNamed ? ", and more" : "");
}

class InPlaceOutput {
 public:
  InPlaceOutput(TensorGraph& graph, const std::vector<GraphParameter>& signature, int place, TensorId output)
      : graph_(graph),
        place_(place),
        own_(signature[place]),
        kept_(signature[own_.continues.value()]),
        result_(storage_of(graph, output)) {}

  void keep() {
    if (product_of(kept_.shape.value()) == 0) return;
    const Primitive result = at(result_);
    const bool appends = result.kind == PrimitiveKind::Concat && is_kept(result.operands[0]) &&
                         result.type.shape == own_.shape;
    const bool replaces = result.kind == PrimitiveKind::Scatter && result.op == MapOp::Copy &&
                          is_kept(storage_of(graph_, result.operands[0])) && kept_.shape == own_.shape;
    if (!appends && !replaces)
      refuse(
          "it is neither a Concat that starts with that input, nor a scatter that replaces elements of it");
    const auto is_result = [&](TensorId output) { return storage_of(graph_, output) == result_; };
    if (std::ranges::count_if(graph_.outputs, is_result) > 1) refuse("another output has the same value");
    appends ? append(result) : replace(result);
  }

 private:
  Primitive& at(TensorId id) { return graph_.primitives[id]; }
  bool is_kept(TensorId id) { return at(id).kind == PrimitiveKind::Input && at(id).value == own_.continues; }

  [[noreturn]] void refuse(std::string_view reason) const {
    fail("--in-place cannot keep the output '{}' where '{}' lies: {}", printable(own_.name),
         printable(kept_.name), reason);
  }

  void append(const Primitive& joined) {
    const Extent step = dense_strides(joined.type.shape)[joined.axes[0]];
    Primitive& added = at(result_);
    added.kind = PrimitiveKind::Overlay;
    added.axes.clear();
    added.operands.erase(added.operands.begin());
    Extent start;
    for (const TensorId part : joined.operands) {
      if (start != 0) added.offsets.push_back(start * step);
      start = start + at(part).type.shape[joined.axes[0]];
    }
    // Whatever else reads the input finds it at the start of the output.
    Primitive whole = at(joined.operands[0]);
    whole.type = joined.type;
    whole.value = place_;
    Primitive& start_of_whole = at(joined.operands[0]);
    start_of_whole.kind = PrimitiveKind::Reindex;
    start_of_whole.value = 0;
    start_of_whole.operands = {static_cast<TensorId>(graph_.primitives.size())};
    for (int axis = 0; axis < std::ssize(joined.type.shape); ++axis) start_of_whole.sources.push_back({axis});
    graph_.primitives.push_back(std::move(whole));
  }

  void replace(const Primitive& scatter) {
    const TensorId input = storage_of(graph_, scatter.operands[0]);
    for (TensorId id = 0; id < std::ssize(graph_.primitives); ++id) {
      spend_work();
      const std::vector<TensorId>& operands = at(id).operands;
      if (storage_of(graph_, id) != input &&
          std::any_of(operands.begin() + (id == result_ ? 1 : 0), operands.end(),
                      [&](TensorId operand) { return storage_of(graph_, operand) == input; }))
        refuse(fmt::format("a {} node also reads the elements that are replaced", at(id).origin));
    }
    at(input).value = place_;
  }

  TensorGraph& graph_;
  int place_;
  const GraphParameter& own_;
  const GraphParameter& kept_;
  TensorId result_;
};

}  // namespace

void pair_in_place(OnnxModel& model, const std::map<std::string, std::string>& inputs_by_output) {
  std::set<std::string> taken;
  for (const auto& [outputs, inputs] : inputs_by_output) {
    const std::string option = printable(fmt::format("--in-place {}={}", outputs, inputs));
    const size_t before = taken.size();
    if (std::ranges::count(outputs, '*') > 1 ||
        std::ranges::count(outputs, '*') != std::ranges::count(inputs, '*'))
      fail("{} must have one * in both names, or in neither", option);
    for (OnnxValue& output : model.outputs) {
      const std::optional<std::string> part = starred_part(outputs, output.name);
      if (!part) continue;
      std::string input = inputs;
      if (const size_t star = input.find('*'); star != std::string::npos) input.replace(star, 1, *part);
      if (std::ranges::count(model.inputs, input, &OnnxValue::name) == 0)
        fail("{} pairs '{}' with '{}', which is no input; the graph has: {}", option, printable(output.name),
             printable(input), some_names(model.inputs));
      if (!output.continues.empty() || !taken.insert(input).second)
        fail("--in-place names '{}' twice", printable(output.continues.empty() ? input : output.name));
      output.continues = input;
    }
    if (taken.size() == before)
      fail("{} names no output; the graph has: {}", option, some_names(model.outputs));
  }
}

void keep_in_place(TensorGraph& graph, const std::vector<GraphParameter>& signature) {
  const auto inputs =
      static_cast<int>(std::ranges::count(signature, ParameterRole::Input, &GraphParameter::role));
  if (std::ranges::none_of(signature, [](const GraphParameter& each) { return each.continues.has_value(); }))
    return;
  for (int output = 0; output < std::ssize(graph.outputs); ++output)
    if (signature[inputs + output].continues)
      InPlaceOutput(graph, signature, inputs + output, graph.outputs[output]).keep();
  prune(graph);
}

}  // namespace ptolab::graphs
