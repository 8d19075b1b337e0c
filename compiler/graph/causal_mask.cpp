#include "compiler/graph/causal_mask.h"

#include <algorithm>

#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

/// The lowest f16. A mask that takes off less could be outweighed by a score.
constexpr double kMaskedBelow = -65504;

/// A tensor's element as a function of the query and the key.
struct MaskFormula {
  std::optional<Extent> whole;  ///< An integer that is this.
  /// Or a number that is `inside` where `test` is at most 0, and else `outside`.
  Extent test;
  double inside = 0;
  double outside = 0;

  bool is_step() const { return !whole && inside != outside; }
};

MaskFormula uniform_formula(double value, Element element) {
  if (is_float(element)) return {{}, 0, value, value};
  return {Extent(static_cast<int64_t>(value)), 0, value, value};
}

class MaskReader {
 public:
  explicit MaskReader(const TensorGraph& graph) : graph_(graph) {}

  std::optional<MaskFormula> read(TensorId id, const Extents& places) {
    spend_work();
    if (--budget_ < 0) return {};
    const Primitive& primitive = graph_.primitives[id];
    const Element element = primitive.type.element;
    switch (primitive.kind) {
      case PrimitiveKind::Splat: return uniform_formula(number_of(element, primitive.value), element);
      case PrimitiveKind::Size: return MaskFormula{primitive.size};
      case PrimitiveKind::Constant: return read_constant(primitive, places);
      case PrimitiveKind::Map: return read_map(primitive, places);
      case PrimitiveKind::Reindex: {
        Extents inner;
        for (const auto& [axis, start, step] : primitive.sources)
          inner.push_back(axis < 0 ? start : start + places[axis] * step);
        return read(primitive.operands[0], inner);
      }
      case PrimitiveKind::Reshape: return read_reshaped(primitive, places);
      case PrimitiveKind::Scan: {
        const Primitive& terms = graph_.primitives[primitive.operands[0]];
        if (terms.kind != PrimitiveKind::Splat || is_float(element) || primitive.reverse) return {};
        return MaskFormula{(places[primitive.axes[0]] + (primitive.exclusive ? 0 : 1)) * terms.value};
      }
      default: return {};
    }
  }

 private:
  static double number_of(Element element, Word value) {
    return is_float(element) ? as_real(value) : static_cast<double>(value);
  }

  /// Only a reshape that adds or drops axes of length 1.
  std::optional<MaskFormula> read_reshaped(const Primitive& reshape, const Extents& places) {
    const Extents& shape = reshape.type.shape;
    Extents inner;
    size_t axis = 0;
    for (const Extent& length : graph_.primitives[reshape.operands[0]].type.shape) {
      while (length != 1 && axis < shape.size() && shape[axis] == 1) ++axis;
      if (length != 1 && (axis == shape.size() || shape[axis] != length)) return {};
      inner.push_back(length == 1 ? Extent(0) : places[axis++]);
    }
    return read(reshape.operands[0], inner);
  }

  /// A progression along one axis, or a matrix that has one value up to a diagonal and another beyond it.
  static std::optional<MaskFormula> read_constant(const Primitive& constant, const Extents& places) {
    const auto& [element, shape] = constant.type;
    std::vector<size_t> axes;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (shape[axis] != 1) axes.push_back(axis);
    if (axes.empty() || axes.size() > 2) return {};
    const int64_t count = product_of(shape).evaluate({}), cols = shape[axes.back()].evaluate({});
    const auto at = [&](int64_t index) { return constant.contents.at(element, index); };
    if (axes.size() == 1) {
      for (int64_t i = 1; i < count; ++i)
        if (is_float(element) || at(i - 1) == INT64_MAX || at(i) != at(i - 1) + 1) return {};
      return count > 0 ? std::optional(MaskFormula{places[axes[0]] + at(0)}) : std::nullopt;
    }
    int64_t reach = 0;
    while (reach < cols && at(reach) == at(0)) ++reach;
    if (reach == cols) return {};
    for (int64_t index = 0; index < count; ++index)
      if (at(index) != at(index % cols < index / cols + reach ? 0 : reach)) return {};
    return MaskFormula{{},
                       places[axes[1]] - places[axes[0]] - (reach - 1),
                       number_of(element, at(0)),
                       number_of(element, at(reach))};
  }

