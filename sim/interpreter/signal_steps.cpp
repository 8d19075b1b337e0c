#include "compiler/ir/ops/synchronising_rules.h"
#include "sim/interpreter/interpreter.h"
#include "sim/interpreter/signal_scope.h"

namespace ptolab {
namespace {

/// The id that the vendor's all-core barrier takes first.
constexpr int kGridBarrierId = 11;

}  // namespace

void Interpreter::check_id(const DecodedOp& decoded, Word id, int ids) {
  const Op& op = decoded.op();
  note_reached(decoded);
  if (const auto breach = id_breach(op, run_.executable.kernel.arch, id, ids))
    fault(FaultKind::Illegal, decoded, taints_[op.operands[0]], [&] { return *breach; });
}

void Interpreter::run_flag(const DecodedOp& decoded, ExecutedOp& out) {
  const Op& op = decoded.op();
  const bool wait = op.code() == OpCode::WaitFlag;
  out.kind = op.code() == OpCode::Barrier ? InstructionKind::Barrier
             : wait                       ? InstructionKind::WaitFlag
                                          : InstructionKind::SetFlag;
  out.pipe = op.pipe_immediate(wait ? 1 : 0);
  out.peer = op.pipe_immediate(wait ? 0 : 1);
  out.site = &decoded.site;
  const Word id = op.operands.empty() ? op.immediates[2] : registers_[op.operands[0]];
  if (!op.operands.empty()) check_id(decoded, id, kEventIds);
  out.id = static_cast<int32_t>(id & (kEventIds - 1));
}

ExecutedOp& Interpreter::enqueue(const DecodedOp& decoded, InstructionKind kind, Pipe pipe, int id) {
  ExecutedOp& out = queued_.emplace_back();
  out.kind = kind;
  out.pipe = pipe;
  out.scope = decoded.scope;
  out.id = id;
  out.site = &decoded.site;
  out.traits = &decoded.traits;
  return out;
}

void Interpreter::run_signal(const DecodedOp& decoded) {
  const Op& op = decoded.op();
  if (op.code() == OpCode::GridBarrier) {
    if (only_core_kind_of(op).value_or(core_.kind) != core_.kind) return;
    enqueue(decoded, InstructionKind::Barrier, Pipe::All);
    enqueue(decoded, InstructionKind::CrossSet, Pipe::S, kGridBarrierId);
    enqueue(decoded, InstructionKind::CrossWait, Pipe::S, kGridBarrierId);
    return;
  }
  const bool wait = op.code() == OpCode::CrossWait;
  const Word id = op.operands.empty() ? op.immediates[2] : registers_[op.operands[0]];
  const Pipe pipe = wait && run_.executable.kernel.arch == Arch::A2A3 ? Pipe::S : op.pipe_immediate(0);
  if (!op.operands.empty() && run_.is_judged())
    check_id(decoded, id, signal_ids(decoded.scope == SignalScope::FirstVector));
  // Hardware keeps the low four bits of an id.
  ExecutedOp& out = enqueue(decoded, wait ? InstructionKind::CrossWait : InstructionKind::CrossSet, pipe,
                            static_cast<int>(id & (kSecondVectorIds - 1)));
  const bool second = core_.kind == CoreKind::Cube ? (id & kSecondVectorIds) != 0 : core_.subblock == 1;
  if (out.scope == SignalScope::FirstVector && second) out.scope = SignalScope::SecondVector;
}

}  // namespace ptolab
