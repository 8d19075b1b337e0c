#include "compiler/tiling/tile_scan.h"

#include <utility>

namespace ptolab::graphs {
namespace {

Tile serially(VectorWriter& writer, const FusedValue& scan, const Tile& terms, const Tile& carry) {
  // Its rows are as wide as the carry, even if a transpose has widened those of the terms.
  const Tile sums = writer.allocate({terms.shape(), terms.element()});
  writer.for_each_spot(kPerRow, [&](const Spot& spot) {
    const Index row = scan.reverse ? writer.valid.row - 1 - spot.row : spot.row;
    if (scan.exclusive) writer.op("pto.tmov", {carry}, writer.row_of(sums, row));
    writer.op("pto.tadd", {carry, writer.row_of(terms, row)}, carry);
    if (!scan.exclusive) writer.op("pto.tmov", {carry}, writer.row_of(sums, row));
  });
  return sums;
}

Tile by_doubling(VectorWriter& writer, const FusedValue& scan, const Tile& terms, const Tile& carry) {
  // Padded with zeros, a short tile takes the same steps as a full one.
  const int64_t rows = writer.size.rows;
  const Index valid_rows = std::exchange(writer.valid.row, rows);
  // A move needs equal widths, and a transpose may have widened the terms.
  const auto zeros = [&] {
    return writer.make(terms.form, "pto.texpands", {writer.number(terms.element(), 0)});
  };
  const auto early = [&](const Tile& tile, int64_t count) {
    return writer.rows_of(tile, scan.reverse ? rows - count : 0, count, count);
  };
  const auto late = [&](const Tile& tile, int64_t count) {
    return writer.rows_of(tile, scan.reverse ? 0 : rows - count, count, count);
  };
  Tile sums = zeros();
  writer.op("pto.tmov", {terms}, writer.rows_of(sums, 0, rows, valid_rows));
  for (int64_t reach = 1; reach < rows; reach *= 2) {
    const Tile next = writer.allocate(terms.form);
    const Tile finished = early(next, reach);
    writer.op("pto.tmov", {early(sums, reach)}, finished);
    const Tile growing = late(next, rows - reach);
    writer.op("pto.tadd", {late(sums, rows - reach), early(sums, rows - reach)}, growing);
    sums = next;
  }
  const Tile total = writer.row_of(sums, scan.reverse ? 0 : rows - 1);
  if (scan.exclusive) {
    const Tile shifted = zeros();
    if (rows > 1) {
      const Tile moved = late(shifted, rows - 1);
      writer.op("pto.tmov", {early(sums, rows - 1)}, moved);
    }
    sums = shifted;
  }
  writer.valid.row = valid_rows;
  Tile result = writer.with_each_row(terms.form, "add", writer.rows_of(sums, 0, rows, valid_rows), carry);
  writer.op("pto.tadd", {carry, total}, carry);
  return result;
}

}  // namespace

Tile scan_tile(VectorWriter& writer, const FusedValue& scan, ScanMethod method, const Tile& tile,
               const Tile& carry) {
  const Tile terms = writer.expanded(tile, kWhole);
  return method == ScanMethod::Serial ? serially(writer, scan, terms, carry)
                                      : by_doubling(writer, scan, terms, carry);
}

}  // namespace ptolab::graphs
