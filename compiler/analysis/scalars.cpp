#include "compiler/analysis/scalars.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/block_cores.h"
#include "compiler/ir/scalar_op.h"

namespace ptolab {
namespace {

constexpr int64_t kUnbounded = Range::kUnbounded;
constexpr Range kNatural{0, kUnbounded};

int64_t saturated_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) == (b < 0) ? kUnbounded : -kUnbounded;
  return std::clamp(product, -kUnbounded, kUnbounded);
}

bool is_moderate(int64_t value) { return value > -kUnbounded && value < kUnbounded; }

bool lies_in(Range inner, Range outer) { return inner.low >= outer.low && inner.high <= outer.high; }

/// No launch has more blocks.
constexpr int64_t kMostBlocks = INT32_MAX;
/// A longer shift to the left is more likely to drop bits on purpose than to scale an index.
constexpr int64_t kLongestScaling = 16;

}  // namespace

Range Scalars::range_of(Element element) {
  if (element == Element::I1) return {0, 1};
  if (size_of(element) == 8) return {};
  const int64_t count = int64_t{1} << 8 * size_of(element);
  return is_unsigned(element) ? Range{0, count - 1} : Range{-count / 2, count / 2 - 1};
}

Range Range::operator+(Range other) const {
  const auto sum = [](int64_t a, int64_t b, int64_t open) {
    return a == open || b == open ? open : std::clamp(a + b, -kUnbounded, kUnbounded);
  };
  return {sum(low, other.low, -kUnbounded), sum(high, other.high, kUnbounded)};
}

Range Range::operator*(Range other) const {
  const auto [least, most] =
      std::minmax({saturated_product(low, other.low), saturated_product(low, other.high),
                   saturated_product(high, other.low), saturated_product(high, other.high)});
  return {least, most};
}

int64_t Linear::factor_of(int symbol) const {
  for (const Term& term : terms)
    if (term.symbol == symbol) return term.factor;
  return 0;
}

Range Scalars::range(const Linear& form) const {
  Range total{form.constant, form.constant};
  for (const auto& [symbol, factor] : form.terms)
    total = total + symbols_[symbol].range * Range{factor, factor};
  return total;
}

int Scalars::loop_of(const Linear& form) const {
  int loop = 0;
  for (const Linear::Term& term : form.terms) loop = std::max(loop, symbols_[term.symbol].loop);
  return loop;
}

int64_t Scalars::granule_of(const Linear& form) const {
  int64_t granule = std::abs(form.constant);
  for (const auto& [symbol, factor] : form.terms)
    granule = std::gcd(granule, factor * symbols_[symbol].granule);
  return granule;
}

Linear Scalars::unknown(Range range, int loop, bool is_same_on_both_cores) {
  Linear form;
  form.terms = {{static_cast<int>(symbols_.size()), 1}};
  symbols_.push_back({.range = range, .loop = loop, .is_same_on_both_cores = is_same_on_both_cores});
  return form;
}

Linear Scalars::opaque(OpCode code, const Linear& x, const Linear& y, Range range) {
  const auto [entry, added] = opaque_.try_emplace({code, x, y});
  const auto is_same = [&](const Linear::Term& term) { return symbols_[term.symbol].is_same_on_both_cores; };
  if (added)
    entry->second = unknown(range, std::max(loop_of(x), loop_of(y)),
                            code != OpCode::SubblockIndex && std::ranges::all_of(x.terms, is_same) &&
                                std::ranges::all_of(y.terms, is_same));
  return entry->second;
}

