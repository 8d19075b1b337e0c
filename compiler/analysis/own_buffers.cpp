// Which of a loop's tiles can be given a slot for each iteration that is under way.
#include "compiler/analysis/iteration.h"
#include "compiler/ir/entry_arguments.h"
#include "models/estimate/loop_estimate.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

bool can_move(const Buffer& buffer, const ProgramFacts& facts) {
  return !holds_scales(buffer.space) && std::ranges::all_of(buffer.members, [&](Value member) {
    const Allocation& allocation = facts.timeline().allocations.at(member);
    const auto is_scaled = [&](const auto& tie) { return tie.second == member; };
    return allocation.op->code() == OpCode::AllocTile && !allocates_argument(*allocation.op) &&
           !allocation.yielded && allocation.address.low == allocation.address.high &&
           std::ranges::none_of(facts.buffers.scaled, is_scaled);
  });
}

/// Adds the ops behind a handle. Returns whether copies of them would give the same handle.
bool add_definition(Value handle, const ProgramFacts& facts, std::vector<Op>& ops) {
  if (std::ranges::any_of(ops, [&](const Op& op) { return op.results[0] == handle; })) return true;
  const Op& op = *facts.definitions.at(handle);
  if (facts.reshaped.contains(handle) || (derives_handle(op) && !add_definition(op.operands[0], facts, ops)))
    return false;
  ops.push_back(op);
  return true;
}

/// The values that the loop's body uses but does not define.
std::set<Value> outer_values(const Op& loop) {
  std::set<Value> inner, outer;
  walk(loop.regions[0], [&](const Op& op) {
    inner.insert(op.results.begin(), op.results.end());
    for (const Value operand : op.operands)
      if (!inner.contains(operand)) outer.insert(operand);
  });
  return outer;
}

}  // namespace

void find_own_buffers(Iteration& iteration, const ProgramFacts& facts, const std::set<int>& lasting,
                      bool tiles_move) {
  std::map<int, Iteration::OwnBuffer> own;
  std::map<int, std::set<int>> users;
  for (const auto& [index, part] : iteration.part_of) {
    const Node& node = facts.timeline().nodes[index];
    for (const TileAccess& access : node.tiles) {
      const int buffer = facts.buffers.of(access);
      if (buffer < 0 || lasting.contains(buffer)) continue;
      users[buffer].insert(part);
      if (access.role == AccessRole::Scratch) continue;
      const bool fills =
          access.exact && access.region.run * access.region.count == facts.buffers.list[buffer].bytes;
      own[buffer].uses.push_back({part, access.writes && fills && node.scope == iteration.scope});
      own[buffer].pipes |= bit_of(node.pipe);
    }
  }
  const std::set<Value> outer = outer_values(*iteration.loop);
  for (auto& [index, made] : own) {
    const Buffer& buffer = facts.buffers.list[index];
    made.bytes = buffer.bytes;
    for (const Value member : buffer.members)
      made.offsets[member] = facts.timeline().allocations.at(member).address.low - buffer.base;
    spend_work(std::ssize(outer));
    bool takes_slots = tiles_move && can_move(buffer, facts);
    for (const Value value : outer)
      if (takes_slots && made.offsets.contains(facts.origin_of(value)))
        takes_slots = add_definition(value, facts, made.outer_handles);
    if (takes_slots)
      iteration.own_buffers.push_back(std::move(made));
    else
      for (const int user : users[index]) iteration.ties.emplace_back(*users[index].begin(), user);
  }
}

}  // namespace ptolab
