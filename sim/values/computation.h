#pragma once

#include "compiler/ir/scalar_op.h"
#include "sim/values/tile_values.h"

namespace ptolab {

/// What a value function reads and writes through. `T` is what its data computes in: float or int64_t.
template <class T>
class Computation {
 public:
  Computation(Evaluation& running, Element computed_in) : evaluation(running), element(computed_in) {}

  Matrix<T> source(int index) { return memory.read<T>(op.source(index)); }

  T scalar(int index) const {
    const Word cast =
        evaluate_cast(OpCode::Cast, tile.scalars()[index].element(), element, op.scalars[index]);
    if constexpr (std::is_floating_point_v<T>)
      return static_cast<T>(as_real(cast));
    else
      return cast;
  }

  /// The second source, or else the scalar in the first one's shape. Zeros if the op has neither.
  Matrix<T> second_operand(const Matrix<T>& first) {
    if (op.source_count() > 1) return source(1);
    Matrix<T> filled(first.rows, first.cols);
    if (!tile.scalars().empty()) std::fill(filled.values.begin(), filled.values.end(), scalar(0));
    return filled;
  }

  /// Writes `value(i, j)` to every touched element of the destination.
  template <class Result = T, class Generator>
  void generate(Generator&& value) {
    Matrix<Result> result(d.rows, d.cols);
    for (int64_t i = 0; i < result.rows; ++i)
      for (int64_t j = 0; j < result.cols; ++j) result(i, j) = value(i, j);
    memory.write(d, result);
  }

  Evaluation& evaluation;
  Element element;
  const ExecutedOp& op = evaluation.op;
  const TileOp& tile = op.traits->tile;
  const TileRef& d = op.work.destination;
  CoreMemory& memory = evaluation.memory;
};

/// Calls `function` with the Computation that suits `element`.
template <class Function>
void compute_in(Element element, Evaluation& evaluation, Function function) {
  if (is_float(element))
    function(Computation<float>(evaluation, element));
  else
    function(Computation<int64_t>(evaluation, element));
}

/// Makes a value function of a lambda that takes a Computation in the type of the op's destination,
template <class Function>
constexpr ValueFunction in_result_type(Function) {
  return [](Evaluation& evaluation) {
    compute_in(evaluation.op.work.destination.element, evaluation, Function());
  };
}

/// or in that of its first source.
template <class Function>
constexpr ValueFunction in_source_type(Function) {
  return [](Evaluation& evaluation) {
    compute_in(evaluation.op.work.sources[0].element, evaluation, Function());
  };
}

}  // namespace ptolab