Linear Scalars::add(const Linear& x, const Linear& y, int64_t factor) {
  // Long formulas prove nothing more, and would make a long chain of additions quadratic.
  constexpr size_t kMostTerms = 16;
  bool exact = true;
  const auto combine = [&](int64_t a, int64_t b) {
    const int64_t product = saturated_product(b, factor);
    exact = exact && is_moderate(product) && is_moderate(a + product);
    return a + product;
  };
  Linear sum(combine(x.constant, y.constant));
  auto left = x.terms.begin();
  for (const auto& [symbol, right] : y.terms) {
    for (; left != x.terms.end() && left->symbol < symbol; ++left) sum.terms.push_back(*left);
    const int64_t total =
        combine(left != x.terms.end() && left->symbol == symbol ? left++->factor : 0, right);
    if (total != 0) sum.terms.push_back({symbol, total});
  }
  sum.terms.insert(sum.terms.end(), left, x.terms.end());
  if (exact && sum.terms.size() <= kMostTerms) return sum;
  return unknown(range(x) + range(y) * Range{factor, factor}, std::max(loop_of(x), loop_of(y)));
}

Linear Scalars::multiply(const Linear& x, const Linear& y) {
  if (y.is_constant()) return add({}, x, y.constant);
  if (x.is_constant()) return add({}, y, x.constant);
  return opaque(OpCode::MulI, std::min(x, y), std::max(x, y), range(x) * range(y));
}

Linear Scalars::extreme(OpCode code, const Linear& x, const Linear& y) {
  const bool least = code == OpCode::MinSI;
  // C++ bounds a size by the largest integer, which is beyond any range.
  if (range(y).low == kUnbounded && range(x).low < kUnbounded && least) return x;
  if (range(x).low == kUnbounded && range(y).low < kUnbounded && least) return y;
  const Range difference = range(add(x, y, -1));
  if (difference.high <= 0) return least ? x : y;
  if (difference.low >= 0) return least ? y : x;
  const auto pick = [&](int64_t a, int64_t b) { return least ? std::min(a, b) : std::max(a, b); };
  const Range a = range(x);
  const Range b = range(y);
  return opaque(code, std::min(x, y), std::max(x, y), {pick(a.low, b.low), pick(a.high, b.high)});
}

Linear Scalars::quotient(const Linear& x, int64_t divisor) {
  const auto divides = [&](const Linear::Term& term) { return term.factor % divisor == 0; };
  if (!std::all_of(x.terms.begin(), x.terms.end(), divides)) {
    const auto [low, high] = range(x);
    return opaque(OpCode::DivSI, x, Linear(divisor),
                  {low / divisor, high == kUnbounded ? high : high / divisor});
  }
  Linear result(*evaluate_integer(OpCode::FloorDivSI, Element::I64, x.constant, divisor));
  for (const auto& [symbol, factor] : x.terms) result.terms.push_back({symbol, factor / divisor});
  return result;
}

/// x / step, if x is made of whole steps and of counters that move by whole steps.
std::optional<Linear> Scalars::trips_in(Linear x, const Linear& step) {
  const auto steps_in = [&](const Linear& form) -> std::optional<int64_t> {
    const int64_t factor = form.factor_of(step.terms[0].symbol) / step.terms[0].factor;
    return add({}, step, factor) == form ? std::optional(factor) : std::nullopt;
  };
  Linear trips;
  for (const auto& [symbol, factor] : std::vector(x.terms)) {
    const auto stride = strides_.find(symbol);
    const std::optional<int64_t> steps =
        stride == strides_.end() ? std::nullopt : steps_in(stride->second.first);
    if (!steps) continue;
    trips = add(trips, stride->second.second, saturated_product(factor, *steps));
    std::erase(x.terms, Linear::Term{symbol, factor});
  }
  const std::optional<int64_t> rest = steps_in(x);
  return rest ? std::optional(add(trips, Linear(*rest))) : std::nullopt;
}

Linear Scalars::remainder(const Linear& x, int64_t divisor) {
  if (range(x).high < divisor) return x;
  Linear reduced((x.constant % divisor + divisor) % divisor);
  for (const Linear::Term& term : x.terms)
    if (term.factor % divisor != 0) reduced.terms.push_back(term);
  if (reduced.is_constant()) return reduced;
  Linear result = opaque(OpCode::RemUI, reduced, Linear(divisor), {0, divisor - 1});
  Symbol& made = symbols_[result.terms[0].symbol];
  made.modulus = divisor;
  made.dividend = reduced;
  return result;
}

