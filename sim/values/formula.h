// The scalar functions behind elementwise, broadcasting and reducing ops.
#pragma once

#include <cmath>

#include "compiler/ir/scalar_op.h"
#include "compiler/ir/tile_op.h"

namespace ptolab {

/// `y` is unused by unary formulas. A NaN wins a maximum or minimum.
template <class Real>
  requires std::is_floating_point_v<Real>
Real apply(Formula formula, Real x, Real y) {
  switch (formula) {
    case Formula::Add: return x + y;
    case Formula::Sub: return x - y;
    case Formula::Axpy:
    case Formula::Mul: return x * y;
    case Formula::Div: return x / y;
    case Formula::Max: return std::isnan(y) ? y : std::max(x, y);
    case Formula::Min: return std::isnan(y) ? y : std::min(x, y);
    case Formula::ExpOfDifference: return std::exp(x - y);
    case Formula::LeakyRelu: return x > 0 ? x : x * y;
    case Formula::Abs: return std::abs(x);
    case Formula::Neg: return -x;
    case Formula::Relu: return std::max<Real>(x, 0);
    case Formula::Exp: return std::exp(x);
    case Formula::Log: return std::log(x);
    case Formula::Sqrt: return std::sqrt(x);
    case Formula::Rsqrt: return static_cast<Real>(1 / std::sqrt(static_cast<double>(x)));
    case Formula::Recip: return 1 / x;
    default: return x;
  }
}

/// Wraps on overflow; division by zero gives 0.
inline int64_t apply(Formula formula, int64_t x, int64_t y) {
  const auto integer = [](OpCode code, int64_t a, int64_t b) {
    return evaluate_integer(code, Element::I64, a, b).value_or(0);
  };
  switch (formula) {
    case Formula::Add: return integer(OpCode::AddI, x, y);
    case Formula::Sub: return integer(OpCode::SubI, x, y);
    case Formula::Mul: return integer(OpCode::MulI, x, y);
    case Formula::Div: return integer(OpCode::DivSI, x, y);
    case Formula::Max: return std::max(x, y);
    case Formula::Min: return std::min(x, y);
    case Formula::And: return x & y;
    case Formula::Or: return x | y;
    case Formula::Abs: return x < 0 ? integer(OpCode::SubI, 0, x) : x;
    case Formula::Neg: return integer(OpCode::SubI, 0, x);
    case Formula::Relu: return std::max<int64_t>(x, 0);
    case Formula::Recip: return integer(OpCode::DivSI, 1, x);
    case Formula::Not: return ~x;
    default: return x;
  }
}

template <class T>
bool holds(Comparison comparison, T x, T y) {
  switch (comparison) {
    case Comparison::Eq: return x == y;
    case Comparison::Ne: return x != y;
    case Comparison::Lt: return x < y;
    case Comparison::Le: return x <= y;
    case Comparison::Gt: return x > y;
    case Comparison::Ge: break;
  }
  return x >= y;
}

}  // namespace ptolab
