#include "compiler/graph/constant_values.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "compiler/graph/element_values.h"

namespace ptolab::graphs {
namespace {

using FixedLengths = std::vector<int64_t>;

std::optional<FixedLengths> fixed_lengths_of(const Extents& shape) {
  FixedLengths lengths;
  for (const Extent& length : shape) {
    if (!length.constant() || length == 0) return std::nullopt;
    lengths.push_back(length.evaluate({}));
  }
  return lengths;
}

int64_t elements_in(std::span<const int64_t> shape) {
  return product_of(Extents(shape.begin(), shape.end())).evaluate({});
}

ConstantView dense_view(std::shared_ptr<const std::string> bytes, Element element, FixedLengths shape) {
  FixedLengths strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return {std::move(bytes), element, element, std::move(shape), std::move(strides)};
}

/// Walks through the elements of a view in order.
class ViewWalker {
 public:
  explicit ViewWalker(ConstantView view)
      : view_(std::move(view)), place_(view_.shape.size()), offset_(view_.offset) {}

  int64_t next_offset() {
    const int64_t here = offset_;
    for (size_t axis = place_.size(); axis-- > 0;) {
      offset_ += view_.strides[axis];
      if (++place_[axis] < view_.shape[axis]) break;
      offset_ -= view_.strides[axis] * std::exchange(place_[axis], 0);
    }
    return here;
  }

  Word next(int64_t further = 0) {
    const Word word = read_element(*view_.bytes, view_.stored, next_offset() + further);
    return view_.stored == view_.element ? word : cast_element(word, view_.stored, view_.element);
  }

 private:
  ConstantView view_;
  FixedLengths place_;
  int64_t offset_;
};

std::optional<ConstantView> reindexed_view(const ConstantView& from, const std::vector<AxisSource>& sources,
                                           const FixedLengths& shape) {
  ConstantView view{from.bytes, from.stored, from.element, shape, FixedLengths(shape.size()), from.offset};
  for (size_t axis = 0; axis < sources.size(); ++axis) {
    const AxisSource& source = sources[axis];
    const std::optional<int64_t> start = source.start.constant();
    if (!start) return std::nullopt;
    const bool moves = source.axis >= 0 && shape[source.axis] > 1;
    const int64_t last = *start + (moves ? source.step * (shape[source.axis] - 1) : 0);
    if (std::min(*start, last) < 0 || std::max(*start, last) >= from.shape[axis]) return std::nullopt;
    view.offset += *start * from.strides[axis];
    if (moves) view.strides[source.axis] += source.step * from.strides[axis];
  }
  return view;
}

/// Nothing if the new shape joins axes that do not follow each other in memory.
std::optional<ConstantView> reshaped_view(const ConstantView& from, const FixedLengths& shape) {
  ConstantView view{from.bytes, from.stored, from.element, shape, FixedLengths(shape.size()), from.offset};
  size_t old = from.shape.size();
  int64_t left = 1;  // Of a run of evenly spaced elements.
  int64_t stride = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    while (left % shape[axis] != 0) {
      if (from.shape[--old] == 1) continue;
      if (left == 1) stride = from.strides[old];
      if (from.strides[old] != stride * left) return std::nullopt;
      left *= from.shape[old];
    }
    view.strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return view;
}

class ConstantFolding {
 public:
  ConstantFolding(const Primitive& primitive, FixedLengths shape, std::vector<ConstantView> operands)
      : primitive_(primitive),
        element_(primitive.type.element),
        shape_(std::move(shape)),
        operands_(std::move(operands)) {
    if (primitive.kind != PrimitiveKind::Map) return;
    for (size_t axis = 0; axis < shape_.size(); ++axis)
      if (std::ranges::all_of(operands_, [&](const ConstantView& view) { return view.strides[axis] == 0; }))
        shape_[axis] = 1;
    for (ConstantView& view : operands_) view.shape = shape_;
  }

  double steps() const {
    int64_t most = elements_in(shape_);
    if (primitive_.kind == PrimitiveKind::MatMul)
      return static_cast<double>(most) * static_cast<double>(operands_[0].shape.back());
    for (size_t i = primitive_.kind == PrimitiveKind::Gather ? 1 : 0; i < operands_.size(); ++i)
      most = std::max(most, elements_in(operands_[i].shape));
    return static_cast<double>(most);
  }

