#include "compiler/graph/element_values.h"

#include <cmath>
#include <cstring>

namespace ptolab::graphs {
namespace {

Word rounded_word(Element element, double value) {
  return as_word(element == Element::F32 ? static_cast<float>(value) : round_to(element, value));
}

double real_result(MapOp op, double a, double b) {
  switch (op) {
    case MapOp::Neg: return -a;
    case MapOp::Abs: return std::abs(a);
    case MapOp::Exp: return std::exp(a);
    case MapOp::Log: return std::log(a);
    case MapOp::Sqrt: return std::sqrt(a);
    case MapOp::Floor: return std::floor(a);
    case MapOp::Ceil: return std::ceil(a);
    case MapOp::Round: return std::nearbyint(a);
    case MapOp::Add: return a + b;
    case MapOp::Sub: return a - b;
    case MapOp::Mul: return a * b;
    case MapOp::Div: return a / b;
    case MapOp::Max: return std::isnan(b) ? b : std::max(a, b);
    case MapOp::Min: return std::isnan(b) ? b : std::min(a, b);
    default: throw InternalError(fmt::format("floats have no {}", kMapOpNames[op]));
  }
}

bool word_is_less(Element element, Word a, Word b) {
  if (is_float(element)) return as_real(a) < as_real(b);
  return element == Element::U64 ? static_cast<uint64_t>(a) < static_cast<uint64_t>(b) : a < b;
}

/// In unsigned arithmetic, which wraps. As in NumPy, a divisor of 0 gives 0.
uint64_t integer_result(MapOp op, Element element, Word a, Word b) {
  const auto left = static_cast<uint64_t>(a);
  const auto right = static_cast<uint64_t>(b);
  switch (op) {
    case MapOp::Neg: return -left;
    case MapOp::Abs: return word_is_less(element, a, 0) ? -left : left;
    case MapOp::Add: return left + right;
    case MapOp::Sub: return left - right;
    case MapOp::Mul: return left * right;
    case MapOp::Div: return b == 0 ? 0 : element == Element::U64 ? left / right : b == -1 ? -left : a / b;
    case MapOp::Rem: return b == 0 ? 0 : element == Element::U64 ? left % right : b == -1 ? 0 : a % b;
    case MapOp::Max: return word_is_less(element, a, b) ? right : left;
    case MapOp::Min: return word_is_less(element, a, b) ? left : right;
    default: throw InternalError(fmt::format("integers have no {}", kMapOpNames[op]));
  }
}

}  // namespace

Word read_element(const std::string& bytes, Element element, int64_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data() + index * size_of(element), size_of(element));
  return element == Element::F32 ? as_word(std::bit_cast<float>(static_cast<uint32_t>(bits)))
                                 : decode(element, bits);
}

void write_element(std::string& bytes, Element element, int64_t index, Word word) {
  const uint64_t bits = element == Element::F32 ? std::bit_cast<uint32_t>(static_cast<float>(as_real(word)))
                                                : encode(element, word);
  std::memcpy(bytes.data() + index * size_of(element), &bits, size_of(element));
}

Word cast_element(Word word, Element from, Element to) {
  if (is_float(to)) return rounded_word(to, is_float(from) ? as_real(word) : static_cast<double>(word));
  if (!is_float(from)) return wrap_to(to, word);
  return to == Element::I1 ? as_real(word) != 0 : saturate_to(to, std::trunc(as_real(word)));
}

Word map_element(MapOp op, Element from, Element to, const std::array<Word, 4>& x) {
  if (op == MapOp::Copy) return x[0];
  if (op == MapOp::Cast) return cast_element(x[0], from, to);
  if (arity_of(op) == 4) {
    const bool equal = is_float(from) ? as_real(x[0]) == as_real(x[1]) : x[0] == x[1];
    const bool holds =
        (op != MapOp::IfLess && equal) || (op != MapOp::IfEqual && word_is_less(from, x[0], x[1]));
    return x[holds ? 2 : 3];
  }
  if (is_float(to)) return rounded_word(to, real_result(op, as_real(x[0]), as_real(x[1])));
  return wrap_to(to, static_cast<int64_t>(integer_result(op, to, x[0], x[1])));
}

}  // namespace ptolab::graphs
