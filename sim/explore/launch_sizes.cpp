#include "sim/explore/launch_sizes.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/ir/across_cores.h"
#include "compiler/ir/edit.h"

namespace ptolab {
namespace {

/// Two blocks show most races between blocks, and four those that skip a neighbour.
constexpr int kMostBlocks = 4;

/// PyPTO's parameter for the block index, if the launch binds it.
std::set<Value> index_parameter(const Kernel& kernel, const Program& program, const Arguments& arguments) {
  for (size_t i = 0; i < program.parameters.size(); ++i) {
    const int parameter = program.parameters[i];
    if (!arguments[parameter].given &&
        kLaunchParameterNames.find(kernel.parameters[parameter].name) == LaunchParameter::BlockIndex)
      return {program.function.body.arguments[i]};
  }
  return {};
}

}  // namespace

std::vector<int> launch_sizes_to_check(const Kernel& kernel, const Arguments& arguments) {
  bool reads_index = false;
  int64_t most = kMostBlocks;
  for (const Program& program : kernel.programs) {
    Function function = program.function;
    remove_unused_ops(function);
    std::set<Value> indices = index_parameter(kernel, program, arguments);
    std::map<Value, int64_t> constants;
    walk(function.body, [&](const Op& op) {
      const bool uses_index =
          std::ranges::any_of(op.operands, [&](Value value) { return indices.contains(value); });
      reads_index = reads_index || uses_index || op.code() == OpCode::BlockIndex;
      if (op.code() == OpCode::Constant) constants[op.results[0]] = op.immediates[0];
      if (op.code() == OpCode::Cast && uses_index) indices.insert(op.results[0]);
      // PyPTO knows the launch size, and writes it as the step of a loop that deals trips to the blocks.
      if (op.code() == OpCode::For && indices.contains(op.operands[0]) && constants.contains(op.operands[2]))
        most = std::min(most, constants[op.operands[2]]);
    });
  }
  std::vector<int> sizes{1};
  while (reads_index && sizes.back() < most)
    sizes.push_back(std::min(2 * sizes.back(), static_cast<int>(most)));
  return sizes;
}

}  // namespace ptolab
