#include "compiler/ir/ops/synchronising_rules.h"

#include "compiler/ir/across_cores.h"
#include "compiler/ir/ops/rules.h"

namespace ptolab {
namespace {

constexpr std::string_view kFlagTable = "Ascend C guide, intra_core_sync_overview.md";
constexpr std::string_view kFlagPage = "Ascend C guide, SetFlag_WaitFlag_ISASI.md";
constexpr std::string_view kSignalPage = "Ascend C guide, CrossCoreSetFlag_ISASI.md";

using Breach = std::optional<std::string>;

/// The vendor's table gives a cube core no flags with S. But npu/a2a3/MGather.hpp:323 uses the first of these
/// there, and the kernels of hw-native-sys/simpler end with the second.
bool is_in_use(Pipe from, Pipe to) {
  return (from == Pipe::S && to == Pipe::MTE2) || (from == Pipe::FIX && to == Pipe::S);
}

Breach flag_breach(const Op& op, CoreKind core, Arch arch) {
  const Pipe from = op.pipe_immediate(0);
  const Pipe to = op.pipe_immediate(1);
  if (from == to)
    return breach_message(op.info->name, arch,
                          {"common/event.hpp:393", "order a pipe's own ops with pto.barrier"},
                          fmt::format("needs two different pipes, but has {} twice", kPipeNames[from]));
  // No table of A5's pairs is published.
  const bool has_both = has_pipe(core, from) && has_pipe(core, to);
  if (has_both && (arch == Arch::A5 || has_flags(core, from, to) || is_in_use(from, to))) return std::nullopt;
  return breach_message(
      op.info->name, arch,
      {kFlagTable,
       has_both ? "use pto.barrier <PIPE_ALL>" : "remove it, or move it to the core that has those pipes"},
      fmt::format("needs a pair of pipes that its core links, but a {} core has no flag {}->{}",
                  kCoreKindNames[core], kPipeNames[from], kPipeNames[to]));
}

Breach pipe_breach(const Op& op, CoreKind core, Arch arch, const Rule& rule) {
  const Pipe pipe = op.pipe_immediate(0);
  if (pipe == Pipe::All || has_pipe(core, pipe)) return std::nullopt;
  return breach_message(op.info->name, arch, rule,
                        fmt::format("needs a pipe that its core has, but a {} core has no {}",
                                    kCoreKindNames[core], kPipeNames[pipe]));
}

Breach signal_breach(const Op& op, CoreKind core, const Kernel& kernel) {
  const Arch arch = kernel.arch;
  const SignalMode mode = signal_mode_of(op, kernel);
  if (op.operands.empty())
    if (Breach breach = id_breach(op, arch, op.immediates[2], signal_ids(mode == SignalMode::IntraBlock)))
      return breach;
  // On A2/A3 a wait holds the whole core, and its pipe is not used.
  if (op.code() == OpCode::CrossWait && arch == Arch::A2A3) return std::nullopt;
  const Rule rule{kSignalPage, "name the pipe that writes or reads the data"};
  // A5's signals within a block can be set by S.
  if (op.code() == OpCode::CrossSet && op.pipe_immediate(0) == Pipe::S &&
      (arch == Arch::A2A3 || mode < SignalMode::CubeVector))
    return breach_message(op.info->name, arch, rule, "needs a pipe that can signal other cores, but has S");
  return pipe_breach(op, core, arch, rule);
}

}  // namespace

std::optional<std::string> synchronising_breach(const Op& op, CoreKind core, const Kernel& kernel) {
  switch (op.code()) {
    // A wait for such a flag has a set that is reported, or is a deadlock.
    case OpCode::SetFlag: return flag_breach(op, core, kernel.arch);
    case OpCode::Barrier:
      // Neither ptoas nor we emit this one.
      if (kernel.arch == Arch::A5 && op.pipe_immediate(0) == Pipe::V) return std::nullopt;
      return pipe_breach(op, core, kernel.arch,
                         {"hw-native-sys/PTOAS issue 1026", "remove it, or use pto.barrier <PIPE_ALL>"});
    case OpCode::CrossSet:
    case OpCode::CrossWait: return signal_breach(op, core, kernel);
    default: return std::nullopt;
  }
}

std::optional<std::string> id_breach(const Op& op, Arch arch, int64_t id, int ids) {
  if (id >= 0 && id < ids) return std::nullopt;
  return breach_message(op.info->name, arch,
                        {op.synchronises() ? kFlagPage : kSignalPage, "reuse an id whose wait has run"},
                        fmt::format("needs an id from 0 to {}, but has {}", ids - 1, id));
}

int signal_ids(bool is_intra_block) { return is_intra_block ? 2 * kSecondVectorIds : kSecondVectorIds; }

std::string signal_overflow(std::string_view op, Arch arch, int id) {
  return breach_message(
      op, arch, {kSignalPage, "let this core wait for a signal back before it runs that far ahead"},
      fmt::format("needs at most {} sets of signal {} that no wait has consumed, but there can be {}",
                  kMostPendingSignals, id, kMostPendingSignals + 1));
}

}  // namespace ptolab
