#include "compiler/graph/unfolding.h"

#include <algorithm>

namespace ptolab::graphs {
namespace {

/// The most that a load into L1 can step from row to row, on any chip.
constexpr int64_t kFarthestRows = UINT16_MAX;

/// The axes of `view` that make up each axis of `shape`, with those joined that continue each other.
std::optional<std::vector<FoldedAxes>> axes_within(const Primitive& view, const Extents& shape) {
  std::vector<FoldedAxes> groups(shape.size());
  size_t part = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    auto& [lengths, strides] = groups[axis];
    for (; product_of(lengths) != shape[axis]; ++part) {
      if (part == view.strides.size()) return std::nullopt;
      const Extent& length = view.type.shape[part];
      if (length == 1) continue;
      if (lengths.empty() || strides.back() != view.strides[part] * length) {
        lengths.emplace_back(1);
        strides.emplace_back();
      }
      lengths.back() = lengths.back() * length;
      strides.back() = view.strides[part];
    }
  }
  return groups;
}

/// Removes the last axis if its stride is from 1 to `farthest`, and gives its length and stride.
std::pair<Extent, Extent> take_innermost(FoldedAxes& axes, int64_t farthest) {
  const int64_t stride = axes.strides.empty() ? 0 : axes.strides.back().constant().value_or(0);
  if (stride < 1 || stride > farthest) return {1, 1};
  const Extent length = axes.lengths.back();
  axes.lengths.pop_back();
  axes.strides.pop_back();
  return {length, stride};
}

}  // namespace

std::optional<WindowMatrix> window_matrix_of(const TensorGraph& graph, TensorId operand) {
  const Primitive& matrix = graph.primitives[operand];
  const Primitive& view =
      matrix.kind == PrimitiveKind::Reshape ? graph.primitives[matrix.operands[0]] : matrix;
  if (view.kind != PrimitiveKind::Strided || view.strides == dense_strides(view.type.shape) ||
      !matrix.type.shape.back().constant())
    return std::nullopt;
  const std::optional<std::vector<FoldedAxes>> groups = axes_within(view, matrix.type.shape);
  if (!groups) return std::nullopt;
  WindowMatrix found{view.operands[0], {}, {.lines = groups->end()[-2], .runs = groups->back()}};
  for (const FoldedAxes& batch : std::span(*groups).first(groups->size() - 2)) {
    if (batch.strides.size() > 1) return std::nullopt;
    found.strides.push_back(batch.strides.empty() ? 0 : batch.strides[0]);
  }
  const auto [line, row_stride] = take_innermost(found.unfolding.lines, kFarthestRows);
  found.unfolding.line = line;
  found.unfolding.run = take_innermost(found.unfolding.runs, 1).first.evaluate({});
  found.strides.insert(found.strides.end(), {row_stride, 1});
  return found;
}

}  // namespace ptolab::graphs
