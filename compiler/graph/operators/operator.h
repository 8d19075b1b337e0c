// How an ONNX operator becomes primitives. A new one is a row in one of the lists below, and one function.
#pragma once

#include <span>

#include "compiler/graph/long_axes.h"

namespace ptolab::graphs {

/// An input of the graph that a node takes as indices. Whoever supplies its contents can check them.
struct IndexUse {
  int input = 0;
  Extent limit;                    ///< They lie from -limit to limit - 1,
  std::optional<int64_t> ignored;  ///< or are this.
  int first = 0;                   ///< It concerns the elements first, first + step, and so on.
  int step = 1;
  std::string user;
};

/// One node, as the function of its operator sees it. Its errors are InputErrors that start with "its" or
/// "it"; the caller names the node.
struct Call {
  const OnnxNode& node;
  TensorBuilder& builder;
  std::vector<std::optional<Term>> inputs;
  std::vector<IndexUse>& index_uses;
  TiedSymbols& tied;
  bool has_older_form = false;  ///< Its opset has attributes in the place of all inputs but the first.

  bool has(size_t index) const { return index < inputs.size() && inputs[index]; }
  Term input(size_t index) const;
  Term float_input(size_t index) const;
  /// Of any element but bool.
  Term number_input(size_t index) const;
  Term bool_input(size_t index) const;
  std::vector<Term> all_inputs() const;
  /// An input that must be known at compile time. `what` names it in errors, and is the older form's
  /// attribute.
  Extents known_input(size_t index, std::string_view what) const;
  std::vector<int64_t> constant_input(size_t index, std::string_view what) const;
  /// Vets `indices` into an axis of length `limit` if they are constant, and notes their use if they are an
  /// input.
  void use_as_indices(Term indices, const Extent& limit, std::optional<int64_t> ignored = {}, int first = 0,
                      int step = 1) const;

  bool has_attribute(const std::string& name) const { return node.attributes.contains(name); }
  /// Without a fallback, the attribute must be there.
  int64_t integer(const std::string& name, std::optional<int64_t> fallback = {}) const;
  double real(const std::string& name, double fallback) const;
  std::string text(const std::string& name, const std::optional<std::string>& fallback = {}) const;
  std::vector<int64_t> integers(const std::string& name) const;
  /// The axes that an input gives, or else the attribute `axes`; nothing if there is neither.
  std::optional<std::vector<int>> axes(size_t input_index, int rank) const;
};

/// Counts a negative axis from the end.
int normal_axis(int64_t axis, int rank);
std::vector<int> normal_axes(const std::vector<int64_t>& axes, int rank);
/// From `first` up to, but without, `end`.
std::vector<int> axis_range(int first, int end);

using Results = std::vector<Term>;

struct Operator {
  std::string_view name;
  size_t most_inputs = 1;
  std::string_view attributes;  ///< Those that it understands, between spaces.
  Results (*lower)(const Call&);
  /// Before this opset it has one input, and `older_attributes` in the place of the others.
  int inputs_since = 0;
  std::string_view older_attributes;
  int oldest_opset = kOldestOpset;
};
inline constexpr size_t kAnyNumber = SIZE_MAX;

std::span<const Operator> elementwise_operators();
std::span<const Operator> activation_operators();
std::span<const Operator> reducing_operators();
std::span<const Operator> normalising_operators();
std::span<const Operator> positional_operators();
std::span<const Operator> quantising_operators();
std::span<const Operator> searching_operators();
std::span<const Operator> multiplying_operators();
std::span<const Operator> layout_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> convolving_operators();
std::span<const Operator> pooling_operators();
std::span<const Operator> attending_operators();
std::span<const Operator> padding_operators();
std::span<const Operator> resizing_operators();

Term hyperbolic_tangent(Term x);
/// The coefficients come highest power first.
Term polynomial(Term x, std::initializer_list<double> coefficients);
Extent one_known_integer(const Call& call, size_t index, std::string_view what);
/// 0, 1, 2 and so on along that axis of `shape`, in int32. The other axes have length 1.
Term positions_along(TensorBuilder& builder, const Extents& shape, int axis);

inline constexpr std::string_view kOfReductions = "axes keepdims noop_with_empty_axes";
/// The axes that a node with those attributes reduces.
std::vector<int> reduced_axes(const Call& call);

/// The elements of `data` at `indices` along `axis`, and at their own place along the other axes.
Term gather_elements(Term data, Term indices, int axis, std::optional<Word> ignored);

}  // namespace ptolab::graphs
