#include "sim/interpreter/signal_scope.h"

namespace ptolab {

SignalScope signal_scope_of(const Op& op, const Kernel& kernel) {
  if (op.code() == OpCode::GridBarrier)
    return only_core_kind_of(op) ? SignalScope::SameKind : SignalScope::Grid;
  constexpr EnumArray<SignalMode, SignalScope, 4> kScopes{
      {SignalScope::SameKind, SignalScope::VectorPair, SignalScope::CubeVector, SignalScope::FirstVector}};
  return kScopes[signal_mode_of(op, kernel)];
}

}  // namespace ptolab
