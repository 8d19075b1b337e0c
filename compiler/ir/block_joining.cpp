// Turns jumps between labelled blocks into nested branches.
#include <algorithm>
#include <set>

#include "compiler/ir/structuring.h"

namespace ptolab {
namespace {

/// A block that several branches lead to is copied into each, but the region may only grow so much.
constexpr int64_t kMostGrowth = 16;

int64_t size_of(const Block& block) {
  int64_t ops = 0;
  walk(block, [&](const Op&) { ++ops; });
  return ops;
}

class Joiner {
 public:
  Joiner(std::vector<LabelledBlock> blocks, Function& function, int most_depth)
      : blocks_(std::move(blocks)), function_(function), most_depth_(most_depth), exit_(blocks_.size()) {}

  Block run(Value first_value) {
    const auto end_value = static_cast<Value>(function_.values.size());
    Op last = lead_to_one_exit();
    find_meetings();
    Block joined{blocks_[0].block.arguments};
    last.operands = follow({}, exit_, joined.ops, 0);
    joined.ops.push_back(std::move(last));
    walk(joined, [&](const Op& op) {
      for (const Value operand : op.operands)
        if (operand >= first_value && operand < end_value)
          fail_at(op.location, "%{} is not defined on every path that leads here",
                  function_.values[operand].name);
    });
    return joined;
  }

 private:
  using Jump = LabelledBlock::Jump;

  /// Makes each end of the region a jump to one more block, and returns the op that ends that.
  Op lead_to_one_exit() {
    std::optional<Op> last;
    for (LabelledBlock& labelled : blocks_) {
      const Op& end = labelled.block.ops.back();
      room_ += kMostGrowth * size_of(labelled.block);
      if (!labelled.jumps.empty()) continue;
      if (!last) last = end;
      if (end.info != last->info) fail_at(end.location, "{} cannot stand here", end.info->name);
      labelled.jumps = {{exit_, end.operands, end.location}};
    }
    if (!last) refuse_loop(0);
    blocks_.push_back({{last->operands}});
    for (const LabelledBlock& labelled : blocks_)
      for (const Jump& jump : labelled.jumps)
        require_same_types(blocks_[jump.target].block.arguments, jump.operands, function_,
                           labelled.block.ops.back().info->name, jump.location);
    return *last;
  }

  [[noreturn]] void refuse_loop(size_t block) const {
    fail_at(blocks_[block].block.ops.back().location,
            "unsupported: the jumps from here on form a loop; write it with scf.while or scf.for");
  }

  /// For each block, the first that all paths from it pass through.
  void find_meetings() {
    std::vector<std::vector<size_t>> sources(blocks_.size());
    std::vector<size_t> open;
    for (size_t index = 0; index < blocks_.size(); ++index) {
      open.push_back(blocks_[index].jumps.size());
      for (const Jump& jump : blocks_[index].jumps) sources[jump.target].push_back(index);
    }
    meeting_.assign(blocks_.size(), exit_);
    std::vector<size_t> depth(blocks_.size());
    for (std::vector<size_t> ready{exit_}; !ready.empty();) {
      const size_t done = ready.back();
      ready.pop_back();
      for (const size_t source : sources[done]) {
        if (--open[source] > 0) continue;
        size_t a = blocks_[source].jumps.front().target;
        for (size_t b = blocks_[source].jumps.back().target; a != b; a = meeting_[a])
          if (depth[a] < depth[b]) std::swap(a, b);
        meeting_[source] = a;
        depth[source] = depth[a] + 1;
        ready.push_back(source);
      }
    }
    for (size_t index = blocks_.size(); index-- > 0;)
      if (open[index] > 0) refuse_loop(index);
  }

  /// A second copy would have bytes of its own, which a loop that carries the tile can tell.
  static void refuse_allocations(const Block& block) {
    walk(block, [](const Op& op) {
      if (op.allocates() && op.operands[0] == kNoValue)
        fail_at(op.location, "unsupported: several branches jump to this {}; move it ahead of them",
                op.info->name);
    });
  }

  Jump mapped_jump(Jump jump) const {
    for (Value& operand : jump.operands) operand = mapped(map_, operand);
    return jump;
  }

  /// Appends all that runs from the jump until the block `end`, and returns what that is given.
  std::vector<Value> follow(Jump jump, size_t end, std::vector<Op>& ops, int depth) {
    if (depth > most_depth_) fail_at(jump.location, "the branches are nested too deep (--max-nesting)");
    std::vector<Value> defined;
    while (jump.target != end) {
      const auto& [block, jumps] = blocks_[jump.target];
      if ((room_ -= size_of(block)) < 0)
        fail_at(jump.location, "unsupported: these jumps are too tangled; write them with scf.if");
      if (!copied_.insert(jump.target).second) refuse_allocations(block);
      for (size_t i = 0; i < jump.operands.size(); ++i) map_[block.arguments[i]] = jump.operands[i];
      defined.insert(defined.end(), block.arguments.begin(), block.arguments.end());
      for (const Op& op : std::span(block.ops).first(block.ops.size() - 1)) {
        ops.push_back(jump.target == 0 ? op : clone(op, function_, function_, map_));
        defined.insert(defined.end(), op.results.begin(), op.results.end());
      }
      jump = jumps.size() == 1 ? mapped_jump(jumps[0]) : branch(jump.target, ops, depth);
    }
    for (const Value value : defined) map_.erase(value);
    return std::move(jump.operands);
  }

  /// Appends the branch that ends the block, and returns the jump to where its sides meet.
  Jump branch(size_t index, std::vector<Op>& ops, int depth) {
    const Op& test = blocks_[index].block.ops.back();
    Op made = make_if(mapped(map_, test.operands[0]), {}, test.location);
    for (size_t side = 0; side < 2; ++side) {
      std::vector<Op>& body = made.regions[side].ops;
      append_yield(body, follow(mapped_jump(blocks_[index].jumps[side]), meeting_[index], body, depth + 1),
                   test.location);
    }
    for (const Value argument : blocks_[meeting_[index]].block.arguments)
      made.results.push_back(
          function_.add_value(function_.values[argument].name, function_.type_of(argument)));
    return {meeting_[index], ops.emplace_back(std::move(made)).results, test.location};
  }

  std::vector<LabelledBlock> blocks_;
  Function& function_;
  int most_depth_;
  size_t exit_;
  int64_t room_ = 0;
  std::vector<size_t> meeting_;
  std::set<size_t> copied_;
  ValueMap map_;
};

}  // namespace

Block join_blocks(std::vector<LabelledBlock> blocks, Function& function, Value first_value, int most_depth) {
  return Joiner(std::move(blocks), function, most_depth).run(first_value);
}

}  // namespace ptolab
