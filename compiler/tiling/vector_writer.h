// Tiles in UB, and the ops on them as the chip has them.
#pragma once

#include "compiler/tiling/task_builder.h"
#include "compiler/tiling/tile_ledger.h"

namespace ptolab::graphs {

/// A tile, or a scalar that stands for one with that value everywhere, or any other operand of a tile op.
struct Tile : Operand {
  TileForm form;
  int record = -1;  ///< Its place in the ledger; -1 for a scalar.
  std::optional<Word> literal;

  Element element() const { return form.element; }
  SymbolicShape shape() const { return form.shape; }
  bool is_scalar() const { return record < 0; }
};

/// Where an element lies within the kernel's tile.
struct Spot {
  Index row;
  Index col;

  Index of(Side side) const { return side == Side::Rows ? row : side == Side::Cols ? col : 0; }
};

class VectorWriter {
 public:
  VectorWriter(TaskBuilder& writer, TileSize tile) : out(writer), size(tile), valid{tile.rows, tile.cols} {}

  Tile literal(Element element, Word value);
  Tile number(Element element, double value);
  Index valid_length(Side side) const { return side == Side::One ? 1 : valid.of(side); }

  /// How many rows and columns of a tile of that form count.
  Spot valid_part(const TileForm& form) const;
  Tile allocate(const TileForm& form) { return allocate(form, valid_part(form)); }
  Tile allocate(const TileForm& form, const Spot& counting);
  /// `pitch` is the distance between the rows of a load or store.
  void op(std::string_view name, const std::vector<Tile>& inputs, const Tile& output,
          const NamedAttributes& attributes = {}, const Extent& pitch = {});
  /// As `op`, into a new tile.
  Tile make(const TileForm& form, std::string_view name, const std::vector<Tile>& inputs,
            const NamedAttributes& attributes = {});
  /// A new tile of `formula`, such as "add", between each row of `whole` and the one row `line`.
  Tile with_each_row(const TileForm& form, std::string_view formula, const Tile& whole, const Tile& line);

  /// The same bytes as a line, seen as a column.
  Tile as_column(const Tile& line);
  /// The same bytes in another form of the same size.
  Tile viewed(const Tile& tile, const TileForm& form);
  Tile part_of(const Tile& tile, const Spot& first, TileSize capacity, const Spot& counting);
  /// `count` rows of a tile from `first` on, of which `valid_rows` count.
  Tile rows_of(const Tile& tile, const Index& first, int64_t count, const Index& valid_rows);
  Tile row_of(const Tile& tile, const Index& row);
  Tile transposed(const Tile& tile);
  /// Repeats a scalar or a line until it has that shape.
  Tile expanded(const Tile& tile, SymbolicShape shape);
  /// The value of a scalar or of a tile with one element.
  Tile as_scalar(const Tile& tile);

  /// For the ledger, `body` runs as `repeat` says.
  void repeating(Repeat repeat, const std::function<void()>& body);
  /// A loop of the scalar unit over the valid part of a shape.
  void for_each_spot(SymbolicShape shape, const std::function<void(const Spot&)>& body);
  Operand element_at(const Tile& tile, const Spot& spot);
  void set_element(const Tile& tile, const Spot& spot, const Operand& value);
  /// The slow way, for whatever the vector unit or the DMA engines cannot do.
  Tile by_element(const TileForm& form, const std::function<Operand(const Spot&)>& value);
  /// Prices a scalar read that no cache line holds.
  void note_scattered_read() { ledger.note_cost({.repeat = repeat_, .times = times_}); }

  TaskBuilder& out;
  const TileSize size;
  Spot valid;                   ///< How many rows and columns of the tile count.
  bool has_whole_rows = false;  ///< A row of the tile is all of a row of the kernel.
  TileLedger ledger;

 private:
  void note(const OpDef& def, const std::vector<Tile>& operands, const Extent& pitch = {});
  Index place_of(const Tile& tile, const Spot& spot) const;

  Repeat repeat_ = Repeat::Once;
  SymbolicShape times_;
};

/// The smallest shape that both can be expanded to.
SymbolicShape join(SymbolicShape a, SymbolicShape b);

}  // namespace ptolab::graphs
