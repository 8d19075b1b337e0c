// The tensor stage's IR: a few primitives, each of which gives one tensor.
#pragma once

#include "compiler/graph/onnx/model.h"

namespace ptolab::graphs {

/// The functions of single elements. Operands and result have one element type, but for these: `Cast` has any
/// two; `IfEqual(a, b, x, y)` is `a == b ? x : y`, with one type for a and b and one for the rest.
enum class MapOp : uint8_t {
  Copy,
  Cast,
  Neg,
  Abs,
  Exp,
  Log,
  Sqrt,
  Floor,
  Ceil,
  Round,
  Add,
  Sub,
  Mul,
  Div,
  Rem,
  Max,
  Min,
  IfEqual,
  IfLess,
  IfLessEqual,
};
inline constexpr EnumNames<MapOp, 20> kMapOpNames{
    {{"copy", "cast", "neg", "abs", "exp", "log", "sqrt", "floor",    "ceil",    "round",
      "add",  "sub",  "mul", "div", "rem", "max", "min",  "if_equal", "if_less", "if_less_equal"}}};
constexpr size_t arity_of(MapOp op) { return op < MapOp::Add ? 1 : op < MapOp::IfEqual ? 2 : 4; }

enum class PrimitiveKind : uint8_t {
  Input,     ///< The graph's input number `value`.
  Constant,  ///< `contents`.
  Splat,     ///< `value` everywhere.
  Size,      ///< `size` everywhere.
  Map,       ///< `op` of operands that have the result's shape.
  Reindex,   ///< The elements that `sources` pick: a transpose, broadcast, slice or diagonal.
  Reshape,
  Concat,  ///< Along `axes[0]`.
  Reduce,  ///< `op` over `axes`, which stay with length 1.
  Scan,    ///< Running sums along `axes[0]`.
  /// The largest of each row of a matrix of f32, each followed by the word that the second operand has at its
  /// place.
  Sort,
  MatMul,  ///< [batch..., m, k] by [batch..., k, n], summed in f32 or i32.
  /// As Reindex, but the operands after the first, which have the result's shape, give the places along
  /// `axes`.
  Gather,
  /// The first operand, with each element of the second put, or joined by `op`, where a Gather would take it.
  Scatter,
  /// The elements of the operand, which lies dense in memory, at `strides`. They may repeat, as windows do.
  Strided,
  Overlay,  ///< The operands are blocks of it that start at `offsets`. Later ones cover earlier ones.
  /// softmax(scale q k^T + masks) v, of q [batch..., m, d], k [batch..., n, d], v [batch..., n, e] and any
  /// masks [batch..., m, n]. In the result, the axis of m stands at `axes[0]`.
  Attention,
};
inline constexpr EnumNames<PrimitiveKind, 17> kPrimitiveNames{
    {{"input", "constant", "splat", "size", "map", "reindex", "reshape", "concat", "reduce", "scan", "sort",
      "matmul", "gather", "scatter", "strided", "overlay", "attention"}}};

/// The place along one axis of an operand: `start + step * i`, with i the place along the result's `axis`.
struct AxisSource {
  int axis = -1;  ///< -1 for none.
  Extent start;
  int64_t step = 1;
};

struct AttentionForm {
  double scale = 1;
  std::optional<Extent> diagonal;  ///< If there is one, query i sees only the keys up to i plus this.
  bool zeroes_empty_rows = false;  ///< A query whose keys are all masked gives zeros, and not NaN.
  bool has_wide_scores = false;    ///< They are in f32 even if the operands are in f16.
};
std::string to_string(const AttentionForm& form);

/// A primitive's place in its graph.
using TensorId = int;

struct Primitive {
  PrimitiveKind kind = PrimitiveKind::Splat;
  TensorType type;
  std::vector<TensorId> operands;
  MapOp op = MapOp::Copy;
  Word value = 0;
  Extent size;
  std::vector<AxisSource> sources;
  std::vector<int> axes;
  std::optional<Word>
      ignored;  ///< Of a gather: the one index that may lie outside, since its result is masked.
  bool exclusive = false;
  bool reverse = false;
  Contents contents;
  Extents strides;
  Extents offsets;                 ///< In elements.
  std::string origin;              ///< The operator that it came from, after which kernels are named.
  int node = -1;                   ///< That operator's place among the model's nodes.
  std::vector<int> further_nodes;  ///< Those that it has taken in.
  AttentionForm attention;
};

struct TensorGraph {
  std::vector<Primitive> primitives;  ///< Operands come before their users.
  std::vector<TensorId> outputs;
};

/// The distances between neighbours along each axis of a dense tensor, in elements.
Extents dense_strides(const Extents& shape);
/// A Word of that type, exactly.
std::string number_text(Element element, Word value);

/// Drops what no output needs, and orders the rest by the outputs alone.
void prune(TensorGraph& graph);
/// Throws InternalError if a primitive breaks the rules above.
void verify(const TensorGraph& graph);

/// Everything but its origin, so equal text means an equal value.
std::string to_string(const Primitive& primitive);
std::string to_string(const TensorGraph& graph);

}  // namespace ptolab::graphs
