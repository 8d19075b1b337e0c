// TileMover's ways with columns that are not neighbours in memory, but lie close: it moves the whole run that
// holds them, and reorders it in UB.
#include <algorithm>
#include <utility>

#include "compiler/graph/element_values.h"
#include "compiler/ir/ops/transfer_limits.h"
#include "compiler/tiling/tile_math.h"
#include "compiler/tiling/tile_mover.h"

namespace ptolab::graphs {
namespace {

constexpr int64_t kUbBlockBytes = 32;
/// Beyond this, loading what lies between two columns costs more than fetching each by itself.
constexpr int64_t kFarthestColumns = 16;
constexpr int64_t kWidestListedRow = 8192;

/// Columns that are neighbours in a source too.
struct ColumnRun {
  int64_t to = 0;
  int64_t from = 0;
  int64_t count = 0;
};

/// Empty unless they are few and start on blocks, so that plain copies beat a gather.
std::vector<ColumnRun> runs_of(const std::vector<int64_t>& places, Element element, int64_t tile_cols) {
  constexpr size_t kMostRuns = 8;
  const int64_t block = kUbBlockBytes / size_of(element);
  if (std::ssize(places) != tile_cols || (!is_float(element) && element != Element::I32)) return {};
  std::vector<ColumnRun> runs;
  for (int64_t col = 0; col < tile_cols; ++col) {
    if (col == 0 || places[col] != places[col - 1] + 1) runs.push_back({col, places[col]});
    ++runs.back().count;
    if (runs.size() > kMostRuns || runs.back().to % block != 0 || runs.back().from % block != 0) return {};
  }
  return runs;
}

/// The indices along the columns, if they are constant and the same in all rows. Otherwise none.
std::vector<int64_t> common_row(const TaskBuilder& out, const StridedAccess& indices, const Extents& domain) {
  const std::string* contents = out.contents_of(indices.buffer);
  const Element element = out.element_of(indices.buffer);
  const std::optional<int64_t> offset = indices.offset.constant();
  const int64_t count = domain.back().constant().value_or(0);
  if (contents == nullptr || !offset || count == 0 || indices.strides.back() != 1) return {};
  const int64_t size = size_of(element);
  const auto row_at = [&](int64_t start) {
    return std::string_view(*contents).substr(start * size, count * size);
  };
  std::vector<int64_t> starts{*offset};
  for (size_t d = 0; d + 1 < domain.size(); ++d) {
    if (indices.strides[d] == 0) continue;
    const std::optional<int64_t> stride = indices.strides[d].constant();
    const int64_t rows = std::ssize(starts) * domain[d].constant().value_or(0);
    if (!stride || rows == 0) return {};
    for (size_t earlier = 0; std::ssize(starts) < rows; ++earlier)
      if (row_at(starts.emplace_back(starts[earlier] + *stride)) != row_at(*offset)) return {};
  }
  std::vector<int64_t> places(count);
  for (int64_t col = 0; col < count; ++col) places[col] = read_element(*contents, element, *offset + col);
  return places;
}

}  // namespace

bool TileMover::has_rows_apart(const Access& access, SymbolicShape shape, const Extent& width) const {
  if (!spans(shape.rows)) return true;
  const Extent& stride = access.strides[kernel_.row()];
  return is_positive(stride) && !(stride + 1).never_exceeds(width) &&
         stride.constant().value_or(0) <= farthest_stride(writer_.out.element_of(access.buffer));
}

std::optional<TileMover::ColumnList> TileMover::columns_of(const Access& access) const {
  if (access.terms.size() != 1 || !spans(Side::Cols)) return std::nullopt;
  const TileForm form = form_of(access);
  const IndexTerm& term = access.terms[0];
  if (term.stride != 1 || access.strides.back() != 0 || !can_gather(form.element) ||
      size_of(form.element) == 8)
    return std::nullopt;
  ColumnList list{common_row(writer_.out, term.indices, kernel_.domain)};
  if (list.places.empty()) return std::nullopt;
  const auto [first, last] = std::ranges::minmax(list.places);
  if (first < 0 || last >= term.length.constant().value_or(0)) return std::nullopt;
  list.first = first;
  list.width = last - first + 1;
  for (int64_t& place : list.places) place -= first;
  if (list.width > std::min(kWidestListedRow, kFarthestColumns * std::ssize(list.places)) ||
      !has_rows_apart(access, form.shape, list.width))
    return std::nullopt;
  return list;
}

std::optional<int64_t> TileMover::indexed_width_of(const Access& access) const {
  if (access.terms.size() != 1 || !spans(Side::Cols)) return std::nullopt;
  const Element element = form_of(access).element;
  const auto& [indices, length, stride, ignored] = access.terms[0];
  const int64_t width = length.constant().value_or(0);
  // The vector unit cannot report an index outside its axis, so the indices must have been checked.
  const bool suits = stride == 1 && !ignored && access.strides.back() == 0 && indices.strides.back() == 1 &&
                     can_gather(element) && size_of(element) < 8 && width > 1 &&
                     width <= std::min(kWidestListedRow,
                                       kFarthestColumns * kernel_.domain.back().constant().value_or(width)) &&
                     writer_.out.holds_indices_below(indices.buffer, width) &&
                     has_rows_apart(access, shape_along(access.strides[kernel_.row()] != 0, true), width);
  return suits ? std::optional(width) : std::nullopt;
}

Tile TileMover::load_indexed_columns(const Access& access, int64_t width, const NamedAttributes& attributes) {
  const TileForm form = form_of(access);
  const bool has_own_rows = access.strides[kernel_.row()] != 0;
  const Tile rows = writer_.allocate(
      {.shape = shape_along(has_own_rows, true), .element = form.element, .fixed_cols = width});
  transfer_span(rows, access, strided_offset(access, origin), width, false, attributes);
  const auto with = [&](MapOp op, const Tile& tile, int64_t number) {
    return apply(writer_, op, Element::I32, {tile, writer_.literal(Element::I32, number)});
  };
  const Tile given = apply(writer_, MapOp::Cast, Element::I32, {load(access.terms[0].indices)});
  const Tile turns = with(MapOp::Min, with(MapOp::Max, given, -1), 0);
  const Tile forward = apply(writer_, MapOp::Add, Element::I32, {given, with(MapOp::Mul, turns, -width)});
  const Tile places = with(MapOp::Min, with(MapOp::Max, forward, 0), width - 1);
  const int64_t down = has_own_rows ? rows.form.capacity_cols(writer_.size) : 0;
  return gatherer_.gathered(rows, gatherer_.table(places, form, down, 0), form,
                            writer_.valid.col.is(writer_.size.cols));
}

std::optional<TileMover::Span> TileMover::span_of(const Access& access) const {
  const TileForm form = form_of(access);
  if (!access.terms.empty() || !spans(form.shape.cols) || !can_gather(form.element)) return std::nullopt;
  const size_t along = dimension_of(form.shape.cols);
  const int64_t across = access.strides[along].constant().value_or(0);
  if (across == 0 || across == 1 || across < -kFarthestColumns || across > kFarthestColumns)
    return std::nullopt;
  const int64_t reach = std::abs(across);
  Span span{{.shape = {Side::One, form.shape.cols}, .element = form.element, .widening = reach},
            {form, 0, across}};
  if (!spans(form.shape.rows)) return span;
  const int64_t down = access.strides[kernel_.row()].constant().value_or(0);
  // Columns that fill a block are transposed faster than they are gathered.
  if (down == 1 && across * size_of(form.element) >= kUbBlockBytes && size_of(form.element) < 8)
    return std::nullopt;
  if (down > 0 && down < reach && kernel_.domain[kernel_.row()].never_exceeds((reach - 1) / down + 1)) {
    span.picking.down = down;
    return span;
  }
  span.form.shape = form.shape;
  span.picking.down = span.form.capacity_cols(writer_.size);
  return has_rows_apart(access, form.shape, (kernel_.domain[along] - 1) * reach + 1) ? std::optional(span)
                                                                                     : std::nullopt;
}

std::optional<Picking> TileMover::weaving_of(const Access& access) const {
  const Element element = writer_.out.element_of(access.buffer);
  const int64_t rows = writer_.size.rows;
  if (kernel_.scatter || !spans(Side::Rows) || !spans(Side::Cols) || !writer_.valid.row.is(rows) ||
      access.strides[kernel_.row()] != 1 || access.strides.back() != rows || !can_gather(element) ||
      size_of(element) == 8 || rows * size_of(element) >= kUbBlockBytes)
    return std::nullopt;
  return Picking{.result = {.shape = kPerCol, .element = element, .widening = rows},
                 .down = TileForm{kWhole, element}.capacity_cols(writer_.size),
                 .weaves = true};
}

std::optional<StridedAccess> TileMover::rows_behind(const Access& access) const {
  const std::optional<ColumnList> list = columns_of(access);
  if (!list || kernel_.domain.back() != list->width || !writer_.valid.col.is(list->width))
    return std::nullopt;
  StridedAccess rows{access.buffer, access.offset + list->first, access.strides};
  rows.strides.back() = 1;
  return rows;
}

void TileMover::prepare() {
  const Spot first = std::exchange(writer_.valid, {writer_.size.rows, writer_.size.cols});
  const auto turns_words = [&](const Access& access) {
    const TileForm form = form_of(access);
    return size_of(form.element) == 8 && route_for(access, form.shape) == Route::Transposed;
  };
  for (const FusedValue& value : kernel_.values) {
    if (value.kind != ValueKind::Load) continue;
    const Access& access = value.access;
    if (const std::optional<ColumnList> list = columns_of(access)) {
      if (kernel_.domain.back() == writer_.size.cols &&
          runs_of(list->places, value.element, writer_.size.cols).empty())
        column_tables_.emplace(&access, table_of(access, *list));
    } else if (const std::optional<Span> span = span_of(access)) {
      if (!is_dealt_out(*span)) gatherer_.prepare(span->picking);
    } else if (turns_words(access)) {
      gatherer_.prepare(gatherer_.turning({{Side::Cols, Side::Rows}, value.element}));
    }
  }
  const std::vector<StoredValue> stores = kernel_.stores();
  for (const auto& [value, access] : stores)
    if (turns_words(access)) gatherer_.prepare(gatherer_.turning(form_of(access)));
  writer_.valid = first;
  for (const auto& [value, access] : stores)
    if (const std::optional<Picking> weaving = weaving_of(access)) gatherer_.prepare(*weaving);
}

void TileMover::transfer_span(const Tile& tile, const Access& access, const Index& offset,
                              const Index& length, bool stores, const NamedAttributes& attributes) {
  TaskBuilder& out = writer_.out;
  const Extent pitch = spans(tile.shape().rows) ? access.strides[kernel_.row()] : 0;
  const WindowSide rows = pitch == 0 ? WindowSide{.stride = length}
                                     : WindowSide{writer_.valid.row, out.extent(pitch), 0, writer_.valid.row};
  const Tile window{
      out.matrix_window(out.pointer(access.buffer, stores, offset), rows, {length, 1, 0, length})};
  writer_.op(stores ? "pto.tstore" : "pto.tload", {stores ? tile : window}, stores ? window : tile,
             attributes, pitch);
}

Tile TileMover::table_of(const Access& access, const ColumnList& list) {
  if (const auto known = column_tables_.find(&access); known != column_tables_.end()) return known->second;
  const TileForm form = form_of(access);
  StridedAccess first_row = access.terms[0].indices;
  std::fill(first_row.strides.begin(), first_row.strides.end() - 1, 0);
  const Tile line = apply(writer_, MapOp::Cast, Element::I32, {load(first_row)});
  return gatherer_.table(line, form, round_up(list.width, kUbBlockBytes / size_of(form.element)),
                         -list.first);
}

Tile TileMover::load_columns(const Access& access, const ColumnList& list, const NamedAttributes& attributes,
                             std::optional<Tile> rows) {
  const TileForm form = form_of(access);
  if (!rows) {
    rows = writer_.allocate({.shape = form.shape, .element = form.element, .fixed_cols = list.width});
    transfer_span(*rows, access, strided_offset(access, origin) + list.first, list.width, false, attributes);
  }
  const std::vector<ColumnRun> runs = runs_of(list.places, form.element, writer_.size.cols);
  if (runs.empty())
    return gatherer_.gathered(*rows, table_of(access, list), form, writer_.valid.col.is(writer_.size.cols));
  Tile tile = writer_.allocate(form);
  for (const auto& [to, from, count] : runs) {
    const TileForm run{.shape = form.shape, .element = form.element, .fixed_cols = count};
    Tile part = writer_.part_of(tile, {0, to}, {run.rows(writer_.size), run.capacity_cols(writer_.size)},
                                writer_.valid_part(run));
    part.form = run;
    writer_.op("pto.textract", {*rows, Tile{Index(0)}, Tile{Index(from)}}, part);
  }
  return tile;
}

bool TileMover::is_dealt_out(const Span& span) const {
  const auto& [result, down, across, weaves] = span.picking;
  return (across == 2 || across == 4) && down == 1 && size_of(result.element) < 8 &&
         writer_.valid.row.is(across) && kernel_.domain[kernel_.row()] == across;
}

Tile TileMover::load_span(const Access& access, const Span& span, const NamedAttributes& attributes) {
  const auto& [result, down, across, weaves] = span.picking;
  const Index columns = (writer_.valid_length(result.shape.cols) - 1) * std::abs(across);
  const bool has_own_rows = span.form.shape.rows != Side::One;
  const Index length =
      columns + (has_own_rows ? 0 : (writer_.valid_length(result.shape.rows) - 1) * down) + 1;
  const Tile run = writer_.allocate(span.form, {writer_.valid_length(span.form.shape.rows), length});
  transfer_span(run, access, offset_of(access) - (across < 0 ? columns : 0), length, false, attributes);
  if (!is_dealt_out(span)) return gatherer_.picked(run, span.picking);
  Tile tile = writer_.allocate(result);
  for (int64_t row = 0; row < across; ++row) {
    const int64_t lanes = (across == 2 ? 0b0101 : 0b0001) << row;
    writer_.op("pto.tgather", {run}, writer_.row_of(tile, row),
               {{"maskPattern", fmt::format("#pto.mask_pattern<P{:04b}>", lanes)}});
  }
  return tile;
}

}  // namespace ptolab::graphs
