#include "compiler/graph/tensor_builder.h"

#include <algorithm>
#include <limits>

#include "compiler/graph/memory_order.h"
#include "compiler/graph/wide_integers.h"
#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

using Kind = PrimitiveKind;

bool is_uniform(Term x) { return x.primitive().kind == Kind::Splat || x.primitive().kind == Kind::Size; }

Term with_shape(Term uniform, Extents shape) {
  Primitive primitive = uniform.primitive();
  primitive.type.shape = std::move(shape);
  return uniform.builder->add(std::move(primitive));
}

void require_same_element(Term a, Term b) {
  if (a.element() != b.element())
    fail("its operands must have one element type, but are {} and {}", to_string(a.primitive().type),
         to_string(b.primitive().type));
}

/// What a reduction of nothing gives.
Term identity_of(MapOp op, Term x, const Extents& shape) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (op == MapOp::Mul) return broadcast(like(x, 1), shape);
  return broadcast(like(x, op == MapOp::Add ? 0 : op == MapOp::Max ? -kInfinity : kInfinity), shape);
}

/// The 16-bit tensor that `x` only widens, seen as `x` is. Its products are exact in f32.
std::optional<Term> narrow_source(Term x) {
  const Primitive& primitive = x.primitive();
  if (primitive.kind == Kind::Map && primitive.op == MapOp::Cast) {
    const Element from = x.operand(0).element();
    const bool widens =
        x.element() == Element::F32 ? is_float(from) : x.element() == Element::I32 && from == Element::I8;
    return widens ? std::optional(x.operand(0)) : std::nullopt;
  }
  if (primitive.kind != Kind::Reindex || x.operand(0).primitive().kind != Kind::Map) return std::nullopt;
  const std::optional<Term> source = narrow_source(x.operand(0));
  return source ? std::optional(reindex(*source, primitive.type.shape, primitive.sources)) : std::nullopt;
}

}  // namespace

const Primitive& Term::primitive() const { return builder->graph.primitives[id]; }
KnownValues Term::known_values() const { return builder->known[id]; }
const std::optional<ConstantView>& Term::constant_view() const { return builder->views[id]; }

std::optional<double> Term::uniform_value() const {
  if (primitive().kind != Kind::Splat) return std::nullopt;
  const Word value = primitive().value;
  return is_float(element())         ? as_real(value)
         : element() == Element::U64 ? static_cast<double>(static_cast<uint64_t>(value))
                                     : static_cast<double>(value);
}

Extents Term::lengths_behind() const {
  Extents lengths;
  std::vector<bool> is_behind(id + 1);
  is_behind[id] = true;
  for (TensorId at = id; at >= 0; --at) {
    if (!is_behind[at]) continue;
    const Primitive& source = builder->graph.primitives[at];
    if (source.kind == Kind::Input) return {};
    lengths.push_back(source.size);
    lengths.insert(lengths.end(), source.type.shape.begin(), source.type.shape.end());
    for (const TensorId operand : source.operands) is_behind[operand] = true;
  }
  return lengths;
}

Term TensorBuilder::add(Primitive primitive) {
  spend_work(1 + std::ssize(primitive.operands));
  if (primitive.type.shape.size() > kMostAxes)
    fail("it needs a tensor with {} axes, but at most {} are supported", primitive.type.shape.size(),
         kMostAxes);
  KnownValues values = known_values_of(primitive, graph, known);
  const Element element = primitive.type.element;
  if (values && !primitive.operands.empty() && (values->empty() || !is_float(element)) &&
      std::ranges::all_of(*values, [](const Extent& value) { return value.constant().has_value(); })) {
    std::string bytes;
    for (const Extent& value : *values) {
      const int64_t bits = value.evaluate({});
      bytes.append(reinterpret_cast<const char*>(&bits), size_of(element));
    }
    return constant({primitive.type, Contents(std::move(bytes))});
  }
  std::optional<ConstantView> view = constant_view_of(primitive, views);
  if (view && !primitive.operands.empty() && product_of(primitive.type.shape) == 1)
    return splat(primitive.type, view->words()[0]);
  if (const auto value = view ? std::nullopt : folded_value_of(primitive, views, folding))
    return broadcast(constant(*value), primitive.type.shape);
  const auto [entry, added] = by_text_.emplace(to_string(primitive), static_cast<TensorId>(known.size()));
  if (added) {
    primitive.origin = origin;
    primitive.node = node;
    graph.primitives.push_back(std::move(primitive));
    known.push_back(std::move(values));
    views.push_back(std::move(view));
  }
  return {this, entry->second};
}

