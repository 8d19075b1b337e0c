#include "compiler/graph/dispatch_ir.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/graph/contract.h"

namespace ptolab::graphs {
namespace {

using Namer = std::function<std::string(int)>;

std::string text_of(const StridedAccess& access, const Namer& name, const Extent& more = {}) {
  Extent place = access.offset + more;
  for (size_t d = 0; d < access.strides.size(); ++d)
    place = place + access.strides[d] * Extent::symbol(fmt::format("${}", d));
  return fmt::format("{}[{}]", name(access.buffer), to_string(place));
}

std::string text_of(const Access& access, const Namer& name) {
  std::string text = text_of(static_cast<const StridedAccess&>(access), name);
  for (const auto& [indices, length, stride, ignored] : access.terms)
    text += fmt::format("[({}) * {} of {}]", to_string(stride), text_of(indices, name), to_string(length));
  return text;
}

std::string text_of(const FusedValue& value, const FusedKernel& kernel, const Namer& name) {
  using enum ValueKind;
  std::string text(value.kind == Map ? kMapOpNames[value.op] : kValueKindNames[value.kind]);
  if (value.kind == Load) text += " " + text_of(value.access, name);
  if (value.kind == Splat) text += " " + number_text(value.element, value.value);
  if (value.kind == Size) text += " " + to_string(value.size);
  if (value.kind == Reduce) text += fmt::format(" {}", kMapOpNames[value.op]);
  if (value.kind == Product) {
    const auto& [a, b, depth, a_step, b_step, unfolding] = kernel.product.value();
    const Extent k = Extent::symbol("$k");
    text += fmt::format(" of {} and {} for $k below {}", text_of(a, name, a_step * k),
                        text_of(b, name, b_step * k), to_string(depth));
    if (unfolding)
      text +=
          fmt::format(" in {} lines of {} by {} and {} runs of {} by {}", to_string(unfolding->lines.lengths),
                      to_string(unfolding->line), to_string(unfolding->lines.strides),
                      to_string(unfolding->runs.lengths), unfolding->run, to_string(unfolding->runs.strides));
  }
  if (value.kind == Attention) {
    const AttentionSteps& steps = kernel.attention.value();
    const Extent key = Extent::symbol("$key"), k = Extent::symbol("$k");
    text += fmt::format(" of {}, {} and {}", text_of(steps.q, name, k),
                        text_of(steps.k, name, steps.k_step * key + k),
                        text_of(steps.v, name, steps.v_step * key));
    for (const StridedAccess& mask : steps.masks) text += " masked by " + text_of(mask, name, key);
    text += fmt::format(" for $key below {} and $k below {}, {}", to_string(steps.keys),
                        to_string(steps.depth), to_string(steps.form));
  }
  if (!value.operands.empty()) text += fmt::format(" %{}", fmt::join(value.operands, ", %"));
  return fmt::format("{}{}{} : {}", text, value.exclusive ? " exclusive" : "",
                     value.reverse ? " reverse" : "", kElementNames[value.element]);
}

}  // namespace

bool Access::is_indexed_along(size_t dimension) const {
  return std::ranges::any_of(terms,
                             [&](const IndexTerm& term) { return term.indices.strides[dimension] != 0; });
}

bool FusedKernel::is_indexed() const {
  return !store.terms.empty() ||
         std::ranges::any_of(values, [](const FusedValue& value) { return !value.access.terms.empty(); });
}

std::vector<StoredValue> FusedKernel::stores() const {
  std::vector<StoredValue> all = earlier_stores;
  all.push_back({static_cast<int>(values.size()) - 1, store});
  return all;
}

bool FusedKernel::stores_through(const StridedAccess& access) const {
  return &access == &store || std::ranges::any_of(earlier_stores, [&](const StoredValue& stored) {
    return &stored.access == &access;
  });
}

bool FusedKernel::has(ValueKind kind) const {
  return std::ranges::find(values, kind, &FusedValue::kind) != values.end();
}

void keep_dimensions(FusedKernel& kernel, const std::vector<size_t>& order) {
  const auto reorder = [&]<class List>(List& list) {
    List kept;
    for (const size_t dimension : order) kept.push_back(list[dimension]);
    list = std::move(kept);
  };
  reorder(kernel.domain);
  reorder(kernel.reduced);
  for_each_access(kernel, [&](StridedAccess& access) { reorder(access.strides); });
}

bool is_positive(const Extent& stride) { return stride != 0 && Extent(0).never_exceeds(stride); }

void verify(const Dispatch& dispatch) {
  std::vector<bool> filled;
  for (const GraphParameter& buffer : dispatch.buffers)
    filled.push_back(buffer.role == ParameterRole::Input || buffer.role == ParameterRole::Constant ||
                     buffer.continues || (buffer.shape && product_of(*buffer.shape) == 0));
  for (const FusedKernel& kernel : dispatch.kernels) {
    bool sound = !kernel.values.empty() && kernel.reduced.size() == kernel.domain.size() &&
                 kernel.has(ValueKind::Product) == kernel.product.has_value() &&
                 kernel.has(ValueKind::Attention) == kernel.attention.has_value();
    for (int index = 0; index < std::ssize(kernel.values); ++index)
      for (const int operand : kernel.values[index].operands)
        sound = sound && operand >= 0 && operand < index;
    for_each_access(kernel, [&](const StridedAccess& access) {
      sound = sound && access.strides.size() == kernel.domain.size() && access.buffer >= 0 &&
              access.buffer < std::ssize(filled) && (filled[access.buffer] || kernel.stores_through(access));
    });
    for (const auto& [value, access] : kernel.stores()) {
      sound = sound && kernel.values[value].element == dispatch.buffers[access.buffer].type.element;
      if (sound) filled[access.buffer] = true;
    }
    if (!sound)
      throw InternalError("malformed kernel " +
                          to_string(kernel, [](int buffer) { return std::to_string(buffer); }));
  }
}

std::string to_string(const FusedKernel& kernel, const Namer& name_of_buffer) {
  std::vector<std::string> dimensions;
  for (size_t d = 0; d < kernel.domain.size(); ++d)
    dimensions.push_back(
        fmt::format("${} < {}{}", d, to_string(kernel.domain[d]), kernel.reduced[d] ? " reduced" : ""));
  std::string text = fmt::format("for {}\n", fmt::join(dimensions, ", "));
  for (size_t index = 0; index < kernel.values.size(); ++index)
    text += fmt::format("  %{} = {}\n", index, text_of(kernel.values[index], kernel, name_of_buffer));
  for (const auto& [value, access] : kernel.earlier_stores)
    text += fmt::format("  store %{} as {}\n", value, text_of(access, name_of_buffer));
  return text +
         fmt::format("  {} {}\n",
                     kernel.scatter ? fmt::format("scatter {}", kMapOpNames[*kernel.scatter]) : "store",
                     text_of(kernel.store, name_of_buffer));
}

std::string to_string(const Dispatch& dispatch) {
  std::string text;
  for (const GraphParameter& buffer : dispatch.buffers) text += describe(buffer) + "\n";
  for (size_t index = 0; index < dispatch.kernels.size(); ++index)
    text += fmt::format(
        "kernel k{} ({}) {}", index, dispatch.kernels[index].operators,
        to_string(dispatch.kernels[index], [&](int buffer) { return dispatch.buffers[buffer].name; }));
  return text;
}

}  // namespace ptolab::graphs
