// Quantising, dequantising, and products of quantised tensors.
#include <algorithm>
#include <cmath>

#include "compiler/graph/operators/windows.h"

namespace ptolab::graphs {
namespace {

using enum MapOp;

bool is_all_zeros(Term x) {
  constexpr int64_t kMostRead = 1 << 20;
  const std::optional<ConstantView>& view = x.constant_view();
  return view && product_of(x.shape()).evaluate({}) <= kMostRead &&
         std::ranges::all_of(view->words(), [](Word word) { return word == 0; });
}

/// A scale or zero point in a shape that broadcasts to `x`: one for all, for each place along an axis, or for
/// each block along it.
Term quantisation_parameter(const Call& call, size_t index, Term x) {
  const Term parameter = call.input(index);
  if (product_of(parameter.shape()) == 1) return reshape(parameter, {});
  const int axis = normal_axis(call.integer("axis", 1), x.rank());
  const Extent length = x.shape()[axis];
  const int64_t block = call.integer("block_size", 0);
  if (block < 0) fail("its block_size must not be negative, but is {}", block);
  if (block > 0 && !length.constant()) fail_over({length}, "an axis in blocks must have a fixed length");
  Extents wanted = block > 0 ? x.shape() : Extents{length};
  if (block > 0) wanted[axis] = length == 0 ? 0 : (length.evaluate({}) - 1) / block + 1;
  if (parameter.shape() != wanted)
    fail_unequal(wanted, parameter.shape(),
                 fmt::format("its input '{}' must have one element or the shape {}, but has {}",
                             call.node.inputs[index], to_string(wanted), to_string(parameter.shape())));
  if (block == 0) return reindex(parameter, x.shape(), {{axis}});
  std::vector<AxisSource> sources = same_axes(x.rank());
  for (int later = axis + 1; later < x.rank(); ++later) ++sources[later].axis;
  Extents apart = wanted;
  apart.insert(apart.begin() + axis + 1, block);
  wanted[axis] = wanted[axis] * block;
  return slice(reshape(reindex(parameter, apart, sources), wanted), axis, 0, length);
}

void require_quantised(Element element, std::string_view what, int most_bytes) {
  if (is_float(element) || element == Element::I1 || size_of(element) > most_bytes)
    fail("its {} must hold integers of at most {} bits, but holds {}", what, 8 * most_bytes,
         kElementNames[element]);
}

/// Rounds `steps`, which is in f32, adds the zero point and saturates.
Term quantised(Term steps, Term zero_point, Element to) {
  Term whole = map(Round, {steps});
  if (!is_all_zeros(zero_point)) whole = whole + cast(zero_point, Element::F32);
  const auto end = [&](double side) { return like(whole, static_cast<double>(saturate_to(to, side))); };
  const Term low = end(-INFINITY);
  const Term capped = map(Min, {whole, end(INFINITY)});
  // As in onnxruntime, a NaN gives the lowest value; its quantiser relies on that for masks. A cast makes it
  // 0.
  return cast(is_unsigned(to) ? map(Max, {capped, low}) : map(IfLess, {low, capped, capped, low}), to);
}

Element stated_element(const Call& call, const std::string& attribute, Element fallback) {
  const int64_t stated = call.integer(attribute, 0);
  return stated == 0 ? fallback : element_of_onnx_type(stated, "its " + attribute);
}

Results quantise_linear(const Call& call) {
  const Term x = call.number_input(0);
  const Element to =
      stated_element(call, "output_dtype", call.has(2) ? call.input(2).element() : Element::U8);
  require_quantised(to, "result", 2);
  if (call.has(2) && call.input(2).element() != to) fail("its zero point must have the type of its result");
  const Element precision = stated_element(call, "precision", call.float_input(1).element());
  if (!is_float(precision)) fail("its precision must be a type of floats");
  const Term steps = cast(x, precision) / cast(quantisation_parameter(call, 1, x), precision);
  const Term zero_point = call.has(2) ? quantisation_parameter(call, 2, x) : call.builder.number(to, 0);
  return {quantised(cast(steps, Element::F32), zero_point, to)};
}

Results dequantise_linear(const Call& call) {
  const Term x = call.input(0);
  require_quantised(x.element(), "input", 4);
  const Element to = stated_element(call, "output_dtype", call.float_input(1).element());
  if (!is_float(to)) fail("its output_dtype must be a type of floats");
  Term steps = cast(x, Element::F32);
  if (call.has(2)) {
    if (call.input(2).element() != x.element()) fail("its zero point must have the type of its input");
    const Term zero_point = quantisation_parameter(call, 2, x);
    if (!is_all_zeros(call.input(2))) steps = steps - cast(zero_point, Element::F32);
  }
  return {cast(steps * cast(quantisation_parameter(call, 1, x), Element::F32), to)};
}

Results quantise_dynamically(const Call& call) {
  const Term x = cast(call.float_input(0), Element::F32);
  const auto bound = [&](MapOp op) {
    return map(op, {reshape(reduce_on_all_cores(op, x, axis_range(0, x.rank())), {}), like(x, 0)});
  };
  const Term low = bound(Min);
  const Term high = bound(Max);
  // As in onnxruntime, a tensor of zeros gets the scale 1.
  const Term scale = map(IfEqual, {low, high, like(x, 1), (high - low) / like(x, UINT8_MAX)});
  const Term zero_point =
      quantised(map(Neg, {low}) / scale, call.builder.number(Element::U8, 0), Element::U8);
  return {quantised(x / scale, zero_point, Element::U8), scale, zero_point};
}

/// One value for all, or for each row of the left factor or each column of the right one.
Term product_parameter(const Call& call, size_t index, Term factor, bool is_left) {
  const Term parameter = call.input(index);
  if (product_of(parameter.shape()) == 1) return reshape(parameter, {});
  Extents shape = factor.shape();
  shape[factor.rank() - (is_left ? 1 : 2)] = 1;
  return broadcast(
      is_left && parameter.rank() == 1 ? reshape(parameter, {parameter.shape()[0], 1}) : parameter, shape);
}

/// A factor in the int8 that the cube core multiplies, seen as int32, and the zero point that goes with that.
struct SignedFactor {
  SignedFactor(const Call& call, size_t index)
      : values(call.input(index)), zero_point(call.builder.number(Element::I32, 0)) {
    const Element element = values.element();
    const bool is_left = index == 0;
    const size_t zero_index = index + 2;
    require_quantised(element, "factor", 1);
    if (values.rank() == 0) fail("it cannot multiply scalars");
    if (const Extent length = values.shape()[0]; values.rank() == 1)
      values = reshape(values, is_left ? Extents{1, length} : Extents{length, 1});
    if (call.has(zero_index)) {
      if (call.input(zero_index).element() != element) fail("a zero point must have the type of its factor");
      zero_point = cast(product_parameter(call, zero_index, values, is_left), Element::I32);
    }
    if (element == Element::U8) {
      values = cast(cast(values, Element::F16) + -128.0, Element::I8);
      zero_point = zero_point + -128.0;
    }
    values = cast(values, Element::I32);
  }