Term TensorBuilder::constant(const OnnxTensor& tensor) {
  const Element element = tensor.type.element;
  const int64_t size = std::ssize(*tensor.contents.bytes);
  if (size <= size_of(element)) return splat(tensor.type, size == 0 ? 0 : tensor.contents.at(element, 0));
  return add({.kind = Kind::Constant, .type = tensor.type, .contents = tensor.contents});
}

Term TensorBuilder::splat(TensorType type, Word value) {
  return add({.kind = Kind::Splat, .type = std::move(type), .value = value});
}

Term TensorBuilder::number(Element element, double value) {
  if (element == Element::I1) return splat({element}, value > 0 ? 1 : 0);
  return splat({element},
               is_float(element) ? as_word(round_to(element, value)) : saturate_to(element, value));
}

Term TensorBuilder::size(Element element, const Extent& value) {
  if (const std::optional<int64_t> fixed = value.constant())
    return is_float(element) ? number(element, static_cast<double>(*fixed))
                             : splat({element}, wrap_to(element, *fixed));
  return add({.kind = Kind::Size, .type = {element}, .size = value});
}

Extents broadcast_shape(const Extents& a, const Extents& b) {
  if (a.size() < b.size()) return broadcast_shape(b, a);
  Extents shape = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    Extent& length = shape[a.size() - b.size() + axis];
    if (length == 1) length = b[axis];
    if (b[axis] != 1 && b[axis] != length)
      fail_to_broadcast(length, b[axis],
                        fmt::format("the shapes {} and {} do not broadcast", to_string(a), to_string(b)));
  }
  return shape;
}

Term broadcast(Term x, const Extents& shape) {
  const Extents from = x.shape();
  const auto refusal = [&] {
    return fmt::format("{} cannot be broadcast to {}", to_string(from), to_string(shape));
  };
  if (from.size() > shape.size()) throw InputError(refusal());
  std::vector<AxisSource> sources(from.size());
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) continue;
    sources[axis].axis = static_cast<int>(shape.size() - from.size() + axis);
    const Extent& wanted = shape[sources[axis].axis];
    if (from[axis] == wanted) continue;
    if (from[axis].constant() || wanted == 1) fail_unequal({wanted}, {from[axis]}, refusal());
    fail_to_broadcast(wanted, from[axis], refusal());
  }
  return reindex(x, shape, std::move(sources));
}

Term reindex(Term x, Extents shape, std::vector<AxisSource> sources) {
  if (is_uniform(x)) return with_shape(x, std::move(shape));
  if (x.primitive().kind == Kind::Reindex) {
    std::vector<AxisSource> composed = x.primitive().sources;
    for (AxisSource& inner : composed) {
      if (inner.axis < 0) continue;
      const AxisSource& outer = sources[inner.axis];
      inner = {outer.axis, inner.start + outer.start * inner.step,
               (Extent(inner.step) * outer.step).evaluate({})};
    }
    return reindex(x.operand(0), std::move(shape), std::move(composed));
  }
  bool unchanged = shape == x.shape();
  for (int axis = 0; axis < std::ssize(sources); ++axis) {
    AxisSource& source = sources[axis];
    if (source.axis < 0 || shape[source.axis] == 1) source = {.start = source.start};
    unchanged =
        unchanged && (shape[axis] == 1 || (source.axis == axis && source.start == 0 && source.step == 1));
  }
  if (unchanged) return x;
  return x.builder->add({.kind = Kind::Reindex,
                         .type = {x.element(), std::move(shape)},
                         .operands = {x.id},
                         .sources = std::move(sources)});
}

