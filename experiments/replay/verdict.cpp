#include "experiments/replay/verdict.h"

#include "compiler/ir/across_cores.h"
#include "sim/explore/explore.h"

namespace ptolab {
namespace {

/// The names of the made-up arguments in `taint`.
std::string names_in(Taint taint, const Kernel& kernel) {
  std::string names;
  for (size_t i = 0; i < kernel.parameters.size(); ++i)
    if ((taint & taint_of(i)) != 0) names += (names.empty() ? "%" : ", %") + kernel.parameters[i].name;
  return names;
}

bool divides_work_by_block(const Kernel& kernel) {
  const auto is_by_block = [](const KernelParameter& parameter) {
    const std::optional<LaunchParameter> bound = launch_parameter(parameter.name, parameter.type);
    return bound && bound != LaunchParameter::SubblockIndex;
  };
  return std::ranges::any_of(kernel.parameters, is_by_block) || any_op(kernel, [](const Op& op) {
           return op.code() == OpCode::BlockIndex || op.code() == OpCode::BlockCount;
         });
}

}  // namespace

Verdict judge(const FolderKernel& loaded, const Arguments& arguments, int blocks, bool check,
              const Limits& limits) {
  const Kernel& kernel = loaded.compiled.kernel;
  if (blocks == 0 && divides_work_by_block(kernel))
    return {false, "it divides its work by block, and its task has no block_num"};
  if (blocks > limits.blocks)
    fail("a task of @{} has {} blocks, but the limit is {} (--max-blocks)", kernel.name, blocks,
         limits.blocks);
  const ExecuteOptions options{.blocks = std::max(blocks, 1),
                               .check = check,
                               .ideal = loaded.compiled.choices.sync == SyncMode::Ideal,
                               .limits = limits};
  const RunRecord record =
      loaded.source.locating_errors([&] { return execute(loaded.executable, arguments, options).record; });
  if (const Taint taint = record.control_taint | record.shape_taint; taint != 0)
    return {false, "its control flow depends on " + names_in(taint, kernel)};

  Verdict verdict{.worked = did_work(loaded.executable, record)};
  const std::vector<Finding>& found = record.log.findings();
  // What was found may be the doing of the zeros, so the verdict is that of `check`, which tries other
  // values.
  if (check && !found.empty())
    verdict.findings = loaded.source.locating_errors(
        [&] { return explore(loaded.executable, arguments, options).findings; });
  if (record.address_taint == 0) return verdict;
  verdict.can_be_timed = std::ranges::none_of(
      found, [](const Finding& finding) { return finding.kind == FaultKind::Bounds && finding.provisional; });
  verdict.note = (verdict.can_be_timed ? "no L2 hits where addresses depend on "
                                       : "it leaves its tensors with zeros for ") +
                 names_in(record.address_taint, kernel);
  return verdict;
}

}  // namespace ptolab
