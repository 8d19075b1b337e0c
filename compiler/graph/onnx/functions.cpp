#include "compiler/graph/onnx/functions.h"

#include <unordered_set>

namespace ptolab::graphs {
namespace {

/// What a node counts for besides its names and values: about a line of text.
constexpr int64_t kBytesOfNode = 64;

int64_t written_size(const OnnxNode& node) {
  size_t bytes = kBytesOfNode + node.name.size() + node.op.size();
  for (const std::string& input : node.inputs) bytes += 1 + input.size();
  for (const std::string& output : node.outputs) bytes += 1 + output.size();
  for (const auto& [name, value] : node.attributes)
    bytes += name.size() + value.integers.size() + value.reals.size() + (value.text ? value.text->size() : 0);
  return static_cast<int64_t>(bytes);
}

class FunctionInliner {
 public:
  FunctionInliner(OnnxModel& model, const OnnxFunctions& functions, const Limits& limits)
      : model_(model), functions_(functions), limits_(limits) {}

  void run() {
    for (const OnnxValue& input : model_.inputs) taken_.insert(input.name);
    for (const OnnxValue& output : model_.outputs) taken_.insert(output.name);
    for (const auto& [name, tensor] : model_.initialisers) taken_.insert(name);
    int64_t least = 0;
    for (const OnnxNode& node : model_.nodes) {
      taken_.insert(node.inputs.begin(), node.inputs.end());
      taken_.insert(node.outputs.begin(), node.outputs.end());
      add_size(least, least_size(node, 0), node);
    }
    for (OnnxNode& node : std::exchange(model_.nodes, {})) place(std::move(node), 0);
  }

 private:
  void add_size(int64_t& total, int64_t more, const OnnxNode& node) const {
    if (more > limits_.text_bytes - total)
      fail_at(node.location,
              "at {}, the model's functions expand to more than {} bytes of text (--max-text-bytes)",
              describe(node), limits_.text_bytes);
    total += more;
  }

  void vet_depth(const OnnxNode& call, int depth) const {
    if (depth >= limits_.nesting)
      fail_at(call.location, "at {}, calls of functions are nested more than {} deep (--max-nesting)",
              describe(call), limits_.nesting);
  }

  /// Of what a call expands to. It looks at each function once, so it refuses before anything is copied.
  int64_t least_size(const OnnxNode& call, int depth) {
    const auto function = functions_.find(call.op);
    if (function == functions_.end()) return 0;
    const auto [entry, is_new] = sizes_.try_emplace(call.op);
    if (const std::optional<int64_t> known = entry->second) return *known;
    if (!is_new) fail_at(call.location, "the function {} calls itself, which ONNX does not allow", call.op);
    vet_depth(call, depth);
    int64_t size = 0;
    for (const OnnxNode& node : function->second.nodes) {
      add_size(size, written_size(node), node);
      add_size(size, least_size(node, depth + 1), node);
    }
    entry->second = size;
    return size;
  }

  void place(OnnxNode node, int depth) {
    if (depth > 0) add_size(expanded_, written_size(node), node);
    if (const auto function = functions_.find(node.op); function != functions_.end())
      expand(node, function->second, depth);
    else
      model_.nodes.push_back(std::move(node));
  }

  /// The call's attributes or the function's defaults take the place of references. With neither, the
  /// attribute is left out.
  static void resolve_references(OnnxNode& node, const OnnxNode& call, const OnnxFunction& function) {
    for (auto& [name, attribute] : std::exchange(node.attributes, {})) {
      if (attribute.reference.empty())
        node.attributes[name] = std::move(attribute);
      else if (call.attributes.contains(attribute.reference))
        node.attributes[name] = call.attributes.at(attribute.reference);
      else if (function.defaults.contains(attribute.reference))
        node.attributes[name] = function.defaults.at(attribute.reference);
    }
  }

  void expand(const OnnxNode& call, const OnnxFunction& function, int depth) {
    vet_depth(call, depth);
    if (call.inputs.size() > function.inputs.size() || call.outputs.size() > function.outputs.size())
      fail_at(call.location, "{} has {} input(s) and {} output(s), but the function has {} and {}",
              describe(call), call.inputs.size(), call.outputs.size(), function.inputs.size(),
              function.outputs.size());
    const std::string prefix = fmt::format("{}#{}/", call.op, ++calls_);
    std::map<std::string, std::string> names{{"", ""}};
    for (size_t i = 0; i < call.inputs.size(); ++i) names.emplace(function.inputs[i], call.inputs[i]);
    add_size(expanded_, std::ssize(function.inputs), call);
    for (const std::string& omitted : function.inputs) names.emplace(omitted, "");
    std::vector<OnnxNode> copies;  // For outputs that are an input, or another output.
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i].empty()) continue;
      if (const auto [entry, added] = names.emplace(function.outputs[i], call.outputs[i]); !added)
        copies.push_back(
            {call.name, "Identity", {entry->second}, {call.outputs[i]}, {}, call.location, function.opset});
    }
    const auto rename = [&](std::string& name) {
      const auto [entry, added] = names.try_emplace(name, prefix + name);
      while (added && !taken_.insert(entry->second).second) entry->second += '\'';
      name = entry->second;
    };
    for (OnnxNode node : function.nodes) {
      node.name.insert(0, prefix);
      for (std::string& input : node.inputs) rename(input);
      for (std::string& output : node.outputs) rename(output);
      while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
      resolve_references(node, call, function);
      place(std::move(node), depth + 1);
    }
    for (OnnxNode& copy : copies) {
      add_size(expanded_, written_size(copy), call);
      model_.nodes.push_back(std::move(copy));
    }
  }

  OnnxModel& model_;
  const OnnxFunctions& functions_;
  const Limits& limits_;
  std::map<std::string, std::optional<int64_t>> sizes_;  ///< Without a value while it is being measured.
  std::unordered_set<std::string> taken_;
  int64_t calls_ = 0;
  int64_t expanded_ = 0;
};

}  // namespace

void inline_functions(OnnxModel& model, const OnnxFunctions& functions, const Limits& limits) {
  if (!functions.empty()) FunctionInliner(model, functions, limits).run();
}

}  // namespace ptolab::graphs