Linear Scalars::binary(OpCode code, Element element, const Linear& x, const Linear& y) {
  if (x.is_constant() && y.is_constant())
    if (const auto value = evaluate_integer(code, element, x.constant, y.constant);
        value && is_moderate(*value))
      return Linear(*value);
  // Narrow types wrap as a matter of course.
  Linear wide = wide_binary(code, x, y);
  if (size_of(element) >= 4 || lies_in(range(wide), range_of(element))) return wide;
  return unknown(range_of(element), std::max(loop_of(x), loop_of(y)));
}

Linear Scalars::wide_binary(OpCode code, const Linear& x, const Linear& y) {
  const bool natural = range(x).low >= 0 && range(y).low >= 0;
  const bool is_positive_constant = y.is_constant() && y.constant > 0;
  const bool by_constant = natural && is_positive_constant;
  const int64_t power = y.is_constant() && y.constant >= 0 && y.constant < 32 ? int64_t{1} << y.constant : 0;
  switch (code) {
    case OpCode::AddI: return add(x, y);
    case OpCode::SubI: return add(x, y, -1);
    case OpCode::MulI: return multiply(x, y);
    case OpCode::MinSI:
    case OpCode::MaxSI: return extreme(code, x, y);
    case OpCode::MinUI:
      if (natural) return extreme(OpCode::MinSI, x, y);
      if (range(x).low < 0 && range(y).low < 0) break;
      return opaque(code, x, y, {0, range(range(x).low < 0 ? y : x).high});
    case OpCode::MaxUI:
      if (natural) return extreme(OpCode::MaxSI, x, y);
      break;
    case OpCode::DivSI:
    case OpCode::DivUI:
    case OpCode::FloorDivSI:
      if (by_constant) return quotient(x, y.constant);
      if (const auto trips = y.is_constant() ? std::nullopt : trips_in(x, y); trips && range(*trips).low >= 0)
        return *trips;
      break;
    case OpCode::RemSI:
    case OpCode::RemUI:
      if (by_constant) return remainder(x, y.constant);
      if (is_positive_constant && code == OpCode::RemUI) return opaque(code, x, y, {0, y.constant - 1});
      break;
    case OpCode::AndI:
      if (by_constant && std::has_single_bit(static_cast<uint64_t>(y.constant) + 1))
        return remainder(x, y.constant + 1);
      if (is_positive_constant) return opaque(code, x, y, {0, y.constant});
      break;
    case OpCode::XorI:
      if (y == Linear(1) && lies_in(range(x), {0, 1})) return add(y, x, -1);
      break;
    case OpCode::ShlI:
      if (power != 0 &&
          (y.constant <= kLongestScaling || lies_in(range(x) * Range{power, power}, range_of(Element::I32))))
        return add({}, x, power);
      return opaque(code, x, y, {});
    case OpCode::ShrSI:
    case OpCode::ShrUI:
      if (natural && power != 0) return quotient(x, power);
      break;
    default: break;
  }
  return opaque(code, x, y, natural ? kNatural : Range{});
}

