// Source files that ptolab gives to other compilers.
#pragma once

#include <string_view>

namespace ptolab {

extern const std::string_view kCpuHarnessText;  ///< hw/cpu/harness.hpp

}  // namespace ptolab