std::vector<AxisSource> same_axes(int rank) {
  std::vector<AxisSource> sources(rank);
  for (int axis = 0; axis < rank; ++axis) sources[axis].axis = axis;
  return sources;
}

Term transpose(Term x, const std::vector<int>& order) {
  const Extents from = x.shape();
  Extents shape;
  std::vector<AxisSource> sources(order.size());
  for (const int axis : order) {
    sources[axis].axis = static_cast<int>(shape.size());
    shape.push_back(from[axis]);
  }
  return reindex(x, std::move(shape), std::move(sources));
}

Term slice(Term x, int axis, const Extent& start, const Extent& length, int64_t step) {
  Extents shape = x.shape();
  std::vector<AxisSource> sources = same_axes(x.rank());
  shape[axis] = length;
  sources[axis] = {axis, start, length == 1 ? 1 : step};
  return reindex(x, std::move(shape), std::move(sources));
}

Term reshape(Term x, Extents shape) {
  if (product_of(shape) != product_of(x.shape()))
    fail_unequal({product_of(x.shape())}, {product_of(shape)},
                 fmt::format("{} and {} do not have the same number of elements", to_string(x.shape()),
                             to_string(shape)));
  if (is_uniform(x)) return with_shape(x, std::move(shape));
  if (x.primitive().kind == Kind::Reshape) x = x.operand(0);
  if (shape == x.shape()) return x;
  return x.builder->add({.kind = Kind::Reshape, .type = {x.element(), std::move(shape)}, .operands = {x.id}});
}

Term squeeze(Term x, const std::vector<int>& axes) {
  Extents shape;
  for (int axis = 0; axis < x.rank(); ++axis)
    if (std::count(axes.begin(), axes.end(), axis) == 0) shape.push_back(x.shape()[axis]);
  return reshape(x, std::move(shape));
}

Term concat(std::vector<Term> parts, int axis) {
  Primitive joined{.kind = Kind::Concat, .type = parts[0].primitive().type, .axes = {axis}};
  Extent total;
  for (const Term part : parts) {
    require_same_element(parts[0], part);
    if (part.rank() == parts[0].rank()) joined.type.shape[axis] = part.shape()[axis];
    if (part.shape() != joined.type.shape)
      fail_unequal(joined.type.shape, part.shape(),
                   fmt::format("{} and {} differ in more than axis {}", to_string(parts[0].shape()),
                               to_string(part.shape()), axis));
    total = total + part.shape()[axis];
    if (part.shape()[axis] != 0) joined.operands.push_back(part.id);
  }
  if (joined.operands.size() <= 1)
    return joined.operands.empty() ? parts[0] : Term{parts[0].builder, joined.operands[0]};
  joined.type.shape[axis] = total;
  return parts[0].builder->add(std::move(joined));
}

Term map(MapOp op, std::vector<Term> operands) {
  Primitive result{.kind = Kind::Map, .type = {operands.back().element()}, .op = op};
  for (size_t i = 1; i < operands.size(); i += 2) require_same_element(operands[i - 1], operands[i]);
  for (const Term operand : operands) result.type.shape = broadcast_shape(result.type.shape, operand.shape());
  for (const Term operand : operands) result.operands.push_back(broadcast(operand, result.type.shape).id);
  return operands[0].builder->add(std::move(result));
}

Term cast(Term x, Element to) {
  const Element from = x.element();
  if (from == to) return x;
  TensorBuilder& builder = *x.builder;
  if (const std::optional<double> value = x.uniform_value()) {
    if (!is_float(from) && !is_float(to))
      return builder.splat({to, x.shape()}, wrap_to(to, x.primitive().value));
    return broadcast(builder.number(to, is_float(to) ? *value : round_to_integer(*value, Rounding::Truncate)),
                     x.shape());
  }
  if ((from == Element::U64 && is_float(to)) || (to == Element::U64 && is_float(from)))
    fail("the chip cannot convert between uint64 and floats");
  // Zeros and ones are the same in every type.
  if (from == Element::I1 && x.primitive().kind == Kind::Map && x.primitive().op == MapOp::Cast)
    return cast(x.operand(0), to);
  return builder.add({.kind = Kind::Map, .type = {to, x.shape()}, .operands = {x.id}, .op = MapOp::Cast});
}

