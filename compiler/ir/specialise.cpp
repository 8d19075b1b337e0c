#include "compiler/ir/specialise.h"

#include <algorithm>
#include <set>

#include "compiler/ir/block_cores.h"
#include "compiler/ir/edit.h"

namespace ptolab {
namespace {

std::optional<CoreKind> stated_core(const Function& function) {
  const std::string_view word = function.attributes.word("pto.kernel_kind");
  if (word.empty()) return std::nullopt;
  if (const auto core = kCoreKindNames.find(word)) return core;
  fail_at(function.location, "pto.kernel_kind must be cube or vector, but is '{}'", word);
}

/// The core type that an op belongs to by its nature, if any.
std::optional<CoreKind> core_of(const Op& op, const Function& function) {
  const std::string_view name = op.info->name;
  switch (op.code()) {
    case OpCode::CubeSection: return CoreKind::Cube;
    case OpCode::VectorSection: return CoreKind::Vector;
    case OpCode::InitializeFifo: return name.starts_with("pto.aic") ? CoreKind::Cube : CoreKind::Vector;
    case OpCode::SetQuantisation: return CoreKind::Cube;
    case OpCode::Push:
    case OpCode::Claim:
    case OpCode::Pop:
    case OpCode::Free: return name.ends_with("aiv") ? CoreKind::Cube : CoreKind::Vector;
    case OpCode::Tile:
      for (const Value operand : op.operands)
        if (function.type_of(operand).kind == TypeKind::Tile)
          return owner_of(function.type_of(operand).tile.space);
      return std::nullopt;
    default: return std::nullopt;
  }
}

const Function& callee_of(const Module& module, const Op& call) {
  const std::string_view name = call.attributes.word("callee");
  for (const Function& function : module.functions)
    if (function.name == name) return function;
  fail_at(call.location, "@{} is not defined in this file", name);
}

/// Whether an op of one core type stands outside every section and every function of a stated type.
bool has_uncovered_op(const Module& module, const Function& function) {
  std::set<const Function*> seen{&function};
  std::vector<std::pair<const Function*, const Block*>> open{{&function, &function.body}};
  while (!open.empty()) {
    const auto [owner, block] = open.back();
    open.pop_back();
    if (stated_core(*owner)) continue;
    for (const Op& op : block->ops) {
      if (op.code() == OpCode::CubeSection || op.code() == OpCode::VectorSection) continue;
      if (core_of(op, *owner)) return true;
      for (const Block& region : op.regions) open.emplace_back(owner, &region);
      if (op.code() != OpCode::Call) continue;
      if (const Function& callee = callee_of(module, op); seen.insert(&callee).second)
        open.emplace_back(&callee, &callee.body);
    }
  }
  return false;
}

/// Whether a flag, barrier, token or signal names a pipe that only the other core type has.
bool names_pipe_of_other(const Op& op, CoreKind core) {
  const auto is_foreign = [&](int index) {
    return op.pipe_immediate(index) < Pipe::All && !has_pipe(core, op.pipe_immediate(index));
  };
  const auto suits_other = [&](int index) { return has_pipe(other_than(core), op.pipe_immediate(index)); };
  return op.code() >= OpCode::SetFlag && op.code() <= OpCode::CrossWait && (is_foreign(0) || is_foreign(1)) &&
         suits_other(0) && suits_other(1);
}

class Specialiser {
 public:
  Specialiser(const Module& module, CoreKind core, const Limits& limits)
      : module_(module), core_(core), limits_(limits) {}

  Function run(const Function& function) {
    result_ = {function.name, function.is_private, function.attributes, function.result_types};
    result_.location = function.location;
    result_.attributes.set("pto.kernel_kind", fmt::format("#pto.kernel_kind<{}>", kCoreKindNames[core_]));
    ValueMap map;
    active_ = {&function};
    deals_ops_ = has_uncovered_op(module_, function) && cores_of(module_, function).size() > 1;
    const bool mixes = deals_ops_;
    copy_region(function.body, function, map, result_.body);
    if (mixes) remove_unused_ops(result_);
    return std::move(result_);
  }

 private:
  static constexpr Value kOnOtherCore = kNoValue - 1;

  void copy_region(const Block& from, const Function& owner, ValueMap& map, Block& to) {
    for (const Value argument : from.arguments) to.arguments.push_back(define(argument, owner, map));
    copy_ops(from, owner, map, to.ops);
  }

  Value define(Value value, const Function& owner, ValueMap& map) {
    return map[value] = result_.add_value(owner.values[value].name, owner.type_of(value));
  }

  void map_operands(Op& op, const Function& owner, const ValueMap& map) const {
    for (Value& operand : op.operands) {
      if (mapped(map, operand) == kOnOtherCore)
        fail_at(op.location,
                "cube and vector ops in one body: %{} exists only on the {} core, but this {} also runs on "
                "the other; put it in a pto.section",
                owner.values[operand].name, kCoreKindNames[other_than(core_)], op.info->name);
      operand = mapped(map, operand);
    }
  }

