#include "compiler/graph/inline_producers.h"

#include <algorithm>

#include "compiler/graph/sorting.h"
#include "compiler/graph/unfolding.h"
#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

using Kind = PrimitiveKind;

/// The dimension that stands for k in a product. Those from it downwards stand for a gather's indices.
constexpr int kHiddenDimension = -1;

/// A place along one axis of a tensor, as a formula in the kernel's dimensions.
struct Place {
  Extent start;
  std::map<int, Extent> steps;

  static Place along(int dimension) { return {0, {{dimension, 1}}}; }
  void add(const Place& other, const Extent& factor) {
    start = start + other.start * factor;
    for (const auto& [dimension, step] : other.steps) steps[dimension] = steps[dimension] + step * factor;
  }
  Extent step_of(int dimension) const { return steps.contains(dimension) ? steps.at(dimension) : 0; }
  bool operator==(const Place&) const = default;
};
using Places = std::vector<Place>;

Places through(const std::vector<AxisSource>& sources, const Places& places) {
  Places result;
  for (const auto& [axis, start, step] : sources) {
    result.push_back({start});
    if (axis >= 0) result.back().add(places[axis], step);
  }
  return result;
}

/// The places in a tensor of shape `whole`, if a reshape to `parts` only splits its axes.
std::optional<Places> before_splitting(const Extents& whole, const Extents& parts, const Places& places) {
  Places result(whole.size());
  size_t part = parts.size();
  for (size_t axis = whole.size(); axis-- > 0;) {
    for (Extent covered = 1; covered != whole[axis]; covered = covered * parts[part]) {
      if (part-- == 0) return std::nullopt;
      result[axis].add(places[part], covered);
    }
  }
  return result;
}

Place strided_place(const Extents& strides, const Places& places) {
  Place flat;
  for (size_t axis = 0; axis < strides.size(); ++axis) flat.add(places[axis], strides[axis]);
  return flat;
}

Place flat_place(const Extents& shape, const Places& places) {
  return strided_place(dense_strides(shape), places);
}

class Inliner {
 public:
  Inliner(const TensorGraph& graph, const std::vector<bool>& in_memory, const KernelRoot& root,
          bool takes_product)
      : graph_(graph), in_memory_(in_memory), root_(root), takes_product_(takes_product) {}

  Inlined run() {
    const TensorId source = unmerged(root_.source);
    Places own;
    for (const Extent& length : at(source).type.shape)
      own.push_back(length == 1 ? Place{} : add_dimension(length));
    const Places places = before_splitting(at(root_.source).type.shape, at(source).type.shape, own).value();
    const Primitive& target = at(root_.target);
    Place stored = flat_place(target.type.shape, root_.scatters ? through_indices(target, places) : places);
    stored.start = stored.start + root_.offset;
    kernel_.store = access_to({root_.target, stored});
    if (root_.scatters) {
      kernel_.store.terms = index_terms(target, stored, places);
      kernel_.scatter = target.op;
    }
    value(source, own);
    for_each_access(kernel_, [&](StridedAccess& access) { access.strides.resize(kernel_.domain.size()); });
    if (kernel_.product) put_product_last();
    return {std::move(kernel_), std::move(inlined_)};
  }

  bool left_out_product() const { return left_out_product_; }

 private:
  struct Stored {
    TensorId id;
    Place place;
  };

  const Primitive& at(TensorId id) const { return graph_.primitives[id]; }
  bool is_in_memory(TensorId id) const {
    const Kind kind = at(id).kind;
    if (kind == Kind::Sort) return true;
    return kind == Kind::Input || kind == Kind::Constant || kind == Kind::Concat || kind == Kind::Scatter ||
           kind == Kind::Attention || kind == Kind::Overlay || (in_memory_[id] && id != root_.target);
  }

