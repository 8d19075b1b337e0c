// Rewrites the rarer kinds of control flow as the loops and branches that everything else knows.
#pragma once

#include "compiler/ir/edit.h"

namespace ptolab {

/// Appends the op to `ops`, or what takes its place. `same` receives the results that are now other values.
void append_dissolved(Op op, Function& function, std::vector<Op>& ops, ValueMap& same);

struct LabelledBlock {
  struct Jump {
    size_t target = 0;
    std::vector<Value> operands;
    Location location;
  };

  Block block;  ///< It ends in a `cf.br` or `cf.cond_br`, or in what ends the region.
  std::vector<Jump> jumps;
};

/// Joins the blocks of a region into its first, with `scf.if` for each `cf.cond_br`. The other blocks define
/// the function's values from `first_value` on. Throws InputError if the jumps form a loop.
Block join_blocks(std::vector<LabelledBlock> blocks, Function& function, Value first_value, int most_depth);

/// Throws InputError at `where` unless `given` have the types of `wanted`.
void require_same_types(std::span<const Value> wanted, std::span<const Value> given, const Function& function,
                        std::string_view giver, Location where);
/// Nothing is appended if there are no values.
void append_yield(std::vector<Op>& ops, std::vector<Value> values, Location where);

}  // namespace ptolab
