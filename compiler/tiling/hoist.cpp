#include "compiler/tiling/hoist.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

namespace ptolab::graphs {
namespace {

bool is_pure(const Op& op) {
  return op.code() <= OpCode::SubblockCount || op.code() == OpCode::AddPointer ||
         op.code() == OpCode::MakeView;
}

class Hoister {
 public:
  explicit Hoister(const Function& function)
      : function_(function),
        waiting_(function.values.size()),
        same_(waiting_.size()),
        depth_(waiting_.size()) {
    std::iota(same_.begin(), same_.end(), 0);
  }

  void rewrite(Block& block) {
    const size_t depth = open_.size();
    open_.emplace_back();
    for (const Value argument : block.arguments) depth_[argument] = depth;
    for (Op& op : block.ops) {
      if (is_pure(op)) {
        const Value result = op.results[0];
        waiting_[result] = std::move(op);
        continue;
      }
      place_operands(op);
      for (Block& region : op.regions) rewrite(region);
      put(std::move(op), depth);
    }
    block.ops = std::move(open_.back());
    open_.pop_back();
  }

 private:
  /// Returns the depth of the innermost block that defines one of them.
  size_t place_operands(Op& op) {
    size_t depth = 0;
    for (Value& operand : op.operands) {
      if (operand == kNoValue) continue;
      if (waiting_[operand]) place(std::exchange(waiting_[operand], {}).value());
      operand = same_[operand];
      depth = std::max(depth, depth_[operand]);
    }
    return depth;
  }

  void place(Op op) {
    const size_t depth = place_operands(op);
    const Value result = op.results[0];
    std::string attributes;
    for (const auto& [name, text] : op.attributes.entries) attributes += fmt::format("{}={},", name, text);
    const Key key{op.info, op.operands, op.immediates[0], function_.type_of(result).element, attributes};
    same_[result] = placed_.try_emplace(key, result).first->second;
    if (same_[result] == result) put(std::move(op), depth);
  }

  void put(Op op, size_t depth) {
    for (const Value result : op.results) depth_[result] = depth;
    open_.at(depth).push_back(std::move(op));
  }

  using Key = std::tuple<const OpDef*, std::vector<Value>, int64_t, Element, std::string>;

  const Function& function_;
  // By value: its pure op until something needs it, the value that stands for it, and its block's depth.
  std::vector<std::optional<Op>> waiting_;
  std::vector<Value> same_;
  std::vector<size_t> depth_;
  std::map<Key, Value> placed_;
  std::vector<std::vector<Op>> open_;  ///< The new ops of the blocks that are being rewritten.
};

}  // namespace

void hoist_pure_ops(Function& function) { Hoister(function).rewrite(function.body); }

}  // namespace ptolab::graphs
