// What advice proves about flags without running them, the checker must confirm on every argument.
#include <gtest/gtest.h>

#include <random>

#include "compiler/ir/edit.h"
#include "experiments/advice/flag_order.h"
#include "tests/fuzz/generator.h"
#include "tests/kernels.h"

namespace ptolab::testing {
namespace {

/// For all the arguments that a generated kernel takes.
bool is_always_clean(const Kernel& kernel, const KernelSource& source) {
  const Executable code(kernel, source.chip);
  for (int both = 0; both < 16; ++both) {
    const RunRecord record = execute(code, request_with(source, both / 4, both % 4).arguments, {}).record;
    for (const FindingLog* log : {&record.log, &record.warnings})
      for (const Finding& finding : log->findings())
        if (finding.kind != FaultKind::Illegal) return false;
  }
  return true;
}

/// Without one barrier or the ops of one flag's pair, or with some flag in place of a full barrier.
Kernel with_less_sync(Kernel kernel, std::mt19937& random) {
  Program& program = kernel.programs[0];
  std::vector<Op*> places;
  walk(program.function.body, [&](Op& op) {
    if (op.synchronises()) places.push_back(&op);
  });
  if (places.empty()) return kernel;
  Op& chosen = *places[random() % places.size()];
  const Pipe from = kPipes[random() % kPipeCount], to = kPipes[random() % kPipeCount];
  if (chosen.pipe_immediate(0) == Pipe::All && from != to && has_flags(program.core, from, to)) {
    Editor editor(program.function);
    editor.before(chosen).push_back(make_flag(OpCode::SetFlag, from, to, 3, chosen.location));
    chosen = make_flag(OpCode::WaitFlag, from, to, 3, chosen.location);
    editor.apply();
    return kernel;
  }
  if (chosen.inserted_for == 0) chosen.inserted_for = -1;
  erase_ops(program.function.body,
            [edge = chosen.inserted_for](const Op& op) { return op.inserted_for == edge; });
  return kernel;
}

TEST(Removals, ThatAreProvedAreSafeForAllArguments) {
  const char* const wanted = std::getenv("PTOLAB_KERNELS");
  std::mt19937 random(1);
  int proved = 0, needed = 0, whole = 0;
  for (int left = wanted != nullptr ? std::stoi(wanted) : 60; left > 0; --left) {
    std::vector<uint16_t> choices(70);
    for (uint16_t& choice : choices) choice = static_cast<uint16_t>(random());
    const std::string body = left % 4 == 0 ? generate_branch_in_loop(choices) : generate_body(choices);
    const KernelSource source = source_of(body, left % 5 == 0 ? Arch::A5 : Arch::A2A3);
    for (const SyncMode sync : {SyncMode::Barrier, SyncMode::Pairwise, SyncMode::Minimal}) {
      const Kernel original = compile(source.kernel, source.chip, {sync}).kernel;
      Kernel kept = original;
      for (int turn = 0; turn < 12; ++turn) {
        Kernel edited = with_less_sync(kept, random);
        const bool is_whole = advice::orders_everything(edited.programs[0], source.chip);
        const bool is_proved = advice::keeps_order(original.programs[0], edited.programs[0], source.chip);
        const bool is_clean = is_always_clean(edited, source);
        ASSERT_TRUE(is_clean || !(is_proved || is_whole)) << body << outline({original}) << '\n'
                                                          << outline({edited});
        proved += is_proved ? 1 : 0;
        whole += is_whole ? 1 : 0;
        needed += is_clean ? 0 : 1;
        if (is_proved) kept = std::move(edited);
      }
    }
  }
  fmt::print("{} edits were proved, {} left all in order, and {} were unsafe\n", proved, whole, needed);
  EXPECT_GT(std::min({proved, whole, needed}), 300);
}

}  // namespace
}  // namespace ptolab::testing