Term like(Term x, double value) { return x.builder->number(x.element(), value); }
Term operator+(Term a, Term b) { return map(MapOp::Add, {a, b}); }
Term operator-(Term a, Term b) { return map(MapOp::Sub, {a, b}); }
Term operator*(Term a, Term b) { return map(MapOp::Mul, {a, b}); }
Term operator/(Term a, Term b) { return map(MapOp::Div, {a, b}); }

Term reduce(MapOp op, Term x, const std::vector<int>& axes) {
  const Element element = x.element();
  if (op == MapOp::Add && is_float(element)) x = cast(x, Element::F32);
  Primitive result{.kind = Kind::Reduce, .type = x.primitive().type, .op = op};
  bool of_nothing = false;
  for (const int axis : axes) {
    of_nothing = of_nothing || result.type.shape[axis] == 0;
    if (std::exchange(result.type.shape[axis], 1) != 1) result.axes.push_back(axis);
  }
  if (of_nothing) return identity_of(op, x, result.type.shape);
  if (result.axes.empty()) return x;
  if (is_wide_integer(element)) return reduce_wide_integers(op, x, result.axes);
  std::sort(result.axes.begin(), result.axes.end());
  const bool keeps_type = is_float(element) && element != Element::BF16;
  const Term wide = keeps_type ? x : cast(x, is_float(element) ? Element::F32 : Element::I32);
  result.type.element = wide.element();
  result.operands = {wide.id};
  // The largest of no i32 would not narrow to the smallest value of a shorter type.
  Term reduced = x.builder->add(std::move(result));
  if (!is_float(element) && element != Element::I32 && (op == MapOp::Max || op == MapOp::Min))
    reduced = map(op, {reduced, cast(identity_of(op, x, {}), Element::I32)});
  return cast(reduced, x.element());
}

Term matmul(Term a, Term b) {
  require_same_element(a, b);
  const Element element = a.element();
  Extents left = a.shape();
  Extents right = b.shape();
  const Extent rows = left[left.size() - 2];
  const Extent depth = left.back();
  const Extent cols = right.back();
  if (depth != right[right.size() - 2])
    fail_unequal({depth}, {right[right.size() - 2]},
                 fmt::format("the last axis of {} must be as long as the last but one of {}", to_string(left),
                             to_string(right)));
  const Extents batch = broadcast_shape({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  const auto batched = [&](const Extent& height, const Extent& width) {
    Extents shape = batch;
    shape.insert(shape.end(), {height, width});
    return shape;
  };
  if (depth == 0) return broadcast(like(a, 0), batched(rows, cols));

  const std::optional<Term> narrow_a = narrow_source(a);
  const std::optional<Term> narrow_b = narrow_source(b);
  if (narrow_a && narrow_b && narrow_a->element() == narrow_b->element()) {
    a = *narrow_a;
    b = *narrow_b;
  }
  if (!is_float(element) && a.element() != Element::I8) {
    // The cube multiplies no other integers.
    left.emplace_back(1);
    right.insert(right.end() - 2, 1);
    const Term products = reshape(a, left) * reshape(b, right);
    return reshape(reduce(MapOp::Add, products, {products.rank() - 2}), batched(rows, cols));
  }
  if (a.element() == Element::I8) b = ordered_for_int8(b, product_of(batch) * rows);
  const Term product = a.builder->add(
      {.kind = Kind::MatMul,
       .type = {is_float(element) ? Element::F32 : Element::I32, batched(rows, cols)},
       .operands = {broadcast(a, batched(rows, depth)).id, broadcast(b, batched(depth, cols)).id}});
  return cast(product, element);
}

}  // namespace ptolab::graphs
