#include "compiler/tiling/task_builder.h"

#include <cctype>

#include "compiler/ir/block_cores.h"
#include "compiler/text/printer.h"
#include "compiler/tiling/hoist.h"

namespace ptolab::graphs {

std::string identifier_of(std::string_view name) {
  std::string text = name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "v" : "";
  for (const char c : name) text += std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : '_';
  return text;
}

Index TiledAxis::size_at(const Index& origin) const {
  const std::optional<int64_t> fixed = length.constant();
  if (fixed && *fixed <= piece) return length;
  return piece == 1 || (fixed && *fixed % piece == 0) ? piece : smaller(length - origin, piece);
}

Operand TaskBuilder::parameter(int index) {
  const auto [entry, added] = used_.try_emplace(index);
  if (added)
    entry->second = argument(identifier_of(parameters_[index].name), parameters_[index].type,
                             std::distance(used_.begin(), entry));
  return entry->second;
}

Operand TaskBuilder::pointer(int parameter, bool writes, const Index& offset) {
  (writes ? writes_ : reads_).insert(parameter);
  const Operand start = this->parameter(parameter);
  return offset.is(0) ? start : define("at", start.type(), "pto.addptr", {start, offset});
}

Index TaskBuilder::extent(const Extent& value) {
  Index sum;
  for (const auto& [symbols, coefficient] : value.terms()) {
    Index product = coefficient;
    for (const std::string& symbol : symbols) {
      int index = 0;
      for (; parameters_.at(index).role != ParameterRole::Dimension || parameters_[index].name != symbol;
           ++index)
        continue;
      product = product * parameter(index);
    }
    sum = sum + product;
  }
  return sum;
}

Index TaskBuilder::batch_offset(const StridedAccess& access, const std::vector<Index>& origin) {
  Index offset = extent(access.offset);
  for (size_t d = 0; d + 2 < origin.size(); ++d) offset = offset + origin[d] * extent(access.strides[d]);
  return offset;
}

// Constants of arith have no sign.
Operand TaskBuilder::number(Element element, Word value) {
  return resigned(constant(signless(element), value), element);
}

Operand TaskBuilder::resigned(const Operand& value, Element to) {
  return value.type().element == to ? value : cast("builtin.unrealized_conversion_cast", value, to);
}

Operand TaskBuilder::matrix_window(const Operand& pointer, const WindowSide& rows, const WindowSide& cols,
                                   bool transposed) {
  return window(view(pointer, {rows.length, cols.length}, {rows.stride, cols.stride}, transposed),
                {rows.origin, cols.origin}, {rows.size, cols.size});
}

Operand TaskBuilder::load_scalar(int parameter, const Index& offset) {
  return define("loaded", Type::scalar(element_of(parameter)), "pto.load_scalar",
                {pointer(parameter, false), offset});
}

Operand TaskBuilder::tile(std::string hint, Element element, TileType layout, int64_t rows, int64_t cols,
                          const Index& valid_rows, const Index& valid_cols) {
  const bool whole = valid_rows.is(rows) && valid_cols.is(cols);
  layout.rows = static_cast<int>(rows);
  layout.cols = static_cast<int>(cols);
  layout.valid_rows = whole ? layout.rows : kDynamic;
  layout.valid_cols = whole ? layout.cols : kDynamic;
  return allocate(std::move(hint), element, layout, valid_rows, valid_cols);
}

TiledTask TaskBuilder::task(std::string name, std::optional<CoreKind> core, Module module) {
  NamedAttributes attributes{{"pto.entry"}};
  if (core)
    attributes.push_back({"pto.kernel_kind", fmt::format("#pto.kernel_kind<{}>", kCoreKindNames[*core])});
  if (vector_cores != kVectorCoresPerBlock)
    attributes.push_back({kVectorCoresAttribute, fmt::format("{} : i64", vector_cores)});
  hoist_pure_ops(module.functions.emplace_back(finish(std::move(name), attributes)));
  TiledTask task{.text = print_and_locate(module),
                 .reads = {reads_.begin(), reads_.end()},
                 .writes = {writes_.begin(), writes_.end()}};
  task.kernel = extract_kernel(module, arch());
  for (const auto& [index, argument] : used_) task.parameters.push_back(index);
  return task;
}

}  // namespace ptolab::graphs
