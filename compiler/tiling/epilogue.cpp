#include "compiler/tiling/epilogue.h"

#include <algorithm>
#include <utility>

#include "compiler/graph/contract.h"

namespace ptolab::graphs {

std::optional<bool> relu_of_direct_store(const FusedKernel& kernel) {
  if (kernel.store.strides.back() != 1 && kernel.domain.back() != 1) return std::nullopt;
  bool relu = false;
  const FusedValue* value = &kernel.values.back();
  for (; value->kind == ValueKind::Map; value = &kernel.values[value->operands[0]]) {
    const FusedValue& last = kernel.values[value->operands.back()];
    const bool is_relu = value->op == MapOp::Max && last.kind == ValueKind::Splat && last.value == 0;
    const bool narrows = value->op == MapOp::Cast && last.element == Element::F32 && is_float(value->element);
    if (!is_relu && !narrows) return std::nullopt;
    relu = relu || is_relu;
  }
  return value->kind == ValueKind::Product ? std::optional(relu) : std::nullopt;
}

void load_product_from_scratch(Epilogue& epilogue, int64_t parts, bool may_narrow) {
  FusedKernel& kernel = epilogue.kernel;
  const std::vector<FusedValue> values = std::exchange(kernel.values, {});
  const auto uses_product = [&](const FusedValue& value) {
    return std::any_of(value.operands.begin(), value.operands.end(),
                       [&](int operand) { return values[operand].kind == ValueKind::Product; });
  };
  auto stored = std::find_if(values.begin(), values.end(), uses_product);
  if (!may_narrow || parts > 1 || std::count_if(values.begin(), values.end(), uses_product) != 1 ||
      stored->op != MapOp::Cast || !is_float(stored->element) ||
      values[stored->operands[0]].element != Element::F32)
    stored = std::find_if(values.begin(), values.end(),
                          [](const FusedValue& value) { return value.kind == ValueKind::Product; });

  const Extent size = product_of(kernel.domain);
  epilogue.target = {{static_cast<int>(epilogue.buffers.size()), 0, dense_strides(kernel.domain)}, size};
  for (size_t d = 0; d < kernel.domain.size(); ++d)
    if (kernel.domain[d] == 1) epilogue.target.access.strides[d] = 0;
  epilogue.buffers.push_back(
      tensor_parameter("scratch", {stored->element, {size * parts}}, ParameterRole::Workspace));
  kernel.product.reset();
  std::vector<int> renamed;
  for (const FusedValue& value : values) {
    for (int64_t part = 0; &value == &*stored && part < parts; ++part) {
      const auto here = static_cast<int>(kernel.values.size());
      FusedValue& load = kernel.values.emplace_back();
      load.kind = ValueKind::Load;
      load.element = value.element;
      load.access = epilogue.target.access;
      load.access.offset = size * part;
      if (part > 0) kernel.values.push_back({ValueKind::Map, value.element, MapOp::Add, {here - 1, here}});
    }
    if (&value != &*stored && value.kind != ValueKind::Product) {
      kernel.values.push_back(value);
      for (int& operand : kernel.values.back().operands) operand = renamed[operand];
    }
    renamed.push_back(static_cast<int>(kernel.values.size()) - 1);
  }
}

}  // namespace ptolab::graphs