Linear Scalars::cast(const Op& op, int loop) {
  const Element from = function_.type_of(op.operands[0]).element;
  const Element to = function_.type_of(op.results[0]).element;
  const Linear& x = of(op.operands[0]);
  const bool zero_extends = op.code() == OpCode::CastUnsigned;
  if (x.is_constant())
    if (const Word value = evaluate_cast(op.code(), from, to, x.constant); is_moderate(value))
      return Linear(value);
  if (from == Element::I1) return zero_extends ? x : unknown(range_of(to), loop);
  const bool natural = range(x).low >= 0;
  const bool widens = size_of(to) >= size_of(from) && to != Element::I1;
  if (widens && !is_unsigned(to) && (natural || !zero_extends)) return x;
  if (lies_in(range(x), range_of(to)) && (natural || (!zero_extends && !is_unsigned(to)))) return x;
  // C++ counts with unsigned words, whose sums are taken not to overflow like any others.
  const auto is_word = [&](const Linear::Term& term) {
    return lies_in(symbols_[term.symbol].range, {0, UINT32_MAX});
  };
  if (natural && size_of(to) == 4 && x.constant <= INT32_MAX &&
      std::ranges::all_of(
          x.terms, [&](const Linear::Term& term) { return is_word(term) && term.factor <= INT32_MAX; }))
    return x;
  if (!zero_extends || size_of(to) <= size_of(from)) return unknown(range_of(to), loop);

  // An unsigned offset is some words of unknown sign, plus counters. Since the sum does not wrap, the
  // counters move it as far as they would move a signed one.
  const Range words = range_of(from);
  Linear signless;
  for (const Linear::Term& term : x.terms)
    if (symbols_[term.symbol].range.low <= words.low && term.factor > 0) signless.terms.push_back(term);
  const Linear counted = add(x, signless, -1);
  const Linear bits(8 * size_of(from));
  if (size_of(from) < 4 || signless.is_constant() || counted == Linear() || range(counted).low < 0)
    return opaque(op.code(), x, bits, {0, words.high - words.low});
  return add(opaque(OpCode::Cast, signless, bits, {}), counted);
}

Linear Scalars::select(Value test, Value chosen, Value other, int loop) {
  const Linear& condition = of(test);
  const Linear& x = of(chosen);
  const Linear& y = of(other);
  if (condition.is_constant()) return condition.constant != 0 ? x : y;
  if (const auto found = comparisons_.find(test); found != comparisons_.end()) {
    const auto predicate = static_cast<Predicate>(found->second->immediates[0]);
    const Linear& left = of(found->second->operands[0]);
    const Linear& right = of(found->second->operands[1]);
    if (predicate > Predicate::Ne && ((left == x && right == y) || (left == y && right == x))) {
      const bool least = evaluate_predicate(predicate, 0, 1) == (left == x);
      if (predicate >= Predicate::Ult) return wide_binary(least ? OpCode::MinUI : OpCode::MaxUI, x, y);
      return extreme(least ? OpCode::MinSI : OpCode::MaxSI, x, y);
    }
  }
  // Two selects on one condition then agree.
  if (const Linear gap = add(x, y, -1); gap.is_constant() && lies_in(range(condition), {0, 1}))
    return add(y, condition, gap.constant);
  return unknown(range(x).hull(range(y)), loop);
}

void Scalars::evaluate(const Op& op, int loop) {
  for (const Value result : op.results) {
    const Type& type = function_.type_of(result);
    if (!type.is_integer()) continue;
    const OpCode code = op.code();
    if (code == OpCode::Constant && is_moderate(op.immediates[0])) {
      set(result, Linear(op.immediates[0]));
    } else if (code == OpCode::Constant && op.immediates[0] > 0) {
      set(result, unknown({kUnbounded, kUnbounded}, 0));
    } else if (code <= OpCode::ShrUI) {
      set(result, binary(code, type.element, of(op.operands[0]), of(op.operands[1])));
    } else if ((code == OpCode::Cast || code == OpCode::CastUnsigned) &&
               function_.type_of(op.operands[0]).is_integer()) {
      set(result, cast(op, loop));
    } else if (code == OpCode::Select) {
      set(result, select(op.operands[0], op.operands[1], op.operands[2], loop));
    } else if (code >= OpCode::BlockIndex && code <= OpCode::SubblockCount) {
      const int64_t least = code == OpCode::BlockCount || code == OpCode::SubblockCount ? 1 : 0;
      const int64_t most =
          code >= OpCode::SubblockIndex ? least + stated_vector_cores(function_) - 1 : kMostBlocks;
      set(result, opaque(code, {}, {}, {least, most}));
    } else {
      if (code == OpCode::CmpI) comparisons_[result] = &op;
      set(result, unknown(range_of(type.element), loop));
    }
  }
}

}  // namespace ptolab
