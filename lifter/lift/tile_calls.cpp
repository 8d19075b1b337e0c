#include "lifter/lift/tile_calls.h"

#include "lifter/lift/operands.h"
#include "lifter/markers.h"

namespace ptolab::lifter {
namespace {

/// The markers among a call's arguments, each kind in its order.
struct Arguments {
  std::vector<llvm::CallInst*> data;  ///< Tiles and tensors.
  std::vector<llvm::CallInst*> numbers;
  std::vector<llvm::CallInst*> modes;
  bool number_leads = false;  ///< It stands before every source.
};

Arguments arguments_of(llvm::CallInst& call, const Values& values) {
  Arguments arguments;
  for (llvm::Value* operand : llvm::drop_begin(call.args())) {
    if (llvm::isa<llvm::ConstantInt>(operand)) continue;
    const std::string_view marker = marker_of(operand);
    if (marker.empty()) values.refuse("an operand that is present or absent at run time");
    const bool is_number = marker == "integer" || marker == "real";
    if (is_number && arguments.numbers.empty()) arguments.number_leads = arguments.data.size() == 1;
    (is_number          ? arguments.numbers
     : marker == "mode" ? arguments.modes
                        : arguments.data)
        .push_back(llvm::cast<llvm::CallInst>(operand));
  }
  return arguments;
}

/// The op's tiles and windows as its call has them: results, then sources, and then scratch.
std::vector<const OperandDef*> data_in_call_order(const OpDef& def) {
  std::vector<const OperandDef*> order;
  for (const OperandDef& operand : def.operands)
    if (operand.role < OperandRole::Scalar && !operand.repeats_first) order.push_back(&operand);
  const auto rank = [&](const OperandDef* operand) -> ptrdiff_t {
    if (!def.call_order.empty())
      return std::ranges::find(def.call_order, operand->name) - def.call_order.begin();
    const bool is_result = operand->role == OperandRole::Destination ||
                           (operand->role == OperandRole::Window && def.global_use == GlobalUse::Write);
    return is_result ? 0 : operand->role == OperandRole::Scratch ? 2 : 1;
  };
  std::ranges::stable_sort(order, {}, rank);
  return order;
}

using Binding = std::map<const OperandDef*, llvm::CallInst*>;

std::optional<Binding> bind(const OpDef& def, const Arguments& arguments) {
  std::vector<const OperandDef*> order = data_in_call_order(def);
  if (order.size() > arguments.data.size())
    std::erase_if(order, [](const OperandDef* operand) { return operand->role == OperandRole::Scratch; });
  if (order.size() != arguments.data.size()) return std::nullopt;
  Binding binding;
  for (const auto& [operand, given] : llvm::zip(order, arguments.data)) {
    if ((operand->role == OperandRole::Window) != (marker_of(given) == "tensor")) return std::nullopt;
    if (def.call == CallStyle::Matmul && operand->role != OperandRole::Destination &&
        (operand->role == OperandRole::Accumulator) !=
            (stated(*given, kTileSpace) == static_cast<int>(Space::L0C)))
      return std::nullopt;
    if (operand->name == "fp" && stated(*given, kTileSpace) != static_cast<int>(Space::Scaling))
      return std::nullopt;
    binding[operand] = given;
  }
  // The fixpipe's scalar comes before the offsets, but an element's index before its value.
  auto number = arguments.numbers.begin();
  for (const bool is_early : {true, false})
    for (const OperandDef& operand : def.operands) {
      if (operand.role < OperandRole::Scalar || operand.in_outs) continue;
      if (is_early != (def.call != CallStyle::Copy || operand.role == OperandRole::Scalar)) continue;
      if (number == arguments.numbers.end()) return std::nullopt;
      binding[&operand] = *number++;
    }
  return number == arguments.numbers.end() ? std::optional(binding) : std::nullopt;
}

/// The type that the library converts a scalar operand to.
std::optional<Element> scalar_type(const OpDef& def, const OperandDef& scalar, const Binding& binding) {
  if (scalar.role == OperandRole::Offset) return std::nullopt;
  if (def.call == CallStyle::Transfer || def.call == CallStyle::Copy) return Element::I64;
  if (def.call == CallStyle::Merge || def.call == CallStyle::Random || def.call == CallStyle::Triangle)
    return Element::I32;
  for (const OperandRole role : {OperandRole::Source, OperandRole::Destination})
    for (const OperandDef& operand : def.operands)
      if (operand.role == role && operand.name != "mask")
        return static_cast<Element>(stated(*binding.at(&operand), kTileElement));
  return std::nullopt;
}

void add_op(const OpDef& def, const Binding& binding, const Arguments& arguments, Values& values,
            const Inliner& names) {
  Operands operands;
  for (const OperandDef& operand : def.operands) {
    const auto found = binding.find(&operand);
    if (operand.in_outs)
      operands.push_back(values.builder.define("counts", Type::list_counts(), "arith.constant"));
    else if (found == binding.end())
      continue;
    else if (operand.role == OperandRole::Window)
      operands.push_back(lift_window(*found->second, values));
    else if (operand.role >= OperandRole::Scalar)
      operands.push_back(lift_number(*found->second, scalar_type(def, operand, binding), values));
    // A5 ignores most scratch tiles, so its kernels do not trouble to place them.
    else if (operand.role != OperandRole::Scratch || values.builder.arch() != Arch::A5 ||
             has_address(*found->second))
      operands.push_back(lift_tile(*found->second, values, names, operand.role == OperandRole::Scratch));
  }
  if (arguments.number_leads && def.scalar_may_lead) std::swap(operands[0], operands[1]);
  NamedAttributes attributes;
  for (llvm::CallInst* mode : arguments.modes) add_mode(*mode, def, values, attributes);
  values.builder.op(def.name, operands, attributes);
}

}  // namespace

void lift_tile_call(llvm::CallInst& call, Values& values, const Inliner& names) {
  const std::string_view function = text_of(call.getArgOperand(0));
  const Arguments arguments = arguments_of(call, values);
  const OpDef* named = find_op(function);
  for (const OpDef& def : op_table()) {
    if (def.cpp != function && &def != named) continue;
    if (const std::optional<Binding> binding = bind(def, arguments))
      return add_op(def, *binding, arguments, values, names);
  }
  values.refuse("{} with {} tile(s) or tensor(s) and {} number(s)", function, arguments.data.size(),
                arguments.numbers.size());
}

Operand lift_get_value(llvm::CallInst& call, Values& values, const Inliner& names) {
  const Operand tile = lift_tile(*llvm::cast<llvm::CallInst>(call.getArgOperand(0)), values, names);
  const Operand index = lift_number(*llvm::cast<llvm::CallInst>(call.getArgOperand(1)), std::nullopt, values);
  const Operand value =
      values.builder.define("element", Type::scalar(tile.type().element), "pto.tgetval", {tile, index});
  return values.convert(value, values.element_of(call.getType()));
}

}  // namespace ptolab::lifter
