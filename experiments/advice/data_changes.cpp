#include "compiler/ir/loops.h"
#include "compiler/ir/tile_op.h"
#include "experiments/advice/candidates.h"

namespace ptolab::advice {
namespace {

bool is_load_at(const Op& op, Location where) {
  return op.code() == OpCode::Tile && op.info->global_use == GlobalUse::Read &&
         as_reported(op.location) == where;
}

bool drop_load(Kernel& kernel, Location where) {
  const auto matches = [&](const Op& op) { return is_load_at(op, where); };
  const bool found = any_op(kernel, matches);
  for (Program& program : kernel.programs) erase_ops(program.function.body, matches);
  return found;
}

bool only_computes(const Op& op) {
  const OpCode code = op.code();
  return code <= OpCode::SubblockCount || (code >= OpCode::AddPointer && code <= OpCode::Reinterpret);
}

/// Takes the load out of a loop's body, with the ops that it needs. Nothing if those differ between trips.
std::vector<Op> take_invariant_load(Block& body, Location where) {
  const auto load = std::ranges::find_if(body.ops, [&](const Op& op) { return is_load_at(op, where); });
  if (load == body.ops.end()) return {};
  std::set<Value> needed(load->operands.begin(), load->operands.end());
  const auto is_needed = [&](Value value) { return needed.contains(value); };
  std::vector<Op*> moved{&*load};
  for (auto op = std::make_reverse_iterator(load); op != body.ops.rend(); ++op) {
    if (std::ranges::none_of(op->results, is_needed)) continue;
    if (!only_computes(*op)) return {};
    needed.insert(op->operands.begin(), op->operands.end());
    moved.push_back(&*op);
  }
  if (std::ranges::any_of(body.arguments, is_needed)) return {};
  std::vector<Op> taken;
  for (auto op = moved.rbegin(); op != moved.rend(); ++op) taken.push_back(std::exchange(**op, {}));
  std::erase_if(body.ops, [](const Op& op) { return op.info == nullptr; });
  return taken;
}

/// Out of the innermost loop alone.
bool hoist_load(Block& block, Location where) {
  bool hoisted = false;
  for (size_t i = 0; i < block.ops.size(); ++i) {
    const std::vector<Op> taken =
        is_loop(block.ops[i]) ? take_invariant_load(block.ops[i].regions[0], where) : std::vector<Op>();
    for (Block& region : block.ops[i].regions) hoisted = hoist_load(region, where) || hoisted;
    block.ops.insert(block.ops.begin() + static_cast<ptrdiff_t>(i), taken.begin(), taken.end());
    i += taken.size();
    hoisted = hoisted || !taken.empty();
  }
  return hoisted;
}

Change without_repeats(const LineUse& load, const std::string& tensor) {
  const Location where = load.where;
  const Change limit{
      .topic = Topic::Loads,
      .message = fmt::format(
          "{:.0f}% of these loads of {} fetch bytes that their core has loaded before; keep them on "
          "chip, by a larger tile or another order of the loops",
          100.0 * static_cast<double>(load.repeats) / static_cast<double>(load.count), tensor),
      .where = where,
      .what_if = WhatIf{.kind = WhatIf::NoRepeatedLoads, .load = where}};
  Change hoist{
      .topic = Topic::Loads,
      .message = fmt::format(
          "move this load of {} to just before its loop, since every trip loads the same bytes", tensor),
      .where = where,
      .edit =
          [where](Kernel& kernel) {
            bool hoisted = false;
            for (Program& program : kernel.programs)
              hoisted = hoist_load(program.function.body, where) || hoisted;
            return hoisted;
          },
      .otherwise = {limit}};
  if (load.repeats < load.count) return hoist;
  return {.topic = Topic::Loads,
          .message = fmt::format("remove this load of {}, since the tile still holds those bytes", tensor),
          .where = where,
          .edit = [where](Kernel& kernel) { return drop_load(kernel, where); },
          .otherwise = {hoist}};
}

/// `loads` are all those of one tensor, the heaviest first.
Change past_l2(const std::vector<const LineUse*>& loads, const std::string& tensor, bool is_in_layer) {
  std::vector<Location> places;
  for (const LineUse* load : loads) places.push_back(load->where);
  const bool bypasses = loads[0]->bypasses;
  const bool is_cpp = places[0].origin != nullptr;
  return {
      .topic = Topic::Bypass,
      .message = bypasses
                     ? fmt::format("load {} through L2: remove ptolab.l2_bypass from its loads", tensor)
                     : fmt::format("load {} past L2: {}{}", tensor,
                                   is_cpp ? "add the card's offset from rtGetL2CacheOffset to its address"
                                          : "add {ptolab.l2_bypass} to its loads",
                                   is_in_layer ? "" : "; this is safe only if no earlier kernel writes it"),
      .where = places[0],
      .edit =
          [=](Kernel& kernel) {
            bool changed = false;
            for (Program& program : kernel.programs)
              walk(program.function.body, [&](Op& op) {
                if (op.info->name != "pto.tload" || std::ranges::count(places, as_reported(op.location)) == 0)
                  return;
                bypasses ? op.attributes.erase(kBypassAttribute) : op.attributes.set(kBypassAttribute);
                changed = true;
              });
            return changed;
          },
      .is_conditional = !bypasses && !is_in_layer};
}

std::optional<Change> better_rows(const std::vector<const LineUse*>& transfers, const std::string& tensor,
                                  const DmaParameters& dma) {
  const LineUse& worst = *std::ranges::max(
      transfers, {}, [](const LineUse* use) { return use->short_bytes + use->misaligned_bytes; });
  if (worst.short_bytes + worst.misaligned_bytes == 0) return std::nullopt;
  return Change{
      .topic = Topic::Rows,
      .message =
          worst.misaligned_bytes > worst.short_bytes
              ? fmt::format(
                    "the rows of {} are misaligned; make them start on multiples of {} bytes, by padding "
                    "the tensor's rows",
                    tensor, dma.sector_bytes)
              : fmt::format(
                    "{} is moved in short rows of {} bytes; take tiles with rows of {} bytes or more, or "
                    "store it tile by tile",
                    tensor, worst.row_bytes, dma.request_bytes),
      .where = worst.where,
      .what_if = WhatIf{.kind = WhatIf::PackedWindows, .buffer = worst.buffer}};
}

}  // namespace

std::vector<Change> data_changes(const Bench& bench, const LineUses& uses) {
  const Subject& subject = bench.subject();
  std::vector<const LineUse*> transfers;
  for (const auto& [key, use] : uses.lines)
    if (use.buffer >= 0 && use.where.line > 0) transfers.push_back(&use);
  std::ranges::stable_sort(transfers, std::greater(), &LineUse::bytes);
  std::map<int, std::vector<const LineUse*>> by_tensor;
  for (const LineUse* use : transfers) by_tensor[use->buffer].push_back(use);

  std::vector<Change> changes;
  if (const LineUse* worst = uses.heaviest([](const LineUse& use) { return use.conflict_cycles; }))
    changes.push_back(
        {.topic = Topic::Banks,
         .message = spelt_for(
             worst->where, fmt::format("{} loses most to bank conflicts; shift its tiles, or pad their rows, "
                                       "so that they do not meet at multiples of {} bytes",
                                       worst->name, bench.chip().ub_bank_period)),
         .where = worst->where,
         .what_if = WhatIf{}});
  for (const LineUse* use : transfers) {
    const std::string& tensor = subject.source.kernel.parameters[use->buffer].name;
    const std::vector<const LineUse*>& all = by_tensor[use->buffer];
    if (use->repeats > 0) changes.push_back(without_repeats(*use, tensor));
    if (use != all[0]) continue;
    // The PTO library has no bypass on A5.
    if (bench.chip().arch != Arch::A5 && !uses.written[use->buffer] &&
        (!subject.is_in_layer || subject.is_constant[use->buffer]))
      changes.push_back(past_l2(all, tensor, subject.is_in_layer));
    if (const std::optional<Change> rows = better_rows(all, tensor, bench.chip().dma))
      changes.push_back(*rows);
  }
  return changes;
}

}  // namespace ptolab::advice
