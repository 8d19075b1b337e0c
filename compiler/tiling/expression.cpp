#include "compiler/tiling/expression.h"

#include <fmt/core.h>

#include "compiler/ir/scalar_op.h"

namespace ptolab::graphs {
namespace {

Expression binary(std::string_view name, const Expression& a, const Expression& b) {
  const std::optional<int64_t> x = a.constant();
  const std::optional<int64_t> y = b.constant();
  if (x && y) return evaluate_integer(op_named(name).code, Element::Index, *x, *y).value_or(0);
  return Expression::of("i", fmt::format("{} $0, $1 : index", name), {a, b});
}

}  // namespace

Expression::Expression(int64_t value) : Expression(Node{.constant = value}) {}

Expression Expression::named(std::string name, size_t depth) {
  return Expression(Node{.depth = depth, .name = std::move(name)});
}

Expression Expression::of(std::string hint, std::string pattern, std::vector<Expression> operands) {
  size_t depth = 0;
  for (const Expression& operand : operands) depth = std::max(depth, operand.node().depth);
  return Expression(Node{{}, std::move(hint), std::move(pattern), std::move(operands), depth});
}

Expression operator+(const Expression& a, const Expression& b) {
  return a.is(0) ? b : b.is(0) ? a : binary("arith.addi", a, b);
}
Expression operator-(const Expression& a, const Expression& b) {
  return b.is(0) ? a : binary("arith.subi", a, b);
}

Expression operator*(const Expression& a, const Expression& b) {
  return a.is(0) || b.is(1) ? a : b.is(0) || a.is(1) ? b : binary("arith.muli", a, b);
}

Expression operator/(const Expression& a, const Expression& b) {
  return a.is(0) || b.is(1) ? a : binary("arith.divsi", a, b);
}
Expression operator%(const Expression& a, const Expression& b) {
  return a.is(0) || b.is(1) ? 0 : binary("arith.remsi", a, b);
}
Expression ceil_div(const Expression& a, const Expression& b) {
  return b.is(1) ? a : binary("arith.ceildivsi", a, b);
}
Expression smaller(const Expression& a, const Expression& b) { return binary("arith.minsi", a, b); }
Expression larger(const Expression& a, const Expression& b) { return binary("arith.maxsi", a, b); }

Expression compare(std::string_view predicate, const Expression& a, const Expression& b,
                   std::string_view type) {
  return Expression::of("test", fmt::format("arith.cmpi {}, $0, $1 : {}", predicate, type), {a, b});
}

Expression select(const Expression& condition, const Expression& a, const Expression& b,
                  std::string_view type) {
  return Expression::of("pick", fmt::format("arith.select $0, $1, $2 : {}", type), {condition, a, b});
}

Expression convert(std::string_view op, const Expression& value, std::string_view from, std::string_view to) {
  return Expression::of(std::string(to), fmt::format("{} $0 : {} to {}", op, from, to), {value});
}

}  // namespace ptolab::graphs