  std::optional<OnnxTensor> run() {
    using enum PrimitiveKind;
    count_ = elements_in(shape_);
    switch (primitive_.kind) {
      case Map: map_elements(); break;
      case Strided:
        if (primitive_.strides != dense_strides(primitive_.type.shape)) return std::nullopt;
        [[fallthrough]];
      case Reshape:
      case Concat: join(); break;
      case Reduce: reduce_elements(); break;
      case Scan: scan(); break;
      case MatMul: multiply(); break;
      case Gather:
      case Scatter:
        if (!follow_indices()) return std::nullopt;
        break;
      default: return std::nullopt;
    }
    const size_t size = size_of(element_);
    if (std::memcmp(bytes_.data(), bytes_.data() + size, bytes_.size() - size) == 0)
      return OnnxTensor{{element_}, Contents(bytes_.substr(0, size))};
    return OnnxTensor{{element_, {shape_.begin(), shape_.end()}}, Contents(std::move(bytes_))};
  }

 private:
  std::vector<ViewWalker> walkers(size_t first = 0) const {
    return {operands_.begin() + static_cast<ptrdiff_t>(first), operands_.end()};
  }

  /// With `axes` last, so that a walk along them is the innermost.
  static ConstantView with_axes_last(ConstantView view, const std::vector<int>& axes) {
    for (const int axis : axes) {
      view.shape.push_back(std::exchange(view.shape[axis], 1));
      view.strides.push_back(int64_t{view.strides[axis]});
    }
    return view;
  }

  /// Sums of floats are rounded once, as the simulator's are.
  Word joined(MapOp op, Word a, Word b) const {
    return op == MapOp::Add && is_float(element_) ? as_word(as_real(a) + as_real(b))
                                                  : map_element(op, element_, element_, {a, b});
  }

  void put(int64_t index, Word word) {
    if (bytes_.empty()) bytes_.resize(count_ * size_of(element_));
    write_element(bytes_, element_, index, word);
  }

  void map_elements() {
    std::vector<ViewWalker> sources = walkers();
    for (int64_t index = 0; index < count_; ++index) {
      std::array<Word, 4> x{};
      for (size_t i = 0; i < sources.size(); ++i) x[i] = sources[i].next();
      put(index, map_element(primitive_.op, operands_[0].element, element_, x));
    }
  }

  void join() {
    std::vector<ViewWalker> parts = walkers();
    FixedLengths runs;
    for (const ConstantView& part : operands_)
      runs.push_back(elements_in(std::span(part.shape).subspan(parts.size() > 1 ? primitive_.axes[0] : 0)));
    for (int64_t index = 0; index < count_;)
      for (size_t part = 0; part < parts.size(); ++part)
        for (int64_t i = 0; i < runs[part]; ++i) put(index++, parts[part].next());
  }

  void reduce_elements() {
    ViewWalker source(with_axes_last(operands_[0], primitive_.axes));
    const int64_t length = elements_in(operands_[0].shape) / count_;
    for (int64_t index = 0; index < count_; ++index) {
      Word total = source.next();
      for (int64_t i = 1; i < length; ++i) total = joined(primitive_.op, total, source.next());
      put(index, total);
    }
  }

  void scan() {
    const int64_t length = shape_[primitive_.axes[0]];
    const auto in_order = [&](const ConstantView& whole) {
      ConstantView view = with_axes_last(whole, primitive_.axes);
      if (primitive_.reverse) {
        view.offset += (length - 1) * view.strides.back();
        view.strides.back() *= -1;
      }
      return ViewWalker(std::move(view));
    };
    ViewWalker source = in_order(operands_[0]);
    ViewWalker target = in_order(dense_view({}, element_, shape_));
    Word total = 0;
    for (int64_t index = 0; index < count_; ++index) {
      const Word before = index % length == 0 ? 0 : total;
      total = joined(MapOp::Add, before, source.next());
      put(target.next_offset(), primitive_.exclusive ? before : total);
    }
  }

  void multiply() {
    const int last = static_cast<int>(shape_.size()) - 1;
    const auto factor = [&](int side) {
      ConstantView view = with_axes_last(operands_[side], {last - side});
      view.shape[last - side] = shape_[last - side];
      view.strides[last - side] = 0;
      return ViewWalker(std::move(view));
    };
    ViewWalker a = factor(0);
    ViewWalker b = factor(1);
    for (int64_t index = 0; index < count_; ++index) {
      Word total = 0;
      for (int64_t k = 0; k < operands_[0].shape.back(); ++k)
        total = joined(MapOp::Add, total, map_element(MapOp::Mul, element_, element_, {a.next(), b.next()}));
      put(index, total);
    }
  }

