#include "compiler/emit/fifo_layout.h"

#include <algorithm>

#include "compiler/ir/fifo_rules.h"

namespace ptolab {

FifoLayout lay_out_fifos(const Kernel& kernel) {
  for (const FifoBreach& breach : judge_fifos(kernel)) fail_at(breach.op->location, "{}", breach.message);
  FifoLayout layout;
  const std::map<int, int> first_signals = first_signals_of(kernel);
  const Program& program = kernel.programs[0];
  const FifoTable table(program, kernel.arch);
  for (const Op* init : table.initialisers()) {
    const Fifo fifo = fifo_set_up_by(*init);
    const auto [place, is_new] = layout.by_id.try_emplace(fifo.id);
    if (!is_new) continue;
    FifoLayout::Entry& entry = place->second;
    const int directions = directions_of(*init) == 3 ? 2 : 1;
    entry.first_signal = first_signals.at(fifo.id);
    entry.splits = any_op(program.function.body, [&](const Op& op) {
      return uses_fifo(op) && table.of(op).id == fifo.id && table.of(op).split != Split::Whole;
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
