#include "compiler/graph/attention_kernel.h"

#include <algorithm>

#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

/// The longest stride between the lines of one load into L1, on any chip.
constexpr int64_t kLongestLineStride = 65535;

/// A tensor as strides into one that is in memory.
struct StoredView {
  TensorId stored = 0;
  Extent offset;
  Extents strides;  ///< For each of its own axes.
};

/// Takes a view of a reshape's or a reindex's result to a view of its operand, if each of the view's axes
/// runs along one axis of that result, without leaving it.
std::optional<StoredView> through_reindex(const StoredView& view, const Extents& lengths,
                                          const TensorGraph& graph) {
  const Primitive& reindex = graph.primitives[view.stored];
  const Extents& shape = reindex.type.shape;
  const Extents own = dense_strides(shape),
                inner = dense_strides(graph.primitives[reindex.operands[0]].type.shape);
  StoredView made{storage_of(graph, reindex.operands[0]), 0, Extents(lengths.size())};
  Extents moves(shape.size()), reach(shape.size());
  for (size_t axis = 0; axis < inner.size(); ++axis) {
    const auto& [along, start, step] = reindex.sources[axis];
    made.offset = made.offset + start * inner[axis];
    if (along >= 0) moves[along] = moves[along] + inner[axis] * step;
  }
  const auto take = [&](const Extent& stride, const Extent& times, Extent& result) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::optional<Extent> steps = shape[axis] == 1 ? std::nullopt : stride.divided_by(own[axis]);
      if (!steps || !is_positive(*steps)) continue;
      reach[axis] = reach[axis] + *steps * times;
      result = result + *steps * moves[axis];
      return reach[axis].never_exceeds(shape[axis] - 1);
    }
    return false;
  };
  if (view.offset != 0 && !take(view.offset, 1, made.offset)) return {};
  for (size_t d = 0; d < lengths.size(); ++d)
    if (view.strides[d] != 0 && !take(view.strides[d], lengths[d] - 1, made.strides[d])) return {};
  return made;
}

/// The deepest view of the operand that `suits`. The dense one does.
template <class Suits>
StoredView view_of(const TensorGraph& graph, const std::vector<bool>& in_memory, TensorId id,
                   const Suits& suits) {
  const Extents& lengths = graph.primitives[id].type.shape;
  StoredView best{storage_of(graph, id), 0, dense_strides(lengths)};
  for (size_t d = 0; d < lengths.size(); ++d)
    if (lengths[d] == 1) best.strides[d] = 0;
  for (std::optional<StoredView> view = best;
       view && graph.primitives[view->stored].kind == PrimitiveKind::Reindex && !in_memory[view->stored];) {
    spend_work();
    view = through_reindex(*view, lengths, graph);
    if (view && suits(view->strides, lengths)) best = *view;
  }
  return best;
}

bool is_line_stride(const Extent& stride) {
  return stride.constant() > 0 && stride.constant() <= kLongestLineStride;
}

bool suits_mask(const Extents& strides, const Extents& lengths) {
  return (strides.back() == 1 || lengths.back() == 1) && Extent(0).never_exceeds(strides.end()[-2]);
}

bool suits_cube(const Extents& strides, const Extents& lengths) {
  return suits_mask(strides, lengths) && (lengths.end()[-2] == 1 || is_line_stride(strides.end()[-2]));
}

/// Batch dimensions of length 1 go, and one along which only the queries move joins the rows.
void arrange_attention(FusedKernel& kernel) {
  const AttentionSteps& steps = kernel.attention.value();
  for (size_t d = kernel.row(); d-- > 0;) {
    const size_t row = kernel.row();
    const Extent rows = kernel.domain[row];
    bool joins = !steps.form.diagonal && steps.k.strides[d] == 0 && steps.v.strides[d] == 0 &&
                 is_line_stride(steps.q.strides[rows == 1 ? d : row]);
    for_each_access(kernel, [&](const StridedAccess& access) {
      joins = joins && (rows == 1 ? Extent(0).never_exceeds(access.strides[d])
                                  : access.strides[d] == access.strides[row] * rows);
    });
    if (kernel.domain[d] != 1 && !joins) continue;
    if (kernel.domain[d] != 1 && rows == 1)
      for_each_access(kernel, [&](StridedAccess& access) { access.strides[row] = access.strides[d]; });
    kernel.domain[row] = rows * kernel.domain[d];
    std::vector<size_t> kept;
    for (size_t other = 0; other < kernel.domain.size(); ++other)
      if (other != d) kept.push_back(other);
    keep_dimensions(kernel, kept);
  }
}

}  // namespace

Inlined attention_kernel(const TensorGraph& graph, const std::vector<bool>& in_memory, TensorId id) {
  const Primitive& primitive = graph.primitives[id];
  const Extents& queries = graph.primitives[primitive.operands[0]].type.shape;
  const size_t row = queries.size() - 2, col = row + 1;
  const auto access = [&](size_t operand) {
    const TensorId tensor = primitive.operands[operand];
    const StoredView view = operand < 3 ? view_of(graph, in_memory, tensor, suits_cube)
                                        : view_of(graph, in_memory, tensor, suits_mask);
    return StridedAccess{view.stored, view.offset, view.strides};
  };
  AttentionSteps steps{primitive.attention, graph.primitives[primitive.operands[1]].type.shape[row],
                       queries[col],        access(0),
                       access(1),           access(2)};
  // Along the domain, keys and values stand still from row to row, and only values move with the columns.
  steps.k_step = std::exchange(steps.k.strides[row], 0);
  steps.v_step = std::exchange(steps.v.strides[row], 0);
  steps.q.strides[col] = steps.k.strides[col] = 0;
  for (size_t operand = 3; operand < primitive.operands.size(); ++operand)
    steps.masks.emplace_back(access(operand)).strides[col] = 0;

  FusedKernel kernel{.domain = queries,
                     .reduced = std::vector<bool>(queries.size()),
                     .values = {{ValueKind::Attention, primitive.type.element}},
                     .store = StridedAccess{id, 0, dense_strides(primitive.type.shape)}};
  kernel.domain[col] = primitive.type.shape[col];
  Extents& stored = kernel.store.strides;
  std::rotate(stored.begin() + primitive.axes[0], stored.begin() + primitive.axes[0] + 1, stored.end() - 1);
  kernel.attention = std::move(steps);
  arrange_attention(kernel);
  return {std::move(kernel), {id}};
}

}  // namespace ptolab::graphs
