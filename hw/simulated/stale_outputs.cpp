#include "hw/simulated/stale_outputs.h"

#include <algorithm>

#include "hw/simulated/simulator.h"

namespace ptolab {
namespace {

bool has_integer_tiles(const Kernel& kernel) {
  return std::ranges::any_of(kernel.programs, [](const Program& program) {
    return std::ranges::any_of(program.function.values, [](const auto& value) {
      return value.type.kind == TypeKind::Tile && !is_float(value.type.element);
    });
  });
}

/// 0xFF is a NaN of every float type, which passes through sums, products (with 0 too), maxima and minima.
/// Integers have no such value, and a NaN converts to 0. So they also get about their largest and their
/// least, and 0x7B, which is large and finite in every float type.
std::vector<uint8_t> fills_for(const Kernel& kernel) {
  if (has_integer_tiles(kernel)) return {0xFF, 0x7F, 0x80, 0x7B};
  return {0xFF};
}

void mark_differences(const Tensor& tensor, std::string_view other, std::string& stale) {
  const std::string_view bytes = tensor.bytes;
  if (bytes == other) return;
  const size_t size = size_of(tensor.element);
  stale.resize(bytes.size() / size);
  for (size_t i = 0; i < std::min(bytes.size(), other.size()) / size; ++i)
    if (bytes.substr(i * size, size) != other.substr(i * size, size)) stale[i] = 1;
}

}  // namespace

StaleOutputs evaluate_with_stale_bytes(const TaskGraph& graph, const Chip& chip, RunRequest request) {
  request.check = false;
  request.stale_byte = 0;
  StaleOutputs outputs{Evaluator().run_graph(graph, chip, request)};
  outputs.stale.resize(outputs.result.outputs.size());
  if (!is_bare_kernel(graph) || outputs.stale.empty()) return outputs;
  for (const uint8_t fill : fills_for(graph.tasks[0].compiled.kernel)) {
    request.stale_byte = fill;
    // A fill that makes the kernel faulty gives no outputs, and so excuses nothing.
    const RunResult other = Evaluator().run_graph(graph, chip, request);
    for (size_t i = 0; i < other.outputs.size(); ++i)
      mark_differences(outputs.result.outputs[i], other.outputs[i].bytes, outputs.stale[i]);
  }
  return outputs;
}

}  // namespace ptolab
