// The dispatch stage's IR: fused kernels, each a formula over a grid of points, and the buffers between them.
#pragma once

#include <functional>

#include "compiler/graph/tensor_ir.h"
#include "compiler/passes/task_graph.h"

namespace ptolab::graphs {

/// At the point p of a kernel's domain: element `offset + sum of strides[d] * p[d]` of a buffer.
struct StridedAccess {
  int buffer = -1;
  Extent offset;
  Extents strides;
  bool operator==(const StridedAccess&) const = default;
};

/// Adds `stride` times an index that is read from memory. A negative index counts back from `length`.
struct IndexTerm {
  StridedAccess indices;
  Extent length;
  Extent stride;
  std::optional<Word> ignored;  ///< The one index that may lie outside the axis.
};

struct Access : StridedAccess {
  Access(StridedAccess strided = {}) : StridedAccess(std::move(strided)) {}

  std::vector<IndexTerm> terms;

  /// Whether an index from memory changes along that dimension of the domain.
  bool is_indexed_along(size_t dimension) const;
  bool moves_along(size_t dimension) const { return strides[dimension] != 0 || is_indexed_along(dimension); }
};

enum class ValueKind : uint8_t { Load, Splat, Size, Map, Reduce, Scan, Sort, Product, Attention };
inline constexpr EnumNames<ValueKind, 9> kValueKindNames{
    {{"load", "splat", "size", "map", "reduce", "scan", "sort", "product", "attention"}}};

/// One number at each point of the domain. The members mean what they do in a Primitive; bool is ui8 here.
struct FusedValue {
  ValueKind kind = ValueKind::Splat;
  Element element = Element::F32;
  MapOp op = MapOp::Copy;
  std::vector<int> operands;
  Access access;
  Word value = 0;
  Extent size;
  bool exclusive = false;
  bool reverse = false;
};

/// Counts through several axes, the last one fastest, where a plain matrix has one.
struct FoldedAxes {
  Extents lengths;
  Extents strides;
};

/// Where the left matrix of a convolution lies. Its strides hold only within a line of rows and a run of k.
struct Unfolding {
  Extent line;
  FoldedAxes lines;
  int64_t run = 1;
  FoldedAxes runs;
};

/// The sum over k below `depth` of a and b, which k moves by their steps.
struct MatrixProduct {
  Access a;
  Access b;
  Extent depth;
  Extent a_step;
  Extent b_step;
  std::optional<Unfolding> unfolding;  ///< Of a.
};

/// The three steps of attention, under the kernel's loops over heads and queries: scores over `depth`, a
/// softmax over `keys`, and a sum over those. Depths, and the keys of a mask, are contiguous.
struct AttentionSteps {
  AttentionForm form;
  Extent keys;
  Extent depth;
  StridedAccess q, k, v;
  Extent k_step, v_step;  ///< From key to key.
  std::vector<StridedAccess> masks;
};

struct StoredValue {
  int value = 0;
  Access access;
};

struct FusedKernel {
  std::string operators;  ///< Those that went into it, as in "MatMul+Gelu".
  /// Once arranged, the last two dimensions are the rows and columns of a tile: m and n of a product.
  Extents domain;
  std::vector<bool> reduced;       ///< The dimensions along which its reductions, or its one scan, run.
  std::vector<FusedValue> values;  ///< Operands come first. The last is stored.
  Access store;
  /// How a scatter joins what it stores with what is there. Several points may then store to one element.
  std::optional<MapOp> scatter;
  std::optional<MatrixProduct> product;
  std::vector<int> nodes;                   ///< The places of the model's nodes that it computes.
  std::optional<AttentionSteps> attention;  ///< It is then the only value.
  std::vector<StoredValue> earlier_stores;  ///< What a vector kernel stores beside its last value.

  /// The earlier ones, and that of the last value.
  std::vector<StoredValue> stores() const;
  bool stores_through(const StridedAccess& access) const;
  bool has(ValueKind kind) const;
  /// Whether it reads an index from memory.
  bool is_indexed() const;
  size_t row() const { return domain.size() - 2; }
  size_t col() const { return domain.size() - 1; }
};

struct Dispatch {
  std::vector<GraphParameter> buffers;  ///< The signature, then constants and workspace.
  std::vector<FusedKernel> kernels;     ///< Running them in this order is right.
};

/// Visits each StridedAccess of a FusedKernel. The stores come last.
template <class Kernel, class Visit>
void for_each_access(Kernel& kernel, const Visit& visit) {
  const auto whole = [&](auto& access) {
    for (auto& term : access.terms) visit(term.indices);
    visit(access);
  };
  if (kernel.product) {
    whole(kernel.product->a);
    whole(kernel.product->b);
  }
  if (kernel.attention) {
    for (auto* operand : {&kernel.attention->q, &kernel.attention->k, &kernel.attention->v}) visit(*operand);
    for (auto& mask : kernel.attention->masks) visit(mask);
  }
  for (auto& value : kernel.values)
    if (value.kind == ValueKind::Load) whole(value.access);
  for (auto& stored : kernel.earlier_stores) visit(stored.access);
  whole(kernel.store);
}

/// Makes `order` the kernel's dimensions. Those that it leaves out must have length 1.
void keep_dimensions(FusedKernel& kernel, const std::vector<size_t>& order);

/// Whether a stride is above 0 wherever its tensor has elements.
bool is_positive(const Extent& stride);

/// Throws InternalError if a kernel is malformed, or reads what no earlier one wrote.
void verify(const Dispatch& dispatch);

std::string to_string(const FusedKernel& kernel, const std::function<std::string(int)>& name_of_buffer);
std::string to_string(const Dispatch& dispatch);

}  // namespace ptolab::graphs
