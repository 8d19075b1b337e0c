// Making, copying and inserting ops.
#pragma once

#include <map>
#include <unordered_map>

#include "compiler/ir/ir.h"

namespace ptolab {

/// Makes ops for one function. Nothing moves until apply(), so pointers to ops and blocks stay valid
/// while a pass plans its insertions.
class Editor {
 public:
  explicit Editor(Function& function);

  /// A constant, defined once at the top of the function.
  Value constant(Word value, Element element = Element::Index);
  /// Appends an integer binary op to `ops` and returns its result.
  Value binary(std::vector<Op>& ops, std::string_view name, Value left, Value right, Location where);
  Value compare(std::vector<Op>& ops, Predicate predicate, Value left, Value right, Location where);

  std::vector<Op>& before(const Op& op) { return before_[&op]; }
  std::vector<Op>& after(const Op& op) { return after_[&op]; }
  std::vector<Op>& front(const Block& block) { return front_[&block]; }
  /// Ahead of the block's yield or return.
  std::vector<Op>& back(const Block& block) { return back_[&block]; }

  void apply();

 private:
  void rewrite(Block& block);

  Function& function_;
  std::map<std::pair<int64_t, Element>, Value> constants_;
  std::vector<Op> new_constants_;
  std::unordered_map<const Op*, std::vector<Op>> before_, after_;
  std::unordered_map<const Block*, std::vector<Op>> front_, back_;
};

Op make_flag(OpCode code, Pipe from, Pipe to, int id, Location where);
Op make_barrier(Pipe pipe, Location where);
/// A branch without results or an else side.
Op make_if(Value condition, std::vector<Op> body, Location where);

using ValueMap = std::unordered_map<Value, Value>;

inline Value mapped(const ValueMap& map, Value value) {
  const auto found = map.find(value);
  return found == map.end() ? value : found->second;
}

/// Copies an op of `from` for use in `to`, with new values for all that it defines, recorded in `map`.
Op clone(const Op& op, const Function& from, Function& to, ValueMap& map);

/// Drops scalar, view and allocation ops whose results nothing uses.
void remove_unused_ops(Function& function);

}  // namespace ptolab
