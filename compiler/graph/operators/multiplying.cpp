// MatMul, Gemm and Einsum.
#include <algorithm>
#include <cctype>
#include <cmath>

#include "compiler/graph/operators/contraction_order.h"
#include "compiler/graph/operators/operator.h"

namespace ptolab::graphs {
namespace {

Results matrix_product(const Call& call) {
  const Term a = call.number_input(0);
  const Term b = call.number_input(1);
  if (a.rank() == 0 || b.rank() == 0) fail("it cannot multiply scalars");
  const Term product = matmul(a.rank() == 1 ? reshape(a, {1, a.shape()[0]}) : a,
                              b.rank() == 1 ? reshape(b, {b.shape()[0], 1}) : b);
  std::vector<int> added;
  if (a.rank() == 1) added.push_back(product.rank() - 2);
  if (b.rank() == 1) added.push_back(product.rank() - 1);
  return {squeeze(product, added)};
}

Results general_product(const Call& call) {
  const Element element = call.number_input(0).element();
  const Element sum = is_float(element) ? Element::F32 : element;
  const auto operand = [&](size_t index) {
    const Term x = call.input(index);
    if (x.element() != element || x.rank() > 2 || (index < 2 && x.rank() < 2))
      fail("its input '{}' must be a matrix of {}, but is {}", call.node.inputs[index],
           kElementNames[element], to_string(x.primitive().type));
    return cast(x, sum);
  };
  const auto factor = [&](size_t index, const std::string& transposed) {
    return call.integer(transposed, 0) != 0 ? transpose(operand(index), {1, 0}) : operand(index);
  };
  const auto scaled = [&](Term x, const std::string& name) {
    const double scale = call.real(name, 1);
    if (!is_float(element) && scale != std::floor(scale))
      fail("its {} must be whole for integers, but is {}", name, scale);
    return scale == 1 ? x : x * scale;
  };
  const Term a = factor(0, "transA");
  Term y = scaled(matmul(a, factor(1, "transB")), "alpha");
  if (call.has(2) && call.real("beta", 1) != 0) y = y + broadcast(scaled(operand(2), "beta"), y.shape());
  return {cast(y, element)};
}

/// A tensor with a label for each axis.
struct Labelled {
  Term term;
  std::vector<int> labels;

  LabelSet set() const {
    LabelSet all = 0;
    for (const int label : labels) all |= LabelSet{1} << label;
    return all;
  }
};

class Einsum {
 public:
  explicit Einsum(const Call& call) : equation_(call.text("equation")), lengths_(kLabels, 1) {
    std::erase(equation_, ' ');
    const size_t arrow = equation_.find("->");
    const std::string left = equation_.substr(0, arrow) + ",";
    if (std::count(left.begin(), left.end(), ',') != std::ssize(call.inputs))
      fail("its equation '{}' does not have one term for each of its {} inputs", equation_,
           call.inputs.size());
    if (call.inputs.size() > kMostContracted)
      fail("it has {} inputs, but at most {} are supported", call.inputs.size(), kMostContracted);
    std::vector<int> uses(kLabels);
    for (size_t at = 0; at < left.size(); at = left.find(',', at) + 1) {
      const Term x = call.number_input(tensors_.size());
      if (x.element() != call.input(0).element()) fail("its inputs must have one element type");
      tensors_.push_back({x, labels_in(left.substr(at, left.find(',', at) - at), x.rank())});
      for (int axis = 0; axis < x.rank(); ++axis) {
        const int label = tensors_.back().labels[axis];
        // ONNX promises broadcasting only under "...", so a letter ties its symbols.
        if (const Extent length = x.shape()[axis];
            label >= kMostDots && length != 1 && lengths_[label] != 1 && length != lengths_[label])
          fail_unequal({lengths_[label]}, {length},
                       fmt::format("a label of its equation '{}' has the lengths {} and {}", equation_,
                                   to_string(lengths_[label]), to_string(length)));
        lengths_[label] = broadcast_shape({lengths_[label]}, {x.shape()[axis]})[0];
        ++uses[label];
      }
    }
    const auto dots = static_cast<int>(kMostDots - std::count(uses.begin(), uses.begin() + kMostDots, 0));
    if (arrow != std::string::npos) result_.labels = labels_in(equation_.substr(arrow + 2), dots, true);
    for (int label = 0; label < kLabels; ++label) {
      if (arrow == std::string::npos && (label < kMostDots ? uses[label] > 0 : uses[label] == 1))
        result_.labels.push_back(label);
      if (std::count(result_.labels.begin(), result_.labels.end(), label) > std::min(uses[label], 1))
        fail("the result of its equation '{}' has a label twice, or one that no input has", equation_);
    }
  }

  Term lower() {
    std::vector<LabelSet> sets;
    for (Labelled& tensor : tensors_) sets.push_back((tensor = without_repeats(tensor)).set());
    // The order must serve every value of a symbolic length, so it assumes a middling one.
    constexpr int64_t kAssumedLength = 256;
    std::vector<double> lengths;
    for (const Extent& length : lengths_)
      lengths.push_back(static_cast<double>(length.constant().value_or(kAssumedLength)));
    for (const auto& [first, second] : order_contractions(sets, result_.set(), lengths).steps) {
      sets[first] = sets[second] = 0;
      LabelSet needed = result_.set();
      for (const LabelSet other : sets) needed |= other;
      tensors_.push_back(contract(tensors_[first], tensors_[second], needed));
      sets.push_back(tensors_.back().set());
    }
    return arranged(summed(tensors_.back(), result_.set()), result_.labels);
  }

