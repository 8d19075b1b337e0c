// Loads and stores of a fused kernel's accesses, whatever their strides.
#pragma once

#include "compiler/tiling/vector_writer.h"

namespace ptolab::graphs {

class TileMover {
 public:
  TileMover(VectorWriter& writer, const FusedKernel& kernel)
      : origin(kernel.domain.size()), writer_(writer), kernel_(kernel) {}

  /// The shape of what changes along the rows, the columns, both or neither.
  SymbolicShape shape_along(bool rows, bool cols) const;

  /// Takes the fastest way that the strides allow: one transfer; one and a transpose; one for each row of a
  /// gather; or element by element.
  Tile load(const Access& access, bool bypasses_l2 = false);
  void store(const Tile& value, const Access& access, bool adds = false);

  /// In elements, at a spot of the current tile. An index from memory that lies outside its axis is a finding
  /// on the simulator; a card cannot report it, and takes the nearest place inside.
  Index offset_of(const Access& access, const Spot& spot = {});

  std::vector<Index> origin;  ///< Of the current tile, along each dimension of the domain.

 private:
  enum class Route : uint8_t { Direct, Transposed, RowByRow, ByElement };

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
};

}  // namespace ptolab::graphs
