#include "sim/explore/launch_sizes.h"

#include <algorithm>
#include <map>

#include "compiler/ir/across_cores.h"
#include "compiler/ir/edit.h"

namespace ptolab {
namespace {

/// More than any chip holds at a time.
constexpr int64_t kLargestNamedBlock = 64;

/// An operand that the launch provides.
struct LaunchUse {
  const Op& op;
  size_t place;
  bool is_parameter;
  const std::map<Value, int64_t>& constants;
  const std::map<Value, Value>& first_factors;

  std::optional<int64_t> constant(Value value) const {
    const auto found = constants.find(value);
    return found == constants.end() ? std::nullopt : std::optional(found->second);
  }

  /// Of a loop. Unrolling multiplies a step by the number of copies, which is undone here.
  std::optional<int64_t> step_as_written() const {
    Value step = op.operands[2];
    while (first_factors.contains(step)) step = first_factors.at(step);
    return constant(step);
  }
};

/// Visits each use of the value that the op `code`, or PyPTO's `parameter`, stands for.
template <class Visit>
void for_each_use(const Kernel& kernel, const Arguments& arguments, OpCode code, LaunchParameter parameter,
                  Visit&& visit) {
  for (const Program& program : kernel.programs) {
    Function function = program.function;
    remove_unused_ops(function);
    std::map<Value, bool> is_parameter;
    for (size_t i = 0; i < program.parameters.size(); ++i)
      if (const int place = program.parameters[i];
          !arguments[place].given && kLaunchParameterNames.find(kernel.parameters[place].name) == parameter)
        is_parameter[function.body.arguments[i]] = true;
    std::map<Value, int64_t> constants;
    std::map<Value, Value> first_factors;
    walk(function.body, [&](const Op& op) {
      if (op.code() == OpCode::Constant) constants[op.results[0]] = op.immediates[0];
      if (op.code() == OpCode::MulI && constants.contains(op.operands[1]))
        first_factors[op.results[0]] = op.operands[0];
      if (op.code() == code) is_parameter[op.results[0]] = false;
      for (size_t place = 0; place < op.operands.size(); ++place) {
        const auto found = is_parameter.find(op.operands[place]);
        if (found == is_parameter.end()) continue;
        if (op.code() == OpCode::Cast)
          is_parameter[op.results[0]] = found->second;
        else
          visit(LaunchUse{op, place, found->second, constants, first_factors});
      }
    });
  }
}

}  // namespace

std::vector<int> launch_sizes_to_check(const Kernel& kernel, const Arguments& arguments) {
  bool reads_index = false;
  int64_t most = kLargestNamedBlock + 2;
  int64_t named = 0;
  for_each_use(kernel, arguments, OpCode::BlockIndex, LaunchParameter::BlockIndex, [&](const LaunchUse& use) {
    reads_index = true;
    // PyPTO knows the launch size, and writes it as the step of a loop that deals trips to the blocks.
    if (use.op.code() == OpCode::For && use.place == 0 && use.is_parameter)
      most = std::min(most, use.step_as_written().value_or(most));
    if (use.op.code() == OpCode::CmpI)
      if (const int64_t block = use.constant(use.op.operands[1 - use.place]).value_or(0);
          block <= kLargestNamedBlock)
        named = std::max(named, block);
  });
  // A branch for the blocks from some number on needs two of them.
  std::vector<int> sizes{1};
  for (const int64_t wanted : {int64_t{2}, int64_t{kUsualBlocks}, named + 2})
    if (const int64_t size = std::min(wanted, most); reads_index && size > sizes.back())
      sizes.push_back(static_cast<int>(size));
  return sizes;
}

bool reads_block_count(const Kernel& kernel, const Arguments& arguments) {
  bool found = false;
  for_each_use(kernel, arguments, OpCode::BlockCount, LaunchParameter::BlockCount,
               [&](const LaunchUse&) { found = true; });
  return found;
}

}  // namespace ptolab
