#include "hw/ascend/resident_graph.h"

#include "hw/ascend/bench.h"
#include "hw/ascend/plan_builder.h"
#include "hw/graph_arguments.h"

namespace ptolab {
namespace {

/// An application's kernel may be far longer than one that is being tuned.
constexpr double kCallTimeoutSeconds = 600;

/// Leaves the calling thread with the device that it had.
class Binding {
 public:
  explicit Binding(Card& card) : card_(card), earlier_(card.bind()) {}
  Binding(const Binding&) = delete;
  ~Binding() {
    if (earlier_) card_.bind_other(*earlier_);
  }

 private:
  Card& card_;
  std::optional<int> earlier_;
};

}  // namespace

struct ResidentGraph::State {
  State(TaskGraph tasks, int id)
      : graph(std::move(tasks)), cann(find_cann()), card(cann, id, Card::Role::Guest) {}

  /// Memory of ours for a parameter, which grows with the dimensions.
  void* own_memory(int index, const DimensionValues& dimensions) {
    const GraphParameter& parameter = graph.parameters[index];

    const int64_t bytes = std::max(stated_bytes(parameter, dimensions), fifo_bytes(graph, index));
    auto& [memory, size] = owned[index];
    if (memory != nullptr && size >= bytes) return memory;
    card.release(std::exchange(memory, nullptr));
    void* fresh = card.allocate(bytes);
    card.fill(fresh, bytes, parameter.contents ? std::string_view(*parameter.contents) : "");
    size = bytes;
    return memory = fresh;
  }

  TaskGraph graph;
  Cann cann;
  Card card;
  std::vector<LoadedKernel> kernels;
  std::map<int, std::pair<void*, int64_t>> owned;
};

ResidentGraph::ResidentGraph(TaskGraph graph, const Chip& chip, int card)
    : state_(std::make_unique<State>(std::move(graph), card)) {
  state_->card.require_arch(chip.arch, chip.name);
  for (const Task& task : state_->graph.tasks)
    state_->kernels.emplace_back(state_->cann, state_->card, plan_launch(task, chip, false));
}

ResidentGraph::~ResidentGraph() = default;

void ResidentGraph::call(const Arguments& arguments, std::span<void* const> addresses) {
  const TaskGraph& graph = state_->graph;
  const Binding binding(state_->card);
  const DimensionValues dimensions = dimensions_of(graph.parameters, arguments);
  std::vector<uint64_t> values;
  for (int i = 0; i < std::ssize(graph.parameters); ++i) {
    const Type& type = graph.parameters[i].type;
    if (type.kind != TypeKind::Pointer) {
      values.push_back(encode(type.element, arguments.at(i).scalar));
      continue;
    }
    // The simulator needs no memory for FIFO slots, so a caller's may be too small.
    const bool given = i < std::ssize(addresses) && addresses[i] != nullptr && fifo_bytes(graph, i) == 0;
    values.push_back(reinterpret_cast<uint64_t>(given ? addresses[i] : state_->own_memory(i, dimensions)));
  }
  state_->card.wait_for_others();
  for (size_t t = 0; t < graph.tasks.size(); ++t) {
    std::vector<uint64_t> words;
    for (const int parameter : graph.tasks[t].parameters) words.push_back(values[parameter]);
    state_->kernels[t].enqueue(words);
  }
  state_->card.wait(kCallTimeoutSeconds);
}

std::string ResidentGraph::workspace(int parameter) {
  const Binding binding(state_->card);
  const auto& [memory, bytes] = state_->owned.at(parameter);
  return state_->card.read(memory, bytes);
}

}  // namespace ptolab
