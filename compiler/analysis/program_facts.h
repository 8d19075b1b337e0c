#pragma once

#include <set>

#include "compiler/analysis/buffers.h"
#include "compiler/analysis/dependence_graph.h"
#include "compiler/ir/fifo.h"

namespace ptolab {

/// Buffers of GM, by parameter.
struct BufferSet {
  /// An access to an unknown buffer may be to any.
  bool may_hold(int buffer) const;

  std::set<int> buffers;
};

/// What is known of a program without flags, which must not change while this is in use.
struct ProgramFacts {
  ProgramFacts(const Program& subject, const Chip& chip);

  const Timeline& timeline() const { return graphs.timeline(); }
  const Scope& scope_of(const Op& op) const { return timeline().scopes[graphs.scope_of(op)]; }
  /// Whether it is a scalar load from a buffer that no core writes.
  bool loads_constant(const Op& op) const;
  /// The handle that a view of a tile goes back to.
  Value origin_of(Value handle) const;

  const Program& program;
  DependenceGraphs graphs;
  Buffers buffers;
  FifoTable fifos;
  std::unordered_map<Value, const Op*> definitions;
  std::set<Value> reshaped;                         ///< Handles whose valid shape is changed in place.
  std::unordered_map<const Op*, int> scalar_loads;  ///< With the buffers that they read.
  BufferSet touched, written;
  BufferSet touched_by_other, written_by_other;  ///< By the block's other kind of core.
};

/// One for each program of the kernel.
std::vector<ProgramFacts> facts_of(const Kernel& kernel, const Chip& chip);

inline bool derives_handle(const Op& op) {
  return op.code() == OpCode::Subview || op.code() == OpCode::Reinterpret;
}

}  // namespace ptolab