  Term values, zero_point;
};

/// The sum over k of (a - p)(b - q) is that of a b, less p times that of b, less q times that of (a - p).
Term product_less_zero_points(const SignedFactor& a, const SignedFactor& b) {
  Term product = matmul(a.values, b.values);
  if (!is_all_zeros(a.zero_point))
    product = product - a.zero_point * reduce(Add, b.values, {b.values.rank() - 2});
  if (!is_all_zeros(b.zero_point))
    product = product - b.zero_point * reduce(Add, a.values - a.zero_point, {a.values.rank() - 1});
  return product;
}

Results without_added_axes(const Call& call, Term product) {
  std::vector<int> added;
  if (call.input(0).rank() == 1) added.push_back(product.rank() - 2);
  if (call.input(1).rank() == 1) added.push_back(product.rank() - 1);
  return {squeeze(product, added)};
}

Results integer_product(const Call& call) {
  const SignedFactor a(call, 0);
  return without_added_axes(call, product_less_zero_points(a, SignedFactor(call, 1)));
}

/// The call of a QLinear operator as its integer one sees it: two factors, and their zero points.
Call without_scales(const Call& call) {
  Call plain = call;
  plain.inputs = {call.input(0), call.input(3), call.input(2), call.input(5)};
  return plain;
}

Term single_value(const Call& call, size_t index) {
  if (product_of(call.input(index).shape()) != 1)
    fail("its input '{}' must have one element, but has the shape {}", call.node.inputs[index],
         to_string(call.input(index).shape()));
  return reshape(call.input(index), {});
}

Term requantised(const Call& call, Term sums, Term left_scale, Term right_scale) {
  for (const size_t index : {1, 4, 6}) call.float_input(index);
  const Term zero_point = single_value(call, 7);
  require_quantised(zero_point.element(), "result", 1);
  const auto wide = [](Term x) { return cast(x, Element::F32); };
  const Term factor = wide(left_scale) * wide(right_scale) / wide(single_value(call, 6));
  return quantised(wide(sums) * factor, zero_point, zero_point.element());
}

Results scaled_product(const Call& call) {
  const Call plain = without_scales(call);
  const SignedFactor a(plain, 0), b(plain, 1);
  const Term sums = product_less_zero_points(a, b);
  const Term left_scale = product_parameter(call, 1, a.values, true);
  return without_added_axes(plain,
                            requantised(call, sums, left_scale, product_parameter(call, 4, b.values, false)));
}

Results scaled_convolution(const Call& call) {
  Term sums = convolved_integers(without_scales(call))[0];
  const auto by_filter = [&](size_t index) {
    const Term values = call.input(index);
    if (product_of(values.shape()) == 1) return reshape(values, {});
    if (values.shape() != Extents{sums.shape()[1]})
      fail("its input '{}' must have one element for each filter, but has the shape {}",
           call.node.inputs[index], to_string(values.shape()));
    return reindex(values, sums.shape(), {{1}});
  };
  if (call.has(8)) sums = sums + by_filter(8);
  const Term left_scale = single_value(call, 1);
  return {requantised(call, sums, left_scale, by_filter(4))};
}

constexpr Operator kQuantising[] = {
    // `saturate` only concerns 8-bit floats, which are refused.
    {"QuantizeLinear", 3, "axis block_size output_dtype precision saturate", quantise_linear},
    {"DequantizeLinear", 3, "axis block_size output_dtype", dequantise_linear},
    {"DynamicQuantizeLinear", 1, "", quantise_dynamically},
    {"MatMulInteger", 4, "", integer_product},
    {"QLinearMatMul", 8, "", scaled_product},
    {"QLinearConv", 9, "auto_pad dilations group kernel_shape pads strides", scaled_convolution},
};

}  // namespace

std::span<const Operator> quantising_operators() { return kQuantising; }

}  // namespace ptolab::graphs
