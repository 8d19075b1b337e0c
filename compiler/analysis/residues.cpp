#include "compiler/analysis/residues.h"

#include <bit>
#include <numeric>

#include "compiler/ir/scalar_op.h"

namespace ptolab {
namespace {

constexpr int64_t kLargestModulus = int64_t{1} << 30;
constexpr int64_t kCounterEnd = int64_t{1} << 31;

int64_t floor_remainder(int64_t value, int64_t modulus) { return (value % modulus + modulus) % modulus; }

/// The largest power of two that divides a number with these bits.
int64_t twos_in(uint64_t bits) {
  return int64_t{1} << std::countr_zero(bits | static_cast<uint64_t>(kLargestModulus));
}

uint64_t bits(int64_t value) { return static_cast<uint64_t>(value); }
int64_t span_of(Element element) {
  return element == Element::I1 ? 2
         : size_of(element) < 4 ? int64_t{1} << 8 * size_of(element)
                                : kLargestModulus;
}

/// `known` as far as it survives the wrapping of a narrow type.
Residue wrapped(const Residue& known, Element element) {
  if (known.is_exact() || size_of(element) >= 4) return known;
  const int64_t modulus = std::gcd(known.modulus, span_of(element));
  if (modulus == span_of(element)) return Residue::exactly(wrap_to(element, known.value));
  return Residue::of_class(known.value, modulus, Residue::kAnySign);
}

Residue sum(const Residue& a, const Residue& b, int64_t sign) {
  const int64_t modulus = std::gcd(a.modulus, b.modulus);
  int64_t least = Residue::kAnySign;
  if (a.is_natural() && b.is_exact() && b.value > -kCounterEnd && b.value < kCounterEnd)
    least = a.least + sign * b.value;
  else if (a.is_natural() && b.is_natural() && sign > 0)
    least = a.least + b.least;
  return Residue::of_class(a.value % modulus + sign * (b.value % modulus), modulus, least);
}

Residue product(const Residue& a, const Residue& b) {
  if (a.is(0) || b.is(0)) return Residue::exactly(0);
  const int64_t modulus = twos_in(bits(a.value) * bits(b.modulus) | bits(b.value) * bits(a.modulus) |
                                  bits(a.modulus) * bits(b.modulus));
  // A large factor belongs to a hash, which overflows on purpose.
  constexpr int64_t kLargestFactor = int64_t{1} << 16;
  const bool natural = a.is_natural() && b.is_natural() && std::max(a.least, b.least) <= kLargestFactor;
  return Residue::of_class(static_cast<int64_t>(bits(a.value) * bits(b.value)), modulus,
                           natural ? 0 : Residue::kAnySign);
}

/// Rounding down.
Residue quotient(const Residue& a, int64_t divisor) {
  const int64_t least = a.is_natural() ? a.least / divisor : Residue::kAnySign;
  if (a.modulus % divisor != 0) return Residue::of_class(0, 1, least);
  return Residue::of_class(a.value / divisor, a.modulus / divisor, least);
}

/// Rounding down.
Residue remainder(const Residue& a, int64_t divisor) {
  if (a.modulus % divisor == 0) return Residue::exactly(a.value % divisor);
  return Residue::of_class(a.value, std::gcd(a.modulus, divisor), 0);
}

Residue combine_wide(OpCode code, const Residue& a, const Residue& b) {
  const bool by_constant = b.is_exact() && b.value > 0 && b.value <= kLargestModulus;
  const bool shifts = b.is_exact() && b.value >= 0 && b.value <= 30;
  switch (code) {
    case OpCode::AddI: return a.is_exact() ? sum(b, a, 1) : sum(a, b, 1);
    case OpCode::SubI: return sum(a, b, -1);
    case OpCode::MulI: return product(a, b);
    case OpCode::ShlI: return shifts ? product(a, Residue::exactly(int64_t{1} << b.value)) : Residue();
    case OpCode::ShrSI:
    case OpCode::ShrUI: return shifts ? quotient(a, int64_t{1} << b.value) : Residue();
    case OpCode::DivSI: return by_constant && a.is_natural() ? quotient(a, b.value) : Residue();
    case OpCode::DivUI:
    case OpCode::FloorDivSI: return by_constant ? quotient(a, b.value) : Residue();
    case OpCode::RemSI:
      if (by_constant && !a.is_natural() && !remainder(a, b.value).is(0)) return {};
      [[fallthrough]];
    case OpCode::RemUI: return by_constant ? remainder(a, b.value) : Residue();
    case OpCode::AndI:
      if (a.is_exact()) return combine_wide(code, b, a);
      if (b.is_exact() && b.value >= 0 && b.value < twos_in(bits(a.modulus)))
        return Residue::exactly(a.value & b.value);
      return Residue::of_class(0, 1, b.is_natural() ? 0 : Residue::kAnySign);
    case OpCode::OrI:
    case OpCode::XorI:
      return Residue::of_class(code == OpCode::OrI ? a.value | b.value : a.value ^ b.value,
                               twos_in(bits(a.modulus) | bits(b.modulus)), Residue::kAnySign);
    default: return Residue::of_class(0, 1, a.is_natural() && b.is_natural() ? 0 : Residue::kAnySign);
  }
}

Residue compare(Predicate predicate, const Residue& a, const Residue& b) {
  const auto as_for = [&](int64_t x, int64_t y) {
    return Residue::exactly(evaluate_predicate(predicate, x, y) ? 1 : 0);
  };
  if (a.is_exact() && b.is_exact()) return as_for(a.value, b.value);
  if (b.is_exact() && b.is_natural() && a.least > b.value) return as_for(a.least, b.value);
  if (a.is_exact() && a.is_natural() && b.least > a.value) return as_for(a.value, b.least);
  return predicate <= Predicate::Ne && sum(a, b, -1).value != 0 ? as_for(0, 1) : Residue();
}

Residue cast(OpCode code, Element from, Element to, const Residue& a) {
  if (a.is_exact()) return Residue::exactly(evaluate_cast(code, from, to, a.value));
  if (a.is_natural() && size_of(to) >= 4 && from != Element::I1) return a;
  const bool natural = code == OpCode::CastUnsigned && size_of(from) < 4 && size_of(to) >= 4;
  return wrapped(
      Residue::of_class(a.value, std::gcd(a.modulus, span_of(from)), natural ? 0 : Residue::kAnySign), to);
}

}  // namespace

Residue Residue::exactly(int64_t value) {
  return {value, 0, value >= 0 && value < kCounterEnd ? value : kAnySign};
}

Residue Residue::of_class(int64_t value, int64_t modulus, int64_t least) {
  const bool natural = least >= 0 && least < kCounterEnd;
  if (!natural || modulus > kLargestModulus) modulus = twos_in(bits(modulus));
  value = floor_remainder(value, modulus);
  return {value, modulus, natural ? least + floor_remainder(value - least, modulus) : kAnySign};
}

Residue Residue::modulo(int64_t divisor) const {
  return of_class(value, std::gcd(modulus, divisor), is_natural() ? 0 : kAnySign);
}

Residue either(const Residue& a, const Residue& b) {
  if (a == b) return a;
  if (!a.is_natural() || !b.is_natural())
    return Residue::of_class(a.value,
                             twos_in(bits(a.modulus) | bits(b.modulus) | (bits(a.value) - bits(b.value))),
                             Residue::kAnySign);
  return Residue::of_class(a.value, std::gcd(std::gcd(a.modulus, b.modulus), a.value - b.value),
                           std::min(a.least, b.least));
}

Residue combine(OpCode code, Element element, const Residue& a, const Residue& b) {
  if (!a.is_exact() || !b.is_exact()) return wrapped(combine_wide(code, a, b), element);
  const std::optional<int64_t> value = evaluate_integer(code, element, a.value, b.value);
  return value ? Residue::exactly(*value) : Residue();
}

Residue result_of(const Op& op, const Function& function, std::span<const Residue> operands) {
  const OpCode code = op.code();
  const Type& type = function.type_of(op.results[0]);
  if (!type.is_integer()) return {};
  if (code == OpCode::Constant) return Residue::exactly(op.immediates[0]);
  if (code <= OpCode::ShrUI) return combine(code, type.element, operands[0], operands[1]);
  if (code == OpCode::CmpI)
    return compare(static_cast<Predicate>(op.immediates[0]), operands[0], operands[1]);
  if (code == OpCode::Select)
    return operands[0].is_exact() ? operands[operands[0].is(0) ? 2 : 1] : either(operands[1], operands[2]);
  if (code >= OpCode::BlockIndex && code <= OpCode::SubblockCount) return Residue::of_class(0, 1, 0);
  if ((code == OpCode::Cast || code == OpCode::CastUnsigned) && function.type_of(op.operands[0]).is_integer())
    return cast(code, function.type_of(op.operands[0]).element, type.element, operands[0]);
  return {};
}

}  // namespace ptolab
