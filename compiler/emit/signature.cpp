#include "compiler/emit/signature.h"

#include <algorithm>
#include <set>

#include "compiler/cpp/lifted_pointers.h"
#include "compiler/ir/across_cores.h"
#include "compiler/ir/edit.h"

namespace ptolab {
namespace {

/// What a kernel does with one pointer.
struct PointerUse {
  bool used = false;
  bool irregular = false;  ///< It has several views, or is used without one that we can describe.
  Extents layout;          ///< Its view's shape, then the strides.
};

/// The formula of an integer op's result in the kernel's arguments, if it has one.
std::optional<Extent> formula_of(const Op& op, const Function& function,
                                 const std::map<Value, Extent>& known) {
  if (op.results.size() != 1 || !function.type_of(op.results[0]).is_integer()) return std::nullopt;
  if (op.code() == OpCode::Constant) return op.immediates[0];
  if (op.operands.empty() ||
      !std::ranges::all_of(op.operands, [&](Value value) { return known.contains(value); }))
    return std::nullopt;
  const Extent& a = known.at(op.operands[0]);
  const Extent& b = known.at(op.operands.back());
  constexpr size_t kMostTerms = 8;
  const bool widens = size_of(function.type_of(op.results[0]).element) == 8;
  if (a.terms().size() + b.terms().size() > kMostTerms || to_string(a).size() > 100) return std::nullopt;
  try {
    switch (op.code()) {
      case OpCode::AddI: return a + b;
      case OpCode::SubI: return a - b;
      case OpCode::MulI: return a * b;
      case OpCode::Cast: return widens ? std::optional(a) : std::nullopt;
      default: return std::nullopt;
    }
  } catch (const InputError&) {
    return std::nullopt;  // It overflows, so it is no size.
  }
}

void note_uses(const Program& program, const Kernel& kernel, std::vector<PointerUse>& uses) {
  Function function = program.function;
  remove_unused_ops(function);
  std::map<Value, Extent> known;
  std::map<Value, int> pointers;
  for (size_t i = 0; i < program.parameters.size(); ++i) {
    const auto& [name, type] = kernel.parameters[program.parameters[i]];
    if (type.kind == TypeKind::Pointer)
      pointers[function.body.arguments[i]] = program.parameters[i];
    else if (type.is_integer() && !launch_parameter(name, type))
      known[function.body.arguments[i]] = Extent::symbol(name);
  }
  walk(function.body, [&](const Op& op) {
    if (const std::optional<Extent> formula = formula_of(op, function, known))
      known[op.results[0]] = *formula;
    // A FIFO has several slots like the one that its view describes.
    if (op.code() == OpCode::MakeView && pointers.contains(op.operands[0]) &&
        any_op(function.body, [&](const Op& init) {
          return init.code() == OpCode::InitializeFifo && init.operands[0] == op.results[0];
        }))
      uses[pointers.at(op.operands[0])].irregular = true;
    // The runtime supplies the slots of FIFOs and the address for signals.
    if (op.code() == OpCode::InitializeFifo || op.info->name == "pto.set_ffts") return;
    for (const Value operand : op.operands) {
      if (!pointers.contains(operand)) continue;
      Extents layout;
      for (size_t i = 1; op.code() == OpCode::MakeView && i < op.operands.size(); ++i)
        if (known.contains(op.operands[i]) && known.at(op.operands[i]) != 0)
          layout.push_back(known.at(op.operands[i]));
      PointerUse& use = uses[pointers.at(operand)];
      use.irregular = use.irregular || layout.empty() || layout.size() + 1 != op.operands.size() ||
                      (use.used && use.layout != layout);
      use.used = true;
      use.layout = layout;
    }
  });
}

/// `size` as factor * symbol + rest, if it has just one symbol that is not `bound`, and is linear in that.
std::optional<SymbolSource> solved(const Extent& size, const std::set<std::string>& bound) {
  SymbolSource source;
  for (const auto& [factors, coefficient] : size.terms()) {
    Extent product = coefficient;
    int unknowns = 0;
    for (const std::string& symbol : factors) {
      if (bound.contains(symbol)) {
        product = product * Extent::symbol(symbol);
        continue;
      }
      if (++unknowns > 1 || (!source.symbol.empty() && source.symbol != symbol)) return std::nullopt;
      source.symbol = symbol;
    }
    Extent& part = unknowns > 0 ? source.factor : source.rest;
    part = part + product;
  }
  return source.symbol.empty() ? std::nullopt : std::optional(source);
}

/// Prefers tensors that must be there anyway, and sizes that no empty dimension can wipe out.
std::optional<SymbolSource> next_symbol(const Signature& signature, const std::set<std::string>& bound) {
  std::optional<SymbolSource> best;
  int best_rank = 0;
  for (int i = 0; i < std::ssize(signature.entries); ++i) {
    const SignatureEntry& entry = signature.entries[i];
    const Extents shape = entry.parameter.shape.value_or(Extents{});
    for (int d = 0; d < std::ssize(shape); ++d) {
      std::optional<SymbolSource> source = solved(shape[d], bound);
      if (!source) continue;
      const int rank = 1 + (entry.used ? 2 : 0) + (source->factor.constant() ? 1 : 0);
      if (rank <= best_rank) continue;
      source->entry = i;
      source->dimension = d;
      best = source;
      best_rank = rank;
    }
  }
  return best;
}

void bind_symbols(const std::string& graph_name, Signature& signature) {
  std::set<std::string> bound;
  for (const SignatureEntry& entry : signature.entries)
    if (entry.parameter.role == ParameterRole::Scalar) bound.insert(entry.parameter.name);
  while (const std::optional<SymbolSource> source = next_symbol(signature, bound)) {
    bound.insert(source->symbol);
    signature.entries[source->entry].used = true;
    signature.symbols.push_back(*source);
  }
  for (const SignatureEntry& entry : signature.entries)
    if (entry.parameter.role == ParameterRole::Dimension && !bound.contains(entry.parameter.name))
      fail("no tensor's shape determines the dimension {0} of {1}, so fix it with --dim {0}=N",
           entry.parameter.name, graph_name);
}

}  // namespace

Signature signature_of(const TaskGraph& graph) {
  Signature signature;
  for (const GraphParameter& parameter : graph.parameters)
    if (is_users(parameter))
      signature.entries.push_back({.parameter = parameter,
                                   .used = false,
                                   .passed = parameter.role != ParameterRole::Dimension &&
                                             !launch_parameter(parameter.name, parameter.type)});
  for (const Task& task : graph.tasks) {
    const Kernel& kernel = task.compiled.kernel;
    std::vector<PointerUse> uses(kernel.parameters.size());
    for (const Program& program : kernel.programs) note_uses(program, kernel, uses);
    const std::set<std::string> untyped = untyped_pointers(kernel);
    for (size_t i = 0; i < uses.size(); ++i) {
      if (task.parameters[i] >= std::ssize(signature.entries)) continue;
      SignatureEntry& entry = signature.entries[task.parameters[i]];
      entry.is_untyped = untyped.contains(kernel.parameters[i].name);
      if (!uses[i].used) continue;
      entry.used = true;
      if (entry.parameter.role != ParameterRole::Pointer || uses[i].irregular || is_lifted(kernel)) continue;
      const auto middle = uses[i].layout.begin() + std::ssize(uses[i].layout) / 2;
      entry.parameter.shape.emplace(uses[i].layout.begin(), middle);
      entry.strides.assign(middle, uses[i].layout.end());
    }
  }
  bind_symbols(graph.name, signature);
  signature.result = returned_scalar(graph.tasks[0].compiled.kernel.programs.back().function);
  return signature;
}

std::optional<Element> returned_scalar(const Function& function) {
  if (function.result_types.empty()) return std::nullopt;
  if (function.result_types.size() > 1 || function.result_types[0].kind != TypeKind::Scalar)
    fail_at(function.location,
            "a packed entry can return only one scalar; give @{} arguments for its other results",
            function.name);
  return function.result_types[0].element;
}

void store_returned_scalar(TaskGraph& graph) {
  Task& task = graph.tasks[0];
  Kernel& kernel = task.compiled.kernel;
  const std::optional<Element> element = returned_scalar(kernel.programs.back().function);
  if (!element) return;
  const KernelParameter place{"ptolab.result", {TypeKind::Pointer, *element}};
  for (Program& program : kernel.programs) {
    Function& function = program.function;
    const Value pointer = function.body.arguments.emplace_back(function.add_value(place.name, place.type));
    program.parameters.push_back(static_cast<int>(kernel.parameters.size()));
    function.result_types.clear();
    const std::vector<Value> returned = std::exchange(function.body.ops.back().operands, {});
    if (&program != &kernel.programs.back()) continue;

    // Every core computes a result, and that of the first counts.
    Editor editor(function);
    const Location where = function.body.ops.back().location;
    std::vector<Op>& ops = editor.back(function.body);
    const auto query = [&](std::string_view name) {
      ops.push_back(
          {.info = &op_named(name), .results = {function.add_value("core", Type::scalar(Element::I64))}});
      return ops.back().results[0];
    };
    const Value block = query("pto.get_block_idx");
    const Value core = editor.binary(ops, "arith.ori", block, query("pto.get_subblock_idx"), where);
    const Value is_first = editor.compare(ops, Predicate::Eq, core, editor.constant(0, Element::I64), where);
    const Op store{.info = &op_named("pto.store_scalar"),
                   .operands = {returned[0], pointer, editor.constant(0)}};
    ops.push_back(make_if(is_first, {store}, where));
    editor.apply();
  }
  task.parameters.push_back(static_cast<int>(graph.parameters.size()));
  task.writes.push_back(task.parameters.back());
  kernel.parameters.push_back(place);
  graph.parameters.push_back({place.name, place.type, ParameterRole::Workspace, Extents{1}});
}

}  // namespace ptolab
