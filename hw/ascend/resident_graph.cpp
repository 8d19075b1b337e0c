#include "hw/ascend/resident_graph.h"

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
        fail("on a card, the slots of the FIFO on {} must be an argument that has no other use",
             line_name(setup.location));
    });
  }
}

}  // namespace

ResidentGraph::ResidentGraph(TaskGraph graph, const Chip& chip, int card)
    : graph_(std::move(graph)), cann_(find_cann()), card_(cann_, card, Card::Role::Guest) {
  const Binding binding(card_, card_.displaced());
  card_.require_arch(chip.arch, chip.name);
  for (const Task& task : graph_.tasks) {
    require_separate_slots(task.compiled.kernel);
    kernels_.emplace_back(cann_, card_, plan_launch(task, chip, false));
  }
}

void* ResidentGraph::own_memory(int index, int64_t bytes) {
  const GraphParameter& parameter = graph_.parameters[index];
  auto& [memory, size] = owned_[index];
  if (memory != nullptr && size >= bytes) return memory;
  card_.release(std::exchange(memory, nullptr));
  void* fresh = card_.allocate(bytes);
  card_.fill(fresh, bytes, parameter.contents ? std::string_view(*parameter.contents) : "");
  size = bytes;
  return memory = fresh;
}

void ResidentGraph::call(const Arguments& arguments, std::span<const CardTensor> tensors) {
  const Binding binding(card_);
  const DimensionValues dimensions = dimensions_of(graph_.parameters, arguments);
  card_.wait_for_others();
  std::vector<uint64_t> values;
  for (int i = 0; i < std::ssize(graph_.parameters); ++i) {
    const Type& type = graph_.parameters[i].type;
    if (type.kind != TypeKind::Pointer) {
      values.push_back(encode(type.element, arguments.at(i).scalar));
      continue;
    }
    const int64_t slot_bytes = fifo_bytes(graph_, i);
    const CardTensor given = i < std::ssize(tensors) && slot_bytes == 0 ? tensors[i] : CardTensor{};
    void* memory = given.data;
    if (memory == nullptr || given.needs_copy)
      memory =
          own_memory(i, std::max({stated_bytes(graph_.parameters[i], dimensions), slot_bytes, given.bytes}));
    if (given.needs_copy) card_.copy(memory, given.data, given.bytes);
    values.push_back(reinterpret_cast<uint64_t>(memory));
  }
  for (size_t t = 0; t < graph_.tasks.size(); ++t) {
    std::vector<uint64_t> words;
    for (const int parameter : graph_.tasks[t].parameters) words.push_back(values[parameter]);
    kernels_[t].enqueue(words);
  }
  card_.wait(kCallTimeoutSeconds);
}

std::string ResidentGraph::contents(const CardTensor& tensor) {
  const Binding binding(card_);
  card_.wait_for_others();
  return card_.read(tensor.data, tensor.bytes);
}

std::string ResidentGraph::workspace(int parameter) {
  const Binding binding(card_);
  const auto& [memory, bytes] = owned_.at(parameter);
  return card_.read(memory, bytes);
}

}  // namespace ptolab
