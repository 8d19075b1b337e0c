#include "compiler/graph/onnx/node_order.h"

#include <unordered_map>

namespace ptolab::graphs {

void sort_nodes(OnnxModel& model) {
  std::vector<OnnxNode>& nodes = model.nodes;
  std::unordered_map<std::string, size_t> producers;
  for (size_t node = 0; node < nodes.size(); ++node)
    for (const std::string& output : nodes[node].outputs)
      if (!output.empty()) producers.emplace(output, node);
  // A node that defines one of these again is for the verifier to name.
  for (const OnnxValue& input : model.inputs) producers.erase(input.name);
  for (const auto& [name, tensor] : model.initialisers) producers.erase(name);

  enum class Visit : uint8_t { Ahead, Open, Done };
  std::vector<Visit> visits(nodes.size(), Visit::Ahead);
  std::vector<size_t> next_input(nodes.size());
  std::vector<OnnxNode> sorted;
  sorted.reserve(nodes.size());
  for (size_t root = 0; root < nodes.size(); ++root) {
    if (visits[root] == Visit::Done) continue;
    for (std::vector<size_t> path{root}; !path.empty();) {
      const size_t at = path.back();
      OnnxNode& node = nodes[at];
      visits[at] = Visit::Open;
      if (next_input[at] == node.inputs.size()) {
        visits[at] = Visit::Done;
        sorted.push_back(std::move(node));
        path.pop_back();
        continue;
      }
      const auto producer = producers.find(node.inputs[next_input[at]++]);
      if (producer == producers.end() || visits[producer->second] == Visit::Done) continue;
      if (visits[producer->second] == Visit::Open)
        fail_at(node.location, "the graph has a cycle: {} uses '{}', which is computed from its own result",
                describe(node), producer->first);
      path.push_back(producer->second);
    }
  }
  nodes = std::move(sorted);
}

}  // namespace ptolab::graphs