  /// A part of a concatenation that only merges the axes of another tensor is computed along those.
  TensorId unmerged(TensorId id) const {
    if (root_.scatters || at(id).kind != Kind::Reshape) return id;
    const TensorId inner = at(id).operands[0];
    const Extents& merged = at(id).type.shape;
    const Extents& split = at(inner).type.shape;
    const bool merges = before_splitting(merged, split, Places(split.size())) &&
                        !before_splitting(split, merged, Places(merged.size()));
    return merges && !is_in_memory(inner) ? inner : id;
  }

  Place add_dimension(const Extent& length) {
    kernel_.domain.push_back(length);
    kernel_.reduced.push_back(false);
    return Place::along(static_cast<int>(kernel_.domain.size()) - 1);
  }

  int add(TensorId id, ValueKind kind, std::vector<int> operands = {}) {
    const Primitive& primitive = at(id);
    FusedValue& made = kernel_.values.emplace_back();
    made.kind = kind;
    made.element = primitive.type.element == Element::I1 ? Element::U8 : primitive.type.element;
    made.operands = std::move(operands);
    if (kind != ValueKind::Load) {
      std::tie(made.op, made.value, made.size) = std::tie(primitive.op, primitive.value, primitive.size);
      std::tie(made.exclusive, made.reverse) = std::tie(primitive.exclusive, primitive.reverse);
    }
    return static_cast<int>(kernel_.values.size()) - 1;
  }

  int add_load(TensorId id, const Stored& from, std::vector<IndexTerm> terms = {}) {
    const int index = add(id, ValueKind::Load);
    kernel_.values[index].access = access_to(from);
    kernel_.values[index].access.terms = std::move(terms);
    return index;
  }

  /// Looks through views to what must be in memory.
  Stored locate(TensorId id, Places places) const {
    for (;; id = at(id).operands[0]) {
      spend_work();
      const Primitive& view = at(id);
      if (view.kind == Kind::Reindex && !is_in_memory(id)) {
        places = through(view.sources, places);
        continue;
      }
      if (view.kind == Kind::Strided && !is_in_memory(id))
        return {storage_of(graph_, view.operands[0]), strided_place(view.strides, places)};
      std::optional<Places> inner;
      if (view.kind == Kind::Reshape)
        inner = before_splitting(at(view.operands[0]).type.shape, view.type.shape, places);
      if (!inner) return {storage_of(graph_, id), flat_place(view.type.shape, places)};
      places = std::move(*inner);
    }
  }

  Access access_to(const Stored& stored) const {
    StridedAccess access{stored.id, stored.place.start};
    for (int d = 0; d < std::ssize(kernel_.domain); ++d) access.strides.push_back(stored.place.step_of(d));
    return access;
  }

  static Places through_indices(const Primitive& indexing, const Places& places) {
    Places result = through(indexing.sources, places);
    for (int i = 0; i < std::ssize(indexing.axes); ++i)
      result[indexing.axes[i]] = Place::along(kHiddenDimension - i);
    return result;
  }

  std::vector<IndexTerm> index_terms(const Primitive& indexing, const Place& in_data,
                                     const Places& places) const {
    std::vector<IndexTerm> terms;
    const size_t first = indexing.operands.size() - indexing.axes.size();
    for (int i = 0; i < std::ssize(indexing.axes); ++i)
      terms.push_back({access_to(locate(indexing.operands[first + i], places)),
                       at(indexing.operands[0]).type.shape[indexing.axes[i]],
                       in_data.step_of(kHiddenDimension - i), indexing.ignored});
    return terms;
  }

  int value(TensorId id, const Places& places) {
    for (const auto& [known, index] : made_[id]) {
      spend_work();
      if (known == places) return index;
    }
    const Primitive& primitive = at(id);
    std::optional<int> index;
    if (primitive.kind == Kind::Splat || primitive.kind == Kind::Size) {
      index = add(id, primitive.kind == Kind::Splat ? ValueKind::Splat : ValueKind::Size);
    } else if (!is_in_memory(id) && budget_-- > 0) {
      index = computed(id, places);
      if (index) inlined_.insert(id);
    }
    if (!index) index = add_load(id, locate(id, places));
    made_[id].emplace_back(places, *index);
    return *index;
  }

