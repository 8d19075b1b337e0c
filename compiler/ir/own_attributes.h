// The attributes that ptolab writes on a module or a function, and reads back.
#pragma once

#include "compiler/ir/ir.h"

namespace ptolab {

inline constexpr std::string_view kCompiledAttribute = "ptolab.compiled";
inline constexpr std::string_view kChipAttribute = "ptolab.chip";
inline constexpr std::string_view kGraphAttribute = "ptolab.graph";
inline constexpr std::string_view kConstantsAttribute = "ptolab.constants";
/// On a module that was read from C++: "manual", or "auto" if its addresses only tell its tiles apart.
inline constexpr std::string_view kModeAttribute = "ptolab.mode";
// These stand on a function.
inline constexpr std::string_view kBlocksAttribute = "ptolab.blocks";
inline constexpr std::string_view kTileAddressesAttribute = "ptolab.tile_addresses";

/// The first parameter of a function to which we have added a `pto.set_ffts`. No user gives it a value.
inline constexpr std::string_view kSyncAddressName = "__ptolab_sync_address";

/// Each throws InputError for any other name with our prefix. Names without it are other tools' business.
void verify_module_attributes(const Attributes& attributes, Location where);
void verify_function_attributes(const Function& function);

}  // namespace ptolab
