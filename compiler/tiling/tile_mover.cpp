#include "compiler/tiling/tile_mover.h"

#include "compiler/ir/ops/transfer_limits.h"
#include "compiler/ir/scalar_op.h"

namespace ptolab::graphs {

SymbolicShape TileMover::shape_along(bool rows, bool cols) const {
  if (kernel_.domain[kernel_.row()] == 1) return cols ? kWhole : kSingle;
  return join(rows ? kPerRow : kSingle, cols ? kPerCol : kSingle);
}

TileForm TileMover::form_of(const Access& access) const {
  return {shape_along(access.moves_along(kernel_.row()), access.moves_along(kernel_.col())),
          writer_.out.element_of(access.buffer)};
}

bool TileMover::spans(Side side) const {
  return writer_.size.of(side) > 1 && kernel_.domain[dimension_of(side)] != 1;
}

TileMover::Route TileMover::route_for(const Access& access, SymbolicShape shape) const {
  const auto indexed = [&](Side side) { return spans(side) && access.is_indexed_along(dimension_of(side)); };
  const auto contiguous = [&](Side side) {
    return !spans(side) || (!indexed(side) && access.strides[dimension_of(side)] == 1);
  };
  // One load or store cannot take lines that overlap, or that lie further apart than its stride can say.
  const auto ascending = [&](Side side, Side along) {
    if (!spans(side)) return true;
    const Extent& stride = access.strides[dimension_of(side)];
    const bool overlap = spans(along) && (stride + 1).never_exceeds(kernel_.domain[dimension_of(along)]);
    return !indexed(side) && is_positive(stride) && !overlap &&
           stride.constant().value_or(0) <= farthest_stride(writer_.out.element_of(access.buffer));
  };
  if (contiguous(shape.cols)) return ascending(shape.rows, shape.cols) ? Route::Direct : Route::RowByRow;
  const bool can_transpose = size_of(writer_.out.element_of(access.buffer)) <= 4 || spans(shape.rows);
  return can_transpose && contiguous(shape.rows) && ascending(shape.cols, shape.rows) ? Route::Transposed
                                                                                      : Route::ByElement;
}

std::vector<Index> TileMover::point_at(const Spot& spot) const {
  std::vector<Index> point = origin;
  point[kernel_.row()] = point[kernel_.row()] + spot.row;
  point[kernel_.col()] = point[kernel_.col()] + spot.col;
  return point;
}

Index TileMover::strided_offset(const StridedAccess& access, const std::vector<Index>& point) {
  Index offset = writer_.out.extent(access.offset);
  for (size_t d = 0; d < point.size(); ++d)
    if (!point[d].is(0)) offset = offset + point[d] * writer_.out.extent(access.strides[d]);
  return offset;
}

Index TileMover::indexed_offset(const Access& access, const std::vector<Index>& point) {
  TaskBuilder& out = writer_.out;
  Index offset;
  for (const IndexTerm& term : access.terms) {
    const Operand loaded = out.load_scalar(term.indices.buffer, strided_offset(term.indices, point));
    const Index index = out.cast("arith.index_cast", loaded, Element::Index);
    const Index length = out.extent(term.length);
    const Index forward = out.select(out.compare(Predicate::Slt, index, 0), index + length, index);
    NamedAttributes attributes{{kIndexAttribute}};
    if (term.ignored) attributes.push_back({kIgnoredIndexAttribute, fmt::format("{} : i64", *term.ignored)});
    const Index limited = out.define("index", index.type(), "arith.minsi", {forward, length - 1}, attributes);
    offset = offset + larger(limited, 0) * out.extent(term.stride);
  }
  return offset;
}

Index TileMover::offset_of(const Access& access, const Spot& spot) {
  const std::vector<Index> point = point_at(spot);
  const Index strided = strided_offset(access, point);
  return strided + indexed_offset(access, point);
}

void TileMover::transfer(const Tile& tile, const Access& access, bool stores,
                         const NamedAttributes& attributes, const Spot& spot) {
  TaskBuilder& out = writer_.out;
  std::vector<Index> point = point_at(spot);
  const Index indexed = indexed_offset(access, point);
  // The sides that the tile spans are axes of the view, which lets the checker see their bounds.
  const auto take_side = [&](Side side) -> WindowSide {
    if (!spans(side)) return {};
    const size_t d = dimension_of(side);
    return {out.extent(kernel_.domain[d]), out.extent(access.strides[d]), std::exchange(point[d], 0),
            writer_.valid.of(side)};
  };
  const SymbolicShape shape = tile.shape();
  WindowSide rows = take_side(shape.rows);
  const WindowSide cols = take_side(shape.cols);
  if (!spans(shape.rows)) rows.stride = cols.length;
  const Operand pointer = out.pointer(access.buffer, stores, strided_offset(access, point) + indexed);
  const Tile window{out.matrix_window(pointer, rows, cols)};
  const Extent pitch = spans(shape.rows) ? access.strides[dimension_of(shape.rows)] : 0;
  writer_.op(stores ? "pto.tstore" : "pto.tload", {stores ? tile : window}, stores ? window : tile,
             attributes, pitch);
}

Tile TileMover::load(const Access& access, bool bypasses_l2, const std::optional<Tile>& rows) {
  NamedAttributes attributes;
  if (bypasses_l2 && writer_.out.is_never_written(access.buffer)) attributes.push_back({kBypassAttribute});
  if (const std::optional<ColumnList> list = columns_of(access))
    return load_columns(access, *list, attributes, rows);
  if (const std::optional<int64_t> width = indexed_width_of(access))
    return load_indexed_columns(access, *width, attributes);
  if (const std::optional<Span> span = span_of(access)) return load_span(access, *span, attributes);
  const TileForm form = form_of(access);
  const Route route = route_for(access, form.shape);
  if (route == Route::ByElement)
    return writer_.by_element(form, [&](const Spot& spot) {
      if (!access.terms.empty()) writer_.note_scattered_read();
      return writer_.out.load_scalar(access.buffer, offset_of(access, spot));
    });
  // A tile's first index misses the scalar cache, and those of its next rows share that line.
  if (!access.terms.empty()) writer_.note_scattered_read();
  const Tile tile = writer_.allocate(
      route == Route::Transposed ? TileForm{{form.shape.cols, form.shape.rows}, form.element} : form);
  if (route == Route::RowByRow)
    writer_.for_each_spot(kPerRow, [&](const Spot& spot) {
      transfer(writer_.row_of(tile, spot.row), access, false, attributes, spot);
    });
  else
    transfer(tile, access, false, attributes);
  return route == Route::Transposed ? gatherer_.transposed(tile) : tile;
}

void TileMover::store(const Tile& value, const Access& access, bool adds) {
  const SymbolicShape own = form_of(access).shape;
  // Each update of a scatter counts, even if several have one place.
  const Tile tile = writer_.expanded(value, kernel_.scatter ? kWhole : join(value.shape(), own));
  NamedAttributes attributes;
  if (adds) attributes.push_back({"atomicType", "#pto<atomic_type atomic_add>"});
  if (!adds && !kernel_.scatter) attributes.push_back({kApartAttribute});
  if (const std::optional<Picking> weaving = weaving_of(access))
    return transfer_span(gatherer_.woven(tile, *weaving), access, offset_of(access),
                         writer_.valid_part(weaving->result).col, true, attributes);
  switch (route_for(access, tile.shape())) {
    case Route::Direct: return transfer(tile, access, true, attributes);
    case Route::Transposed: return transfer(gatherer_.transposed(tile), access, true, attributes);
    case Route::RowByRow:
      return writer_.for_each_spot(kPerRow, [&](const Spot& spot) {
        transfer(writer_.row_of(tile, spot.row), access, true, attributes, spot);
      });
    case Route::ByElement: break;
  }
  // Not through the scalar cache, whose lines the cores would overwrite for each other.
  writer_.for_each_spot(tile.shape(), [&](const Spot& spot) {
    const Tile single = writer_.allocate({kSingle, tile.element()});
    writer_.set_element(single, {}, writer_.element_at(tile, spot));
    transfer(single, access, true, attributes, spot);
  });
}

}  // namespace ptolab::graphs
