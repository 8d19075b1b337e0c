#include "compiler/tiling/vector_writer.h"

#include <fmt/core.h>

#include <utility>

namespace ptolab::graphs {

SymbolicShape join(SymbolicShape a, SymbolicShape b) {
  return a == kSingle || a == b ? b : b == kSingle ? a : kWhole;
}

Tile VectorWriter::literal(Element element, Word value) {
  return {TaskWriter::number(element, value), {kSingle, element}, -1, value};
}

Tile VectorWriter::number(Element element, double value) {
  return literal(element,
                 is_float(element) ? as_word(round_to(element, value)) : saturate_to(element, value));
}

std::string VectorWriter::type_text(const TileForm& form, int64_t rows) const {
  return fmt::format("vec, {}x{}x{}", rows, form.capacity_cols(size), kElementNames[form.element]);
}

Tile VectorWriter::allocate(const TileForm& form) {
  const int64_t rows = form.capacity_rows(size);
  const Expression whole = valid_length(form.outline.cols);
  const Expression cols = form.folds > 0 ? smaller(whole, form.cols(size)) : whole;
  return {out.allocate("t", type_text(form, rows), rows, form.capacity_cols(size),
                       valid_length(form.outline.rows), form.is_mask ? ceil_div(cols, 8) : cols),
          form, ledger.note_tile(form)};
}

void VectorWriter::note(std::string_view name, const std::vector<Tile>& operands, const Extent& pitch) {
  TileLedger::Entry entry{&op_named(fmt::format("pto.{}", name)), {}, pitch, repeat_, times_};
  const Pipe pipe = name == "tload"         ? Pipe::MTE2
                    : name == "tstore"      ? Pipe::MTE3
                    : name.ends_with("val") ? Pipe::S
                                            : Pipe::V;
  for (const Tile& tile : operands) {
    if (tile.is_scalar()) continue;
    const bool overwritable = entry.op->operands[entry.operands.size()].in_place == InPlace::Allowed &&
                              &tile != &operands.back() && tile.form == operands.back().form;
    ledger.note_use(tile.record, pipe, overwritable);
    entry.operands.push_back(pipe == Pipe::S ? TileForm{kSingle, tile.element()} : tile.form);
  }
  ledger.note_op(entry);
}

void VectorWriter::op(std::string_view name, const std::vector<Tile>& inputs, const Tile& output,
                      std::string_view attributes, const Extent& pitch) {
  out.tile_op(name, {inputs.begin(), inputs.end()}, output, attributes);
  std::vector<Tile> operands = inputs;
  operands.push_back(output);
  note(name, operands, pitch);
}

Tile VectorWriter::make(const TileForm& form, std::string_view name, const std::vector<Tile>& inputs,
                        std::string_view attributes) {
  Tile result = allocate(form);
  op(name, inputs, result, attributes);
  return result;
}

Tile VectorWriter::as_column(const Tile& line) {
  Tile column = line;
  column.type = fmt::format("!pto.tile_buf<vec, {}x1x{}, valid=?x?, blayout=col_major>",
                            line.form.capacity_cols(size), kElementNames[line.element()]);
  column.value =
      out.define("column", fmt::format("pto.treshape $0 : {} -> {}", line.type, column.type), {line.value});
  out.write("pto.set_validshape $0, $1, $2 : " + column.type,
            {column.value, valid_length(line.outline().cols), 1});
  return column;
}

Tile VectorWriter::part_of(const Tile& tile, const Spot& first, TileSize capacity, const Spot& counting) {
  Tile part = tile;
  part.type = fmt::format("!pto.tile_buf<vec, {}x{}x{}, valid=?x?>", capacity.rows, capacity.cols,
                          kElementNames[tile.element()]);
  part.value = out.define("window",
                          fmt::format("pto.subview $0[$1, $2] sizes [{}, {}] valid [$3, $4] : {} -> {}",
                                      capacity.rows, capacity.cols, tile.type, part.type),
                          {tile.value, first.row, first.col, counting.row, counting.col});
  return part;
}

Tile VectorWriter::rows_of(const Tile& tile, const Expression& first, int64_t count,
                           const Expression& valid_rows) {
  return part_of(tile, {first, 0}, {count, tile.form.capacity_cols(size)},
                 {valid_rows, valid_length(tile.outline().cols)});
}

Tile VectorWriter::row_of(const Tile& tile, const Expression& row) {
  Tile line = rows_of(tile, row, 1, 1);
  line.form.outline.rows = Side::One;
  return line;
}

Tile VectorWriter::transposed(const Tile& tile) {
  const TileForm form{{tile.outline().cols, tile.outline().rows}, tile.element()};
  // The library turns whole boxes into it: 16 rows of the source, by one block of its columns.
  TileForm scratch = form;
  scratch.row_multiple = form.alignment / size_of(form.element);
  scratch.alignment = std::max<int64_t>(form.alignment, int64_t{16} * size_of(form.element));
  return make(form, "ttrans", {tile, allocate(scratch)});
}

Tile VectorWriter::expanded(const Tile& tile, SymbolicShape outline) {
  if (tile.outline() == outline && !tile.is_scalar()) return tile;
  const TileForm form{outline, tile.element()};
  if (size_of(form.element) == 8)
    return by_element(form, [&](const Spot& spot) { return element_at(tile, spot); });
  if (tile.outline() == kSingle) return make(form, "texpands", {as_scalar(tile)});
  return tile.outline() == kPerCol ? make(form, "tcolexpand", {tile})
                                   : make(form, "trowexpand", {as_column(tile)});
}

Tile VectorWriter::as_scalar(const Tile& tile) {
  if (tile.is_scalar()) return tile;
  return {{element_at(tile, {}), std::string(kElementNames[tile.element()])}, tile.form};
}

void VectorWriter::repeating(Repeat repeat, const std::function<void()>& body) {
  const Repeat outer = std::exchange(repeat_, repeat);
  ledger.enter_loop();
  body();
  ledger.leave_loop();
  repeat_ = outer;
}

void VectorWriter::for_each_spot(SymbolicShape outline, const std::function<void(const Spot&)>& body) {
  const SymbolicShape outer = std::exchange(times_, outline);
  const auto length = [&](Side side) { return outline.has(side) ? valid.of(side) : 1; };
  repeating(repeat_, [&] {
    out.loop("row", 0, length(Side::Rows), 1, [&](const Expression& row) {
      out.loop("col", 0, length(Side::Cols), 1, [&](const Expression& col) { body({row, col}); });
    });
  });
  times_ = outer;
}

Expression VectorWriter::element_at(const Tile& tile, const Spot& spot) {
  if (tile.is_scalar()) return tile.value;
  note("tgetval", {tile});
  return out.define(
      "element",
      fmt::format("pto.tgetval ins($0, $1 : {}, index) outs : {}", tile.type, kElementNames[tile.element()]),
      {tile.value,
       spot.of(tile.outline().rows) * tile.form.capacity_cols(size) + spot.of(tile.outline().cols)});
}

void VectorWriter::set_element(const Tile& tile, const Spot& spot, const Expression& value) {
  const Expression index =
      spot.of(tile.outline().rows) * tile.form.capacity_cols(size) + spot.of(tile.outline().cols);
  op("tsetval", {operand({index}), operand({value, std::string(kElementNames[tile.element()])})}, tile);
}

Tile VectorWriter::by_element(const TileForm& form, const std::function<Expression(const Spot&)>& value) {
  Tile result = allocate(form);
  for_each_spot(form.outline, [&](const Spot& spot) { set_element(result, spot, value(spot)); });
  return result;
}

}  // namespace ptolab::graphs
