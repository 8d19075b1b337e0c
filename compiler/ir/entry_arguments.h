// Views and tiles as a kernel's arguments. A launch passes only pointers and scalars, so extraction lowers
// them to those, and printing raises them again.
#pragma once

#include "compiler/ir/kernel.h"

namespace ptolab {

/// A view becomes a pointer of its name and a dense view of that. A tile becomes a pointer to its contents,
/// an allocation, a copy into it at the start and, if it is written, a copy back at the end. Each `?` of a
/// type becomes an index argument after the pointer.
void lower_arguments(Program& program);
/// The function with the signature that it was written with.
Function raise_arguments(Program program);

/// The argument that gives a `?` of a view.
std::string size_argument_name(std::string_view view, size_t dimension);

inline constexpr std::string_view kTileArgumentOp = "ptolab.tile_argument";
inline constexpr std::string_view kTakeTileOp = "ptolab.take_tile";
inline constexpr std::string_view kGiveTileOp = "ptolab.give_tile";

/// Its tile is the caller's, so it lives from before the kernel until after it.
inline bool allocates_argument(const Op& op) { return op.info->name == kTileArgumentOp; }
/// One of the two copies. They stand for the caller, so they take no time and need no flags.
inline bool hands_over_tile(const Op& op) {
  return op.info->name == kTakeTileOp || op.info->name == kGiveTileOp;
}

}  // namespace ptolab
