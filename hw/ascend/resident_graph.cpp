#include "hw/ascend/resident_graph.h"

#include "hw/ascend/bench.h"
#include "hw/ascend/plan_builder.h"
#include "hw/device/graph_arguments.h"

namespace ptolab {
namespace {

/// An application's kernel may be far longer than one that is being tuned.
constexpr double kCallTimeoutSeconds = 600;

/// Leaves the calling thread with the device that it had.
class Binding {
 public:
  explicit Binding(Card& card) : Binding(card, card.bind()) {}
  Binding(Card& card, std::optional<int> earlier) : card_(card), earlier_(earlier) {}
  Binding(const Binding&) = delete;
  ~Binding() {
    if (earlier_) card_.bind_other(*earlier_);
  }

 private:
  Card& card_;
  std::optional<int> earlier_;
};

/// FIFO slots get memory of ours, because the simulator needs none and so a caller's may be too small.
void require_separate_slots(const Kernel& kernel) {
  for (const Program& program : kernel.programs) {
    const Block& body = program.function.body;
    walk(body, [&](const Op& setup) {
      if (setup.code() != OpCode::InitializeFifo || kernel.arch != Arch::A2A3) return;
      const Value slots = setup.operands[0];
      if (std::ranges::count(body.arguments, slots) == 0 || any_op(body, [&](const Op& op) {
            return op.code() != OpCode::InitializeFifo && std::ranges::count(op.operands, slots) > 0;
          }))
        fail("on a card, the slots of the FIFO on line {} must be an argument that has no other use",
             setup.location.line);
    });
  }
}

}  // namespace

struct ResidentGraph::State {
  State(TaskGraph tasks, int id)
      : graph(std::move(tasks)), cann(find_cann()), card(cann, id, Card::Role::Guest) {}

  /// Memory of ours for a parameter, which grows with the dimensions.
  void* own_memory(int index, int64_t bytes) {
    const GraphParameter& parameter = graph.parameters[index];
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
  const Binding binding(state_->card, state_->card.displaced());
  state_->card.require_arch(chip.arch, chip.name);
  for (const Task& task : state_->graph.tasks) {
    require_separate_slots(task.compiled.kernel);
    state_->kernels.emplace_back(state_->cann, state_->card, plan_launch(task, chip, false));
  }
}

ResidentGraph::~ResidentGraph() = default;

void ResidentGraph::call(const Arguments& arguments, std::span<const CardTensor> tensors) {
  const TaskGraph& graph = state_->graph;
  const Binding binding(state_->card);
  const DimensionValues dimensions = dimensions_of(graph.parameters, arguments);
  state_->card.wait_for_others();
  std::vector<uint64_t> values;
  for (int i = 0; i < std::ssize(graph.parameters); ++i) {
    const Type& type = graph.parameters[i].type;
    if (type.kind != TypeKind::Pointer) {
      values.push_back(encode(type.element, arguments.at(i).scalar));
      continue;
    }
    const int64_t slot_bytes = fifo_bytes(graph, i);
    const CardTensor given = i < std::ssize(tensors) && slot_bytes == 0 ? tensors[i] : CardTensor{};
    void* memory = given.data;
    if (memory == nullptr || given.needs_copy)
      memory = state_->own_memory(
          i, std::max({stated_bytes(graph.parameters[i], dimensions), slot_bytes, given.bytes}));
    if (given.needs_copy) state_->card.copy(memory, given.data, given.bytes);
    values.push_back(reinterpret_cast<uint64_t>(memory));
  }
  for (size_t t = 0; t < graph.tasks.size(); ++t) {
    std::vector<uint64_t> words;
    for (const int parameter : graph.tasks[t].parameters) words.push_back(values[parameter]);
    state_->kernels[t].enqueue(words);
  }
  state_->card.wait(kCallTimeoutSeconds);
}

std::string ResidentGraph::contents(const CardTensor& tensor) {
  const Binding binding(state_->card);
  state_->card.wait_for_others();
  return state_->card.read(tensor.data, tensor.bytes);
}

std::string ResidentGraph::workspace(int parameter) {
  const Binding binding(state_->card);
  const auto& [memory, bytes] = state_->owned.at(parameter);
  return state_->card.read(memory, bytes);
}

}  // namespace ptolab
