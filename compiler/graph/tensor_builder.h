// Writes tensor IR as formulas. Shapes and types are inferred here, once for every operator.
#pragma once

#include <unordered_map>

#include "compiler/graph/constant_values.h"
#include "compiler/graph/known_values.h"
#include "compiler/graph/symbols.h"

namespace ptolab::graphs {

class TensorBuilder;

/// A tensor under construction.
struct Term {
  TensorBuilder* builder = nullptr;
  TensorId id = -1;

  const Primitive& primitive() const;
  Element element() const { return primitive().type.element; }
  Extents shape() const { return primitive().type.shape; }
  int rank() const { return static_cast<int>(primitive().type.shape.size()); }
  Term operand(int index) const { return {builder, primitive().operands[index]}; }
  KnownValues known_values() const;
  const std::optional<ConstantView>& constant_view() const;
  /// The one value of all its elements, if it is a constant of that sort.
  std::optional<double> uniform_value() const;
  /// The lengths that it is computed from; none if it also depends on what an input holds.
  Extents lengths_behind() const;
};

/// Merges equal primitives and folds constants as it goes.
class TensorBuilder {
 public:
  TensorBuilder() = default;
  /// Adds to a graph, of whose primitives it knows no values.
  explicit TensorBuilder(TensorGraph begun)
      : graph(std::move(begun)), known(graph.primitives.size()), views(graph.primitives.size()) {}

  Term add(Primitive primitive);
  Term constant(const OnnxTensor& tensor);
  Term splat(TensorType type, Word value);
  /// Scalars.
  Term number(Element element, double value);
  Term size(Element element, const Extent& value);

  TensorGraph graph;
  std::vector<KnownValues> known;
  ConstantViews views;
  FoldingLimit folding;
  std::string origin;  ///< Of the primitives that are added from now on.
  int node = -1;       ///< Likewise.

 private:
  std::unordered_map<std::string, TensorId> by_text_;
};

// What follows throws InputError for shapes or types that do not go together.

Extents broadcast_shape(const Extents& a, const Extents& b);
Term broadcast(Term x, const Extents& shape);
Term reindex(Term x, Extents shape, std::vector<AxisSource> sources);
/// The sources that leave each of `rank` axes as it is.
std::vector<AxisSource> same_axes(int rank);
Term transpose(Term x, const std::vector<int>& order);
Term slice(Term x, int axis, const Extent& start, const Extent& length, int64_t step = 1);
Term reshape(Term x, Extents shape);
/// Leaves out `axes`, which have length 1.
Term squeeze(Term x, const std::vector<int>& axes);
Term concat(std::vector<Term> parts, int axis);

/// Broadcasts the operands against each other.
Term map(MapOp op, std::vector<Term> operands);
/// To bool it takes only zeros and ones.
Term cast(Term x, Element to);
/// A scalar of the type of `x`.
Term like(Term x, double value);
Term operator+(Term a, Term b);
Term operator-(Term a, Term b);
Term operator*(Term a, Term b);
Term operator/(Term a, Term b);
inline Term operator+(Term a, double b) { return a + like(a, b); }
inline Term operator*(Term a, double b) { return a * like(a, b); }
inline Term operator/(double a, Term b) { return like(b, a) / b; }

/// Sums of 16-bit floats are left in f32.
Term reduce(MapOp op, Term x, const std::vector<int>& axes);
/// As NumPy's, for operands of rank 2 and more. The result has their type.
Term matmul(Term a, Term b);

}  // namespace ptolab::graphs
