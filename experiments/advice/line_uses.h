// What each line of a kernel did in one launch, and what the launch would take without some cost.
#pragma once

#include <map>

#include "experiments/advice/bench.h"

namespace ptolab::advice {

struct LineUse {
  std::string name;  ///< Of the op.
  Location where;
  int64_t count = 0;
  double conflict_cycles = 0;

  // Of a transfer between a tile and a tensor.
  int buffer = -1;  ///< The parameter; -1 for none, or for several.
  bool loads = false, bypasses = false;
  double bytes = 0, short_bytes = 0, misaligned_bytes = 0;
  int64_t row_bytes = 0;  ///< Of a short row.
  int64_t repeats = 0;    ///< The loads of a window that their core had loaded before.

  /// Of a barrier: how often it stood between work on these two pipes.
  std::map<std::pair<Pipe, Pipe>, int64_t> between;
};

struct LineUses {
  /// By place, as reported, and kind of instruction.
  std::map<std::pair<Location, InstructionKind>, LineUse> lines;
  std::set<std::tuple<Pipe, Pipe, int>> flags;  ///< Those that were set: from, to and id.
  std::vector<bool> written;                    ///< By parameter.

  /// Null if it never ran.
  const LineUse* find(Location where, InstructionKind kind) const;
  /// Where `weight` is largest; null if it is nowhere above 0.
  const LineUse* heaviest(const std::function<double(const LineUse&)>& weight) const;
};

/// Of the original.
LineUses line_uses(const Bench& bench);

/// The original's time, under the same conditions.
double time_if(const WhatIf& what_if, Bench& bench);

}  // namespace ptolab::advice
