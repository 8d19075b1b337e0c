#include "hw/device.h"

#include "hw/cpu/cpu_device.h"
#include "hw/simulator.h"

namespace ptolab {

std::unique_ptr<Device> open_device(std::string_view name) {
  if (name == "sim") return std::make_unique<Simulator>();
  if (name == "cpu") return open_cpu_device();
  if (name == "ascend" || name.starts_with("ascend:"))
    throw MissingError(
        fmt::format("this version of ptolab has no driver for --device {}; only sim is available", name));
  fail("--device must be sim, cpu or ascend[:N], but is '{}'", name);
}

}  // namespace ptolab
