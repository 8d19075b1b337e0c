// What is known about integers before the kernel runs: each is a linear formula over symbols with ranges.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "compiler/ir/ir.h"

namespace ptolab {

struct Range {
  static constexpr int64_t kUnbounded = int64_t{1} << 60;
  int64_t low = -kUnbounded;
  int64_t high = kUnbounded;

  /// Saturating, so an unbounded end stays unbounded.
  Range operator+(Range other) const;
  Range operator*(Range other) const;
  /// The smallest range that holds both.
  Range hull(Range other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
};

struct Linear {
  struct Term {
    int symbol;
    int64_t factor;
    auto operator<=>(const Term&) const = default;
  };

  int64_t constant = 0;
  std::vector<Term> terms;  ///< Sorted by symbol.

  Linear() = default;
  explicit Linear(int64_t value) : constant(value) {}
  bool is_constant() const { return terms.empty(); }
  int64_t factor_of(int symbol) const;
  auto operator<=>(const Linear&) const = default;
};

struct Symbol {
  Range range;
  /// The innermost loop whose iterations can change it, as a Timeline scope; 0 for none.
  int loop = 0;
  /// If it is `dividend` modulo a constant: that constant.
  int64_t modulus = 0;
  Linear dividend;
  int64_t granule = 1;                 ///< It is a multiple of this.
  bool is_same_on_both_cores = false;  ///< Of a block's two vector cores, in the same iteration.
};

/// Arithmetic is taken not to overflow its type, as in the C++ that kernels become.
class Scalars {
 public:
  explicit Scalars(const Function& function) : function_(function), forms_(function.values.size()) {}

  const Linear& of(Value value) const { return forms_[value]; }
  const Symbol& symbol(int index) const { return symbols_[index]; }
  Range range(const Linear& form) const;
  /// The innermost loop that the formula changes in. Scopes are numbered outside in.
  int loop_of(const Linear& form) const;

  Linear unknown(Range range, int loop, bool is_same_on_both_cores = false);
  /// The values of an integer type, if they are fewer than a Range can hold.
  static Range range_of(Element element);
  /// x + factor * y
  Linear add(const Linear& x, const Linear& y, int64_t factor = 1);
  Linear multiply(const Linear& x, const Linear& y);
  Linear min(const Linear& x, const Linear& y) { return extreme(OpCode::MinSI, x, y); }
  /// The comparison that gave `test`; null if none did.
  const Op* comparison_behind(Value test) const {
    const auto found = comparisons_.find(test);
    return found == comparisons_.end() ? nullptr : found->second;
  }
  /// `chosen` if the condition holds, and else `other`.
  Linear select(Value test, Value chosen, Value other, int loop);

  /// The largest number that the formula is known to be a multiple of; 0 if it is 0.
  int64_t granule_of(const Linear& form) const;
  void set_granule(const Linear& symbol, int64_t granule) {
    symbols_[symbol.terms[0].symbol].granule = granule;
  }

  /// Notes that `counter` is `step` times `trip`, so that a division by the step gives the trip.
  void note_stride(int counter, Linear step, Linear trip) {
    strides_[counter] = {std::move(step), std::move(trip)};
  }

  void set(Value value, Linear form) { forms_[value] = std::move(form); }
  /// Gives the scalar results of an op without regions their formulas. `loop` encloses the op.
  void evaluate(const Op& op, int loop);

 private:
  /// The symbol for a function of two formulas; the same one each time.
  Linear opaque(OpCode code, const Linear& x, const Linear& y, Range range);
  Linear extreme(OpCode code, const Linear& x, const Linear& y);
  Linear quotient(const Linear& x, int64_t divisor);
  std::optional<Linear> trips_in(Linear x, const Linear& step);
  Linear remainder(const Linear& x, int64_t divisor);
  Linear binary(OpCode code, Element element, const Linear& x, const Linear& y);
  Linear wide_binary(OpCode code, const Linear& x, const Linear& y);
  Linear cast(const Op& op, int loop);

  const Function& function_;
  std::vector<Linear> forms_;
  std::vector<Symbol> symbols_;
  std::map<std::tuple<OpCode, Linear, Linear>, Linear> opaque_;
  std::map<Value, const Op*> comparisons_;
  std::map<int, std::pair<Linear, Linear>> strides_;
};

}  // namespace ptolab
