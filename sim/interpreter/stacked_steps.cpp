// Loads and stores whose window is a stack of lines: bands of boxes, or columns in several dimensions.
#include "sim/interpreter/interpreter.h"

namespace ptolab {
namespace {

using Sides = FiveSides<GlobalRef::Dimension>;

Shape<int64_t> matrix_of(const WindowForm& form, const FiveSides<int64_t>& sizes) {
  return form.matrix(sizes, [](int64_t x, int64_t y) { return std::min<int64_t>(x * y, INT32_MAX); });
}

/// A matrix of scales stands for as many boxes, one after the other.
Sides in_boxes(GlobalLayout walk, Shape<int64_t> matrix) {
  if (walk == GlobalLayout::MxB) std::swap(matrix.rows, matrix.cols);
  const int64_t boxes = ceil_div(matrix.cols, kScaleBoxCols);
  return {{{},
           {ceil_div(matrix.rows, kGlobalBoxRows), boxes * kGlobalBoxRows * kScaleBoxCols},
           {boxes},
           {kGlobalBoxRows},
           {kScaleBoxCols}}};
}

bool is_matrix_of_scales(const OpTraits& traits) {
  return traits.window.has_scales() && traits.tile.window()->type->shape.size() == 2;
}

}  // namespace

Shape<int64_t> Interpreter::stacked_shape(const DecodedOp& decoded) {
  const Window& part = window(decoded.traits.tile.window()->value);
  if (is_matrix_of_scales(decoded.traits)) return {part.global.rows, part.global.cols};
  FiveSides<int64_t> sizes;
  std::ranges::transform(part.sides, sizes.begin(), &GlobalRef::Dimension::size);
  return matrix_of(decoded.traits.window, sizes);
}

// The library never reads the strides within a band, so neither does this.
Shape<int64_t> Interpreter::place_stack(const DecodedOp& decoded, Shape<int64_t> shape, GlobalRef& global) {
  const WindowForm& form = decoded.traits.window;
  const Window& part = window(decoded.traits.tile.window()->value);
  const bool is_matrix = is_matrix_of_scales(decoded.traits);
  const Sides sides = is_matrix ? in_boxes(form.walk, stacked_shape(decoded)) : part.sides;
  if (form.walk == GlobalLayout::DN) {
    global.rows = shape.cols;
    global.cols = shape.rows;
    global.col_stride = sides[3].stride;
    global.row_dimensions = {sides[4], sides[2], sides[1], sides[0]};
    global.row_rank = 4;
  } else {
    if (form.walk == GlobalLayout::MxB) std::swap(shape.rows, shape.cols);
    const int64_t height = sides[3].size;
    const int64_t width = sides[4].size;
    const int64_t band = form.has_scales() ? ceil_div(shape.cols, width) * height : shape.rows;
    global.rows = band * (form.has_scales() ? ceil_div(shape.rows, height) : ceil_div(shape.cols, width));
    global.cols = width;
    global.col_stride = size_of(global.element);
    global.row_dimensions = {{{band, width * global.col_stride}, sides[1], sides[0]}};
    global.row_rank = 3;
  }
  return is_matrix ? part.room : matrix_of(form, part.inside);
}

}  // namespace ptolab
