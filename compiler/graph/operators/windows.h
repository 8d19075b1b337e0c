// What convolutions, pools, Pad and Resize share: the geometry of windows, and views and padding in memory.
#pragma once

#include <functional>

#include "compiler/graph/memory_order.h"
#include "compiler/graph/operators/operator.h"

namespace ptolab::graphs {

/// How a window slides along one axis.
struct WindowAxis {
  int64_t length = 0;  ///< Of the input.
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  ///< The padding, as the node states it.
  int64_t after = 0;
  int64_t places = 0;  ///< The length of the result.

  int64_t reach() const { return (taps - 1) * dilation + 1; }
};
using WindowAxes = std::vector<WindowAxis>;

/// The length of an axis that the operator cannot leave symbolic.
int64_t fixed_length(Term x, int axis);
/// An attribute with `count` numbers from `least` on, which are all `least` if it is absent.
std::vector<int64_t> window_attribute(const Call& call, const std::string& name, size_t count, int64_t least);
std::string auto_pad_of(const Call& call, const std::vector<int64_t>& pads);
/// From the attributes that convolutions and pools have in common. `x` is [batch, channels, image...].
WindowAxes window_axes(const Call& call, Term x, const std::vector<int64_t>& taps);

/// A constant with these values in its flat order.
Term table(TensorBuilder& builder, TensorType type, const std::vector<double>& values);
/// With so many places of the scalar `fill` before and after each axis.
Term padded(Term x, const Extents& before, const Extents& after, Term fill);

/// A view [batch, channels, places..., taps...] of `x` with its padding. What it looks at lies in memory with
/// its channels second, or last.
Term windows_of(Term x, const WindowAxes& axes, Term fill, bool channels_last);

/// Joins by `op`, on the vector unit, what `term` makes of each tap of a window. `term` is given a function
/// that takes the tap out of any tensor whose last axes are the taps. The result is [batch, channels,
/// places...].
using TapPicker = std::function<Term(Term)>;
Term join_taps(MapOp op, Term x, const WindowAxes& axes, Term fill,
               const std::function<Term(Term, const TapPicker&)>& term);

/// Conv, ConvInteger and ConvTranspose.
Results convolved(const Call& call);
Results convolved_integers(const Call& call);
Results convolved_transposed(const Call& call);

}  // namespace ptolab::graphs
