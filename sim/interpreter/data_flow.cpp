#include "sim/interpreter/data_flow.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/ir/fifo.h"
#include "compiler/ir/loops.h"

namespace ptolab {
namespace {

/// Which values each value is made from, and made into.
class ValueGraph {
 public:
  explicit ValueGraph(const Function& function)
      : sources_(function.values.size()), users_(function.values.size()) {
    std::map<int, Value> slots;
    walk(function.body, [&](const Op& op) {
      if (op.code() == OpCode::ArraySet) link(op.operands.back(), op.operands[0]);
      for (const Carried& value : carried_by(op)) {
        link(value.initial, value.result);
        link(value.result, value.argument);
      }
      if (op.code() == OpCode::InitializeFifo && op.operands[0] != kNoValue)
        slots[fifo_id_of(op)] = op.operands[0];
      if (uses_fifo(op) && !op.results.empty() && function.type_of(op.results[0]).kind == TypeKind::View &&
          slots.contains(fifo_id_of(op)))
        link(slots[fifo_id_of(op)], op.results[0]);
      for (size_t i = 0; i < op.results.size(); ++i) {
        for (const Block& region : op.regions) link(region.ops.back().operands[i], op.results[i]);
        if (!op.regions.empty() || op.runs_on_pipe()) continue;
        for (const Value operand : op.operands)
          if (operand != kNoValue) link(operand, op.results[i]);
      }
    });
  }

  std::vector<bool> made_into(std::vector<Value> seeds) const { return closure(sources_, std::move(seeds)); }
  std::vector<bool> made_from(std::vector<Value> seeds) const { return closure(users_, std::move(seeds)); }

 private:
  using Edges = std::vector<std::vector<Value>>;

  void link(Value from, Value to) {
    sources_[to].push_back(from);
    users_[from].push_back(to);
  }

  static std::vector<bool> closure(const Edges& edges, std::vector<Value> pending) {
    std::vector<bool> reached(edges.size());
    while (!pending.empty()) {
      const Value value = pending.back();
      pending.pop_back();
      if (!reached[value]) pending.insert(pending.end(), edges[value].begin(), edges[value].end());
      reached[value] = true;
    }
    return reached;
  }

