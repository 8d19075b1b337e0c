#include "compiler/passes/shared_tiles.h"

#include <set>

#include "compiler/analysis/op_timeline.h"
#include "compiler/ir/edit.h"
#include "compiler/ir/fixpipe.h"
#include "support/arithmetic.h"

namespace ptolab {

bool shares_tiles(const Kernel& kernel) {
  return kernel.programs.size() > 1 && std::ranges::any_of(kernel.programs, [](const Program& program) {
           return any_op(program.function.body,
                         [&](const Op& op) { return crosses_cores(op, program.function); });
         });
}

SharedBytes find_shared_bytes(const Kernel& kernel, const Chip& chip) {
  SharedBytes shared;
  for (const Program& program : kernel.programs) {
    const Timeline timeline = build_timeline(program, chip);
    for (const Node& node : timeline.nodes)
      for (const TileAccess& access : node.tiles)
        if (const std::pair bytes(access.space(), access.region); node.op->code() == OpCode::Tile &&
                                                                  owner_of(access.space()) != program.core &&
                                                                  std::ranges::count(shared, bytes) == 0)
          shared.push_back(bytes);
  }
  return shared;
}

void place_shared_tiles(Kernel& kernel, const Chip& chip) {
  std::set<Location> shared;
  PerSpace<int64_t> first_free{};
  for (const Program& program : kernel.programs) {
    const Timeline timeline = build_timeline(program, chip);
    for (const auto& [value, allocation] : timeline.allocations)
      if (allocation.placed)
        first_free[allocation.space] =
            std::max(first_free[allocation.space],
                     std::min(allocation.address.high, chip.capacity[allocation.space]) + allocation.bytes);
    for (const Node& node : timeline.nodes)
      for (const TileAccess& access : node.tiles)
        if (access.root != kNoValue && owner_of(access.space()) != program.core)
          shared.insert(timeline.allocations.at(access.root).op->location);
  }
  std::map<Location, int64_t> addresses;
  for (Program& program : kernel.programs) {
    Editor editor(program.function);
    walk(program.function.body, [&](Op& op) {
      if (!op.allocates() || op.operands[0] != kNoValue || !shared.contains(op.location)) return;
      const Type type = program.function.type_of(op.results[0]);
      int64_t& free = first_free[type.tile.space];
      const auto [entry, is_new] =
          addresses.try_emplace(op.location, round_up(free, chip.alignment[type.tile.space]));
      if (is_new) free = entry->second + type.allocated_bytes();
      op.operands[0] = editor.constant(entry->second, Element::I64);
    });
    editor.apply();
  }
}

}  // namespace ptolab
