#pragma once

#include "hw/device/device.h"

namespace ptolab {

/// Takes what `--device` takes. Throws MissingError for a device that this version cannot drive.
std::unique_ptr<Device> open_device(std::string_view name);

}  // namespace ptolab
