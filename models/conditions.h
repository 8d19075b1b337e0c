// The conditions under which a time is taken, on the simulator and on a card alike.
#pragma once

#include <cstdint>

#include "support/enum_array.h"

namespace ptolab {

/// One launch under the single-operator profiler, or one among many that follow each other at once.
enum class LaunchMode : uint8_t { Single, Stream };
inline constexpr EnumNames<LaunchMode, 2> kLaunchModeNames{{{"single", "stream"}}};

/// L2 is empty, as an identical launch left it, or full of other data that has been written.
enum class L2State : uint8_t { Cold, Warm, Dirty };
inline constexpr EnumNames<L2State, 3> kL2StateNames{{{"cold", "warm", "dirty"}}};

}  // namespace ptolab
