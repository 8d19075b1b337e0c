#include "compiler/passes/place.h"

#include <algorithm>

#include "compiler/ir/edit.h"
#include "compiler/passes/memory/packing_problem.h"
#include "compiler/passes/unroll.h"
#include "support/places.h"

namespace ptolab {
namespace {

bool is_unplaced(const Op& op) {
  return op.allocates() ? op.operands[0] == kNoValue
                        : op.code() == OpCode::ReserveBuffer && op.attributes.find("base") == nullptr;
}

class Placer {
 public:
  Placer(Program& program, const Chip& chip)
      : program_(program),
        function_(program.function),
        chip_(chip),
        timeline_(build_timeline(program, chip)),
        buffers_(find_buffers(timeline_)) {}

  void run(MemoryMode mode, bool keep_flags) {
    for (const Space space : kSpaces) place(space, mode, keep_flags);
    Editor editor(function_);
    const std::set<const Op*> pads = mode == MemoryMode::Keep ? std::set<const Op*>() : parted_pads();
    walk(function_.body, [&](Op& op) {
      if (op.allocates() || op.code() == OpCode::ReserveBuffer) rewrite(op, mode, editor);
      if (pads.contains(&op)) op.info = &op_named("pto.tfillpad");
    });
    editor.apply();
    remove_unused_ops(function_);
  }

 private:
  const Allocation& first_member(const Buffer& buffer) const {
    return timeline_.allocations.at(buffer.members[0]);
  }

  /// The ops that pad in place, and that have to copy now that their two tiles have moved apart.
  std::set<const Op*> parted_pads() {
    const auto shift_of = [&](const TileAccess& access) {
      const auto buffer = buffers_.of_allocation.find(access.root);
      return buffer == buffers_.of_allocation.end() ? 0 : shifts_[buffer->second];
    };
    std::set<const Op*> pads;
    const OpDef* in_place = &op_named("pto.tfillpad_inplace");
    for (const Node& node : timeline_.nodes)
      if (node.op != nullptr && node.op->info == in_place)
        for (const TileAccess& from : node.tiles)
          for (const TileAccess& to : node.tiles)
            if (from.address == to.address && shift_of(from) != shift_of(to))
              pads.insert({node.op, node.twin});
    return pads;
  }

  void place(Space space, MemoryMode mode, bool keep_flags) {
    std::vector<int> chosen;
    for (int index = 0; index < static_cast<int>(buffers_.list.size()); ++index)
      if (buffers_.list[index].space == space) chosen.push_back(index);
    if (chosen.empty()) return;
    Addresses written;
    bool all_written = true;
    bool any_written = false;
    bool rotates = false;
    for (const int index : chosen) {
      const Buffer& buffer = buffers_.list[index];
      written.push_back(buffer.base);
      all_written = all_written && first_member(buffer).placed;
      any_written = any_written || first_member(buffer).placed;
      rotates = rotates || first_member(buffer).op->attributes.find(kRotation) != nullptr;
    }
    // An address that nothing bounds may reach any other tile, so the whole memory stays as it is.
    if (all_written && (mode == MemoryMode::Keep || has_unbounded_address(space))) return;

    const bool exclusive = keep_flags || (mode == MemoryMode::Keep && any_written);
    PackingProblem problem = packing_problem(program_, chip_, timeline_, buffers_, chosen, exclusive);
    for (size_t i = 0; mode == MemoryMode::Keep && i < chosen.size(); ++i)
      if (first_member(buffers_.list[chosen[i]]).placed) problem.items[i].pinned = written[i];
    for (size_t i = 0; holds_scales(space) && i < chosen.size(); ++i)
      if (!problem.items[i].pinned) problem.items[i].pinned = beside_operand(buffers_.list[chosen[i]]);

    Addresses addresses = pack_tightly(problem);
    if (const int64_t peak = peak_of(problem, addresses); all_written && !rotates && !holds_scales(space)) {
      // The addresses as written are right too, although live ranges, being cautious, may not show it.
      const int64_t written_peak = peak_of(problem, written);
      const bool better = mode == MemoryMode::Compact ? written_peak < peak : peak > problem.capacity;
      if (better && written_peak <= chip_.capacity[space]) return;
    }
    if (peak_of(problem, addresses) > problem.capacity) refuse(space, chosen, problem, addresses, exclusive);
    if (mode != MemoryMode::Compact) addresses = pack_loosely(problem, addresses);
    for (size_t i = 0; i < chosen.size(); ++i) shifts_[chosen[i]] = addresses[i] - written[i];
  }