 private:
  /// The labels are: the axes under "...", aligned at their end; A to Z; a to z.
  static constexpr int kMostDots = 12;
  static constexpr int kLabels = kMostDots + 52;

  /// `rank` is the term's, or for the result the number of axes under "...".
  std::vector<int> labels_in(std::string term, int rank, bool is_result = false) const {
    const size_t dots_at = term.find("...");
    if (dots_at != std::string::npos) term.erase(dots_at, 3);
    std::vector<int> labels;
    for (const char c : term) {
      if (std::isalpha(static_cast<unsigned char>(c)) == 0)
        fail("its equation '{}' has a stray character", equation_);
      labels.push_back(kMostDots + (c >= 'a' ? 26 + c - 'a' : c - 'A'));
    }
    const int dots = is_result ? rank : rank - static_cast<int>(labels.size());
    if (dots_at == std::string::npos ? dots != 0 && !is_result : dots < 0 || dots > kMostDots)
      fail("its equation '{}' has a term of {} labels for an input with {} axes", equation_, labels.size(),
           rank);
    const std::vector<int> under_dots = axis_range(kMostDots - dots, kMostDots);
    if (dots_at != std::string::npos)
      labels.insert(labels.begin() + static_cast<ptrdiff_t>(dots_at), under_dots.begin(), under_dots.end());
    return labels;
  }

  Extents shape_of(const std::vector<int>& labels) const {
    Extents shape;
    for (const int label : labels) shape.push_back(lengths_[label]);
    return shape;
  }

  static std::vector<int> among(const std::vector<int>& labels, LabelSet wanted) {
    std::vector<int> chosen;
    for (const int label : labels)
      if ((wanted >> label & 1) != 0) chosen.push_back(label);
    return chosen;
  }

  /// The tensor with one axis for each of `labels`: permuted, broadcast, and along its diagonals.
  Term arranged(const Labelled& tensor, const std::vector<int>& labels) const {
    std::vector<AxisSource> sources(tensor.labels.size());
    for (size_t axis = 0; axis < sources.size(); ++axis)
      if (tensor.term.shape()[axis] != 1)
        sources[axis].axis =
            static_cast<int>(std::ranges::find(labels, tensor.labels[axis]) - labels.begin());
    return reindex(tensor.term, shape_of(labels), std::move(sources));
  }

  Labelled without_repeats(const Labelled& tensor) const {
    Labelled result;
    for (size_t axis = 0; axis < tensor.labels.size(); ++axis)
      if (tensor.term.shape()[axis] != 1 && (result.set() >> tensor.labels[axis] & 1) == 0)
        result.labels.push_back(tensor.labels[axis]);
    result.term = arranged(tensor, result.labels);
    return result;
  }

  static Labelled summed(const Labelled& tensor, LabelSet needed) {
    std::vector<int> axes;
    for (int axis = 0; axis < std::ssize(tensor.labels); ++axis)
      if ((needed >> tensor.labels[axis] & 1) == 0) axes.push_back(axis);
    if (axes.empty()) return tensor;
    return {squeeze(cast(reduce(MapOp::Add, tensor.term, axes), tensor.term.element()), axes),
            among(tensor.labels, needed)};
  }

  Labelled contract(Labelled a, Labelled b, LabelSet needed) const {
    a = summed(a, needed | b.set());
    b = summed(b, needed | a.set());
    const std::vector<int> batch = among(a.labels, b.set() & needed);
    const std::vector<int> inner = among(a.labels, b.set() & ~needed);
    const std::vector<int> rows = among(a.labels, ~b.set());
    const std::vector<int> cols = among(b.labels, ~a.set());
    const auto joined = [&](const std::vector<int>& second, const std::vector<int>& third) {
      std::vector<int> labels = batch;
      labels.insert(labels.end(), second.begin(), second.end());
      labels.insert(labels.end(), third.begin(), third.end());
      return labels;
    };
    if (inner.empty() || (rows.empty() && cols.empty())) {
      const std::vector<int> labels = joined(rows, inner.empty() ? cols : inner);
      const Element element = a.term.element();
      const auto wide = [&](const Labelled& x) {
        return cast(arranged(x, labels), is_float(element) ? Element::F32 : element);
      };
      const Labelled sum = summed({map(MapOp::Mul, {wide(a), wide(b)}), labels}, needed);
      return {cast(sum.term, element), sum.labels};
    }
    const auto as_matrices = [&](const Labelled& x, const std::vector<int>& down,
                                 const std::vector<int>& across) {
      Extents shape = shape_of(batch);
      shape.insert(shape.end(), {product_of(shape_of(down)), product_of(shape_of(across))});
      return reshape(arranged(x, joined(down, across)), shape);
    };
    const Term left = as_matrices(a, rows, inner);
    return {reshape(matmul(left, as_matrices(b, inner, cols)), shape_of(joined(rows, cols))),
            joined(rows, cols)};
  }

  std::string equation_;
  Extents lengths_;
  std::vector<Labelled> tensors_;
  Labelled result_;
};

constexpr Operator kMultiplying[] = {
    {"MatMul", 2, "", matrix_product},
    {"Gemm", 3, "alpha beta transA transB", general_product},
    {"Einsum", kAnyNumber, "equation", [](const Call& call) -> Results { return {Einsum(call).lower()}; }},
};

}  // namespace

std::span<const Operator> multiplying_operators() { return kMultiplying; }

}  // namespace ptolab::graphs
