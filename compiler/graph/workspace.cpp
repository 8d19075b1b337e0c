#include "compiler/graph/workspace.h"

#include <algorithm>

#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

/// Only the workspaces that were freed last are considered, which keeps the search linear.
constexpr ptrdiff_t kMostConsidered = 64;

Extent& length_of(GraphParameter& slot) { return slot.shape.value()[0]; }

/// Takes the smallest of `free` that is large enough, or else one that can grow.
std::optional<int> take_slot(std::vector<int>& free, std::vector<GraphParameter>& slots, Element element,
                             const Extent& length) {
  auto best = free.end();
  for (auto slot = free.end() - std::min(std::ssize(free), kMostConsidered); slot != free.end(); ++slot) {
    spend_work();
    const Extent& has = length_of(slots[*slot]);
    if (slots[*slot].type.element != element || !(length.never_exceeds(has) || has.never_exceeds(length)))
      continue;
    const Extent& rival = length_of(slots[best == free.end() ? *slot : *best]);
    if (best == free.end() ||
        (length.never_exceeds(rival) ? length.never_exceeds(has) && has.never_exceeds(rival)
                                     : rival.never_exceeds(has)))
      best = slot;
  }
  if (best == free.end()) return std::nullopt;
  const int slot = *best;
  free.erase(best);
  if (!length.never_exceeds(length_of(slots[slot]))) length_of(slots[slot]) = length;
  return slot;
}

}  // namespace

void reuse_workspace(Dispatch& dispatch) {
  const std::vector<GraphParameter> tensors = std::exchange(dispatch.buffers, {});
  std::vector<GraphParameter>& slots = dispatch.buffers;
  std::vector<int> slot_of(tensors.size(), -1);
  std::vector<size_t> last_use(tensors.size());
  for (size_t index = 0; index < dispatch.kernels.size(); ++index)
    for_each_access(dispatch.kernels[index],
                    [&](const StridedAccess& access) { last_use[access.buffer] = index; });
  for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    if (tensors[tensor].role == ParameterRole::Workspace && product_of(tensors[tensor].shape.value()) != 0)
      continue;
    slot_of[tensor] = static_cast<int>(slots.size());
    slots.push_back(tensors[tensor]);
  }

  const auto first_slot = static_cast<int>(slots.size());
  std::vector<int> free;
  for (size_t index = 0; index < dispatch.kernels.size(); ++index) {
    FusedKernel& kernel = dispatch.kernels[index];
    for (const StoredValue& stored : kernel.stores()) {
      const int made = stored.access.buffer;
      if (slot_of[made] >= 0) continue;
      const Extent length = product_of(tensors[made].shape.value());
      slot_of[made] = take_slot(free, slots, tensors[made].type.element, length).value_or(std::ssize(slots));
      if (slot_of[made] == std::ssize(slots))
        slots.push_back({fmt::format("workspace{}", slot_of[made] - first_slot), tensors[made].type,
                         ParameterRole::Workspace, Extents{length}});
    }
    for_each_access(kernel, [&](StridedAccess& access) {
      const int slot = slot_of[access.buffer];
      if (slot >= first_slot && last_use[access.buffer] == index) {
        free.push_back(slot);
        last_use[access.buffer] = SIZE_MAX;
      }
      access.buffer = slot;
    });
  }
}

}  // namespace ptolab::graphs
