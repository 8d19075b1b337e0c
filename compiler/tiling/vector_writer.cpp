#include "compiler/tiling/vector_writer.h"

#include <algorithm>
#include <utility>

#include "compiler/tiling/tile_words.h"

namespace ptolab::graphs {
namespace {

const OpDef& definition_of(std::string_view name, const NamedAttributes& attributes) {
  if (std::ranges::count(attributes, "maskPattern", &NamedAttribute::name) == 0) return op_named(name);
  return *std::ranges::find_if(op_table(),
                               [&](const OpDef& def) { return def.name == name && def.form == "pattern"; });
}

}  // namespace

SymbolicShape join(SymbolicShape a, SymbolicShape b) {
  return a == kSingle || a == b ? b : b == kSingle ? a : kWhole;
}

Tile VectorWriter::literal(Element element, Word value) {
  return {out.number(element, value), {kSingle, element}, -1, value};
}

Tile VectorWriter::number(Element element, double value) {
  return literal(element,
                 is_float(element) ? as_word(round_to(element, value)) : saturate_to(element, value));
}

Spot VectorWriter::valid_part(const TileForm& form) const {
  const Index rows = valid_length(form.shape.rows);
  const Index whole = form.fixed_cols > 0 ? form.fixed_cols : valid_length(form.shape.cols) * form.widening;
  if (form.is_flat) return {1, rows * form.capacity_cols(size)};
  const Index cols = form.folds > 0 ? smaller(whole, form.cols(size)) : whole;
  return {form.row_folds > 0 ? smaller(rows, form.rows(size)) : rows,
          form.is_mask ? ceil_div(cols, 8) : cols};
}

Tile VectorWriter::allocate(const TileForm& form, const Spot& counting) {
  return {out.tile("t", form.element, {Space::UB}, form.capacity_rows(size), form.capacity_cols(size),
                   counting.row, counting.col),
          form, ledger.note_tile(form)};
}

void VectorWriter::note(const OpDef& def, const std::vector<Tile>& operands, const Extent& pitch) {
  const std::string_view name = def.name;
  TileLedger::Entry entry{&def, {}, pitch, repeat_, times_};
  const Pipe pipe = name == "pto.tload"     ? Pipe::MTE2
                    : name == "pto.tstore"  ? Pipe::MTE3
                    : name.ends_with("val") ? Pipe::S
                                            : Pipe::V;
  // To divide a number by a tile, the library first fills the result with that number.
  const bool fills_result_first = name == "pto.tdivs" && operands.front().is_scalar();
  for (const Tile& tile : operands) {
    if (tile.is_scalar()) continue;
    const bool overwritable = !fills_result_first &&
                              entry.op->operands[entry.operands.size()].in_place == InPlace::Allowed &&
                              &tile != &operands.back() && tile.form == operands.back().form;
    ledger.note_use(tile.record, pipe, overwritable);
    entry.operands.push_back(pipe == Pipe::S ? TileForm{kSingle, tile.element()} : tile.form);
  }
  ledger.note_op(entry);
}

void VectorWriter::op(std::string_view name, const std::vector<Tile>& inputs, const Tile& output,
                      const NamedAttributes& attributes, const Extent& pitch) {
  std::vector<Tile> operands = inputs;
  operands.push_back(output);
  out.op(name, {operands.begin(), operands.end()}, attributes);
  note(definition_of(name, attributes), operands, pitch);
}

Tile VectorWriter::make(const TileForm& form, std::string_view name, const std::vector<Tile>& inputs,
                        const NamedAttributes& attributes) {
  Tile result = allocate(form);
  op(name, inputs, result, attributes);
  return result;
}

Tile VectorWriter::with_each_row(const TileForm& form, std::string_view formula, const Tile& whole,
                                 const Tile& line) {
  const std::string name = fmt::format("pto.tcolexpand{}", formula);
  const int rows = static_cast<int>(form.capacity_rows(size));
  const int cols = static_cast<int>(form.capacity_cols(size));
  // If the result's type says that it is all valid, A2/A3 counts its rows and their 32-byte blocks in 8 bits.
  if (out.arch() == Arch::A5 || rows == 1 ||
      (rows <= UINT8_MAX && cols * size_of(form.element) / 32 <= UINT8_MAX))
    return make(form, name, {whole, line});
  Tile result{out.allocate("t", form.element, {Space::UB, rows, cols, kDynamic, kDynamic},
                           valid_length(form.shape.rows), valid_length(form.shape.cols)),
              form, ledger.note_tile(form)};
  op(name, {whole, line}, result);
  return result;
}

Tile VectorWriter::as_column(const Tile& line) {
  const TileType type{
      Space::UB, static_cast<int>(line.form.capacity_cols(size)), 1, kDynamic, kDynamic, Order::ColumnMajor};
  const Operand column = out.define("column", {TypeKind::Tile, line.element(), type}, "pto.treshape", {line});
  out.op("pto.set_validshape", {column, valid_length(line.shape().cols), 1});
  return {column, line.form, line.record};
}

Tile VectorWriter::viewed(const Tile& tile, const TileForm& form) {
  const auto rows = static_cast<int>(form.capacity_rows(size));
  const auto cols = static_cast<int>(form.capacity_cols(size));
  const TileType type{Space::UB, form.is_flat ? 1 : rows, form.is_flat ? rows * cols : cols, kDynamic,
                      kDynamic};
  const Operand view = out.define("view", {TypeKind::Tile, form.element, type}, "pto.treshape", {tile});
  const Spot counting = valid_part(form);
  out.op("pto.set_validshape", {view, counting.row, counting.col});
  return {view, form, tile.record};
}

Tile VectorWriter::part_of(const Tile& tile, const Spot& first, TileSize capacity, const Spot& counting) {
  return {
      out.subview(tile, capacity.rows, capacity.cols, {first.row, first.col}, {counting.row, counting.col}),
      tile.form, tile.record};
}

Tile VectorWriter::rows_of(const Tile& tile, const Index& first, int64_t count, const Index& valid_rows) {
  return part_of(tile, {first, 0}, {count, tile.form.capacity_cols(size)},
                 {valid_rows, valid_length(tile.shape().cols)});
}

Tile VectorWriter::row_of(const Tile& tile, const Index& row) {
  Tile line = rows_of(tile, row, 1, 1);
  line.form.shape.rows = Side::One;
  return line;
}

Tile VectorWriter::transposed(const Tile& tile) {
  TileForm form{{tile.shape().cols, tile.shape().rows}, tile.element()};
  const int64_t block_elements = form.alignment / size_of(form.element);
  // Unless the result's rows are a multiple of 16 elements apart, the library copies one element at a time.
  form.alignment = std::max<int64_t>(form.alignment, int64_t{16} * size_of(form.element));
  // The library turns whole boxes into it: 16 rows of the source, by one block of its columns.
  TileForm scratch = form;
  scratch.row_multiple = block_elements;
  return make(form, "pto.ttrans", {tile, allocate(scratch)});
}

Tile VectorWriter::expanded(const Tile& tile, SymbolicShape shape) {
  if (tile.shape() == shape && !tile.is_scalar()) return tile;
  const TileForm form{shape, tile.element()};
  if (size_of(form.element) == 8)
    return shape == kSingle ? by_element(form, [&](const Spot&) { return tile; })
                            : WordMath(*this, shape).expanded(tile);
  if (tile.shape() == kSingle) return make(form, "pto.texpands", {as_scalar(tile)});
  return tile.shape() == kPerCol ? make(form, "pto.tcolexpand", {tile})
                                 : make(form, "pto.trowexpand", {as_column(tile)});
}

Tile VectorWriter::as_scalar(const Tile& tile) {
  if (tile.is_scalar()) return tile;
  return {element_at(tile, {}), tile.form};
}

void VectorWriter::repeating(Repeat repeat, const std::function<void()>& body) {
  const Repeat outer = std::exchange(repeat_, repeat);
  ledger.enter_loop();
  body();
  ledger.leave_loop();
  repeat_ = outer;
}

void VectorWriter::for_each_spot(SymbolicShape shape, const std::function<void(const Spot&)>& body) {
  const SymbolicShape outer = std::exchange(times_, shape);
  const auto length = [&](Side side) { return shape.has(side) ? valid.of(side) : 1; };
  repeating(repeat_, [&] {
    out.loop("row", 0, length(Side::Rows), 1, [&](const Index& row) {
      out.loop("col", 0, length(Side::Cols), 1, [&](const Index& col) { body({row, col}); });
    });
  });
  times_ = outer;
}

Index VectorWriter::place_of(const Tile& tile, const Spot& spot) const {
  return spot.of(tile.shape().rows) * tile.form.capacity_cols(size) + spot.of(tile.shape().cols);
}

Operand VectorWriter::element_at(const Tile& tile, const Spot& spot) {
  if (tile.is_scalar()) return tile;
  note(op_named("pto.tgetval"), {tile});
  return out.define("element", Type::scalar(tile.element()), "pto.tgetval", {tile, place_of(tile, spot)});
}

void VectorWriter::set_element(const Tile& tile, const Spot& spot, const Operand& value) {
  op("pto.tsetval", {Tile{place_of(tile, spot)}, Tile{value}}, tile);
}

Tile VectorWriter::by_element(const TileForm& form, const std::function<Operand(const Spot&)>& value) {
  Tile result = allocate(form);
  for_each_spot(form.shape, [&](const Spot& spot) { set_element(result, spot, value(spot)); });
  return result;
}

}  // namespace ptolab::graphs
