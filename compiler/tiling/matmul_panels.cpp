#include "compiler/tiling/matmul_panels.h"

#include <utility>

#include "compiler/ir/ops/transfer_limits.h"
#include "compiler/tiling/cube_tiles.h"
#include "support/arithmetic.h"

namespace ptolab::graphs {

TileSize PanelLoader::panel_size(bool is_a, int64_t depth) const {
  return is_a ? TileSize{choices_.m, depth} : TileSize{depth, choices_.n};
}

Operand PanelLoader::allocate_panel(const ProductPiece& piece, bool is_a, int64_t capacity,
                                    const Index& depth, bool transposed) {
  const auto [rows, cols] = panel_size(is_a, capacity);
  return cube_tile(out_, is_a ? "a_panel" : "b_panel", transposed ? kTransposedPanel : kPanel,
                   out_.element_of(product_.a.buffer), {rows, cols},
                   {is_a ? piece.rows : depth, is_a ? depth : piece.cols});
}

Panels PanelLoader::load_panels(const ProductPiece& piece, const Index& k) {
  if (!product_.unfolding) {
    const Index depth = TiledAxis{out_.extent(product_.depth), choices_.panel}.size_at(k);
    return {load_panel(piece, true, k, depth), load_panel(piece, false, k, depth), depth};
  }
  const Unfolding& unfolding = *product_.unfolding;
  const int64_t stepped = round_up(unfolding.run, choices_.panel);
  const Index run = k / stepped;
  const Index within = stepped == choices_.panel ? 0 : k % stepped;
  const Index depth = TiledAxis{unfolding.run, choices_.panel}.size_at(within);
  return {
      unfold_panel(piece, unfolding, folded_offset(unfolding.runs, run), {unfolding.run, 1, within, depth}),
      load_panel(piece, false, run * unfolding.run + within, depth), depth};
}

Index PanelLoader::folded_offset(const FoldedAxes& axes, Index number) {
  Index offset;
  for (size_t axis = axes.lengths.size(); axis-- > 0;) {
    const Index length = out_.extent(axes.lengths[axis]);
    offset = offset + (axis == 0 ? number : number % length) * out_.extent(axes.strides[axis]);
    if (axis > 0) number = number / length;
  }
  return offset;
}

/// One load for each line of the image that the tile's rows touch. The rows of a load may overlap in GM.
Operand PanelLoader::unfold_panel(const ProductPiece& piece, const Unfolding& unfolding,
                                  const Index& run_offset, const WindowSide& inner) {
  const int64_t capacity = round_up(choices_.panel, choices_.slice);
  const Operand panel = allocate_panel(piece, true, capacity, inner.size, false);
  const Index start = out_.batch_offset(product_.a, piece.origin) + run_offset;
  const Index line = out_.extent(unfolding.line);
  const Index stride = line.is(1) ? inner.length : out_.extent(product_.a.strides[kernel_.row()]);
  const Index& top = piece.origin[kernel_.row()];
  if (unfolding.lines.lengths.empty()) {
    load({out_.pointer(product_.a.buffer, false, start), {line, stride, top, piece.rows}, inner}, panel);
    return panel;
  }
  const Index bottom = top + piece.rows;
  const int64_t most = std::min(line.constant().value_or(choices_.m), choices_.m);
  out_.loop("line", top / line, ceil_div(bottom, line), 1, [&](const Index& number) {
    const Index first = larger(number * line, top);
    const Index rows = smaller(smaller(number * line + line, bottom) - first, most);
    const Operand from =
        out_.pointer(product_.a.buffer, false, start + folded_offset(unfolding.lines, number));
    load({from, {line, stride, first - number * line, rows}, inner},
         out_.subview(panel, most, capacity, {first - top, 0}, {rows, inner.size}), true);
  });
  return panel;
}

Operand PanelLoader::load_panel(const ProductPiece& piece, bool is_a, const Index& k, const Index& depth) {
  const Access& access = is_a ? product_.a : product_.b;
  const Extent& step = is_a ? product_.a_step : product_.b_step;
  const size_t d = is_a ? kernel_.row() : kernel_.col();
  WindowSide inner{out_.extent(product_.depth), out_.extent(step), k, depth};
  WindowSide outer{out_.extent(kernel_.domain[d]), out_.extent(access.strides[d]), piece.origin[d],
                   is_a ? piece.rows : piece.cols};
  // A side of length 1 takes whichever stride makes the other one a legal matrix.
  if (outer.length.is(1)) outer.stride = step == 1 ? inner.length : 1;
  if (inner.length.is(1) && outer.stride.is(1)) inner.stride = outer.length;
  const bool transposed = !(is_a ? inner : outer).stride.is(1);
  const int64_t capacity = round_up(choices_.panel, choices_.slice);
  const Operand panel = allocate_panel(piece, is_a, capacity, depth, transposed);
  const PanelSource source{
      out_.pointer(access.buffer, false, out_.batch_offset(access, piece.origin)), is_a ? outer : inner,
      is_a ? inner : outer, transposed,
      (is_a ? choices_.a_bypasses_l2 : choices_.b_bypasses_l2) && out_.is_never_written(access.buffer)};
  const auto by_lines = [&] { load_by_lines(source, panel, panel_size(is_a, capacity)); };
  const int64_t most = most_l1_stride(out_.arch());
  PanelSource near = source;
  Index& stride = near.lines().stride;
  if (near.lines().size.is(1) || stride.constant().value_or(INT64_MAX) <= most) {
    load(source, panel);
  } else if (stride.constant()) {
    by_lines();
  } else {
    const Index is_near = out_.compare(Predicate::Sle, stride, most);
    // This changes no stride that is used, and shows later passes its range.
    stride = larger(smaller(stride, most), 1);
    out_.branch(is_near, [&] { load(near, panel); }, by_lines);
  }
  return panel;
}

void PanelLoader::load(const PanelSource& source, const Operand& tile, bool is_line) {
  NamedAttributes attributes;
  if (is_line) attributes.push_back({kApartAttribute});
  if (source.bypasses_l2) attributes.push_back({kBypassAttribute});
  out_.op("pto.tload", {out_.matrix_window(source.start, source.rows, source.cols, source.transposed), tile},
          attributes);
}

/// For lines that lie further apart than a load's stride can say.
void PanelLoader::load_by_lines(PanelSource source, const Operand& panel, TileSize size) {
  const bool by_column = source.transposed;
  (by_column ? size.cols : size.rows) = 1;
  WindowSide& lines = source.lines();
  out_.loop("line", 0, std::exchange(lines.size, 1), 1, [&](const Index& line) {
    lines.origin = lines.origin + line;
    const Operand part =
        out_.subview(panel, size.rows, size.cols, {by_column ? 0 : line, by_column ? line : 0},
                     {source.rows.size, source.cols.size});
    load(source, part, true);
  });
}

}  // namespace ptolab::graphs