  static std::optional<double> applied(MapOp op, const std::vector<double>& x) {
    switch (op) {
      case MapOp::Copy:
      case MapOp::Cast: return x[0];
      case MapOp::Neg: return -x[0];
      case MapOp::Add: return x[0] + x[1];
      case MapOp::Sub: return x[0] - x[1];
      case MapOp::Mul: return x[0] * x[1];
      case MapOp::Max: return std::max(x[0], x[1]);
      case MapOp::Min: return std::min(x[0], x[1]);
      case MapOp::IfEqual: return x[0] == x[1] ? x[2] : x[3];
      case MapOp::IfLess: return x[0] < x[1] ? x[2] : x[3];
      case MapOp::IfLessEqual: return x[0] <= x[1] ? x[2] : x[3];
      default: return {};
    }
  }

  static bool varies(const MaskFormula& formula) { return formula.whole && !formula.whole->constant(); }

  std::optional<MaskFormula> read_map(const Primitive& map, const Extents& places) {
    std::vector<MaskFormula> operands;
    for (const TensorId operand : map.operands) {
      std::optional<MaskFormula> formula = read(operand, places);
      if (!formula) return {};
      if (const std::optional<int64_t> fixed = formula->whole ? formula->whole->constant() : std::nullopt)
        formula->inside = formula->outside = static_cast<double>(*fixed);
      operands.push_back(std::move(*formula));
    }
    if (std::ranges::any_of(operands, varies)) return of_positions(map, operands);
    MaskFormula made;
    std::vector<double> inside, outside;
    for (const MaskFormula& operand : operands) {
      if (operand.is_step() && made.test != 0 && made.test != operand.test) return {};
      if (operand.is_step()) made.test = operand.test;
      inside.push_back(operand.inside);
      outside.push_back(operand.outside);
    }
    const std::optional<double> first = applied(map.op, inside), second = applied(map.op, outside);
    const Element element = map.type.element;
    const auto is_small = [](double value) { return value == 0 || value == 1; };
    if (!first || !second || (!is_float(element) && !(is_small(*first) && is_small(*second)))) return {};
    if (!is_float(element) && first == second) return uniform_formula(*first, element);
    made.inside = is_float(element) ? round_to(element, *first) : *first;
    made.outside = is_float(element) ? round_to(element, *second) : *second;
    return made;
  }

  static std::optional<MaskFormula> of_positions(const Primitive& map, const std::vector<MaskFormula>& x) {
    const bool keeps_integers = !is_float(map.type.element) && size_of(map.type.element) >= 4;
    if (x.size() == 1) return map.op <= MapOp::Cast && keeps_integers ? std::optional(x[0]) : std::nullopt;
    if (!x[0].whole || !x[1].whole) return {};
    const Extent &a = x[0].whole.value(), &b = x[1].whole.value();
    if (x.size() == 2) {
      if (!keeps_integers || map.op > MapOp::Mul) return {};
      return MaskFormula{map.op == MapOp::Add ? a + b : map.op == MapOp::Sub ? a - b : a * b};
    }
    if (map.op == MapOp::IfEqual || varies(x[2]) || varies(x[3]) || x[2].is_step() || x[3].is_step())
      return {};
    return MaskFormula{{}, a - b + (map.op == MapOp::IfLess ? 1 : 0), x[2].inside, x[3].inside};
  }

  const TensorGraph& graph_;
  int budget_ = 256;  ///< Of primitives to visit; no mask takes more.
};

}  // namespace

std::optional<Extent> causal_offset(const TensorGraph& graph, TensorId mask) {
  const size_t rank = graph.primitives[mask].type.shape.size();
  Extents places;
  for (size_t axis = 0; axis < rank; ++axis) places.push_back(Extent::symbol(fmt::format("${}", axis)));
  std::optional<MaskFormula> formula = MaskReader(graph).read(mask, places);
  if (!formula || !formula->is_step()) return {};
  if (formula->outside == 0) formula = {{}, Extent(1) - formula->test, 0, formula->inside};
  if (formula->inside != 0 || !(formula->outside <= kMaskedBelow)) return {};
  const Extent offset = places[rank - 1] - places[rank - 2] - formula->test;
  for (const auto& [symbols, coefficient] : offset.terms())
    if (coefficient < 0 ||
        std::ranges::any_of(symbols, [](const std::string& name) { return name.starts_with('$'); }))
      return {};
  return offset;
}

}  // namespace ptolab::graphs