  /// Where a buffer of scales must start, given the place of the operand that it scales.
  std::optional<int64_t> beside_operand(const Buffer& buffer) {
    for (const Value member : buffer.members) {
      const auto operand = buffers_.scaled.find(member);
      if (operand == buffers_.scaled.end()) continue;
      const int64_t address = timeline_.allocations.at(operand->second).address.low +
                              shifts_[buffers_.of_allocation.at(operand->second)];
      return address / kScaleAddressRatio - (timeline_.allocations.at(member).address.low - buffer.base);
    }
    return std::nullopt;
  }

  bool has_unbounded_address(Space space) const {
    return std::ranges::any_of(timeline_.nodes, [&](const Node& node) {
      return std::ranges::any_of(node.tiles, [&](const TileAccess& access) {
        if (access.space() != space || access.role == AccessRole::LibraryScratch) return false;
        if (access.root == kNoValue) return true;
        const Range address = timeline_.allocations.at(access.root).address;
        if (address.low >= kUnplaced) return false;
        return address.low != address.high && (address.low < 0 || address.high > chip_.capacity[space]);
      });
    });
  }

  [[noreturn]] void refuse(Space space, const std::vector<int>& chosen, const PackingProblem& problem,
                           const Addresses& addresses, bool exclusive) const {
    // The peak is at the start of the item that has the most bytes beside it then.
    std::vector<int> peak;
    int64_t most = 0;
    for (int index = 0; index < static_cast<int>(chosen.size()); ++index) {
      const PackingItem& item = problem.items[index];
      std::set<int> live{index};
      for (const PackingItem::Clash& clash : item.clashes)
        if (problem.items[clash.other].first <= item.first) live.insert(clash.other);
      int64_t bytes = 0;
      for (const int other : live) bytes += problem.items[other].bytes;
      if (bytes > std::exchange(most, std::max(most, bytes))) peak.assign(live.begin(), live.end());
    }
    constexpr size_t kMostNamed = 12;
    const Location where = first_member(buffers_.list[chosen[peak.back()]]).op->location;
    std::string tiles;
    for (size_t i = 0; i < std::min(peak.size(), kMostNamed); ++i) {
      const Buffer& buffer = buffers_.list[chosen[peak[i]]];
      tiles +=
          fmt::format("{}%{} ({} bytes, {})", i == 0 ? "" : ", ", function_.values[buffer.members[0]].name,
                      buffer.bytes, line_name(first_member(buffer).op->location, where));
    }
    if (peak.size() > kMostNamed) tiles += fmt::format(" and {} more", peak.size() - kMostNamed);
    const int64_t scratch = chip_.capacity[space] - problem.capacity;
    throw OutOfRoom(
        fmt::format(
            "the tiles do not fit in {}: {} bytes are wanted, but {} has {}{}; live at the peak: {}{}",
            kSpaceNames[space], peak_of(problem, addresses), chip_.name, problem.capacity,
            scratch > 0 ? fmt::format(" beside {} of library scratch", scratch) : "", tiles,
            exclusive ? "; tiles cannot share bytes while flags or addresses stay as written, so try --auto"
                      : ""),
        where);
  }

