#include "models/estimate/standalone_cost.h"

#include <algorithm>

#include "models/detailed/parts.h"

namespace ptolab {

StandaloneCost standalone_cost(const Chip& chip, Pipe pipe, const Work& work) {
  if (is_idle(work)) return {};
  if (pipe == Pipe::S) return {uncached_scalar_cycles(chip, work), 0};
  if (work.global_use != GlobalUse::None) {
    const Transfer transfer = transfer_of(chip, work);
    const Service service = service_of(chip, transfer, {.missing_share = 1});
    return {std::max({transfer.port_cycles, service.cycles, service.l2_cycles, service.hbm_cycles}),
            service.latency};
  }
  const Cost cost = pipe == Pipe::V   ? vector_cost(chip, work)
                    : pipe == Pipe::M ? cube_cost(chip, work)
                                      : move_cost(chip, work);
  return {cost.busy, cost.latency};
}

}  // namespace ptolab
