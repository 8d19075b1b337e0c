#pragma once

#include "hw/device/device.h"

namespace ptolab {

/// Runs emitted C++ in the CPU mode of the PTO library under PTO_LIB_PATH, in a child process. Its results
/// have values and never a time. Throws MissingError if there are no such headers, or no clang.
std::unique_ptr<Device> open_cpu_device();

}  // namespace ptolab