  void copy_ops(const Block& from, const Function& owner, ValueMap& map, std::vector<Op>& to) {
    if (depth_++ > limits_.nesting)
      fail_at(owner.location, "blocks and calls are nested more than {} deep (--max-nesting)",
              limits_.nesting);
    for (const Op& op : from.ops) {
      // No op's text is shorter than this, so only inlining can reach the limit.
      constexpr int64_t kShortestOp = 16;
      if (++copied_ > limits_.text_bytes / kShortestOp + 1)
        fail_at(op.location, "with its calls inlined, the kernel exceeds {} bytes (--max-text-bytes)",
                limits_.text_bytes);
      const std::optional<CoreKind> core = core_of(op, owner);
      if (op.code() == OpCode::CubeSection || op.code() == OpCode::VectorSection) {
        const bool outer = std::exchange(deals_ops_, false);
        if (core == core_) copy_ops(op.regions[0], owner, map, to);
        deals_ops_ = outer;
      } else if (op.code() == OpCode::Call) {
        inline_call(op, owner, map, to);
      } else if (deals_ops_ && (core.value_or(core_) != core_ || names_pipe_of_other(op, core_))) {
        for (const Value result : op.results) map[result] = kOnOtherCore;
      } else if (core.value_or(core_) != core_) {
        fail_at(op.location,
                "cube and vector ops in one body: this {} needs a {} core, but @{} also runs on a {} core; "
                "put each kind in its own function or pto.section",
                op.info->name, kCoreKindNames[*core], owner.name, kCoreKindNames[core_]);
      } else {
        Op copy{op.info, op.operands, {}, op.immediates, op.attributes, {}, op.location};
        map_operands(copy, owner, map);
        for (const Block& region : op.regions) copy_region(region, owner, map, copy.regions.emplace_back());
        for (const Value result : op.results) copy.results.push_back(define(result, owner, map));
        to.push_back(std::move(copy));
      }
    }
    --depth_;
  }

  void keep_call(Op call, const Function& caller, ValueMap& map, std::vector<Op>& to) {
    for (const std::vector<Value>* values : {&call.operands, &call.results})
      for (const Value value : *values)
        if (caller.type_of(value).kind >= TypeKind::Tile)
          fail_at(call.location, "unsupported: @{} has no body, so what it does with %{} is unknown",
                  call.attributes.word("callee"), caller.values[value].name);
    map_operands(call, caller, map);
    for (Value& result : call.results) result = define(result, caller, map);
    to.push_back(std::move(call));
  }

  void inline_call(const Op& call, const Function& caller, ValueMap& map, std::vector<Op>& to) {
    const Function& callee = callee_of(module_, call);
    const auto types = [](const Function& function, const std::vector<Value>& values) {
      std::vector<Type> list;
      for (const Value value : values) list.push_back(function.type_of(value));
      return list;
    };
    if (types(caller, call.operands) != types(callee, callee.body.arguments) ||
        types(caller, call.results) != callee.result_types)
      fail_at(call.location, "the types of this call are not those of @{} on line {}", callee.name,
              callee.location.line);
    if (stated_core(callee).value_or(core_) != core_ && call.results.empty()) return;
    if (callee.is_declaration) return keep_call(call, caller, map, to);
    if (const std::string* cores = callee.attributes.find(kVectorCoresAttribute))
      result_.attributes.set(kVectorCoresAttribute, *cores);
    if (!active_.insert(&callee).second) fail_at(call.location, "@{} calls itself", callee.name);

    ValueMap inner;
    for (size_t i = 0; i < call.operands.size(); ++i)
      inner[callee.body.arguments[i]] = mapped(map, call.operands[i]);
    const bool outer = std::exchange(deals_ops_, deals_ops_ && !stated_core(callee));
    copy_ops(callee.body, callee, inner, to);
    deals_ops_ = outer;
    for (size_t i = 0; i < call.results.size(); ++i) map[call.results[i]] = to.back().operands[i];
    to.pop_back();
    active_.erase(&callee);
  }

  const Module& module_;
  CoreKind core_;
  const Limits& limits_;
  Function result_;
  std::set<const Function*> active_;
  /// Whether the ops at this point go each to its own core, as if each stood in a section.
  bool deals_ops_ = false;
  int depth_ = 0;
  int64_t copied_ = 0;
};

}  // namespace

std::vector<CoreKind> cores_of(const Module& module, const Function& function) {
  std::set<CoreKind> cores;
  std::vector<const Function*> reached{&function};
  for (size_t i = 0; i < reached.size(); ++i) {
    const Function& current = *reached[i];
    if (const auto stated = stated_core(current)) {
      cores.insert(*stated);
      continue;
    }
    walk(current.body, [&](const Op& op) {
      if (const auto core = core_of(op, current)) cores.insert(*core);
      if (op.code() != OpCode::Call) return;
      const Function* callee = &callee_of(module, op);
      if (std::count(reached.begin(), reached.end(), callee) == 0) reached.push_back(callee);
    });
  }
  if (cores.empty()) return {CoreKind::Vector};
  return {cores.begin(), cores.end()};
}

Function specialise(const Module& module, const Function& function, CoreKind core, const Limits& limits) {
  return Specialiser(module, core, limits).run(function);
}

}  // namespace ptolab
