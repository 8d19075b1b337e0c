#include "compiler/graph/join_columns.h"

#include <algorithm>

#include "compiler/graph/constant_values.h"
#include "compiler/graph/memory_order.h"

namespace ptolab::graphs {
namespace {

/// Some columns of a tensor in memory.
struct ColumnSlice {
  Term view;  ///< A Reindex whose last axis runs along that of its operand.
  bool is_negated = false;

  const AxisSource& columns() const { return view.primitive().sources.back(); }
};

bool keeps_last_axis(const Primitive& view) {
  const int last = static_cast<int>(view.type.shape.size()) - 1;
  return last >= 0 && std::ranges::count(view.sources, last, &AxisSource::axis) == 1 &&
         view.sources.back().axis == last;
}

/// With `is_stacked`, the part has one more axis, of length 1.
std::optional<ColumnSlice> column_slice_of(Term part, bool is_stacked) {
  Extents shape = part.shape();
  if (is_stacked) shape.pop_back();
  ColumnSlice found{part};
  for (Term& at = found.view; at.primitive().kind != PrimitiveKind::Reindex; at = at.operand(0)) {
    const bool negates = at.primitive().kind == PrimitiveKind::Map && at.primitive().op == MapOp::Neg;
    if (!negates && at.primitive().kind != PrimitiveKind::Reshape) return std::nullopt;
    found.is_negated = found.is_negated != negates;
  }
  if (found.view.shape() != shape || !keeps_last_axis(found.view.primitive())) return std::nullopt;
  const Term whole = found.view.operand(0);
  // Such a tensor's columns need not be neighbours in memory.
  if (whole.primitive().kind == PrimitiveKind::Reshape)
    if (const Primitive& view = whole.operand(0).primitive();
        view.kind == PrimitiveKind::Reindex && !(keeps_last_axis(view) && view.sources.back().step == 1))
      return std::nullopt;
  const bool is_fixed =
      shape.back().constant() && found.columns().start.constant() && whole.shape().back().constant();
  return is_fixed ? std::optional(found) : std::nullopt;
}

/// All columns of the rows that it takes.
Term rows_of(const ColumnSlice& part) {
  const Term whole = part.view.operand(0);
  Extents shape = part.view.shape();
  std::vector<AxisSource> sources = part.view.primitive().sources;
  shape.back() = whole.shape().back();
  sources.back() = {part.view.rank() - 1};
  return reindex(whole, std::move(shape), std::move(sources));
}

Term line_of(TensorBuilder& builder, Element element, const std::vector<Word>& words) {
  return builder.constant(tensor_of_words({element, {std::ssize(words)}}, words));
}

std::optional<Term> as_reordered_columns(const std::vector<Term>& parts, const Extents& shape) {
  constexpr int64_t kWidest = 1024;
  const bool is_stacked = shape.size() > 1 && shape.back() == std::ssize(parts);
  std::vector<ColumnSlice> slices;
  for (const Term part : parts) {
    const std::optional<ColumnSlice> found =
        is_stacked && part.shape().back() != 1 ? std::nullopt : column_slice_of(part, is_stacked);
    if (!found || (!slices.empty() && rows_of(*found).id != rows_of(slices[0]).id)) return std::nullopt;
    slices.push_back(*found);
  }
  const int64_t count = (shape.back() * (is_stacked ? shape.end()[-2] : 1)).evaluate({});
  const Term rows = rows_of(slices[0]);
  if (count > kWidest || rows.shape().back().evaluate({}) > 4 * count) return std::nullopt;
  std::vector<int64_t> columns(count), signs(count);
  for (int64_t part = 0, next = 0; part < std::ssize(slices); ++part) {
    const ColumnSlice& slice = slices[part];
    for (int64_t i = 0; i < slice.view.shape().back().evaluate({}); ++i, ++next) {
      const int64_t place = is_stacked ? i * std::ssize(slices) + part : next;
      columns[place] = slice.columns().start.evaluate({}) + i * slice.columns().step;
      signs[place] = as_word(slice.is_negated ? -1 : 1);
    }
  }
  const Term taken = take_columns(rows, columns);
  const bool has_signs = std::ranges::any_of(slices, &ColumnSlice::is_negated);
  return reshape(has_signs ? taken * line_of(*rows.builder, rows.element(), signs) : taken, shape);
}

Term joined_as_rows(std::vector<Term> parts) {
  const int last = parts[0].rank() - 1;
  for (Term& part : parts) part = moved_axis(part, last, 0);
  return moved_axis(concat(std::move(parts), 0), 0, last);
}

}  // namespace

Term take_columns(Term x, const std::vector<int64_t>& columns) {
  Extents shape = x.shape();
  shape.back() = std::ssize(columns);
  std::vector<AxisSource> sources = same_axes(x.rank());
  sources.back() = {};
  const Term indices = broadcast(line_of(*x.builder, Element::I32, columns), shape);
  return x.builder->add({.kind = PrimitiveKind::Gather,
                         .type = {x.element(), shape},
                         .operands = {x.id, indices.id},
                         .sources = std::move(sources),
                         .axes = {x.rank() - 1}});
}

Term joined(const std::vector<Term>& parts, int axis) {
  constexpr int64_t kNarrow = 8, kManyRows = 8192;
  const Term plain = concat(parts, axis);
  const Extents shape = plain.shape();
  const int bytes = size_of(plain.element());
  if (parts.size() < 2 || plain.primitive().kind != PrimitiveKind::Concat || axis != plain.rank() - 1 ||
      !shape.back().constant() || product_of(shape) == 0 || bytes == 1 || bytes == 8)
    return plain;
  if (is_float(plain.element()))
    if (const std::optional<Term> reordered = as_reordered_columns(parts, shape)) return *reordered;
  const int64_t rows = product_of(std::span(shape).first(axis)).constant().value_or(kManyRows);
  return shape.back().never_exceeds(kNarrow) && rows >= kManyRows ? joined_as_rows(parts) : plain;
}

}  // namespace ptolab::graphs