  /// False for an index outside its axis, which the kernel will report.
  bool follow_indices() {
    const bool scatters = primitive_.kind == PrimitiveKind::Scatter;
    const ConstantView data = scatters ? dense_view({}, element_, shape_) : operands_[0];
    const std::optional<ConstantView> picked = reindexed_view(data, primitive_.sources, operands_[1].shape);
    if (!picked) return false;
    ViewWalker place(*picked);
    ViewWalker first(operands_[0]);
    ViewWalker updates(operands_[1]);
    std::vector<ViewWalker> indices = walkers(scatters ? 2 : 1);
    for (int64_t index = 0; scatters && index < count_; ++index) put(index, first.next());
    for (int64_t index = 0, count = elements_in(picked->shape); index < count; ++index) {
      int64_t further = 0;
      for (size_t i = 0; i < indices.size(); ++i) {
        const int64_t length = data.shape[primitive_.axes[i]];
        const Word at = indices[i].next();
        if (at < -length || at >= length) return false;
        further += (at < 0 ? at + length : at) * data.strides[primitive_.axes[i]];
      }
      if (scatters) {
        const int64_t at = place.next_offset() + further;
        put(at, joined(primitive_.op, updates.next(), read_element(bytes_, element_, at)));
      } else {
        put(index, place.next(further));
      }
    }
    return true;
  }

  const Primitive& primitive_;
  Element element_;
  FixedLengths shape_;
  std::vector<ConstantView> operands_;
  int64_t count_ = 0;
  std::string bytes_;
};

}  // namespace

std::vector<Word> ConstantView::words() const {
  std::vector<Word> all(elements_in(shape));
  ViewWalker walker(*this);
  for (Word& word : all) word = walker.next();
  return all;
}

OnnxTensor tensor_of_words(TensorType type, const std::vector<Word>& words) {
  std::string bytes(words.size() * size_of(type.element), '\0');
  for (int64_t i = 0; i < std::ssize(words); ++i) write_element(bytes, type.element, i, words[i]);
  return {std::move(type), Contents(std::move(bytes))};
}

std::optional<ConstantView> constant_view_of(const Primitive& primitive, const ConstantViews& views) {
  using enum PrimitiveKind;
  if (!primitive.operands.empty() && !views[primitive.operands[0]]) return std::nullopt;
  const Element element = primitive.type.element;
  const std::optional<FixedLengths> shape = fixed_lengths_of(primitive.type.shape);
  if (!shape) return std::nullopt;
  if (primitive.kind == Constant) return dense_view(primitive.contents.bytes, element, *shape);
  if (primitive.kind == Splat) {
    const auto bytes = std::make_shared<std::string>(size_of(element), '\0');
    write_element(*bytes, element, 0, primitive.value);
    return ConstantView{bytes, element, element, *shape, FixedLengths(shape->size())};
  }
  if (primitive.operands.empty()) return std::nullopt;
  ConstantView from = views[primitive.operands[0]].value();
  if (primitive.kind == Reindex) return reindexed_view(from, primitive.sources, *shape);
  if (primitive.kind == Reshape) return reshaped_view(from, *shape);
  // Widening a tensor in a kernel costs less than loading it widened.
  if (primitive.kind != Map || primitive.op != MapOp::Cast || from.stored != from.element ||
      size_of(element) <= size_of(from.element))
    return std::nullopt;
  from.element = element;
  return from;
}

std::optional<OnnxTensor> folded_value_of(const Primitive& primitive, const ConstantViews& views,
                                          FoldingLimit& limit) {
  std::vector<ConstantView> operands;
  int64_t most = limit.each;
  for (const TensorId operand : primitive.operands) {
    if (!views[operand]) return std::nullopt;
    const ConstantView& view = operands.emplace_back(views[operand].value());
    if (limit.grows_with_operands) most = std::max(most, std::ssize(*view.bytes) / size_of(view.stored));
  }
  std::optional<FixedLengths> shape = fixed_lengths_of(primitive.type.shape);
  if (operands.empty() || !shape) return std::nullopt;
  ConstantFolding folding(primitive, std::move(*shape), std::move(operands));
  const double steps = folding.steps();
  if (steps > static_cast<double>(std::min(most, limit.left))) return std::nullopt;
  limit.left -= static_cast<int64_t>(steps);
  return folding.run();
}

}  // namespace ptolab::graphs
