#pragma once

#include "compiler/ir/kernel.h"
#include "models/chip.h"

namespace ptolab {

enum class MemoryMode : uint8_t { Keep, Compact, Spread };
inline constexpr EnumNames<MemoryMode, 3> kMemoryModeNames{{{"keep", "compact", "spread"}}};

/// The tiles do not fit in one of the memories.
class OutOfRoom : public InputError {
  using InputError::InputError;
};

/// Gives every tile and FIFO ring an address. `Keep` leaves those that the file has, and places the others
/// around them. With `keep_flags`, no two tiles share bytes that did not before, since the flags as written
/// would not protect them. Throws InputError if a memory is too small.
void place_tiles(Program& program, const Chip& chip, MemoryMode mode, bool keep_flags);

/// Whether any tile of the function has an address, from its allocation or from `tassign`.
bool has_addresses(const Function& function);

/// Makes `tassign` the identity, so that declared tiles are placed like any other.
void remove_assignments(Function& function);

/// The error for the first tile in use whose written address lies beyond its memory or is misaligned.
std::optional<InputError> find_misplaced_tile(const Program& program, const Chip& chip);

}  // namespace ptolab
