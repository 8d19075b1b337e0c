// Every function of the tensor IR on every element type, from the ops that A2/A3 and A5 both have.
#pragma once

#include "compiler/tiling/vector_writer.h"

namespace ptolab::graphs {

/// The operands may have any shapes; the result has their join. bf16 and 8-bit integers are widened, and
/// what the vector unit lacks (integer division, 64-bit products and unsigned arithmetic) runs on the scalar
/// unit.
Tile apply(VectorWriter& writer, MapOp op, Element result, const std::vector<Tile>& operands);

/// Reduces a whole tile along its rows or, if `along` is Cols, along its columns.
Tile reduce_tile(VectorWriter& writer, MapOp op, const Tile& tile, Side along, SymbolicShape result);

/// The name of the op that does `op` to tiles of one shape.
std::string vector_op_name(MapOp op);

}  // namespace ptolab::graphs
