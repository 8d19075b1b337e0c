#include "compiler/ir/ops/token_rules.h"

#include "compiler/ir/ops/rules.h"

namespace ptolab {
namespace {

constexpr std::string_view kPipesSource = "common/event.hpp:171";

}  // namespace

std::string pipe_spelling(int64_t immediate) {
  if (immediate >= kFirstFurtherPipe) return std::string(kFurtherPipes.at(immediate - kFirstFurtherPipe));
  return fmt::format("PIPE_{}", kPipeNames[static_cast<Pipe>(immediate)]);
}

std::optional<std::string> token_breach(const Op& op, CoreKind core, Arch arch) {
  const auto breach = [&](const Rule& rule, std::string_view text) {
    return breach_message(op.info->name, arch, rule, text);
  };
  if (op.info->name == "pto.tsync")
    return breach({"common/event.hpp:355", "use pto.set_flag and pto.wait_flag, or pto.barrier"},
                  "needs events to wait for, but is given tiles or views, which the library cannot wait for");
  if (op.code() == OpCode::Unrunnable)
    return breach(
        {kPipesSource, "name the pipes that run the ops on either side"},
        fmt::format("needs S, V, M, MTE1, MTE2, MTE3 or FIX, but names {}, on which no tile op runs",
                    pipe_spelling(std::max(op.immediates[0], op.immediates[1]))));
  if (arch != Arch::A5)
    return breach({"PTOAS include/PTO/IR/PTOOps.td, GetBufOp", "use pto.set_flag and pto.wait_flag"},
                  "needs buffer tokens, but only A5 has them");
  if (!has_pipe(core, op.pipe_immediate(0)))
    return breach({kPipesSource, "move it to the other core's function or section"},
                  fmt::format("needs a pipe of a {} core, but names {}", kCoreKindNames[core],
                              pipe_spelling(op.immediates[0])));
  return std::nullopt;
}

}  // namespace ptolab
