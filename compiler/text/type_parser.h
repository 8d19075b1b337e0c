#pragma once

#include <map>

#include "compiler/text/scanner.h"

namespace ptolab {

using TypeAliases = std::map<std::string, Type, std::less<>>;

/// Reads one type, in either spelling if it is a tile.
Type parse_type(Scanner& in, const TypeAliases& aliases);

/// `memref` has only its shape and element. All dimensions but the last make the rows.
Type tile_for_memref(const Type& memref, Space space, Location where);

}  // namespace ptolab
