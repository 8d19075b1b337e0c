// The runtime's rules for dependences between tasks that touch one buffer. As there, a write does not wait
// for earlier reads.
#include <optional>
#include <unordered_map>

#include "sim/aicpu/written_views.h"
#include "support/error.h"

namespace ptolab {
namespace {

constexpr int64_t kMostEdgesPerTask = 16;

class TensorMap {
 public:
  TensorMap(RuntimeGraph& graph, int64_t ring_tasks)
      : graph_(graph), links_(graph), ring_tasks_(ring_tasks), linked_to_(graph.tasks.size(), -1) {}

  void submit(int number) {
    const RuntimeTask& task = graph_.tasks[number];
    for (const int producer : links_.producers(number)) linked_to_[producer] = number;
    const int count = static_cast<int>(task.arguments.size());
    for (int i = 0; i < count && !task.manual; ++i) find_producers(number, i);
    for (int i = 0; i < count; ++i) register_write(number, i);
    ++submitted_[task.ring()];
  }

 private:
  struct Buffer {
    int creator = -1;
    std::optional<WrittenViews> written;
  };

  Buffer* buffer_of(const TaskArgument& view) {
    if (view.tensor < 0 || view.tag == ArgumentTag::Untracked) return nullptr;
    return &buffers_[graph_.tensors[view.tensor].address];
  }

  void add(const RuntimeEdge& edge) {
    if (linked_to_[edge.from] == edge.to) return;
    linked_to_[edge.from] = edge.to;
    graph_.edges.push_back(edge);
  }

  void find_producers(int task, int argument) {
    const TaskArgument& view = graph_.tasks[task].arguments[argument];
    Buffer* buffer = buffer_of(view);
    if (buffer == nullptr || view.tag == ArgumentTag::Output) return;
    if (buffer->creator >= 0) add({buffer->creator, task, EdgeSource::Creator, false, argument});
    if (view.tag == ArgumentTag::OutputExisting || view.elements() == 0 || !buffer->written) return;
    buffer->written->visit_overlapping(view, [&](const WrittenViews::Writer& writer, bool covered) {
      const bool retired = submitted_[graph_.tasks[writer.task].ring()] - writer.place_in_ring >= ring_tasks_;
      if (!retired) add({writer.task, task, EdgeSource::TensorMap, covered, argument, writer.argument});
      return retired || (covered && view.tag == ArgumentTag::InOut);
    });
  }

  void register_write(int number, int argument) {
    const RuntimeTask& task = graph_.tasks[number];
    const TaskArgument& view = task.arguments[argument];
    if (view.tag == ArgumentTag::Input || (task.manual && view.tag != ArgumentTag::Output)) return;
    Buffer* buffer = buffer_of(view);
    if (buffer == nullptr) return;
    if (view.tag == ArgumentTag::Output) {
      buffer->creator = number;
      buffer->written.reset();
    } else if (view.elements() > 0) {
      if (!buffer->written) buffer->written.emplace();
      buffer->written->add(view, {number, argument, submitted_[task.ring()]});
    }
  }

  RuntimeGraph& graph_;
  const TaskLinks links_;
  int64_t ring_tasks_;
  std::vector<int> linked_to_;  ///< By producer: the latest task that has an edge from it.
  std::array<int64_t, kTaskRings> submitted_{};
  std::unordered_map<uint64_t, Buffer> buffers_;
};

}  // namespace

int64_t add_overlap_edges(RuntimeGraph& graph, int64_t ring_tasks, const Limits& limits) {
  const int64_t before = std::ssize(graph.edges);
  TensorMap map(graph, ring_tasks);
  for (int task = 0; task < std::ssize(graph.tasks); ++task) {
    map.submit(task);
    if ((std::ssize(graph.edges) - before) / kMostEdgesPerTask > limits.tasks)
      fail("overlapping tensors give more than {} edges, which is {} times the limit on tasks (--max-tasks)",
           kMostEdgesPerTask * limits.tasks, kMostEdgesPerTask);
  }
  return std::ssize(graph.edges) - before;
}

}  // namespace ptolab
