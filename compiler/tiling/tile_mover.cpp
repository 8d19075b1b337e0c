#include "compiler/tiling/tile_mover.h"

#include "compiler/ir/scalar_op.h"
#include "compiler/ir/tile_op.h"

namespace ptolab::graphs {

SymbolicShape TileMover::outline_along(bool rows, bool cols) const {
  if (kernel_.domain[kernel_.row()] == 1) return cols ? kWhole : kSingle;
  return join(rows ? kPerRow : kSingle, cols ? kPerCol : kSingle);
}

bool TileMover::spans(Side side) const {
  return writer_.size.of(side) > 1 && kernel_.domain[dimension_of(side)] != 1;
}

TileMover::Route TileMover::route_for(const Access& access, SymbolicShape outline) const {
  const auto indexed = [&](Side side) { return spans(side) && access.is_indexed_along(dimension_of(side)); };
  const auto contiguous = [&](Side side) {
    return !spans(side) || (!indexed(side) && access.strides[dimension_of(side)] == 1);
  };
  const auto ascending = [&](Side side) {
    return !spans(side) || (!indexed(side) && is_positive(access.strides[dimension_of(side)]));
  };
  if (contiguous(outline.cols)) return ascending(outline.rows) ? Route::Direct : Route::RowByRow;
  const bool can_transpose = size_of(writer_.out.element_of(access.buffer)) <= 4;
  return can_transpose && contiguous(outline.rows) && ascending(outline.cols) ? Route::Transposed
                                                                              : Route::ByElement;
}

std::vector<Expression> TileMover::point_at(const Spot& spot) const {
  std::vector<Expression> point = origin;
  point[kernel_.row()] = point[kernel_.row()] + spot.row;
  point[kernel_.col()] = point[kernel_.col()] + spot.col;
  return point;
}

Expression TileMover::strided_offset(const StridedAccess& access, const std::vector<Expression>& point) {
  Expression offset = writer_.out.extent(access.offset);
  for (size_t d = 0; d < point.size(); ++d)
    if (!point[d].is(0)) offset = offset + point[d] * writer_.out.extent(access.strides[d]);
  return offset;
}

Expression TileMover::indexed_offset(const Access& access, const std::vector<Expression>& point) {
  TaskWriter& out = writer_.out;
  Expression offset;
  for (const IndexTerm& term : access.terms) {
    const Expression loaded = out.load_scalar(term.indices.buffer, strided_offset(term.indices, point));
    const Expression index =
        convert("arith.index_cast", loaded, kElementNames[out.element_of(term.indices.buffer)], "index");
    const Expression length = out.extent(term.length);
    const Expression forward = select(compare("slt", index, 0), index + length, index);
    const std::string ignored =
        term.ignored ? fmt::format(", {} = {} : i64", kIgnoredIndexAttribute, *term.ignored) : "";
    const Expression limited =
        Expression::of("index", fmt::format("arith.minsi $0, $1 {{{}{}}} : index", kIndexAttribute, ignored),
                       {forward, length - 1});
    offset = offset + larger(limited, 0) * out.extent(term.stride);
  }
  return offset;
}

Expression TileMover::offset_of(const Access& access, const Spot& spot) {
  const std::vector<Expression> point = point_at(spot);
  const Expression strided = strided_offset(access, point);
  return strided + indexed_offset(access, point);
}

void TileMover::transfer(const Tile& tile, const Access& access, bool stores, std::string_view attributes,
                         const Spot& spot) {
  TaskWriter& out = writer_.out;
  std::vector<Expression> point = point_at(spot);
  const Expression indexed = indexed_offset(access, point);
  // The sides that the tile spans are axes of the view, which lets the checker see their bounds.
  const auto take_side = [&](Side side) -> WindowSide {
    if (!spans(side)) return {};
    const size_t d = dimension_of(side);
    return {out.extent(kernel_.domain[d]), out.extent(access.strides[d]), std::exchange(point[d], 0),
            writer_.valid.of(side)};
  };
  const SymbolicShape outline = tile.outline();
  WindowSide rows = take_side(outline.rows);
  const WindowSide cols = take_side(outline.cols);
  if (!spans(outline.rows)) rows.stride = cols.length;
  const Typed pointer = out.pointer(access.buffer, stores, strided_offset(access, point) + indexed);
  const Tile window = VectorWriter::operand(out.window(pointer, tile.element(), rows, cols));
  const Extent pitch = spans(outline.rows) ? access.strides[dimension_of(outline.rows)] : 0;
  writer_.op(stores ? "tstore" : "tload", {stores ? tile : window}, stores ? window : tile, attributes,
             pitch);
}

Tile TileMover::load(const Access& access, bool bypasses_l2) {
  const TileForm form{outline_along(access.moves_along(kernel_.row()), access.moves_along(kernel_.col())),
                      writer_.out.element_of(access.buffer)};
  const Route route = route_for(access, form.outline);
  if (route == Route::ByElement)
    return writer_.by_element(form, [&](const Spot& spot) {
      if (!access.terms.empty()) writer_.note_scattered_read();
      return writer_.out.load_scalar(access.buffer, offset_of(access, spot));
    });
  const std::string_view attributes = bypasses_l2 ? "ptolab.l2_bypass" : "";
  const Tile tile = writer_.allocate(
      route == Route::Transposed ? TileForm{{form.outline.cols, form.outline.rows}, form.element} : form);
  if (route == Route::RowByRow)
    writer_.for_each_spot(kPerRow, [&](const Spot& spot) {
      transfer(writer_.row_of(tile, spot.row), access, false, attributes, spot);
    });
  else
    transfer(tile, access, false, attributes);
  return route == Route::Transposed ? writer_.transposed(tile) : tile;
}

void TileMover::store(const Tile& value, const Access& access, bool adds) {
  const SymbolicShape own =
      outline_along(access.moves_along(kernel_.row()), access.moves_along(kernel_.col()));
  // Each update of a scatter counts, even if several have one place.
  const Tile tile = writer_.expanded(value, kernel_.scatter ? kWhole : join(value.outline(), own));
  const std::string_view attributes = adds              ? "atomicType = #pto<atomic_type atomic_add>"
                                      : kernel_.scatter ? ""
                                                        : kApartAttribute;
  switch (route_for(access, tile.outline())) {
    case Route::Direct: return transfer(tile, access, true, attributes);
    case Route::Transposed: return transfer(writer_.transposed(tile), access, true, attributes);
    case Route::RowByRow:
      return writer_.for_each_spot(kPerRow, [&](const Spot& spot) {
        transfer(writer_.row_of(tile, spot.row), access, true, attributes, spot);
      });
    case Route::ByElement: break;
  }
  // Not through the scalar cache, whose lines the cores would overwrite for each other.
  writer_.for_each_spot(tile.outline(), [&](const Spot& spot) {
    const Tile single = writer_.allocate({kSingle, tile.element()});
    writer_.set_element(single, {}, writer_.element_at(tile, spot));
    transfer(single, access, true, attributes, spot);
  });
}

}  // namespace ptolab::graphs
