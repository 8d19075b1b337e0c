#include "compiler/passes/unused_results.h"

#include "compiler/analysis/slot_scalars.h"
#include "compiler/ir/edit.h"

namespace ptolab {
namespace {

std::vector<bool> find_used_values(const Function& function) {
  std::vector<std::vector<Value>> sources = find_handed_values(function);
  std::vector<Value> open;
  walk(function.body, [&](const Op& op) {
    const std::vector<Value>& operands = op.operands;
    if (op.code() <= OpCode::Constant) {
      sources[op.results[0]] = operands;
    } else if (op.code() != OpCode::Yield) {
      open.insert(open.end(), operands.begin(),
                  op.code() == OpCode::For ? operands.begin() + 3 : operands.end());
      for (const Value result : op.results)
        if (op.code() == OpCode::While || !function.type_of(result).is_integer()) open.push_back(result);
      if (op.code() == OpCode::While) open.push_back(op.regions[0].ops.back().operands.back());
    }
  });
  std::vector<bool> used(sources.size());
  while (!open.empty()) {
    const Value value = open.back();
    open.pop_back();
    if (value == kNoValue || used[value]) continue;
    used[value] = true;
    open.insert(open.end(), sources[value].begin(), sources[value].end());
  }
  return used;
}

void erase_result(Op& op, ptrdiff_t index) {
  op.results.erase(op.results.begin() + index);
  for (Block& region : op.regions) {
    std::vector<Value>& yielded = region.ops.back().operands;
    yielded.erase(yielded.begin() + index);
    if (yielded.empty()) region.ops.pop_back();
  }
  if (op.code() != OpCode::For) return;
  op.operands.erase(op.operands.begin() + 3 + index);
  op.regions[0].arguments.erase(op.regions[0].arguments.begin() + 1 + index);
}

}  // namespace

void remove_unused_results(Function& function) {
  const std::vector<bool> used = find_used_values(function);
  walk(function.body, [&](Op& op) {
    if (op.code() != OpCode::For && op.code() != OpCode::If) return;
    for (ptrdiff_t index = std::ssize(op.results); index-- > 0;)
      if (!used[op.results[index]]) erase_result(op, index);
  });
  erase_ops(function.body,
            [&](const Op& op) { return op.code() <= OpCode::Constant && !used[op.results[0]]; });
  erase_ops(function.body, [](const Op& op) {
    return op.code() == OpCode::If && op.regions[0].ops.empty() && op.regions[1].ops.empty();
  });
  remove_unused_ops(function);
}

}  // namespace ptolab
