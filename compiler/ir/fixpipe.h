// What the fix pipe does to an accumulator on its way out, and which copies leave their core.
#pragma once

#include "compiler/ir/tile_op.h"

namespace ptolab {

/// Where the 64-bit parameters of a quantisation come from.
enum class Quantisation : uint8_t { None, Scalar, PerColumn };
inline constexpr int kQuantisationParameterBytes = 8;
/// The fix pipe's register holds the address of the parameters in units of so many bytes.
inline constexpr int kQuantisationAlignment = 128;

/// The forms of a store or copy that quantise, and the name of the further operand of each.
inline constexpr std::string_view kScalarForm = "preQuantScalar";
inline constexpr std::string_view kPerColumnForm = "fp";

inline Quantisation quantisation_of(const OpDef& def) {
  if (def.form == kScalarForm) return Quantisation::Scalar;
  return def.form == kPerColumnForm ? Quantisation::PerColumn : Quantisation::None;
}

/// Which vector cores a copy from acc to vec writes to: one of them, or each a half.
enum class Receivers : uint8_t { First, Second, HalfTheRows, HalfTheColumns };
inline constexpr EnumNames<Receivers, 4> kReceiverSpellings{
    {{"single_mode_vec0", "single_mode_vec1", "dual_mode_split_m", "dual_mode_split_n"}}};

inline Receivers receivers_of(const Op& copy) {
  return kReceiverSpellings.find(copy.attributes.word("accToVecMode")).value_or(Receivers::First);
}
inline bool reaches_both_cores(const Op& copy) { return receivers_of(copy) >= Receivers::HalfTheRows; }

/// Whether the op is one of A5's copies into the memory of a core of the other kind.
inline bool crosses_cores(const Op& op, const Function& function) {
  if (op.info->call != CallStyle::Copy) return false;
  return owner_of(function.type_of(op.operands.front()).tile.space) !=
         owner_of(function.type_of(op.operands.back()).tile.space);
}

}  // namespace ptolab
