// What the families of vector arithmetic share: elementwise ops, broadcasts, comparisons and reductions.
#pragma once

#include "compiler/ir/ops/families.h"

namespace ptolab::ops {

/// What an op's line says. `Add` is the cost of any operation of one step.
struct Line {
  std::string_view name;
  std::string_view cpp;
  Arithmetic arithmetic = Arithmetic::Add;
  ElementSet elements = kNumbers;
};

/// An op on tiles of one type, each of which it reads over its destination's shape.
OpDef elementwise(const Line& line, CostClass cost, std::vector<OperandDef> operands);
/// A5 has a more precise version of the op. Our values are as precise as the host's either way.
OpDef precise(std::string_view algorithm, OpDef def);

inline bool is_precise(const TileOp& op) {
  return op.op->attributes.word("precisionType") == "high_precision";
}
/// Of a reduction to an index: whether it gives the element too.
inline bool gives_value(const TileOp& op) { return op.destinations().size() == 2; }
inline bool has_a2_scratch(const Call& call) { return !call.on_a5() && call.op.scratch() != nullptr; }
inline int64_t bytes_of(const TileRef& tile, int64_t elements) { return elements * size_of(tile.element); }
inline bool same_shape(const TileRef& x, const TileRef& y) { return x.rows == y.rows && x.cols == y.cols; }

/// What the library asserts of an op on one architecture, and where. An empty place asserts nothing.
struct Asserted {
  std::span<const Element> elements;  ///< Empty if the library lacks the op.
  std::string elements_at;
  std::string layout_at;
  std::string shape_at;
  /// It does nothing unless its tiles have one valid shape.
  bool skips_other_shapes = false;
};
const Asserted& asserted_of(const Call& call);

/// Holds the operand to the asserted element types.
void require_asserted_elements(Call& call, std::string_view operand);
/// The library computes over `like`, and objects to another valid shape of `operand` only in a debug build.
void advise_same_shape(RunningCall& call, std::string_view operand, std::string_view like);
/// The two tiles must not start together, since the library writes one before it has done with the other.
void require_apart(RunningCall& call, std::string_view written, std::string_view read,
                   std::string_view source);
/// A2/A3 fills a tile as one run if its type states the valid columns, even if they are not all.
void require_fillable(RunningCall& call, std::string_view operand);
/// Rows of whole blocks: row-major and not boxed.
inline void require_plain(Call& call, std::string_view operand, std::string_view source) {
  call.require_layout(operand, Order::RowMajor, Order::Unboxed, source);
}
/// ptoas holds a scratch tile for `high_precision` to be necessary.
void require_scratch_if_precise(Call& call, std::string_view source);

// The rules of the families, on types and on values.
void elementwise_types(Call& call);
void elementwise_values(RunningCall& call);
void scalar_arithmetic_types(Call& call);
void rsqrt_types(Call& call);
void shift_left_values(RunningCall& call);
void xor_types(Call& call);
void prelu_types(Call& call);
void remainder_types(Call& call);
void power_types(Call& call);
void composite_values(RunningCall& call);
void remainder_values(RunningCall& call);
void row_broadcast_types(Call& call);
void row_broadcast_values(RunningCall& call);
void column_broadcast_values(RunningCall& call);
void partial_values(RunningCall& call);
void partial_place_types(Call& call);
void partial_place_values(RunningCall& call);
void comparison_types(Call& call);
void comparison_values(RunningCall& call);
void choice_types(Call& call);
void choice_values(RunningCall& call);
void row_reduction_types(Call& call);
void row_reduction_values(RunningCall& call);
void column_reduction_types(Call& call);
void column_reduction_values(RunningCall& call);
void row_place_types(Call& call);
void column_place_types(Call& call);

}  // namespace ptolab::ops
