// The families of ops, and the words that their definitions are written in.
#pragma once

#include <algorithm>

#include "compiler/ir/ops/rules.h"
#include "support/arithmetic.h"

namespace ptolab::ops {

using Family = std::vector<OpDef>;

Family scalar_ops();
Family handle_ops();
Family argument_ops();
Family synchronising_ops();
Family transferring_ops();
Family copying_ops();
Family matmul_ops();
Family elementwise_ops();
Family broadcasting_ops();
Family partial_ops();
Family comparing_ops();
Family reducing_ops();
Family converting_ops();
Family quantising_ops();
Family rearranging_ops();
Family gathering_ops();
Family sorting_ops();
Family indexing_ops();

/// Any op but a tile op.
inline OpDef op(std::string_view name, OpCode code, std::string_view syntax = {}, std::string_view kinds = {},
                std::vector<AttributeDef> attributes = {}) {
  return {name, {}, code, syntax, kinds, {}, std::move(attributes)};
}

inline OperandDef reads(std::string_view name, InPlace in_place = InPlace::Never) {
  return {name, OperandRole::Source, in_place};
}
inline OperandDef writes(std::string_view name) { return {name, OperandRole::Destination}; }
inline OperandDef scalar(std::string_view name) { return {name, OperandRole::Scalar}; }
inline OperandDef offset(std::string_view name) { return {name, OperandRole::Offset}; }
inline constexpr OperandDef kScratch{"tmp", OperandRole::Scratch};

/// The same rules on both architectures.
inline OpDef with_rules(OpDef def, void (*types)(Call&), void (*values)(RunningCall&) = nullptr) {
  def.a2a3.type_rules = def.a5.type_rules = types;
  def.a2a3.value_rules = def.a5.value_rules = values;
  return def;
}

/// Its cost follows from the library's source, and has not been held against a measurement.
inline OpDef assumed(OpDef def, int steps = 1) {
  def.steps = static_cast<uint8_t>(steps);
  def.cost_is_assumed = true;
  return def;
}

inline AttributeDef choice(std::string_view name, std::vector<std::string_view> values,
                           std::vector<std::string_view> unsupported = {}) {
  return {name, AttributeKind::Choice, std::move(values), std::move(unsupported)};
}
inline AttributeDef unsupported(std::string_view name) { return choice(name, {}); }
inline AttributeDef flag(std::string_view name) { return {name, AttributeKind::Flag}; }
inline AttributeDef integer(std::string_view name) { return {name, AttributeKind::Integer}; }
inline AttributeDef text(std::string_view name) { return {name, AttributeKind::Text}; }
inline AttributeDef inert(AttributeDef attribute) {
  attribute.changes_nothing = true;
  return attribute;
}
inline AttributeDef inside_ins(AttributeDef attribute) {
  attribute.inside_ins = true;
  return attribute;
}
inline AttributeDef global_layout() { return choice("layout", {"nd", "dn", "nz", "mx_a_zz", "mx_b_nn"}); }

inline constexpr uint64_t kFloatBits = ~uint64_t{0} << static_cast<int>(Element::F16);
inline constexpr ElementSet kNumbers{"numbers"};
inline constexpr ElementSet kFloats{"floats", kFloatBits};
inline constexpr ElementSet kIntegers{"integers", ~kFloatBits};

inline constexpr TouchedSide kOne{1};
inline TouchedSide smaller(TouchedSide x, TouchedSide y) {
  return {std::min(x.most, y.most), x.valid_sides | y.valid_sides};
}
inline void same_elements(const TileOp& op) {
  for (const TileOperand& source : op.sources()) op.require_same_element(source, op.main());
}
/// Each source is read over the destination's shape.
inline void like_destination(TileOp& op) {
  for (size_t i = 0; i < op.sources().size(); ++i) op.operands[i].touched = op.main().touched;
}
inline LibraryFlags flags_if(bool used) { return used ? LibraryFlags::WithV : LibraryFlags::None; }
inline LibraryFlags flags_with_v(const TileOp&) { return LibraryFlags::WithV; }
inline LibraryFlags flags_with_mte2(const TileOp&) { return LibraryFlags::WithVAndMte2; }

inline constexpr int64_t kBlockBytes = 32;
inline constexpr int64_t kRepeatBytes = 256;
/// A row-major tile in UB with room for so many elements.
inline Type plain_tile(Element element, int64_t rows, int64_t cols) {
  const int height = static_cast<int>(rows);
  const int width = static_cast<int>(round_up(cols, kBlockBytes));
  return Type{TypeKind::Tile, element, {Space::UB, height, width, height, width}};
}

}  // namespace ptolab::ops
