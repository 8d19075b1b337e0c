// What is known of an integer in every iteration that has one place in a cycle.
#pragma once

#include <span>

#include "compiler/ir/ir.h"

namespace ptolab {

/// An integer that is `value` plus some multiple of `modulus`. Code is folded by this, so only a power of
/// two, which survives wrapping, is the modulus of anything but a counter.
struct Residue {
  static constexpr int64_t kAnySign = -1;

  int64_t value = 0;
  int64_t modulus = 1;  ///< 0 if it is exactly `value`.
  /// A lower bound, if it is made of counters and small constants, which are taken to stay below 2^31.
  int64_t least = kAnySign;

  static Residue exactly(int64_t value);
  static Residue of_class(int64_t value, int64_t modulus, int64_t least);

  bool is_exact() const { return modulus == 0; }
  bool is_natural() const { return least >= 0; }
  bool is(int64_t constant) const { return is_exact() && value == constant; }
  /// Keeps only the sign, and the class modulo `divisor`.
  Residue modulo(int64_t divisor) const;
  auto operator<=>(const Residue&) const = default;
};

/// What holds for both.
Residue either(const Residue& a, const Residue& b);

Residue combine(OpCode code, Element element, const Residue& a, const Residue& b);

/// The result of a scalar op without regions; nothing is known of one that is no integer.
Residue result_of(const Op& op, const Function& function, std::span<const Residue> operands);

}  // namespace ptolab
