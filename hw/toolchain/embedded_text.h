// Source files that ptolab gives to other compilers.
#pragma once

#include <string_view>

namespace ptolab {

extern const std::string_view kCpuHarnessText;        ///< hw/cpu/harness.hpp
extern const std::string_view kCpuSourcePreludeText;  ///< hw/cpu/source_prelude.hpp
extern const std::string_view kPackedAbiText;         ///< hw/packed/abi.h
extern const std::string_view kPackedEntryText;       ///< hw/packed/entry.hpp

/// hw/pgo/tiling_data.h, tiling_abi.h and host_tiling.cpp
extern const std::string_view kTilingDataText, kTilingAbiText, kHostTilingText;

}  // namespace ptolab
