#include "compiler/passes/unroll.h"

#include <algorithm>

#include "compiler/ir/edit.h"
#include "compiler/ir/loops.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

/// The most copies of any one op.
constexpr int kMostCopies = 64;

class Unroller {
 public:
  Unroller(Function& function, const UnrollPlan& plan) : function_(function), plan_(plan), editor_(function) {
    walk(function.body, [&](const Op& op) {
      if (op.allocates()) allocations_[op.results[0]] = op;
    });
  }

  void run() {
    unroll_within(function_.body);
    editor_.apply();
    remove_unused_ops(function_);
  }

 private:
  /// Returns the most copies that an op of the block now has. Inner loops go first.
  int unroll_within(Block& block) {
    int most = 1;
    std::vector<Op> ops;
    for (Op& op : block.ops) {
      int copies = 1;
      for (Block& region : op.regions) copies = std::max(copies, unroll_within(region));
      if (const auto found = plan_.find(&op);
          found != plan_.end() && copies * found->second.copies <= kMostCopies) {
        unroll(op, found->second, ops);
        copies *= found->second.copies;
      }
      most = std::max(most, copies);
      ops.push_back(std::move(op));
    }
    block.ops = std::move(ops);
    return most;
  }

  /// `ahead` receives what must run before the loop.
  void unroll(Op& loop, const Unrolling& unrolling, std::vector<Op>& ahead) {
    Block& body = loop.regions[0];
    const std::vector<int> periods = periods_of_tiles(loop, function_);
    const std::vector<Op> original = std::exchange(body.ops, {});
    const Value index = body.arguments[0];
    const Element element = function_.type_of(index).element;
    const Value step = loop.operands[2];
    const Range trips = unrolling.trips;
    const bool divides = trips.low == trips.high && trips.low % unrolling.copies == 0;

    std::vector<Value> carried(body.arguments.begin() + 1, body.arguments.end());
    for (size_t i = 0; i < carried.size(); ++i)
      if (periods[i] > 0 && unrolling.copies % periods[i] == 0) carried[i] = loop.operands[3 + i];
    Value current = index;
    for (int slot = 0; slot < unrolling.copies; ++slot) {
      if (slot > 0) current = editor_.binary(body.ops, "arith.addi", current, step, loop.location);
      ValueMap map{{index, current}};
      for (size_t i = 0; i < carried.size(); ++i) map[body.arguments[i + 1]] = carried[i];
      std::vector<Op> copy = copy_of(original, unrolling, slot, map);
      if (slot > 0 && !divides) {
        const Value runs =
            editor_.compare(body.ops, Predicate::Slt, current, loop.operands[1], loop.location);
        Op& branch = body.ops.emplace_back(make_if(runs, std::move(copy), loop.location));
        if (!carried.empty()) branch.regions[1].ops.push_back(yield(carried, loop.location));
        for (Value& value : carried)
          branch.results.push_back(value = function_.add_value("carried", function_.type_of(value)));
        continue;
      }
      if (!carried.empty()) {
        carried = copy.back().operands;
        copy.pop_back();
      }
      std::move(copy.begin(), copy.end(), std::back_inserter(body.ops));
    }
    if (!carried.empty()) body.ops.push_back(yield(carried, loop.location));
    loop.operands[2] =
        editor_.binary(ahead, "arith.muli", step, editor_.constant(unrolling.copies, element), loop.location);
  }

  std::vector<Op> copy_of(const std::vector<Op>& original, const Unrolling& unrolling, int slot,
                          ValueMap& map) {
    Block copy;
    for (const Value tile : unrolling.renewed)
      copy.ops.push_back(clone(allocations_.at(tile), function_, function_, map));
    for (const Op& op : original) {
      spend_work();
      for (const Block& region : op.regions) walk(region, [](const Op&) { spend_work(); });
    }
    for (const Op& op : original) copy.ops.push_back(clone(op, function_, function_, map));
    std::unordered_map<Value, int> rotations;
    for (const auto& [tile, rotation] : unrolling.rotations) rotations[mapped(map, tile)] = rotation;
    walk(copy, [&](Op& op) {
      if (!op.allocates() || !rotations.contains(op.results[0])) return;
      op.attributes.set(kRotation, std::to_string(rotations[op.results[0]]));
      op.attributes.set(kSlot, std::to_string(slot % unrolling.slots));
    });
    return std::move(copy.ops);
  }

  static Op yield(const std::vector<Value>& values, Location where) {
    return {.info = &op_named("scf.yield"), .operands = values, .location = where};
  }

  Function& function_;
  const UnrollPlan& plan_;
  Editor editor_;
  std::unordered_map<Value, Op> allocations_;
};

}  // namespace

std::vector<int> periods_of_tiles(const Op& loop, const Function& function) {
  const std::vector<Carried> carried = carried_by(loop);
  std::vector<int> periods(carried.size());
  const auto changes_handle = [](const Op& op) {
    return op.code() == OpCode::SetValidShape || op.code() == OpCode::Assign;
  };
  if (carried.empty() || any_op(loop.regions[0], changes_handle)) return periods;
  for (size_t i = 0; i < carried.size(); ++i) {
    if (function.type_of(carried[i].argument).kind != TypeKind::Tile) continue;
    auto from = carried.begin() + static_cast<ptrdiff_t>(i);
    for (int turns = 1; turns <= kMostCopies && periods[i] == 0; ++turns) {
      from = std::ranges::find(carried, from->yielded, &Carried::argument);
      if (from == carried.end()) break;
      if (&*from == &carried[i]) periods[i] = turns;
    }
  }
  return periods;
}

void unroll_loops(Function& function, const UnrollPlan& plan) { Unroller(function, plan).run(); }

}  // namespace ptolab