  std::optional<int> computed(TensorId id, const Places& places) {
    const Primitive& primitive = at(id);
    const TensorId first = primitive.operands[0];
    switch (primitive.kind) {
      case Kind::Reindex: return value(first, through(primitive.sources, places));
      case Kind::Reshape: {
        const std::optional<Places> inner =
            before_splitting(at(first).type.shape, primitive.type.shape, places);
        return inner ? std::optional(value(first, *inner)) : std::nullopt;
      }
      case Kind::Gather: {
        const Stored data = locate(first, through_indices(primitive, places));
        return add_load(id, data, index_terms(primitive, data.place, places));
      }
      case Kind::Strided: return std::nullopt;
      case Kind::Reduce: return reduction(id, places);
      case Kind::Scan: return scan(id, places);
      case Kind::MatMul: return can_multiply(id, places) ? std::optional(product(id, places)) : std::nullopt;
      default: break;
    }
    if (primitive.op == MapOp::Copy) return value(first, places);
    // A product that must go through memory had better go narrowed.
    if (primitive.op == MapOp::Cast && at(first).kind == Kind::MatMul && !is_in_memory(first) &&
        !can_multiply(first, places))
      return std::nullopt;
    std::vector<int> operands;
    operands.reserve(primitive.operands.size());
    for (const TensorId operand : primitive.operands) operands.push_back(value(operand, places));
    return add(id, ValueKind::Map, std::move(operands));
  }

  bool reduces() const { return std::ranges::count(kernel_.reduced, true) > 0; }

  std::vector<int> dimensions_missing_from(const Places& places) const {
    std::vector<int> missing;
    for (int d = 0; d < std::ssize(kernel_.domain); ++d)
      if (std::ranges::none_of(places, [&](const Place& place) { return place.steps.contains(d); }))
        missing.push_back(d);
    return missing;
  }

