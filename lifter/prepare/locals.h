// Tile IR has no memory for variables, so all of them must become values, or else its local arrays.
#pragma once

#include "lifter/prepare/places.h"

namespace ptolab::lifter {

/// Gives the function its own copy of each global and static variable that it uses. Returns whether it had
/// any.
bool localise_globals(llvm::Function& function, Places& places);

/// Rewrites accesses to a variable at an offset that is not constant: as choices among its fields, or in a
/// long array of numbers as ptolab_array_get and ptolab_array_set. Returns whether there were any.
bool expand_computed_accesses(llvm::Function& function, Places& places);

}  // namespace ptolab::lifter
