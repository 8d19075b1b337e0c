#include "compiler/tiling/tile_gather.h"

#include <algorithm>
#include <utility>

#include "compiler/tiling/tile_words.h"

namespace ptolab::graphs {
namespace {

/// The library finds the rows of its scratch as many elements apart as those of the result.
TileForm table_form(const TileForm& result) {
  TileForm form = in_words(result);
  form.alignment = form.alignment * 4 / size_of(form.element);
  form.element = Element::I32;
  return form;
}

}  // namespace

Tile TileGatherer::counted(Side side, int64_t widening) {
  constexpr int64_t kScratchBytes = 768;
  std::vector<Tile> operands{writer_.number(Element::I32, 0)};
  if (writer_.out.arch() == Arch::A2A3)
    operands.push_back(writer_.allocate({kSingle, Element::F32, false, kScratchBytes}));
  return writer_.make({.shape = {Side::One, side}, .element = Element::I32, .widening = widening}, "pto.tci",
                      operands);
}

Tile TileGatherer::times(const Tile& line, int64_t factor) {
  return factor == 1 ? line
                     : writer_.make(line.form, "pto.tmuls", {line, writer_.literal(Element::I32, factor)});
}

Tile TileGatherer::staircase(Side side, int64_t period, int64_t within, int64_t between) {
  const Tile places = counted(side, period);
  TileForm real = places.form;
  real.element = Element::F32;
  // Half a step keeps the rounded quotient away from whole numbers.
  Tile turns = writer_.make(real, "pto.tcvt", {places}, {{"rmode", "#pto<round_mode RINT>"}});
  turns = writer_.make(real, "pto.tadds", {turns, writer_.number(Element::F32, 0.5)});
  turns =
      writer_.make(real, "pto.tmuls", {turns, writer_.number(Element::F32, 1 / static_cast<double>(period))});
  turns = writer_.make(places.form, "pto.tcvt", {turns}, {{"rmode", "#pto<round_mode FLOOR>"}});
  return writer_.make(places.form, "pto.tadd", {times(places, within), times(turns, between)});
}

Tile TileGatherer::table(const Tile& line, const TileForm& result, int64_t down, int64_t start) {
  const TileForm form = table_form(result);
  TileForm first_row = form;
  first_row.shape.rows = Side::One;
  const bool is_line = writer_.size.of(form.shape.rows) == 1;
  const bool has_all_rows = is_line || line.shape() == form.shape;
  Tile first = writer_.make(has_all_rows ? form : first_row, "pto.tadds",
                            {line, writer_.literal(Element::I32, start)});
  if (is_line) return first;
  const Tile offsets = times(counted(form.shape.rows, 1), down);
  Tile places = writer_.allocate(form);
  // A gather of all rows as one also fills the room at their ends.
  if (form.cols(writer_.size) != form.capacity_cols(writer_.size)) {
    TileForm flat = form;
    flat.is_flat = true;
    writer_.op("pto.texpands", {writer_.number(Element::I32, 0)}, writer_.viewed(places, flat));
  }
  writer_.op(
      "pto.trowexpandadd",
      {has_all_rows ? first : writer_.make(form, "pto.tcolexpand", {first}), writer_.as_column(offsets)},
      places);
  return places;
}

Tile TileGatherer::table_for(const Picking& picking) {
  const auto known = std::ranges::find(tables_, picking, &std::pair<Picking, Tile>::first);
  if (known != tables_.end()) return known->second;
  const Spot valid = std::exchange(writer_.valid, {writer_.size.rows, writer_.size.cols});
  Tile made = new_table(picking);
  writer_.valid = valid;
  return made;
}

Tile TileGatherer::new_table(const Picking& picking) {
  const auto& [result, down, across, weaves] = picking;
  const Side side = result.shape.cols;
  if (weaves) return table(staircase(side, result.widening, down, 1 - result.widening * down), result, 0, 0);
  const int64_t words = in_words(result).widening;
  const Tile line = words == 1 ? times(counted(side, 1), across) : staircase(side, 2, 1, 2 * across - 2);
  return table(line, result, down * words,
               std::max<int64_t>(-across, 0) * (writer_.size.of(side) - 1) * words);
}

void TileGatherer::prepare(const Picking& picking) { tables_.emplace_back(picking, table_for(picking)); }

Tile TileGatherer::gathered(const Tile& source, const Tile& places, const TileForm& result, bool is_whole) {
  Tile made = writer_.allocate(result);
  TileForm target = in_words(result);
  TileForm table = places.form;
  // The library waits for each row's offsets, so all rows go as one.
  target.is_flat = table.is_flat = is_whole && target.rows(writer_.size) > 1;
  const auto as = [&](const Tile& tile, const TileForm& form) {
    return tile.form == form ? tile : writer_.viewed(tile, form);
  };
  std::vector<Tile> operands{as(source, in_words(source.form)), writer_.viewed(places, table)};
  if (writer_.out.arch() == Arch::A2A3)
    operands.push_back(writer_.viewed(writer_.allocate(places.form), table));
  writer_.op("pto.tgather", operands, as(made, target));
  return made;
}

Tile TileGatherer::picked(const Tile& source, const Picking& picking) {
  const Tile places = table_for(picking);
  const Side side = picking.result.shape.cols;
  if (picking.across > 0) return gathered(source, places, picking.result);
  const Index missing = Index(writer_.size.of(side)) - writer_.valid_length(side);
  if (missing.is(0)) return gathered(source, places, picking.result);
  const Index shift = missing * (picking.across * in_words(picking.result).widening);
  const Tile amount{writer_.out.cast("arith.index_cast", shift, Element::I32), {kSingle, Element::I32}};
  const Tile shifted = writer_.make(places.form, "pto.tadds", {writer_.viewed(places, places.form), amount});
  return gathered(source, shifted, picking.result, false);
}

Tile TileGatherer::woven(const Tile& source, const Picking& picking) {
  // A transpose may have widened its rows.
  const TileForm plain{kWhole, source.element()};
  const Tile rows = source.form == plain
                        ? source
                        : writer_.make(plain, "pto.textract", {source, Tile{Index(0)}, Tile{Index(0)}});
  return gathered(rows, table_for(picking), picking.result);
}

Picking TileGatherer::turning(const TileForm& source) const {
  return {{{source.shape.cols, source.shape.rows}, source.element}, 1, source.capacity_cols(writer_.size)};
}

Tile TileGatherer::transposed(const Tile& tile) {
  return size_of(tile.element()) == 8 ? picked(tile, turning(tile.form)) : writer_.transposed(tile);
}

}  // namespace ptolab::graphs
