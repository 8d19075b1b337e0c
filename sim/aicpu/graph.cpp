#include "sim/aicpu/graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace ptolab {
namespace {

// Only the size matters to a task, so the floats of one byte count as bytes.
constexpr EnumNames<Element, kElementCount> kRuntimeTypes{
    {{"BOOL", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64", "INT64", "FLOAT16",
      "BFLOAT16", "FLOAT32", "UINT8", "UINT8", "UINT8", "UINT8", "UINT8", "UINT8"}}};

}  // namespace

int element_bytes_of(std::string_view type) {
  return size_of(kRuntimeTypes.find(type).value_or(Element::U8));
}

std::string_view runtime_type_of(Element element) { return kRuntimeTypes[element]; }

int64_t TaskArgument::elements() const {
  return std::accumulate(shape.begin(), shape.begin() + rank, int64_t{1}, std::multiplies());
}

int64_t TaskArgument::span() const {
  if (elements() == 0) return 0;
  int64_t last = 0;
  for (int d = 0; d < rank; ++d) last += (shape[d] - 1) * strides[d];
  return last + 1;
}

TaskShape RuntimeTask::shape() const {
  if (cores_per_block() == 1) return kernels[0] >= 0 ? TaskShape::Cube : TaskShape::Vector;
  return cores_per_block() == 0 ? TaskShape::Dummy : TaskShape::Mixed;
}

int64_t RuntimeTask::blocks_in(int64_t records) const {
  const int cores = cores_per_block();
  if (cores == 0 || records % cores != 0) return 0;
  return blocks == 0 || blocks == records / cores ? records / cores : 0;
}

std::string RuntimeGraph::kernel_name(int kernel) const {
  const auto found = kernel_names.find(kernel);
  return found != kernel_names.end() ? found->second : fmt::format("kernel {}", kernel);
}

std::string RuntimeGraph::name_of(const RuntimeTask& task) const {
  std::string name;
  int previous = -1;
  for (const int kernel : task.kernels) {
    if (kernel < 0 || kernel == previous) continue;
    name += (name.empty() ? "" : "+") + kernel_name(kernel);
    previous = kernel;
  }
  return previous < 0 ? "no kernel" : name;
}

std::string RuntimeGraph::describe(int task) const {
  return fmt::format("task {} ({})", tasks[task].id, name_of(tasks[task]));
}

void TaskLinks::Lists::fill(std::vector<std::pair<int, int>> pairs, size_t tasks) {
  std::sort(pairs.begin(), pairs.end());
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  ends.resize(tasks + 1);
  for (const auto& [task, other] : pairs) {
    ++ends[task + 1];
    items.push_back(other);
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
}

TaskLinks::TaskLinks(const RuntimeGraph& graph) {
  std::vector<std::pair<int, int>> pairs;
  for (const RuntimeEdge& edge : graph.edges) pairs.emplace_back(edge.from, edge.to);
  consumers_.fill(pairs, graph.tasks.size());
  for (auto& [from, to] : pairs) std::swap(from, to);
  producers_.fill(std::move(pairs), graph.tasks.size());
}

KernelGroups::KernelGroups(const RuntimeGraph& graph) {
  std::map<std::array<int, 3>, int> groups;
  for (const RuntimeTask& task : graph.tasks) {
    const auto [group, fresh] = groups.try_emplace(task.kernels, static_cast<int>(names.size()));
    if (fresh) names.push_back(graph.name_of(task));
    of_task.push_back(group->second);
  }
}

}  // namespace ptolab
