#pragma once

#include "hw/device/device.h"

namespace ptolab {

/// A real card. The simulator runs first: a kernel that it finds faulty is never launched, and its values are
/// what the card's are checked against. Throws MissingError if there is no CANN.
std::unique_ptr<Device> open_ascend(int card);

}  // namespace ptolab
