// What the two kinds of loop have in common.
//
// The parser gives `scf.while` one region, which runs at least once. Its yield lists the loop's results and
// then the condition for a further run. The last results are the values that the next run starts with.
#pragma once

#include <algorithm>

#include "compiler/ir/ir.h"

namespace ptolab {

inline bool is_loop(const Op& op) { return op.code() == OpCode::For || op.code() == OpCode::While; }

inline bool only_computes_scalars(const Op& loop) {
  return std::ranges::all_of(loop.regions[0].ops, [](const Op& op) {
    return op.code() <= OpCode::BlockCount || op.code() == OpCode::Yield;
  });
}

/// One value that a loop hands from each iteration to the next.
struct Carried {
  Value initial;
  Value argument;
  Value yielded;
  Value result;
};

/// Empty for an op that is no loop.
inline std::vector<Carried> carried_by(const Op& op) {
  std::vector<Carried> carried;
  if (!is_loop(op)) return carried;
  const Block& body = op.regions[0];
  for (size_t left = op.code() == OpCode::For ? op.results.size() : op.operands.size(); left > 0; --left) {
    const size_t result = op.results.size() - left;
    carried.push_back({op.operands[op.operands.size() - left], body.arguments[body.arguments.size() - left],
                       body.ops.back().operands[result], op.results[result]});
  }
  return carried;
}

inline Value condition_of_while(const Op& op) { return op.regions[0].ops.back().operands.back(); }

}  // namespace ptolab
