#include "compiler/passes/scale_bindings.h"

#include "compiler/ir/edit.h"
#include "compiler/ir/ops/op_def.h"

namespace ptolab {
namespace {

/// Scales of another type than f8E8M0 are illegal, but they still take no room in the fixpipe buffer.
void house_scales_by_use(Function& function) {
  walk(function.body, [&](const Op& op) {
    for (size_t i = 1; op.info->cost == CostClass::Matmul && i < op.operands.size(); ++i)
      if (Space& space = function.values[op.operands[i]].type.tile.space; space == Space::Scaling)
        space = function.type_of(op.operands[i - 1]).tile.space == Space::L0A ? Space::LeftScale
                                                                              : Space::RightScale;
  });
}

}  // namespace

void bind_scales(Function& function) {
  house_scales_by_use(function);
  const OpDef* binding = &op_named("pto.tget_scale_addr");
  const auto binds = [&](const Op& op) { return op.info == binding; };
  if (!any_op(function.body, binds)) return;
  Editor editor(function);
  std::unordered_map<Value, Op*> definitions;
  ValueMap unplaced_operands;  // By their scale tile.
  walk(function.body, [&](Op& op) {
    for (const Value result : op.results) definitions[result] = &op;
    if (!binds(op)) return;
    const auto allocation = [&](int operand) -> Op& {
      const auto found = definitions.find(op.operands[operand]);
      if (found == definitions.end() || found->second->code() != OpCode::AllocTile)
        fail_at(op.location, "{} is supported only on tiles of pto.alloc_tile, which %{} is not",
                binding->name, function.values[op.operands[operand]].name);
      return *found->second;
    };
    const Value address = allocation(0).operands[0];
    Value& bound = allocation(1).operands[0];
    bound = kNoValue;
    if (address == kNoValue) {
      unplaced_operands[op.operands[1]] = op.operands[0];
    } else if (definitions.contains(address) && definitions.at(address)->code() == OpCode::Constant) {
      bound = editor.constant(definitions.at(address)->immediates[0] / kScaleAddressRatio, Element::I64);
    } else {
      fail_at(op.location, "{} is supported only if %{} has a constant address, or none", binding->name,
              function.values[op.operands[0]].name);
    }
  });
  // The products decide which tiles are placed together, so they must agree with the bindings.
  walk(function.body, [&](const Op& op) {
    for (size_t i = 1; op.info->cost == CostClass::Matmul && i < op.operands.size(); ++i)
      if (const auto found = unplaced_operands.find(op.operands[i]);
          found != unplaced_operands.end() && found->second != op.operands[i - 1])
        fail_at(op.location, "{} scales %{} by %{}, which is bound to %{}", op.info->name,
                function.values[op.operands[i - 1]].name, function.values[found->first].name,
                function.values[found->second].name);
  });
  editor.apply();
  erase_ops(function.body, binds);
}

}  // namespace ptolab
