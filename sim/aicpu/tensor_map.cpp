// The runtime's rules for dependences between tasks that touch one buffer. As there, a write does not wait
// for earlier reads.
#include <algorithm>
#include <optional>
#include <unordered_map>

#include "sim/aicpu/graph.h"
#include "support/error.h"

namespace ptolab {
namespace {

constexpr int64_t kMostEdgesPerTask = 16;

enum class Overlap : uint8_t { None, Covered, Other };

struct Box {
  std::array<int64_t, TaskArgument::kMostDimensions> begin{}, end{};
};

/// The view as a box in a row-major array with its strides, if it is one.
std::optional<Box> box_of(const TaskArgument& view) {
  if (view.rank == 0 || view.strides[view.rank - 1] != 1) return std::nullopt;
  Box box;
  int64_t rest = view.start;
  for (int d = 0; d < view.rank; ++d) {
    if (view.strides[d] <= 0) return std::nullopt;
    box.begin[d] = rest / view.strides[d];
    box.end[d] = box.begin[d] + view.shape[d];
    rest %= view.strides[d];
    if (d > 0 &&
        (view.strides[d - 1] % view.strides[d] != 0 || box.end[d] > view.strides[d - 1] / view.strides[d]))
      return std::nullopt;
  }
  return box;
}

/// For views whose byte ranges meet.
Overlap overlap_of(const TaskArgument& access, const TaskArgument& write) {
  if (access.type != write.type || access.rank != write.rank || access.strides != write.strides)
    return Overlap::Other;
  const std::optional<Box> a = box_of(access);
  const std::optional<Box> w = box_of(write);
  if (!a || !w) return Overlap::Other;
  bool covered = true;
  for (int d = 0; d < access.rank; ++d) {
    if (a->end[d] <= w->begin[d] || w->end[d] <= a->begin[d]) return Overlap::None;
    covered = covered && a->begin[d] <= w->begin[d] && w->end[d] <= a->end[d];
  }
  return covered ? Overlap::Covered : Overlap::Other;
}

std::pair<int64_t, int64_t> bytes_of(const TaskArgument& view) {
  const int64_t size = element_bytes_of(view.type);
  return {view.start * size, (view.start + view.span()) * size};
}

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
  struct Writer {
    int task = 0;
    int argument = 0;
    int64_t end = 0;
    int64_t place_in_ring = 0;
  };
  struct Buffer {
    int creator = -1;
    int64_t longest = 0;
    std::multimap<int64_t, Writer> writers;  ///< By first byte.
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
    const auto [begin, end] = bytes_of(view);
    if (view.tag == ArgumentTag::OutputExisting || begin == end) return;
    auto entry = buffer->writers.upper_bound(begin - buffer->longest);
    while (entry != buffer->writers.end() && entry->first < end) {
      const Writer& writer = entry->second;
      const RuntimeTask& producer = graph_.tasks[writer.task];
      const bool retired = submitted_[producer.ring()] - writer.place_in_ring >= ring_tasks_;
      const Overlap overlap = retired || writer.end <= begin
                                  ? Overlap::None
                                  : overlap_of(view, producer.arguments[writer.argument]);
      if (overlap != Overlap::None)
        add({writer.task, task, EdgeSource::TensorMap, overlap == Overlap::Covered, argument,
             writer.argument});
      const bool replaced = view.tag == ArgumentTag::InOut && overlap == Overlap::Covered;
      entry = retired || replaced ? buffer->writers.erase(entry) : std::next(entry);
    }
  }

  void register_write(int number, int argument) {
    const RuntimeTask& task = graph_.tasks[number];
    const TaskArgument& view = task.arguments[argument];
    if (view.tag == ArgumentTag::Input || (task.manual && view.tag != ArgumentTag::Output)) return;
    Buffer* buffer = buffer_of(view);
    if (buffer == nullptr) return;
    const auto [begin, end] = bytes_of(view);
    if (view.tag == ArgumentTag::Output) {
      *buffer = {.creator = number};
    } else if (begin < end) {
      buffer->longest = std::max(buffer->longest, end - begin);
      buffer->writers.emplace(begin, Writer{number, argument, end, submitted_[task.ring()]});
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
