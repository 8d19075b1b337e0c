// Loads and stores of a fused kernel's accesses, whatever their strides.
#pragma once

#include "compiler/tiling/tile_gather.h"

namespace ptolab::graphs {

class TileMover {
 public:
  TileMover(VectorWriter& writer, const FusedKernel& kernel)
      : origin(kernel.domain.size()), writer_(writer), kernel_(kernel), gatherer_(writer) {}

  /// The shape of what changes along the rows, the columns, both or neither.
  SymbolicShape shape_along(bool rows, bool cols) const;

  /// Before the loop over tiles: makes the tables of places that all tiles share.
  void prepare();
  /// Takes the fastest way that the strides allow: one transfer; one and a transpose, or a gather in UB; one
  /// for each row of a gather; or element by element. `rows` is what rows_behind() names, if that is loaded.
  Tile load(const Access& access, bool bypasses_l2 = false, const std::optional<Tile>& rows = {});
  /// If the access only reorders the columns of a whole tile: the access to that tile.
  std::optional<StridedAccess> rows_behind(const Access& access) const;
  void store(const Tile& value, const Access& access, bool adds = false);

  /// In elements, at a spot of the current tile. An index from memory that lies outside its axis is a finding
  /// on the simulator; a card cannot report it, and takes the nearest place inside.
  Index offset_of(const Access& access, const Spot& spot = {});

  std::vector<Index> origin;  ///< Of the current tile, along each dimension of the domain.

 private:
  enum class Route : uint8_t { Direct, Transposed, RowByRow, ByElement };

  /// Constant indices along the columns. They count from `first`, and stay below `width`.
  struct ColumnList {
    std::vector<int64_t> places;
    int64_t first = 0;
    int64_t width = 0;
  };
  /// The run of memory, or one for each row, that holds a tile whose columns lie a few elements apart.
  struct Span {
    TileForm form;
    Picking picking;
  };

  // These are in tile_picking.cpp.
  bool has_rows_apart(const Access& access, SymbolicShape shape, const Extent& width) const;
  std::optional<ColumnList> columns_of(const Access& access) const;
  /// The length of the rows in which an input's indices pick columns, if whole rows are worth loading.
  std::optional<int64_t> indexed_width_of(const Access& access) const;
  std::optional<Span> span_of(const Access& access) const;
  /// Whether its rows are every second or fourth element, which need no table.
  bool is_dealt_out(const Span& span) const;
  std::optional<Picking> weaving_of(const Access& access) const;
  void transfer_span(const Tile& tile, const Access& access, const Index& offset, const Index& length,
                     bool stores, const NamedAttributes& attributes);
  Tile table_of(const Access& access, const ColumnList& list);
  Tile load_columns(const Access& access, const ColumnList& list, const NamedAttributes& attributes,
                    std::optional<Tile> rows);
  Tile load_indexed_columns(const Access& access, int64_t width, const NamedAttributes& attributes);
  Tile load_span(const Access& access, const Span& span, const NamedAttributes& attributes);

  TileForm form_of(const Access& access) const;
  size_t dimension_of(Side side) const { return side == Side::Rows ? kernel_.row() : kernel_.col(); }
  bool spans(Side side) const;
  Route route_for(const Access& access, SymbolicShape shape) const;
  Index strided_offset(const StridedAccess& access, const std::vector<Index>& point);
  Index indexed_offset(const Access& access, const std::vector<Index>& point);
  std::vector<Index> point_at(const Spot& spot) const;
  void transfer(const Tile& tile, const Access& access, bool stores, const NamedAttributes& attributes,
                const Spot& spot = {});

  VectorWriter& writer_;
  const FusedKernel& kernel_;
  TileGatherer gatherer_;
  std::map<const Access*, Tile> column_tables_;
};

}  // namespace ptolab::graphs
