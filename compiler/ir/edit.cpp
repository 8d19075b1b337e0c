#include "compiler/ir/edit.h"

#include <algorithm>
#include <iterator>

namespace ptolab {
namespace {

template <class Key>
bool take(std::unordered_map<Key, std::vector<Op>>& pending, Key key, std::vector<Op>& into) {
  const auto found = pending.find(key);
  if (found == pending.end()) return false;
  std::move(found->second.begin(), found->second.end(), std::back_inserter(into));
  pending.erase(found);
  return true;
}

bool only_defines_values(const Op& op) {
  const OpCode code = op.code();
  if (code <= OpCode::ArrayGet) return true;
  return code >= OpCode::AddPointer && code <= OpCode::GetValidShape && code != OpCode::MakeView &&
         code != OpCode::Assign && code != OpCode::SetValidShape;
}

void sweep_backwards(Block& block, std::vector<bool>& used) {
  for (auto op = block.ops.rbegin(); op != block.ops.rend(); ++op) {
    if (only_defines_values(*op) &&
        std::none_of(op->results.begin(), op->results.end(), [&](Value v) { return used[v]; })) {
      op->info = nullptr;
      continue;
    }
    for (Block& region : op->regions) sweep_backwards(region, used);
    for (const Value operand : op->operands)
      if (operand != kNoValue) used[operand] = true;
  }
  std::erase_if(block.ops, [](const Op& op) { return op.info == nullptr; });
}

}  // namespace

Editor::Editor(Function& function) : function_(function) {
  for (const Op& op : function.body.ops) {
    if (op.code() != OpCode::Constant) break;
    constants_.try_emplace({op.immediates[0], function.type_of(op.results[0]).element}, op.results[0]);
  }
}

Value Editor::constant(Word value, Element element) {
  const auto [entry, added] = constants_.try_emplace({value, element}, kNoValue);
  if (added) {
    const std::string name = is_float(element) ? "k" : fmt::format("c{}_{}", value, kElementNames[element]);
    entry->second = function_.add_value(name, Type::scalar(element));
    new_constants_.push_back({.info = &op_named("arith.constant"),
                              .results = {entry->second},
                              .immediates = {value},
                              .location = function_.location});
  }
  return entry->second;
}

Value Editor::binary(std::vector<Op>& ops, std::string_view name, Value left, Value right, Location where) {
  const Value result = function_.add_value("v", function_.type_of(left));
  ops.push_back({.info = &op_named(name), .operands = {left, right}, .results = {result}, .location = where});
  return result;
}

Value Editor::compare(std::vector<Op>& ops, Predicate predicate, Value left, Value right, Location where) {
  const Value result = binary(ops, "arith.cmpi", left, right, where);
  function_.values[result] = {"cond", Type::scalar(Element::I1)};
  ops.back().immediates[0] = static_cast<int64_t>(predicate);
  return result;
}

void Editor::apply() {
  rewrite(function_.body);
  std::vector<Op>& ops = function_.body.ops;
  ops.insert(ops.begin(), std::make_move_iterator(new_constants_.begin()),
             std::make_move_iterator(new_constants_.end()));
  new_constants_.clear();
}

void Editor::rewrite(Block& block) {
  std::vector<Op> ops;
  ops.reserve(block.ops.size());
  take<const Block*>(front_, &block, ops);
  for (Op& op : block.ops) {
    for (Block& region : op.regions) rewrite(region);
    if (op.code() == OpCode::Yield || op.code() == OpCode::Return) take<const Block*>(back_, &block, ops);
    take<const Op*>(before_, &op, ops);
    const Op* key = &op;
    ops.push_back(std::move(op));
    take(after_, key, ops);
  }
  take<const Block*>(back_, &block, ops);
  block.ops = std::move(ops);
}

Op make_flag(OpCode code, Pipe from, Pipe to, int id, Location where) {
  return {.info = &op_named(code == OpCode::SetFlag ? "pto.set_flag" : "pto.wait_flag"),
          .immediates = {static_cast<int64_t>(from), static_cast<int64_t>(to), id},
          .location = where};
}

Op make_barrier(Pipe pipe, Location where) {
  return {.info = &op_named("pto.barrier"), .immediates = {static_cast<int64_t>(pipe)}, .location = where};
}

Op make_if(Value condition, std::vector<Op> body, Location where) {
  Op op{.info = &op_named("scf.if"), .operands = {condition}, .location = where};
  op.regions.resize(2);
  op.regions[0].ops = std::move(body);
  return op;
}

Op clone(const Op& op, const Function& from, Function& to, ValueMap& map) {
  const auto define = [&](Value value) {
    return map[value] = to.add_value(from.values[value].name, from.values[value].type);
  };
  Op copy{.info = op.info, .immediates = op.immediates, .attributes = op.attributes, .location = op.location};
  for (const Value operand : op.operands) copy.operands.push_back(mapped(map, operand));
  for (const Block& region : op.regions) {
    Block& block = copy.regions.emplace_back();
    for (const Value argument : region.arguments) block.arguments.push_back(define(argument));
    for (const Op& nested : region.ops) block.ops.push_back(clone(nested, from, to, map));
  }
  for (const Value result : op.results) copy.results.push_back(define(result));
  return copy;
}

void remove_unused_ops(Function& function) {
  std::vector<bool> used(function.values.size());
  sweep_backwards(function.body, used);
}

}  // namespace ptolab
