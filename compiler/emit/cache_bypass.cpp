#include "compiler/emit/cache_bypass.h"

#include <set>

#include "compiler/analysis/op_timeline.h"
#include "compiler/ir/tile_op.h"

namespace ptolab {
namespace {

bool bypasses(const Op& op) { return op.code() == OpCode::Tile && work_of(op).l2_bypass; }

/// Calls `visit(op, use, parameter)` for each of the graph's pointers that an op of the task may touch.
template <class Visit>
void for_each_access(const Task& task, const Chip& chip, Visit&& visit) {
  const Kernel& kernel = task.compiled.kernel;
  for (const Program& program : kernel.programs) {
    const Timeline timeline = build_timeline(program, chip);
    for (const Node& node : timeline.nodes)
      for (const GlobalAccess& access : node.globals)
        for (const int parameter : program.parameters)
          if (kernel.parameters[parameter].type.kind == TypeKind::Pointer &&
              (access.buffer == parameter || access.buffer == GlobalAccess::kAnyBuffer))
            visit(*node.op, access.use, task.parameters[parameter]);
  }
}

}  // namespace

bool needs_cache_offset(const Function& function) { return any_op(function.body, bypasses); }

bool needs_cache_offset(const Kernel& kernel) { return any_op(kernel, bypasses); }

void require_safe_bypass(const TaskGraph& graph, const Chip& chip) {
  if (std::ranges::none_of(graph.tasks,
                           [](const Task& task) { return needs_cache_offset(task.compiled.kernel); }))
    return;
  std::set<int> written;
  for (const Task& task : graph.tasks)
    for_each_access(task, chip, [&](const Op&, GlobalUse use, int parameter) {
      if (use > GlobalUse::Read) written.insert(parameter);
    });
  const auto require_safe = [&](const Op& op, GlobalUse use, int parameter) {
    if (!bypasses(op)) return;
    if (chip.arch == Arch::A5 || use != GlobalUse::Read)
      fail_at(op.location,
              "the PTO library has no way to bypass L2 {}; remove the attribute, or set a graph's knob "
              "l2_bypass to off",
              chip.arch == Arch::A5 ? "on A5" : "in a store");
    if (written.contains(parameter))
      fail_at(
          op.location,
          "a load that bypasses L2 may see old bytes of {}, which is written too; load it through the cache",
          graph.parameters[parameter].name);
  };
  for (const Task& task : graph.tasks)
    locating_errors(task, [&] { for_each_access(task, chip, require_safe); });
}

}  // namespace ptolab
