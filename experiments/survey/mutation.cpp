#include "experiments/survey/mutation.h"

#include <map>

#include "hw/simulated/simulator.h"

namespace ptolab {
namespace {

/// A race, or a set that can overtake a wait.
bool shows_disorder(const Executable& executable, const Arguments& arguments, const RunRequest& request) {
  const RunRecord record =
      execute(executable, arguments, {.blocks = request.blocks, .limits = request.limits}).record;
  return !record.warnings.findings().empty() ||
         std::ranges::count(record.log.findings(), FaultKind::Race, &Finding::kind) > 0;
}

}  // namespace

Mutations mutate(const Compiled& compiled, const Chip& chip, const RunRequest& request) {
  // Flags do not change which paths there are, so one exploration serves every mutant.
  const Exploration exploration = check_kernel(compiled, chip, request);
  Mutations mutations;
  for (size_t index = 0; index < compiled.kernel.programs.size(); ++index) {
    std::map<int, const Op*> inserted;
    walk(compiled.kernel.programs[index].function.body, [&](const Op& op) {
      if (op.inserted_for > 0 && op.code() != OpCode::SetFlag) inserted.emplace(op.inserted_for, &op);
    });
    for (const auto& [number, wait] : inserted) {
      Kernel mutant = compiled.kernel;
      erase_ops(mutant.programs[index].function.body,
                [deleted = number](const Op& op) { return op.inserted_for == deleted; });
      const Executable executable(mutant, chip);
      ++mutations.tried;
      if (std::any_of(exploration.paths.begin(), exploration.paths.end(),
                      [&](const Arguments& path) { return shows_disorder(executable, path, request); }))
        continue;
      const std::string_view from = kPipeNames[wait->pipe_immediate(0)];
      mutations.survivors.push_back(
          {as_reported(wait->location),
           wait->code() == OpCode::Barrier
               ? fmt::format("barrier {}", from)
               : fmt::format("flag {}->{}", from, kPipeNames[wait->pipe_immediate(1)])});
    }
  }
  return mutations;
}

}  // namespace ptolab