  /// Whether the kernel visits each element of the tensor once, each axis along a dimension of its own.
  bool covers_once(const Extents& shape, const Places& places) const {
    size_t covered = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) continue;
      const int d = places[axis].steps.empty() ? -1 : places[axis].steps.begin()->first;
      if (d < 0 || places[axis] != Place::along(d) || kernel_.domain[d] != shape[axis]) return false;
      ++covered;
    }
    return covered == kernel_.domain.size() && dimensions_missing_from(places).empty();
  }

  /// All reductions of a kernel run along the same dimensions: new ones, or those that their results are
  /// broadcast along. Any other would be computed many times over.
  std::optional<int> reduction(TensorId id, Places places) {
    const Primitive& primitive = at(id);
    const Extents& shape = at(primitive.operands[0]).type.shape;
    if (takes_product_ || root_.scatters || scans_) return std::nullopt;
    std::vector<int> free = dimensions_missing_from(places);
    if (free.empty() && !reduces())
      for (const int axis : primitive.axes) free.push_back(add_dimension(shape[axis]).steps.begin()->first);
    if (free.size() != primitive.axes.size() ||
        (reduces() && std::ranges::count(kernel_.reduced, true) != std::ssize(free)))
      return std::nullopt;
    for (size_t i = 0; i < free.size(); ++i)
      if (kernel_.domain[free[i]] != shape[primitive.axes[i]] || (reduces() && !kernel_.reduced[free[i]]))
        return std::nullopt;
    for (size_t i = 0; i < free.size(); ++i) {
      kernel_.reduced[free[i]] = true;
      places[primitive.axes[i]] = Place::along(free[i]);
    }
    return add(id, ValueKind::Reduce, {value(primitive.operands[0], places)});
  }

  std::optional<int> scan(TensorId id, const Places& places) {
    const Primitive& primitive = at(id);
    if (takes_product_ || root_.scatters || reduces() || !covers_once(primitive.type.shape, places))
      return std::nullopt;
    scans_ = true;
    kernel_.reduced[places[primitive.axes[0]].steps.begin()->first] = true;
    return add(id, ValueKind::Scan, {value(primitive.operands[0], places)});
  }

  bool can_multiply(TensorId id, const Places& places) {
    const bool suits =
        !root_.scatters && !kernel_.product && budget_ > 0 && covers_once(at(id).type.shape, places);
    left_out_product_ = left_out_product_ || (suits && !takes_product_);
    return suits && takes_product_;
  }

  int product(TensorId id, Places places) {
    const Primitive& primitive = at(id);
    const size_t last = places.size() - 1;
    for (const size_t axis : {last - 1, last})
      if (primitive.type.shape[axis] == 1) places[axis] = add_dimension(1);
    matrix_dimensions_ = {places[last - 1].steps.begin()->first, places[last].steps.begin()->first};
    const Extent depth = at(primitive.operands[0]).type.shape.back();
    const std::optional<WindowMatrix> windows = window_matrix_of(graph_, primitive.operands[0]);
    const auto factor = [&](int side) {
      const TensorId operand = primitive.operands[side];
      const int across = matrix_dimensions_[side];
      Places inner = places;
      inner[last - side] = Place::along(kHiddenDimension);
      if (side == 0 && windows)
        return Stored{storage_of(graph_, windows->source), strided_place(windows->strides, inner)};
      const Stored view = locate(operand, inner);
      // The cube loads matrices that are contiguous along one side.
      const Extent step = depth == 1 ? 1 : view.place.step_of(kHiddenDimension);
      const Extent stride = kernel_.domain[across] == 1 ? 1 : view.place.step_of(across);
      if ((step == 1 && is_positive(stride)) || (stride == 1 && is_positive(step))) return view;
      return Stored{storage_of(graph_, operand), flat_place(at(operand).type.shape, inner)};
    };
    const Stored a = factor(0);
    const Stored b = factor(1);
    kernel_.product = {access_to(a),
                       access_to(b),
                       depth,
                       depth == 1 ? 1 : a.place.step_of(kHiddenDimension),
                       depth == 1 ? 1 : b.place.step_of(kHiddenDimension),
                       windows ? std::optional(windows->unfolding) : std::nullopt};
    return add(id, ValueKind::Product);
  }

  void put_product_last() {
    std::vector<size_t> order;
    for (int d = 0; d < std::ssize(kernel_.domain); ++d)
      if (d != matrix_dimensions_[0] && d != matrix_dimensions_[1]) order.push_back(d);
    order.insert(order.end(), matrix_dimensions_.begin(), matrix_dimensions_.end());
    keep_dimensions(kernel_, order);
  }

  const TensorGraph& graph_;
  const std::vector<bool>& in_memory_;
  const KernelRoot& root_;
  bool takes_product_;
  FusedKernel kernel_;
  std::set<TensorId> inlined_;
  std::map<TensorId, std::vector<std::pair<Places, int>>> made_;
  std::array<int, 2> matrix_dimensions_{};
  int budget_ = kMostInlined;
  bool scans_ = false;
  bool left_out_product_ = false;
};

}  // namespace

Inlined inline_producers(const TensorGraph& graph, const std::vector<bool>& in_memory,
                         const KernelRoot& root) {
  if (root.source == root.target && graph.primitives[root.target].kind == Kind::Sort)
    return sort_kernel(graph, root.target);
  // A kernel has reductions or a product. Reductions win, since they would have to read the product again.
  Inliner without_product(graph, in_memory, root, false);
  Inlined inlined = without_product.run();
  if (!without_product.left_out_product() || inlined.kernel.has(ValueKind::Reduce) ||
      inlined.kernel.has(ValueKind::Scan))
    return inlined;
  return Inliner(graph, in_memory, root, true).run();
}

TensorId storage_of(const TensorGraph& graph, TensorId id) {
  return graph.primitives[id].kind == Kind::Reshape ? graph.primitives[id].operands[0] : id;
}

}  // namespace ptolab::graphs
