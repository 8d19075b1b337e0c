#include "compiler/analysis/program_facts.h"

namespace ptolab {

bool BufferSet::may_hold(int buffer) const {
  return buffers.contains(buffer) || buffers.contains(GlobalAccess::kAnyBuffer) ||
         (buffer == GlobalAccess::kAnyBuffer && !buffers.empty());
}

ProgramFacts::ProgramFacts(const Program& subject, const Chip& chip)
    : program(subject), graphs(subject, chip), buffers(find_buffers(timeline())), fifos(subject, chip.arch) {
  walk(subject.function.body, [&](const Op& op) {
    for (const Value result : op.results) definitions[result] = &op;
    if (op.code() == OpCode::SetValidShape) reshaped.insert(op.operands[0]);
    if (op.code() == OpCode::Call) touched = written = {{GlobalAccess::kAnyBuffer}};
  });
  for (const Node& node : timeline().nodes) {
    if (node.only_orders) continue;
    for (const GlobalAccess& access : node.globals) {
      touched.buffers.insert(access.buffer);
      if (access.use != GlobalUse::Read) written.buffers.insert(access.buffer);
      if (node.op->code() == OpCode::LoadScalar) scalar_loads[node.op] = access.buffer;
    }
  }
}

bool ProgramFacts::loads_constant(const Op& op) const {
  const auto load = scalar_loads.find(&op);
  return load != scalar_loads.end() && !written.may_hold(load->second) &&
         !written_by_other.may_hold(load->second);
}

Value ProgramFacts::origin_of(Value handle) const {
  for (auto op = definitions.find(handle); op != definitions.end() && derives_handle(*op->second);
       op = definitions.find(handle))
    handle = op->second->operands[0];
  return handle;
}

std::vector<ProgramFacts> facts_of(const Kernel& kernel, const Chip& chip) {
  std::vector<ProgramFacts> facts;
  facts.reserve(kernel.programs.size());
  for (const Program& program : kernel.programs) facts.emplace_back(program, chip);
  for (size_t i = 0; facts.size() == 2 && i < 2; ++i) {
    facts[i].touched_by_other = facts[1 - i].touched;
    facts[i].written_by_other = facts[1 - i].written;
  }
  return facts;
}

}  // namespace ptolab
