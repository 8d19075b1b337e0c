#pragma once

#include <array>

#include "compiler/ir/op_table.h"

namespace ptolab {

template <class Number>
struct Shape {
  Number rows{};
  Number cols{};
  bool operator==(const Shape&) const = default;
};

/// The shapes of a tile op's operands. `Number` is an integer at run time and a formula in the compiler.
template <class Number>
struct OperandShapes {
  Shape<Number> destination;
  std::array<Shape<Number>, 3> sources;
  Shape<Number> window;
};

/// The facts about an op's types that decide what it touches.
struct TouchRule {
  Form form = Form::None;
  Shape<int> destination_capacity;
  Shape<int> source_capacity;  ///< Of the first source.
  bool within_ub = false;
  /// A column tile meets a row window, or the reverse, so the window counts as transposed.
  bool window_flipped = false;
};

/// Turns the valid shapes of a tile op's operands into the shapes that it reads and writes.
template <class Number, class Min>
void narrow_to_touched(const TouchRule& rule, OperandShapes<Number>& shapes, Min&& min) {
  using S = Shape<Number>;
  const Number one(1);
  const auto smaller = [&](const S& x, const S& y) { return S{min(x.rows, y.rows), min(x.cols, y.cols)}; };
  const auto whole = [](Shape<int> size) { return S{Number(size.rows), Number(size.cols)}; };
  S& d = shapes.destination;
  auto& [a, b, c] = shapes.sources;
  switch (rule.form) {
    case Form::Load: shapes.window = d = smaller(d, shapes.window); break;
    case Form::Store: shapes.window = a = smaller(a, shapes.window); break;
    case Form::Move: a = d = rule.within_ub ? smaller(a, d) : d; break;
    case Form::Extract:
    case Form::Convert:
    case Form::Elementwise: a = b = d; break;
    case Form::Insert: d = a; break;
    case Form::RowBroadcast:
      a = d;
      b.rows = d.rows;
      break;
    case Form::ColBroadcast:
      a = d;
      b = {one, d.cols};
      break;
    case Form::RowExpand: a = {d.rows, one}; break;
    case Form::ColExpand: a = {one, d.cols}; break;
    case Form::RowReduce: d = {a.rows, one}; break;
    case Form::ColReduce: d = {one, a.cols}; break;
    case Form::Matmul:
    case Form::MatmulAccumulate:
    case Form::MatmulBias:
      b.rows = a.cols;
      d = {a.rows, b.cols};
      c = {rule.form == Form::MatmulBias ? one : a.rows, b.cols};
      break;
    case Form::Gather:
      a = whole(rule.source_capacity);
      b = d;
      break;
    case Form::Transpose: d = {a.cols, a.rows}; break;
    case Form::FillPad: d = whole(rule.destination_capacity); break;
    case Form::Concat: a.rows = b.rows = d.rows; break;
    case Form::Iota: d.rows = min(d.rows, one); break;
    case Form::Compare:
      b = a;
      d.rows = a.rows;
      break;
    case Form::Select:
      a.rows = d.rows;
      b = c = d;
      break;
    case Form::GetElement:
    case Form::SetElement: a = d = {one, one}; break;
    case Form::None:
    case Form::Fill:
    case Form::Print: break;
  }
}

struct Op;
struct Function;
TouchRule touch_rule_of(const Op& op, const Function& function);

}  // namespace ptolab
