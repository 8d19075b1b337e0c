#include "sim/interpreter/signal_scope.h"

namespace ptolab {
namespace {

std::optional<SignalScope> stated_scope(const Op& op) {
  if (op.info->name.ends_with("intra_block")) return SignalScope::FirstVector;
  const std::optional<int64_t> mode = op.attributes.integer("ffts_mode", op.location);
  if (!mode)
    return op.info->name.ends_with("cross_block") ? std::optional(SignalScope::SameKind) : std::nullopt;
  if (*mode < 0 || *mode > 2) fail_at(op.location, "ffts_mode must be 0, 1 or 2, but is {}", *mode);
  return static_cast<SignalScope>(*mode);
}

}  // namespace

SignalScope signal_scope_of(const Op& op, const Kernel& kernel) {
  if (op.code() == OpCode::GridBarrier) {
    const std::string_view cores = op.attributes.word("core_type");
    return cores == "aiv_only" || cores == "aic_only" ? SignalScope::SameKind : SignalScope::Grid;
  }
  std::optional<SignalScope> scope = stated_scope(op);
  bool addresses_second_core = false;
  for (const Program& program : kernel.programs) {
    walk(program.function.body, [&](const Op& other) {
      if (other.code() != OpCode::CrossSet && other.code() != OpCode::CrossWait) return;
      addresses_second_core = addresses_second_core || other.immediates[2] >= kSecondVectorIds;
      if (!scope && op.code() == OpCode::CrossWait && other.code() == OpCode::CrossSet &&
          other.operands.empty() == op.operands.empty() && other.immediates[2] == op.immediates[2])
        scope = stated_scope(other);
    });
  }
  // Older A5 files spell the intra-block signals as plain sync.set and sync.wait.
  const bool intra_block = kernel.arch == Arch::A5 && addresses_second_core;
  return scope.value_or(intra_block ? SignalScope::FirstVector : SignalScope::CubeVector);
}

}  // namespace ptolab