  Edges sources_;
  Edges users_;
};

/// Whether operand `index` only supplies data, or is passed on to a result.
bool is_plain_data(const Op& op, size_t index) {
  switch (op.code()) {
    case OpCode::For: return index >= 3;
    case OpCode::While:
    case OpCode::Yield:
    case OpCode::Return: return true;
    case OpCode::StoreScalar: return index == 0;
    case OpCode::Tile: return op.info->operands[index].role != OperandRole::Offset;
    default: return op.code() <= OpCode::Select && (op.code() < OpCode::DivSI || op.code() > OpCode::RemUI);
  }
}

/// The pointer parameters behind the operands that `operand_of` picks. It gives kNoValue for other ops.
std::vector<bool> parameters_behind(const Kernel& kernel, Value (*operand_of)(const Op&)) {
  std::vector<bool> found(kernel.parameters.size());
  for (const Program& program : kernel.programs) {
    std::vector<Value> targets;
    walk(program.function.body, [&](const Op& op) {
      if (const Value operand = operand_of(op); operand != kNoValue) targets.push_back(operand);
    });
    if (targets.empty()) continue;
    const std::vector<bool> reaches = ValueGraph(program.function).made_into(std::move(targets));
    // An integer may be the address of any of them.
    const bool reaches_all = any_op(program.function.body, [&](const Op& op) {
      return op.code() == OpCode::CastPointer && reaches[op.results[0]] &&
             program.function.type_of(op.operands[0]).is_integer();
    });
    for (size_t i = 0; i < program.parameters.size(); ++i) {
      const int parameter = program.parameters[i];
      if ((reaches_all || reaches[program.function.body.arguments[i]]) &&
          kernel.parameters[parameter].type.kind == TypeKind::Pointer)
        found[parameter] = true;
    }
  }
  return found;
}

}  // namespace

std::vector<bool> written_parameters(const Kernel& kernel) {
  return parameters_behind(kernel, [](const Op& op) {
    if (op.info->indexes_global())
      for (size_t i = 0; i < op.operands.size(); ++i)
        if (const OperandDef& operand = op.info->operands[i];
            operand.is_updated || (operand.is_table && op.info->global_use == GlobalUse::Write))
          return op.operands[i];
    if (op.info->global_use != GlobalUse::Write) return kNoValue;
    return op.code() == OpCode::Tile ? op.operands.back() : op.operands[1];
  });
}

std::vector<bool> written_parameters(const TaskGraph& graph) {
  std::vector<bool> written(graph.parameters.size());
  for (const Task& task : graph.tasks) {
    const std::vector<bool> by_task = written_parameters(task.compiled.kernel);
    for (size_t i = 0; i < by_task.size(); ++i)
      if (by_task[i]) written[task.parameters[i]] = true;
  }
  return written;
}

std::vector<bool> scalar_read_parameters(const Kernel& kernel) {
  return parameters_behind(
      kernel, [](const Op& op) { return op.code() == OpCode::LoadScalar ? op.operands[0] : kNoValue; });
}

std::vector<bool> tasks_steered_by_earlier_ones(const TaskGraph& graph) {
  std::vector<bool> steered;
  std::vector<bool> computed(graph.parameters.size());
  for (const Task& task : graph.tasks) {
    const Kernel& kernel = task.compiled.kernel;
    bool is_steered = false;
    if (std::ranges::any_of(task.parameters, [&](int parameter) { return computed[parameter]; })) {
      const std::vector<bool> read_by_scalar = scalar_read_parameters(kernel);
      is_steered = depends_on_computed_data(kernel, written_parameters(kernel));
      for (size_t i = 0; i < task.parameters.size(); ++i)
        is_steered = is_steered || (computed[task.parameters[i]] && read_by_scalar[i]);
    }
    steered.push_back(is_steered);
    for (const int parameter : task.writes) computed[parameter] = true;
  }
  return steered;
}

std::vector<bool> tasks_that_steer(const TaskGraph& graph) {
  const std::vector<bool> steered = tasks_steered_by_earlier_ones(graph);
  std::vector<bool> steers(steered.size());
  std::vector<bool> needed(graph.parameters.size());
  std::vector<bool> rewritten(needed.size());  // By a later task, before any reads it.
  for (size_t i = steered.size(); i-- > 0;) {
    const Task& task = graph.tasks[i];
    steers[i] = std::ranges::any_of(task.writes, [&](int parameter) { return needed[parameter]; });
    for (const int parameter : task.reads) {
      // A workspace that has been read holds another tensor once it is written again.
      const bool is_other = rewritten[parameter] && std::ranges::count(task.writes, parameter) == 0 &&
                            graph.parameters[parameter].role == ParameterRole::Workspace;
      needed[parameter] = steers[i] || steered[i] || (needed[parameter] && !is_other);
    }
    for (const int parameter : task.writes) rewritten[parameter] = true;
    for (const int parameter : task.reads) rewritten[parameter] = false;
  }
  return steers;
}

bool depends_on_computed_data(const Kernel& kernel, const std::vector<bool>& written) {
  return std::any_of(kernel.programs.begin(), kernel.programs.end(), [&](const Program& program) {
    const Block& body = program.function.body;
    const ValueGraph graph(program.function);
    std::vector<Value> seeds;
    for (size_t i = 0; i < program.parameters.size(); ++i)
      if (written[program.parameters[i]]) seeds.push_back(body.arguments[i]);
    const std::vector<bool> into_written = graph.made_from(std::exchange(seeds, {}));
    walk(body, [&](const Op& op) {
      if (op.info->has_result || (op.code() == OpCode::LoadScalar && into_written[op.operands[0]]))
        seeds.push_back(op.results[0]);
    });
    const std::vector<bool> computed = graph.made_from(std::move(seeds));
    return any_op(body, [&](const Op& op) {
      if (op.info->indexes_global()) return true;
      for (size_t i = 0; i < op.operands.size(); ++i)
        if (op.operands[i] != kNoValue && computed[op.operands[i]] && !is_plain_data(op, i)) return true;
      return op.code() == OpCode::While && computed[condition_of_while(op)];
    });
  });
}

}  // namespace ptolab
