// The end of an scf.while's body, and buffer tokens.
#include <bit>

#include "sim/interpreter/interpreter.h"

namespace ptolab {

bool Interpreter::repeat_while(const Step& step) {
  const DecodedOp& loop = *step.decoded;
  const Value condition = step.operands[0];
  Word& trips = registers_[loop.trip_register];
  Taint& taint = taints_[loop.trip_register];
  taint |= taints_[condition];
  if (registers_[condition] == 0) {
    decide(loop, taint, static_cast<int>(std::min<Word>(trips, kManyTrips)));
    return false;
  }
  if (std::has_single_bit(static_cast<uint64_t>(++trips)) &&
      loop.endless.repeats(registers_, (run_.step_limit - run_.record.steps) / loop.least_steps + 1))
    throw StepLimitError(run_.step_limit, run_.record.steps + run_.record.value_steps, loop.op().location);
  return true;
}

void Interpreter::run_token(const DecodedOp& decoded) {
  const Op& op = decoded.op();
  const Word id = op.operands.empty() ? op.immediates[2] : registers_[op.operands[0]];
  const Taint taint = taint_of_operands(op);
  if (id < 0 || id >= kBufferTokens)
    return fault(FaultKind::Flag, decoded, taint, [&] {
      return fmt::format("a buffer token must be from 0 to {}, but is {}", kBufferTokens - 1, id);
    });
  tokens_.resize(kBufferTokens);
  Token& token = tokens_[id];
  const Pipe pipe = op.pipe_immediate(0);
  const BufferTicket ticket{static_cast<uint16_t>(id), token.gets};
  if (op.code() == OpCode::GetBuffer) {
    ++token.gets;
    ++token.held[pipe];
    token.got_at[pipe] = &decoded;
    enqueue(decoded, InstructionKind::GetBuffer, pipe, ticket.id());
  } else if (token.held[pipe] > 0) {
    --token.held[pipe];
    enqueue(decoded, InstructionKind::ReleaseBuffer, pipe, ticket.id());
  } else {
    fault(FaultKind::Flag, decoded, taint, [&] {
      return fmt::format("{} releases buffer token {}, which it does not hold; add a get_buf before",
                         kPipeNames[pipe], id);
    });
  }
}

void Interpreter::report_held_tokens() {
  for (size_t id = 0; id < tokens_.size(); ++id)
    for (const Pipe pipe : kPipes)
      if (tokens_[id].held[pipe] > 0)
        fault(FaultKind::Flag, *tokens_[id].got_at[pipe], 0, [&] {
          return fmt::format("{} gets buffer token {} and never releases it; add a rls_buf before the return",
                             kPipeNames[pipe], id);
        });
}

}  // namespace ptolab
