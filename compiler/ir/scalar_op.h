// The meaning of the scalar ops, shared by constant folding and the interpreter.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "compiler/ir/ir.h"

namespace ptolab {

inline uint64_t unsigned_bits(Element element, int64_t value) {
  return static_cast<uint64_t>(value) & ~uint64_t{0} >> (64 - 8 * size_of(element));
}

/// Wraps on overflow. Nothing on division by zero.
inline std::optional<int64_t> evaluate_integer(OpCode code, Element element, int64_t a, int64_t b) {
  const uint64_t ua = unsigned_bits(element, a);
  const uint64_t ub = unsigned_bits(element, b);
  if (code >= OpCode::DivSI && code <= OpCode::RemUI && b == 0) return std::nullopt;
  // Dividing the smallest integer by -1 would trap.
  const auto quotient = [&] { return b == -1 ? 0 - ua : static_cast<uint64_t>(a / b); };
  const auto remainder = [&] { return b == -1 ? 0 : a % b; };
  uint64_t result = 0;
  switch (code) {
    case OpCode::AddI: result = ua + ub; break;
    case OpCode::SubI: result = ua - ub; break;
    case OpCode::MulI: result = ua * ub; break;
    case OpCode::DivSI: result = quotient(); break;
    case OpCode::DivUI: result = ua / ub; break;
    case OpCode::CeilDivSI: result = quotient() + (remainder() != 0 && (a < 0) == (b < 0) ? 1 : 0); break;
    case OpCode::FloorDivSI: result = quotient() - (remainder() != 0 && (a < 0) != (b < 0) ? 1 : 0); break;
    case OpCode::RemSI: result = remainder(); break;
    case OpCode::RemUI: result = ua % ub; break;
    case OpCode::MinSI: result = std::min(a, b); break;
    case OpCode::MaxSI: result = std::max(a, b); break;
    case OpCode::MinUI: result = std::min(ua, ub); break;
    case OpCode::MaxUI: result = std::max(ua, ub); break;
    case OpCode::AndI: result = ua & ub; break;
    case OpCode::OrI: result = ua | ub; break;
    case OpCode::XorI: result = ua ^ ub; break;
    case OpCode::ShlI: result = ub < 64 ? ua << ub : 0; break;
    case OpCode::ShrSI: result = a >> std::min<uint64_t>(ub, 63); break;
    default: result = ub < 64 ? ua >> ub : 0; break;
  }
  return wrap_to(element, static_cast<int64_t>(result));
}

inline double evaluate_real(OpCode code, Element element, double a, double b) {
  switch (code) {
    case OpCode::AddF: return round_to(element, a + b);
    case OpCode::SubF: return round_to(element, a - b);
    case OpCode::MulF: return round_to(element, a * b);
    case OpCode::DivF: return round_to(element, a / b);
    case OpCode::MinF: return std::isnan(b) ? b : std::min(a, b);
    case OpCode::MaxF: return std::isnan(b) ? b : std::max(a, b);
    case OpCode::MinNumF: return std::fmin(a, b);
    case OpCode::MaxNumF: return std::fmax(a, b);
    default: return -a;
  }
}

/// Sign extension keeps the unsigned order, so the type does not matter.
inline bool evaluate_predicate(Predicate predicate, int64_t a, int64_t b) {
  const auto ua = static_cast<uint64_t>(a);
  const auto ub = static_cast<uint64_t>(b);
  switch (predicate) {
    case Predicate::Eq: return a == b;
    case Predicate::Ne: return a != b;
    case Predicate::Slt: return a < b;
    case Predicate::Sle: return a <= b;
    case Predicate::Sgt: return a > b;
    case Predicate::Sge: return a >= b;
    case Predicate::Ult: return ua < ub;
    case Predicate::Ule: return ua <= ub;
    case Predicate::Ugt: return ua > ub;
    case Predicate::Uge: break;
  }
  return ua >= ub;
}

inline bool evaluate_float_predicate(int64_t predicate, double a, double b) {
  return (predicate & (a == b ? 1 : a > b ? 2 : a < b ? 4 : 8)) != 0;
}

inline Word evaluate_cast(OpCode code, Element from, Element to, Word word) {
  if (code == OpCode::CastBits) return decode(to, encode(from, word));
  if (code == OpCode::CastUnsigned && is_float(to) && !is_float(from))
    return as_word(round_to(to, static_cast<double>(unsigned_bits(from, word))));
  if (code == OpCode::CastUnsigned && is_float(from) && !is_float(to))
    return wrap_to(to, saturate_to(Element::U64, std::trunc(as_real(word))));
  if (is_float(from))
    return is_float(to) ? as_word(round_to(to, as_real(word))) : saturate_to(to, std::trunc(as_real(word)));
  if (code == OpCode::CastUnsigned)
    word = static_cast<Word>(unsigned_bits(from, word));
  else if (from == Element::I1)
    word = -word;
  return is_float(to) ? as_word(round_to(to, static_cast<double>(word))) : wrap_to(to, word);
}

}  // namespace ptolab
