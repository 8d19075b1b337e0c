// Reductions within one tile.
#include <fmt/core.h>

#include "compiler/tiling/tile_math.h"

namespace ptolab::graphs {
namespace {

/// Joins the second half of the columns, or rows, to the first until few are left. On A2/A3 the library would
/// take a long row 64 columns at a time, and a tile row by row, each step waiting for the last.
Tile folded(VectorWriter& writer, MapOp op, const Tile& tile, Side along) {
  const bool of_rows = along == Side::Rows;
  const int64_t few = of_rows ? 2 : 128;
  TileForm form = tile.form;
  int& folds = of_rows ? form.row_folds : form.folds;
  const auto length = [&] { return of_rows ? form.rows(writer.size) : form.cols(writer.size); };
  if (length() <= 2 * few) return tile;
  const auto part = [&](const Tile& of, int64_t first, int64_t count, const Index& counting) {
    Tile made = of_rows
                    ? writer.rows_of(of, first, count, counting)
                    : writer.part_of(of, {0, first}, {writer.size.rows, count}, {writer.valid.row, counting});
    made.form = form;
    return made;
  };
  Tile source = tile;
  Tile sums;
  Index counting = writer.valid.of(along);
  while (length() > few) {
    const int64_t room = of_rows ? length() : form.capacity_cols(writer.size);
    ++folds;
    const int64_t half = length();
    const Index paired = larger(counting - half, 0);
    counting = smaller(counting, half);
    if (folds == 1) sums = writer.allocate(form);
    const bool copies = folds == 1 && !paired.is(half);
    if (copies) writer.op("pto.tmov", {part(tile, 0, half, counting)}, sums);
    const auto join_halves = [&] {
      const Tile result = part(sums, 0, room - half, paired);
      const Tile first = folds == 1 && !copies ? part(tile, 0, half, paired) : result;
      writer.op(vector_op_name(op), {first, part(source, half, room - half, paired)}, result);
    };
    if (!paired.constant())
      writer.out.branch(writer.out.compare(Predicate::Sgt, paired, 0), join_halves);
    else if (!paired.is(0))
      join_halves();
    source = sums;
  }
  return part(sums, 0, length(), counting);
}

}  // namespace

Tile reduce_tile(VectorWriter& writer, MapOp op, const Tile& tile, Side along, SymbolicShape result) {
  const Tile whole = folded(writer, op, writer.expanded(tile, kWhole), along);
  const std::string_view name = op == MapOp::Add ? "sum" : op == MapOp::Mul ? "prod" : kMapOpNames[op];
  Tile line = writer.allocate({result, tile.element()});
  if (along == Side::Rows)
    writer.op(fmt::format("pto.tcol{}", name), {whole}, line);
  else
    writer.op(fmt::format("pto.trow{}", name), {whole, writer.allocate(whole.form)}, writer.as_column(line));
  return line;
}

}  // namespace ptolab::graphs
