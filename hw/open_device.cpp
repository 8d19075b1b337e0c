#include "hw/open_device.h"

#include "hw/ascend/ascend_device.h"
#include "hw/ascend/card.h"
#include "hw/cpu/cpu_device.h"
#include "hw/simulated/simulator.h"

namespace ptolab {

std::unique_ptr<Device> open_device(std::string_view name) {
  if (name == "sim") return std::make_unique<Simulator>();
  if (name == "cpu") return open_cpu_device();
  if (const std::optional<int> card = ascend_card_of(name)) return open_ascend(*card);
  fail("--device must be sim, cpu or ascend[:N], but is '{}'", name);
}

}  // namespace ptolab
