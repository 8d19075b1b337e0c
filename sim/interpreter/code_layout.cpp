#include "sim/interpreter/code_layout.h"

#include <algorithm>
#include <set>

#include "compiler/ir/entry_arguments.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

bool is_scalar_load(const Step& step) { return step.op_code == OpCode::LoadScalar; }

bool branches(const Step& step) { return step.code >= StepCode::EnterLoop && step.code <= StepCode::Jump; }

bool issues(const Step& step) {
  return step.code == StepCode::Flag || step.code == StepCode::End ||
         (step.decoded != nullptr &&
          (step.decoded->op().runs_on_pipe() || step.decoded->op().synchronises()));
}

int64_t bytes_of(const Step& step, const FetchParameters& fetch) {
  // That is the caller's code.
  if (step.op_code == OpCode::Tile && hands_over_tile(step.decoded->op())) return 0;
  const bool calls = step.decoded != nullptr && step.op_code >= OpCode::Push &&
                     step.op_code != OpCode::LoadScalar && step.op_code != OpCode::StoreScalar;
  return step.cost * fetch.instruction_bytes + (calls          ? fetch.call_bytes
                                                : issues(step) ? fetch.instruction_bytes
                                                               : 0);
}

void place_ops(Executable& executable, const Bytecode& code) {
  const FetchParameters& fetch = executable.chip.fetch;
  // Far beyond any cache, and still inside an offset.
  constexpr int64_t kMostBytes = int64_t{1} << 30;
  uint64_t program = mix_bits(static_cast<uint64_t>(code.program->core));
  for (const char letter : code.program->function.name) program = mix_bits(program + letter);
  for (const Step& step : code.steps) program = mix_bits(program + static_cast<uint64_t>(step.op_code));
  int64_t begin = 0, end = fetch.entry_bytes;
  for (const Step& step : code.steps) {
    const int64_t bytes = bytes_of(step, fetch);
    end = std::min(end + bytes, kMostBytes);
    if (step.decoded == nullptr) continue;
    executable.ops[step.decoded->index].site.code = {
        static_cast<uint32_t>(program), static_cast<uint32_t>(begin), static_cast<uint32_t>(end - begin)};
    if (issues(step) && bytes > 0) begin = end;
  }
}

/// A load waits for the ones before it only if its address comes from them, or other work lies between.
void mark_overlapping_loads(Executable& executable, const Bytecode& code) {
  std::set<Value> awaited;
  for (const Step& step : code.steps) {
    const auto is_awaited = [&](Value value) { return awaited.contains(value); };
    const bool depends = !awaited.empty() && std::ranges::any_of(step.operands, is_awaited);
    if (is_scalar_load(step) || step.op_code == OpCode::StoreScalar)
      executable.ops[step.decoded->index].work.scalar_core = code.program->core;
    if (is_scalar_load(step)) {
      if (depends) awaited.clear();
      executable.ops[step.decoded->index].work.overlaps = !awaited.empty();
      awaited.insert(step.result);
    } else if (branches(step) || issues(step)) {
      awaited.clear();
    } else if (depends) {
      awaited.insert(step.result);
    }
  }
}

}  // namespace

void lay_out_code(Executable& executable, const Bytecode& code) {
  place_ops(executable, code);
  mark_overlapping_loads(executable, code);
}

}  // namespace ptolab