  void rewrite(Op& op, MemoryMode mode, Editor& editor) {
    op.attributes.erase(kRotation);
    op.attributes.erase(kSlot);
    const Allocation& allocation = timeline_.allocations.at(op.results[0]);
    const auto buffer = buffers_.of_allocation.find(op.results[0]);
    // A tile that nothing touches can lie anywhere.
    int64_t shift = -allocation.address.low;
    if (buffer != buffers_.of_allocation.end())
      shift = shifts_[buffer->second];
    else if (allocation.placed && mode == MemoryMode::Keep)
      shift = 0;
    if (shift == 0) return;

    if (op.code() == OpCode::ReserveBuffer) {
      op.attributes.set("auto", "false");
      op.attributes.set("base", std::to_string(allocation.address.low + shift));
    } else if (allocation.address.low == allocation.address.high || buffer == buffers_.of_allocation.end()) {
      op.operands[0] = editor.constant(allocation.address.low + shift, Element::I64);
    } else {
      const Value amount = editor.constant(shift, function_.type_of(op.operands[0]).element);
      op.operands[0] = editor.binary(editor.before(op), "arith.addi", op.operands[0], amount, op.location);
    }
  }

  Program& program_;
  Function& function_;
  const Chip& chip_;
  Timeline timeline_;
  Buffers buffers_;
  std::map<int, int64_t> shifts_;
};

/// A tile that `tassign` will bind needs no place of its own until then.
void declare_assigned_tiles(Function& function) {
  std::set<Value> assigned;
  walk(function.body, [&](const Op& op) {
    if (op.code() == OpCode::Assign) assigned.insert(op.operands[0]);
  });
  Editor editor(function);
  walk(function.body, [&](Op& op) {
    if (op.allocates() && is_unplaced(op) && assigned.contains(op.results[0]))
      op.operands[0] = editor.constant(0, Element::I64);
  });
  if (!assigned.empty()) editor.apply();
}

}  // namespace

void place_tiles(Program& program, const Chip& chip, MemoryMode mode, bool keep_flags) {
  declare_assigned_tiles(program.function);
  if (mode != MemoryMode::Keep || any_op(program.function.body, is_unplaced))
    Placer(program, chip).run(mode, keep_flags);
}

bool has_addresses(const Function& function) {
  return any_op(function.body, [](const Op& op) {
    return op.code() == OpCode::Assign || (op.allocates() && !is_unplaced(op));
  });
}

void remove_assignments(Function& function) {
  ValueMap replaced;
  walk(function.body, [&](Op& op) {
    for (Value& operand : op.operands) operand = mapped(replaced, operand);
    if (op.code() == OpCode::Assign) replaced[op.results[0]] = op.operands[0];
    if (op.code() != OpCode::DeclareTile) return;
    op.info = &op_named("pto.alloc_tile");
    op.operands.assign(3, kNoValue);
  });
  std::set<Value> assigned;
  for (const auto& [result, tile] : replaced) assigned.insert(tile);
  walk(function.body, [&](Op& op) {
    if (op.allocates() && assigned.contains(op.results[0])) op.operands[0] = kNoValue;
  });
  erase_ops(function.body, [](const Op& op) { return op.code() == OpCode::Assign; });
}

std::optional<InputError> find_misplaced_tile(const Program& program, const Chip& chip) {
  const Timeline timeline = build_timeline(program, chip);
  for (const Node& node : timeline.nodes) {
    for (const TileAccess& access : node.tiles) {
      if (access.root == kNoValue) continue;
      const Allocation& allocation = timeline.allocations.at(access.root);
      const auto [op, space, address, bytes] =
          std::tuple(allocation.op, allocation.space, allocation.address, allocation.bytes);
      if (!allocation.placed || address.low != address.high) continue;
      const std::string& name = program.function.values[access.root].name;
      if (address.low < 0 || address.low + bytes > chip.capacity[space])
        return InputError(
            fmt::format(
                "%{} does not fit in {}: it ends at byte {}, but {} has {}; try --auto, or another --chip",
                name, kSpaceNames[space], address.low + bytes, chip.name, chip.capacity[space]),
            op->location);
      if (address.low % chip.alignment[space] != 0)
        return InputError(fmt::format("the address of %{} must be a multiple of {} in {}, but is {}", name,
                                      chip.alignment[space], kSpaceNames[space], address.low),
                          op->location);
    }
  }
  return std::nullopt;
}

}  // namespace ptolab
