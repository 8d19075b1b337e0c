#include "compiler/ir/across_cores.h"

namespace ptolab {
namespace {

std::optional<SignalMode> stated_mode(const Op& op) {
  if (op.info->name.ends_with("intra_block")) return SignalMode::IntraBlock;
  const std::optional<int64_t> mode = op.attributes.integer("ffts_mode", op.location);
  if (!mode)
    return op.info->name.ends_with("cross_block") ? std::optional(SignalMode::SameKind) : std::nullopt;
  if (*mode < 0 || *mode > 2) fail_at(op.location, "ffts_mode must be 0, 1 or 2, but is {}", *mode);
  return static_cast<SignalMode>(*mode);
}

}  // namespace

SignalMode signal_mode_of(const Op& op, const Kernel& kernel) {
  std::optional<SignalMode> mode = stated_mode(op);
  bool addresses_second_core = false;
  for (const Program& program : kernel.programs) {
    walk(program.function.body, [&](const Op& other) {
      if (other.code() != OpCode::CrossSet && other.code() != OpCode::CrossWait) return;
      addresses_second_core = addresses_second_core || other.immediates[2] >= kSecondVectorIds;
      if (!mode && op.code() == OpCode::CrossWait && other.code() == OpCode::CrossSet &&
          other.operands.empty() == op.operands.empty() && other.immediates[2] == op.immediates[2])
        mode = stated_mode(other);
    });
  }
  // ptoas gives the intra-block ops this meaning on A2/A3.
  if (mode == SignalMode::IntraBlock && kernel.arch == Arch::A2A3) return SignalMode::CubeVector;
  // Older A5 files spell the intra-block signals as plain sync.set and sync.wait.
  const bool intra_block = kernel.arch == Arch::A5 && addresses_second_core;
  return mode.value_or(intra_block ? SignalMode::IntraBlock : SignalMode::CubeVector);
}

std::optional<CoreKind> only_core_kind_of(const Op& barrier) {
  const std::string_view cores = barrier.attributes.word("core_type");
  if (cores == "aic_only") return CoreKind::Cube;
  if (cores == "aiv_only") return CoreKind::Vector;
  return std::nullopt;
}

}  // namespace ptolab
