#include "compiler/analysis/scalars.h"

#include <algorithm>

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

}  // namespace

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

Linear Scalars::unknown(Range range, int loop) {
  Linear form;
  form.terms = {{static_cast<int>(symbols_.size()), 1}};
  symbols_.push_back({range, loop});
  return form;
}

Linear Scalars::opaque(OpCode code, const Linear& x, const Linear& y, Range range) {
  const auto [entry, added] = opaque_.try_emplace({code, x, y});
  if (added) entry->second = unknown(range, std::max(loop_of(x), loop_of(y)));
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
  if (size_of(element) < 4) return opaque(code, x, y, {});
  const bool natural = range(x).low >= 0 && range(y).low >= 0;
  const bool by_constant = natural && y.is_constant() && y.constant > 0;
  switch (code) {
    case OpCode::AddI: return add(x, y);
    case OpCode::SubI: return add(x, y, -1);
    case OpCode::MulI: return multiply(x, y);
    case OpCode::MinSI:
    case OpCode::MaxSI: return extreme(code, x, y);
    case OpCode::MinUI: return natural ? extreme(OpCode::MinSI, x, y) : opaque(code, x, y, {});
    case OpCode::DivSI:
    case OpCode::DivUI:
    case OpCode::FloorDivSI:
      if (by_constant) return quotient(x, y.constant);
      break;
    case OpCode::RemSI:
    case OpCode::RemUI:
      if (by_constant) return remainder(x, y.constant);
      break;
    case OpCode::AndI:
      if (by_constant && std::has_single_bit(static_cast<uint64_t>(y.constant) + 1))
        return remainder(x, y.constant + 1);
      break;
    case OpCode::ShlI: return opaque(code, x, y, {});
    default: break;
  }
  return opaque(code, x, y, natural ? kNatural : Range{});
}

void Scalars::evaluate(const Op& op, int loop) {
  for (const Value result : op.results) {
    const Type& type = function_.type_of(result);
    if (!type.is_integer()) continue;
    const OpCode code = op.code();
    const auto keeps_value = [&] {
      const Type& from = function_.type_of(op.operands[0]);
      if (!from.is_integer() || from.element == Element::I1) return false;
      const auto [low, high] = range(of(op.operands[0]));
      const bool same_sign = code == OpCode::Cast && !is_unsigned(type.element);
      return (size_of(type.element) >= size_of(from.element) && same_sign) ||
             (low >= 0 && wrap_to(type.element, high) == high &&
              high < int64_t{1} << (8 * size_of(type.element) - 2));
    };
    if (code == OpCode::Constant && is_moderate(op.immediates[0])) {
      set(result, Linear(op.immediates[0]));
    } else if (code <= OpCode::ShrUI) {
      set(result, binary(code, type.element, of(op.operands[0]), of(op.operands[1])));
    } else if ((code == OpCode::Cast || code == OpCode::CastUnsigned) && keeps_value()) {
      set(result, of(op.operands[0]));
    } else if (code == OpCode::Select) {
      set(result, unknown(range(of(op.operands[1])).hull(range(of(op.operands[2]))), loop));
    } else if (code >= OpCode::BlockIndex && code <= OpCode::SubblockCount) {
      const int64_t least = code == OpCode::BlockCount || code == OpCode::SubblockCount ? 1 : 0;
      set(result, opaque(code, {}, {}, {least, code >= OpCode::SubblockIndex ? least + 1 : kUnbounded}));
    } else {
      set(result, unknown({}, loop));
    }
  }
}

}  // namespace ptolab
