#include "compiler/emit/fifo_layout.h"

#include <algorithm>

#include "compiler/ir/across_cores.h"

namespace ptolab {
namespace {

/// One bit for each signal id that the kernel uses itself.
uint32_t taken_signals(const Kernel& kernel) {
  constexpr uint32_t kOfGridBarriers = 0xF << 11;
  uint32_t taken = 0;
  for (const Program& program : kernel.programs) {
    walk(program.function.body, [&](const Op& op) {
      if (op.code() == OpCode::GridBarrier) taken |= kOfGridBarriers;
      if (op.code() == OpCode::CrossSet && op.operands.empty())
        taken |= 1U << (op.immediates[2] & (kSecondVectorIds - 1));
    });
  }
  return taken;
}

}  // namespace

FifoLayout lay_out_fifos(const Kernel& kernel) {
  FifoLayout layout;
  uint32_t taken = taken_signals(kernel);
  const Program& program = kernel.programs[0];
  const FifoTable table(program, kernel.arch);
  for (const Op* init : table.initialisers()) {
    const Fifo fifo = fifo_set_up_by(*init);
    const auto [place, is_new] = layout.by_id.try_emplace(fifo.id);
    if (!is_new) continue;
    FifoLayout::Entry& entry = place->second;
    const int directions = directions_of(*init) == 3 ? 2 : 1;
    const uint32_t wanted = (1U << 2 * directions) - 1;
    while ((taken & wanted << entry.first_signal) != 0) ++entry.first_signal;
    if (entry.first_signal + 2 * directions > kSecondVectorIds)
      fail_at(init->location,
              "FIFO {} needs {} cross-core signal ids in a row, but too few of the {} are free", fifo.id,
              2 * directions, kSecondVectorIds);
    taken |= wanted << entry.first_signal;

    entry.splits = any_op(program.function.body, [&](const Op& op) {
      return op.code() >= OpCode::Push && op.code() <= OpCode::Free && table.of(op).id == fifo.id &&
             table.of(op).split != Split::Whole;
    });
    const std::vector<Value>& arguments = program.function.body.arguments;
    const auto argument = std::find(arguments.begin(), arguments.end(), init->operands[0]);
    if (kernel.arch == Arch::A5 || argument == arguments.end()) continue;
    entry.parameter = program.parameters[argument - arguments.begin()];
    entry.offset = layout.bytes_per_block[entry.parameter];
    layout.bytes_per_block[entry.parameter] += fifo.slot_bytes * fifo.slots * directions;
  }
  return layout;
}

}  // namespace ptolab
