#include "experiments/profile/shaped_operators.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace ptolab::profiling {
namespace {

/// Axes of length 1 change nothing in memory.
Lengths without_ones(Lengths shape) {
  std::erase(shape, 1);
  return shape;
}

/// The one axis along which two shapes differ.
int64_t differing_axis(const Lengths& a, const Lengths& b) {
  Lengths axes;
  for (size_t axis = 0; a.size() == b.size() && axis < a.size(); ++axis)
    if (a[axis] != b[axis]) axes.push_back(static_cast<int64_t>(axis));
  if (axes.size() != 1) fail("{} and {} do not differ in just one axis", shape_text(a), shape_text(b));
  return axes[0];
}

Flow reshaped(const Flow& x, const Lengths& shape) {
  return x.graph->node("Reshape", {x, x.graph->integers(shape)}, "allowzero = 1");
}

}  // namespace

Flow slice_of(const Flow& x, int64_t axis, int64_t start, int64_t length) {
  OperatorGraph& graph = *x.graph;
  if (length > INT64_MAX - start) fail("its lengths are too large");
  return graph.node("Slice",
                    {x, graph.integers({start}), graph.integers({start + length}), graph.integers({axis})});
}

void write_reduction(OperatorGraph& graph, std::string_view op) {
  // The profiler gives a scalar no shape.
  const bool to_scalar = graph.results().empty() && graph.result_element();
  const Lengths& from = graph.shape(0);
  const Lengths to = to_scalar ? Lengths{} : graph.result_shape();
  if (to_scalar) graph.assume("an output without a shape is a scalar");
  std::set<Lengths> ways;
  for (unsigned mask = 0; mask < 1U << from.size(); ++mask) {
    Lengths kept, with_ones = from, axes;
    for (size_t axis = 0; axis < from.size(); ++axis) {
      if ((mask >> axis & 1) == 0)
        kept.push_back(from[axis]);
      else if (std::exchange(with_ones[axis], 1) != 1)
        axes.push_back(static_cast<int64_t>(axis));
    }
    if (kept == to || with_ones == to || (kept.empty() && to == Lengths{1})) ways.insert(axes);
  }
  if (ways.size() != 1)
    fail("{} axes reduce {} to {}", ways.empty() ? "no" : "the row does not say which", shape_text(from),
         shape_text(to));
  const Flow x = graph.input(0);
  const Lengths& axes = *ways.begin();
  graph.give(reshaped(axes.empty() ? x : graph.node(op, {x, graph.integers(axes)}), to));
}

void write_transpose(OperatorGraph& graph, std::string_view) {
  const Lengths from = without_ones(graph.shape(0)), to = without_ones(graph.result_shape());
  if (!std::ranges::is_permutation(from, to))
    fail("{} is no transpose of {}", shape_text(graph.result_shape()), shape_text(graph.shape(0)));
  Lengths order;
  for (const int64_t length : to) {
    int64_t axis = 0;
    while (from[axis] != length || std::ranges::count(order, axis) > 0) ++axis;
    order.push_back(axis);
  }
  const size_t repeats = from.size() - std::set(from.begin(), from.end()).size();
  if (repeats > 0 && graph.shape(0) != graph.result_shape()) {
    graph.assume("axes of equal length keep their order");
  } else if (repeats == 1) {
    // Something was transposed, and only these two can have been.
    for (size_t a = 0; a < from.size(); ++a)
      for (size_t b = 0; b < a; ++b)
        if (from[a] == from[b]) std::swap(order[a], order[b]);
  } else if (repeats > 1) {
    fail("the row does not say which axes of {} change places", shape_text(graph.shape(0)));
  }
  const Flow x = graph.input(0, from, graph.element(0));
  graph.give(reshaped(order.empty() ? x : graph.node("Transpose", {x}, "perm = " + shape_text(order)),
                      graph.result_shape()));
}

