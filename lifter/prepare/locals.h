// Tile IR has no memory for variables, so all of them must become values, or else its local arrays.
#pragma once

#include "lifter/prepare/places.h"

namespace ptolab::lifter {

/// Gives the function its own copy of each global and static variable that it uses. Returns whether it had
/// any.
bool localise_globals(llvm::Function& function, Places& places);

/// Such as the i48 that SROA cuts from a struct. It is lifted as the next wider integer, with zeros on top.
inline bool has_odd_width(const llvm::Type* type) {
  const unsigned bits = type->isIntegerTy() ? type->getIntegerBitWidth() : 1;
  return bits > 1 && bits < 64 && bits != 8 && bits != 16 && bits != 32;
}

/// Rewrites accesses to a variable at an offset that is not constant: as choices among its fields, or in a
/// long array of numbers as ptolab_array_get and ptolab_array_set. If there are none, it splits the
/// copies that keep a variable in memory. Returns whether anything changed.
bool expand_computed_accesses(llvm::Function& function, Places& places);

}  // namespace ptolab::lifter
