#pragma once

#include <map>

#include "compiler/text/scanner.h"

namespace ptolab {

using TypeAliases = std::map<std::string, Type, std::less<>>;

/// Reads one type, in either spelling if it is a tile.
Type parse_type(Scanner& in, const TypeAliases& aliases);

}  // namespace ptolab
