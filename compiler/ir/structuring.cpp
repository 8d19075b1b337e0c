#include "compiler/ir/structuring.h"

#include <algorithm>

#include "compiler/ir/verifier.h"

namespace ptolab {
namespace {

/// Takes the block's last op, which must have this name. A plain yield without operands may be left out.
Op take_terminator(Block& block, std::string_view name, const Op& owner) {
  if (block.ops.empty() || block.ops.back().info->name != name) {
    if (name == "scf.yield") return {.info = &op_named(name), .location = owner.location};
    fail_at(owner.location, "this block of {} must end in {}", owner.info->name, name);
  }
  Op last = std::move(block.ops.back());
  block.ops.pop_back();
  verify_attributes(last);
  return last;
}

void dissolve_region(Op op, const Function& function, std::vector<Op>& ops, ValueMap& same) {
  Block& body = op.regions[0];
  const Op yield = take_terminator(body, op.info->name.starts_with("pto.") ? "pto.yield" : "scf.yield", op);
  require_same_types(op.results, yield.operands, function, yield.info->name, yield.location);
  for (size_t i = 0; i < op.results.size(); ++i) same[op.results[i]] = yield.operands[i];
  for (Op& inner : body.ops) {
    if (inner.code() == OpCode::Yield || inner.code() == OpCode::Return)
      fail_at(inner.location, "{} cannot stand here", inner.info->name);
    ops.push_back(std::move(inner));
  }
}

/// An array of event ids is a local array of i64.
void dissolve_event_array(Op op, Function& function, std::vector<Op>& ops) {
  const auto cast = [&](Value from, Value to) {
    ops.push_back({.info = &op_named("arith.index_cast"),
                   .operands = {from},
                   .results = {to},
                   .location = op.location});
  };
  const Type& ids = function.type_of(op.operands.empty() ? op.results[0] : op.operands[0]);
  if (ids.kind != TypeKind::Array || ids.element != Element::I64 || ids.shape.size() != 1)
    fail_at(op.location, "{} needs a !pto.eventid_array, but has {}", op.info->name, to_string(ids));
  if (op.operands.empty()) {
    op.info = &op_named("pto.declare_local_array");
    return ops.push_back(std::move(op));
  }
  const Value entry = function.add_value("id", Type::scalar(Element::I64));
  if (op.results.empty()) {
    cast(std::exchange(op.operands[2], entry), entry);
    op.info = &op_named("pto.local_array_set");
    return ops.push_back(std::move(op));
  }
  op.info = &op_named("pto.local_array_get");
  const Value result = std::exchange(op.results[0], entry);
  ops.push_back(op);
  cast(entry, result);
}

Op as_branch(const Op& select) {
  Op branch = make_if(select.operands[0], {}, select.location);
  branch.results = select.results;
  for (size_t side = 0; side < 2; ++side)
    append_yield(branch.regions[side].ops, {select.operands[1 + side]}, select.location);
  return branch;
}

/// Moves the second region into a branch at the end of the first, unless it only hands values on.
void give_one_region(Op& loop, Function& function) {
  Block after = std::move(loop.regions[1]);
  loop.regions.pop_back();
  Block& body = loop.regions[0];
  const Op test = take_terminator(body, "scf.condition", loop);
  const Op yield = take_terminator(after, "scf.yield", loop);
  std::vector<Value> passed(test.operands.begin() + 1, test.operands.end());
  require_same_types(loop.results, passed, function, test.info->name, test.location);
  require_same_types(after.arguments, passed, function, test.info->name, test.location);
  require_same_types(body.arguments, yield.operands, function, yield.info->name, yield.location);

  const size_t count = yield.operands.size();
  if (!after.ops.empty() || count > passed.size() ||
      !std::ranges::equal(yield.operands, std::span(after.arguments).last(count))) {
    ValueMap map;
    for (size_t i = 0; i < passed.size(); ++i) map[after.arguments[i]] = passed[i];
    append_yield(after.ops, yield.operands, yield.location);
    walk(after, [&](Op& op) {
      for (Value& operand : op.operands) operand = mapped(map, operand);
    });
    Op& branch = body.ops.emplace_back(make_if(test.operands[0], std::move(after.ops), test.location));
    append_yield(branch.regions[1].ops, body.arguments, test.location);
    for (const Value argument : body.arguments) {
      const auto [name, type] = function.values[argument];
      branch.results.push_back(function.add_value("next_" + name, type));
      passed.push_back(branch.results.back());
      loop.results.push_back(function.add_value("last_" + name, type));
    }
  }
  passed.push_back(test.operands[0]);
  append_yield(body.ops, std::move(passed), test.location);
}

}  // namespace

void require_same_types(std::span<const Value> wanted, std::span<const Value> given, const Function& function,
                        std::string_view giver, Location where) {
  if (wanted.size() != given.size())
    fail_at(where, "this {} must pass {} value(s), but passes {}", giver, wanted.size(), given.size());
  for (size_t i = 0; i < wanted.size(); ++i)
    if (function.type_of(wanted[i]) != function.type_of(given[i]))
      fail_at(where, "{} needs {} for %{}, but it is {}", giver, to_string(function.type_of(wanted[i])),
              function.values[given[i]].name, to_string(function.type_of(given[i])));
}

void append_yield(std::vector<Op>& ops, std::vector<Value> values, Location where) {
  if (!values.empty())
    ops.push_back({.info = &op_named("scf.yield"), .operands = std::move(values), .location = where});
}

void append_dissolved(Op op, Function& function, std::vector<Op>& ops, ValueMap& same) {
  if (op.code() == OpCode::Dissolved) {
    verify_attributes(op);
    if (!op.regions.empty()) return dissolve_region(std::move(op), function, ops, same);
    if (op.info->name.find("eventid") != std::string_view::npos)
      return dissolve_event_array(std::move(op), function, ops);
  }
  if (op.code() == OpCode::While) give_one_region(op, function);
  if (op.code() == OpCode::Select) {
    const TypeKind kind = function.type_of(op.results[0]).kind;
    if (kind != TypeKind::Scalar && kind <= TypeKind::Tile) op = as_branch(op);
  }
  ops.push_back(std::move(op));
}

}  // namespace ptolab
