#include "compiler/passes/synchronise.h"

#include <numeric>
#include <set>

#include "compiler/analysis/dependences.h"
#include "compiler/ir/edit.h"
#include "compiler/ir/entry_arguments.h"
#include "compiler/ir/tile_op.h"
#include "compiler/passes/sync/edge.h"
#include "compiler/passes/unroll.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

UsableIds usable_ids(const Function& function, const Chip& chip, int id_limit) {
  UsableIds ids{id_limit};
  walk(function.body, [&](const Op& op) {
    if (op.code() == OpCode::Tile)
      ids.avoided = std::max(ids.avoided, TileOp(op, function, chip.arch).library_flags());
  });
  return ids;
}

/// A raw signal hands over the tiles that cores share, just as it does GM.
Timeline timeline_of(const Program& program, const Chip& chip, const SharedBytes& shared, bool merge_twins) {
  Timeline timeline = build_timeline(program, chip, merge_twins);
  for (Node& node : timeline.nodes) {
    if (node.op->code() != OpCode::CrossSet && node.op->code() != OpCode::CrossWait) continue;
    for (const auto& [space, region] : shared)
      node.tiles.push_back(
          {.role = AccessRole::Destination, .writes = true, .region = region, .largest = {.space = space}});
  }
  return timeline;
}

/// Whether a flag could wait for the slots that the access takes in turn. One pipe keeps its own order.
bool is_shared_by_pipes(const Timeline& timeline, const Node& user, const TileAccess& access) {
  spend_work(std::ssize(timeline.nodes));
  return std::ranges::any_of(timeline.nodes, [&](const Node& node) {
    return node.pipe != user.pipe && std::ranges::any_of(node.tiles, [&](const TileAccess& other) {
             return other.space() == access.space() && other.region.begin < access.region.end() &&
                    access.region.begin < other.region.end();
           });
  });
}

/// The fewest copies of a loop with which the slot of the next pop can be told from those in use.
int64_t copies_for_ring(const Scope& loop, const TileAccess& access) {
  const auto pops = loop.pops.find(access.ring.channel);
  if (pops == loop.pops.end()) return 1;
  const int64_t slots = access.ring.slots;
  int64_t copies = 1;
  while (std::gcd(copies * pops->second, slots) < std::min(access.slots_held + 1, slots)) ++copies;
  return copies;
}

/// How often to unroll each loop for the slots that its index selects, and the tiles that it hands round, to
/// become constants. With `reorders`, the slots of FIFOs count too, and those that one pipe has to itself do
/// not.
UnrollPlan plan_slot_unrolling(const Timeline& timeline, const Function& function, bool reorders) {
  constexpr int64_t kMostSlots = 8;
  UnrollPlan plan;
  const auto come_round = [&](const Scope& loop, int64_t period) {
    const int64_t copies =
        std::lcm(plan.contains(loop.op) ? plan[loop.op].copies : 1, std::min(period, kMostSlots + 1));
    if (copies <= kMostSlots) plan[loop.op] = {static_cast<int>(copies), loop.trips};
  };
  for (const Scope& loop : timeline.scopes)
    if (loop.constant_step && loop.trips.high > 1)
      for (const int period : periods_of_tiles(*loop.op, function))
        if (period > 1) come_round(loop, period);
  for (const Node& node : timeline.nodes) {
    for (const TileAccess& access : node.tiles) {
      const Scope& around = timeline.scopes[timeline.scopes[node.scope].loop];
      if (const int64_t copies = reorders ? copies_for_ring(around, access) : 1;
          copies > 1 && around.trips.high > 1 && around.op->code() == OpCode::For)
        come_round(around, copies);
      for (const Linear* form : {&access.address, &access.origin.rows, &access.origin.cols}) {
        for (const Linear::Term& term : form->terms) {
          const Symbol& slot = timeline.scalars.symbol(term.symbol);
          const Scope& loop = timeline.scopes[slot.loop];
          if (slot.modulus == 0 || slot.dividend.factor_of(loop.trip) == 0 ||
              (reorders && !is_shared_by_pipes(timeline, node, access)))
            continue;
          come_round(loop, slot.modulus / std::gcd(slot.modulus, slot.dividend.factor_of(loop.trip)));
        }
      }
    }
  }
  return plan;
}

/// Spares the scalar unit the addresses that unrolling has made constant.
void fold_addresses(Program& program, const Chip& chip) {
  const Timeline timeline = build_timeline(program, chip);
  Editor editor(program.function);
  walk(program.function.body, [&](Op& op) {
    if (op.code() != OpCode::AllocTile || op.operands[0] == kNoValue) return;
    if (const Linear& address = timeline.scalars.of(op.operands[0]); address.is_constant())
      op.operands[0] = editor.constant(address.constant, Element::I64);
  });
  editor.apply();
  remove_unused_ops(program.function);
}

}  // namespace

void remove_synchronisation(Function& function) {
  erase_ops(function.body, [](const Op& op) { return op.synchronises(); });
  // The branches that guarded flags go too, innermost first.
  const auto is_empty_branch = [](const Op& op) {
    return op.code() == OpCode::If && op.regions[0].ops.empty() && op.regions[1].ops.empty();
  };
  while (any_op(function.body, is_empty_branch)) erase_ops(function.body, is_empty_branch);
  remove_unused_ops(function);
}

void synchronise_with_barriers(Function& function) {
  Editor editor(function);
  walk(function.body, [&](const Op& op) {
    if ((op.runs_on_pipe() && !hands_over_tile(op)) || op.code() == OpCode::CrossWait)
      editor.after(op).push_back(make_barrier(Pipe::All, op.location));
  });
  editor.apply();
}

void synchronise_pairwise(Program& program, const Chip& chip, int id_limit, const SharedBytes& shared) {
  const Timeline timeline = timeline_of(program, chip, shared, false);
  std::set<std::pair<int, Pipe>> needs;
  for (const Dependence& dependence : find_dependences(timeline, chip))
    needs.emplace(dependence.to, timeline.nodes[dependence.from].pipe);
  std::vector<Edge> edges;
  for (const auto& [node, from] : needs) {
    const Pipe to = timeline.nodes[node].pipe;
    const bool possible = from == to || has_flags(program.core, from, to);
    edges.push_back({possible ? from : Pipe::All, possible ? to : Pipe::All, just_before(node),
                     just_before(node), timeline.nodes[node].scope});
  }
  insert_edges(with_safe_ids(edges, timeline, usable_ids(program.function, chip, id_limit)), timeline,
               program.function);
}

void synchronise_minimally(Program& program, const Chip& chip, int id_limit, const SharedBytes& shared,
                           bool batches) {
  std::optional<Timeline> timeline(timeline_of(program, chip, shared, true));
  if (const UnrollPlan plan = plan_slot_unrolling(*timeline, program.function, batches); !plan.empty()) {
    unroll_loops(program.function, plan);
    if (batches) fold_addresses(program, chip);
    timeline.emplace(timeline_of(program, chip, shared, true));
  }
  const std::vector<Edge> planned = plan_edges(*timeline, chip, program.core);
  const UsableIds ids = usable_ids(program.function, chip, id_limit);
  insert_edges(
      batches ? batched_with_safe_ids(planned, *timeline, ids) : with_safe_ids(planned, *timeline, ids),
      *timeline, program.function);
}

}  // namespace ptolab
