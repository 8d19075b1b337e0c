#pragma once

#include "compiler/tiling/vector_writer.h"

namespace ptolab::graphs {

enum class ScanMethod : uint8_t {
  Serial,    ///< One row after another.
  Doubling,  ///< Hillis and Steele's: more work in far fewer ops, which pays when rows are short.
};

/// The running sums down the rows of `tile`, which start from the line `carry` and are added to it.
Tile scan_tile(VectorWriter& writer, const FusedValue& scan, ScanMethod method, const Tile& tile,
               const Tile& carry);

}  // namespace ptolab::graphs