void write_slice(OperatorGraph& graph, std::string_view) {
  const Lengths& to = graph.result_shape();
  if (to.size() != graph.shape(0).size()) fail("the row does not say which axes the slice drops or adds");
  graph.assume("the slice starts at 0 and has no gaps");
  graph.give(graph.node("Slice", {graph.input(0), graph.integers(Lengths(to.size())), graph.integers(to)}));
}

void write_split(OperatorGraph& graph, std::string_view) {
  // Some of these take the axis first.
  const size_t data = graph.inputs() > 1 && graph.shape(0).size() < graph.result_shape().size() ? 1 : 0;
  const int64_t axis = differing_axis(graph.shape(data), graph.result_shape());
  int64_t start = 0;
  for (size_t part = 0; part < graph.results().size(); ++part) {
    if (graph.result_shape(part).size() != graph.shape(data).size()) fail("its outputs differ in rank");
    const int64_t length = graph.result_shape(part)[axis];
    graph.give(slice_of(graph.input(data), axis, start, length), part, graph.element(data));
    start += length;
  }
}

void write_concat(OperatorGraph& graph, std::string_view) {
  // The axis may be listed too, as a scalar.
  std::vector<size_t> places;
  for (size_t i = 0; i < graph.inputs(); ++i)
    if (graph.shape(i).size() == graph.result_shape().size()) places.push_back(i);
  if (places.empty()) fail("none of its inputs has the rank of its output");
  const Lengths& first = graph.shape(places[0]);
  const int64_t axis = places.size() == 1 ? 0 : differing_axis(first, graph.result_shape());
  std::vector<Flow> parts;
  parts.reserve(places.size());
  for (const size_t i : places) parts.push_back(graph.input(i));
  graph.give(graph.node("Concat", parts, fmt::format("axis = {}", axis)), 0, parts[0].element);
}

void write_stack(OperatorGraph& graph, std::string_view) {
  std::vector<int64_t> axes;
  for (int64_t axis = 0; axis <= std::ssize(graph.shape(0)); ++axis) {
    Lengths stacked = graph.shape(0);
    stacked.insert(stacked.begin() + axis, static_cast<int64_t>(graph.inputs()));
    if (stacked == graph.result_shape()) axes.push_back(axis);
  }
  if (axes.empty()) fail("its inputs do not stack up to {}", shape_text(graph.result_shape()));
  if (axes.size() > 1) graph.assume(fmt::format("it stacks along axis {}", axes[0]));
  std::vector<Flow> parts;
  for (size_t i = 0; i < graph.inputs(); ++i)
    parts.push_back(graph.node("Unsqueeze", {graph.input(i), graph.integers({axes[0]})}));
  graph.give(graph.node("Concat", parts, fmt::format("axis = {}", axes[0])));
}

void write_tile(OperatorGraph& graph, std::string_view) {
  Lengths from = graph.shape(0), times = graph.result_shape();
  if (from.size() > times.size()) fail("its output has fewer axes than its input");
  from.insert(from.begin(), times.size() - from.size(), 1);
  for (size_t axis = 0; axis < from.size(); ++axis) times[axis] /= std::max<int64_t>(from[axis], 1);
  graph.give(graph.node("Tile", {graph.input(0, from, graph.element(0)), graph.integers(times)}));
}

void write_gather(OperatorGraph& graph, std::string_view) {
  const Lengths &data = graph.shape(0), &indices = graph.shape(1);
  std::vector<int64_t> axes;
  for (int64_t axis = 0; axis < std::ssize(data); ++axis) {
    Lengths gathered = data;
    gathered.insert(gathered.erase(gathered.begin() + axis), indices.begin(), indices.end());
    if (graph.results().empty() || gathered == graph.result_shape()) axes.push_back(axis);
  }
  if (axes.empty()) fail("no axis of {} gives its output's shape", shape_text(data));
  if (axes.size() > 1) graph.assume(fmt::format("it gathers along axis {}", axes[0]));
  graph.assume("its indices are random");
  Flow rows = graph.node("Gather", {graph.input(0), graph.input(1)}, fmt::format("axis = {}", axes[0]));
  rows.element = graph.element(0);
  graph.give(rows);
}

}  // namespace ptolab::profiling
