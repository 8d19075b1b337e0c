#include "compiler/graph/known_values.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/scalar_op.h"
#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

constexpr int64_t kMostKnown = 256;
/// Every float type holds the whole numbers up to here exactly.
constexpr int64_t kExactInFloats = 256;

std::optional<Extent> whole_number(Element element, Word word) {
  if (!is_float(element))
    return element == Element::U64 && word < 0 ? std::nullopt : std::optional<Extent>(word);
  const double real = as_real(word);
  if (real != std::floor(real) || std::abs(real) > kExactInFloats) return std::nullopt;
  return static_cast<int64_t>(real);
}

std::optional<Extent> converted(const Extent& value, Element to) {
  const std::optional<int64_t> number = value.constant();
  if (!number) return to == Element::I64 || to == Element::I32 ? std::optional(value) : std::nullopt;
  return whole_number(to, is_float(to) ? as_word(static_cast<double>(*number)) : wrap_to(to, *number));
}

/// Whether a < b, for all values of the symbols alike.
std::optional<bool> is_less(const Extent& a, const Extent& b) {
  if (a.constant() && b.constant()) return a.constant() < b.constant();
  if ((a + 1).never_exceeds(b)) return true;
  return b.never_exceeds(a) ? std::optional(false) : std::nullopt;
}

std::optional<Extent> combined(MapOp op, Element element, const Extent& a, const Extent& b) {
  if (op == MapOp::Max || op == MapOp::Min) {
    const std::optional<bool> less = is_less(a, b);
    return less ? std::optional(*less == (op == MapOp::Min) ? a : b) : std::nullopt;
  }
  // Logic goes through floats. Known ones are small constants.
  if (is_float(element) && op <= MapOp::Mul)
    return converted(op == MapOp::Mul ? a * b : op == MapOp::Add ? a + b : a - b, element);
  if (is_float(element) || is_unsigned(element)) return std::nullopt;
  if (a.constant() && b.constant()) {
    constexpr std::array kCodes{OpCode::AddI, OpCode::SubI, OpCode::MulI, OpCode::DivSI, OpCode::RemSI};
    return evaluate_integer(kCodes[static_cast<int>(op) - static_cast<int>(MapOp::Add)], element,
                            a.evaluate({}), b.evaluate({}));
  }
  switch (op) {
    case MapOp::Add: return a + b;
    case MapOp::Sub: return a - b;
    case MapOp::Mul: return a * b;
    case MapOp::Div: return b == 0 ? std::nullopt : a.divided_by(b);
    default: return std::nullopt;
  }
}

std::optional<Extent> mapped(MapOp op, Element element, const Extents& x) {
  if (op == MapOp::Cast) return converted(x[0], element);
  if (op == MapOp::Neg) return combined(MapOp::Sub, element, 0, x[0]);
  if (x.size() < 4) return x.size() == 2 ? combined(op, element, x[0], x[1]) : std::nullopt;
  const std::optional<bool> less = is_less(x[0], x[1]);
  const std::optional<bool> greater = is_less(x[1], x[0]);
  if (!less || !greater) return std::nullopt;
  const bool holds = op == MapOp::IfLess ? *less : !*greater && (op == MapOp::IfLessEqual || !*less);
  return x[holds ? 2 : 3];
}

class Evaluator {
 public:
  Evaluator(const Primitive& primitive, const TensorGraph& graph, const std::vector<KnownValues>& known)
      : primitive_(primitive), graph_(graph), known_(known), strides_(dense_strides(primitive.type.shape)) {}

  std::optional<Extent> element(int64_t index) const {
    using enum PrimitiveKind;
    const Element type = primitive_.type.element;
    switch (primitive_.kind) {
      case Constant: return whole_number(type, primitive_.contents.at(type, index));
      case Splat: return whole_number(type, primitive_.value);
      case Size: return converted(primitive_.size, type);
      case Reshape: return operand(0)[index];
      case Reindex:
      case Gather: return picked(index);
      case Concat: return joined(index);
      case Map: {
        Extents arguments;
        for (size_t i = 0; i < primitive_.operands.size(); ++i) arguments.push_back(operand(i)[index]);
        return mapped(primitive_.op, type, arguments);
      }
      default: return std::nullopt;
    }
  }

 private:
  const Extents& operand(size_t i) const { return known_[primitive_.operands[i]].value(); }
  const Extents& shape_of(size_t i) const { return graph_.primitives[primitive_.operands[i]].type.shape; }
  int64_t place(int64_t index, int axis) const {
    return index / strides_[axis].evaluate({}) % primitive_.type.shape[axis].evaluate({});
  }

  std::optional<Extent> picked(int64_t index) const {
    int64_t offset = 0;
    for (int axis = 0; axis < std::ssize(primitive_.sources); ++axis) {
      const AxisSource& source = primitive_.sources[axis];
      const int64_t length = shape_of(0)[axis].evaluate({});
      const auto indexed = std::find(primitive_.axes.begin(), primitive_.axes.end(), axis);
      const std::optional<int64_t> at =
          indexed != primitive_.axes.end()
              ? operand(1 + (indexed - primitive_.axes.begin()))[index].constant()
          : source.axis < 0 ? source.start.constant()
                            : (source.start + source.step * place(index, source.axis)).constant();
      if (!at || *at < -length || *at >= length) return std::nullopt;
      offset = offset * length + (*at + length) % length;
    }
    return operand(0)[offset];
  }

  std::optional<Extent> joined(int64_t index) const {
    const int axis = primitive_.axes[0];
    const int64_t inner = strides_[axis].evaluate({});
    const int64_t outer = index / inner / primitive_.type.shape[axis].evaluate({});
    int64_t at = place(index, axis);
    for (size_t i = 0;; ++i) {
      spend_work();
      const int64_t length = shape_of(i)[axis].evaluate({});
      if (at < length) return operand(i)[(outer * length + at) * inner + index % inner];
      at -= length;
    }
  }

  const Primitive& primitive_;
  const TensorGraph& graph_;
  const std::vector<KnownValues>& known_;
  Extents strides_;
};

}  // namespace

KnownValues known_values_of(const Primitive& primitive, const TensorGraph& graph,
                            const std::vector<KnownValues>& known) {
  const std::optional<int64_t> count = product_of(primitive.type.shape).constant();
  if (count == 0) return Extents{};
  if (!count || *count > kMostKnown) return std::nullopt;
  for (const TensorId operand : primitive.operands)
    if (known[operand].value_or(Extents{}).empty()) return std::nullopt;
  const Evaluator evaluator(primitive, graph, known);
  Extents values;
  for (int64_t index = 0; index < *count; ++index) {
    spend_work();
    const std::optional<Extent> value = evaluator.element(index);
    // Repeated squaring would otherwise grow a formula without bound.
    if (!value || value->terms().size() > kMostAxes ||
        std::ranges::any_of(value->terms(), [](const auto& term) { return term.first.size() > kMostAxes; }))
      return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

}  // namespace ptolab::graphs
