// How many slots each FIFO's ring has on chip. Those in GM are the caller's memory, and stay as they are.
#include "compiler/analysis/conversation.h"
#include "compiler/ir/fifo_rules.h"
#include "compiler/passes/reorder.h"

namespace ptolab {
namespace {

/// A ring that a program reserves for one FIFO, and for nothing else.
struct Ring {
  Fifo fifo;
  Space space = Space::UB;
  int64_t reserved = 0;
  int64_t tile_bytes = 0;  ///< Of the largest that is popped.
  int64_t least_slots = 1;
  bool is_in_loop = false;
  int slots = fifo.local_slots;

  int64_t bytes() const { return (slots - 1) * fifo.slot_bytes + tile_bytes; }
};

std::vector<Ring> rings_of(const ProgramFacts& facts) {
  std::map<Value, Ring> rings;
  std::set<Value> shared;
  for (const Node& node : facts.timeline().nodes) {
    if (node.op->code() != OpCode::Pop || node.tiles.empty() || node.tiles[0].root == kNoValue) continue;
    const Fifo fifo = facts.fifos.of(*node.op);
    const Buffer& buffer = facts.buffers.list[facts.buffers.of(node.tiles[0])];
    Ring& ring = rings.try_emplace(fifo.ring, Ring{fifo, buffer.space, buffer.bytes}).first->second;
    ring.tile_bytes =
        std::max(ring.tile_bytes, facts.program.function.type_of(node.op->results[0]).tile_bytes());
    ring.is_in_loop |= facts.timeline().scopes[node.scope].loop != 0;
    if (ring.fifo.id != fifo.id || buffer.members.size() > 1 || ring.tile_bytes > fifo.slot_bytes)
      shared.insert(fifo.ring);
  }
  for (const Node& node : facts.timeline().nodes)
    for (const TileAccess& access : node.tiles)
      if (const auto ring = rings.find(access.root); ring != rings.end())
        ring->second.least_slots = std::max(ring->second.least_slots, access.slots_held);
  // Arithmetic on a ring's address may lead to bytes that no analysis ties to it.
  walk(facts.program.function.body, [&](const Op& op) {
    if (op.code() != OpCode::InitializeFifo) shared.insert(op.operands.begin(), op.operands.end());
  });
  std::vector<Ring> own;
  for (const auto& [address, ring] : rings)
    if (!shared.contains(address)) own.push_back(ring);
  return own;
}

/// The bytes that are free at the fullest moment, if no tile gets a second buffer.
PerSpace<int64_t> room_in(const ProgramFacts& facts, const Chip& chip) {
  PerSpace<std::map<int, int64_t>> changes;
  for (const Buffer& buffer : facts.buffers.list) {
    changes[buffer.space][buffer.first] += buffer.bytes;
    changes[buffer.space][buffer.last + 1] -= buffer.bytes;
  }
  PerSpace<int64_t> room{};
  for (const Space space : kSpaces) {
    int64_t live = 0, peak = 0;
    for (const auto& [node, change] : changes[space]) peak = std::max(peak, live += change);
    room[space] = chip.capacity[space] - peak - (space == Space::UB ? chip.library_scratch_bytes : 0);
  }
  return room;
}

void set_on_initialisers(Program& program, int id, std::string_view name, int value) {
  walk(program.function.body, [&](Op& op) {
    if (op.code() == OpCode::InitializeFifo && fifo_id_of(op) == id)
      op.attributes.set(name, std::to_string(value));
  });
}

void reserve(Program& program, const Ring& ring) {
  walk(program.function.body, [&](Op& op) {
    if (op.code() == OpCode::ReserveBuffer && op.results[0] == ring.fifo.ring)
      op.attributes.set("size", std::to_string(ring.bytes()));
  });
}

/// On A2/A3 a ring holds the consumer's own copies. One slot more than it reads at once lets the next copy
/// begin.
void size_local_rings(Program& program, const Chip& chip, bool roomy) {
  const ProgramFacts facts(program, chip);
  std::vector<Ring> rings = rings_of(facts);
  PerSpace<int64_t> room = room_in(facts, chip);
  for (const Ring& ring : rings) room[ring.space] += ring.reserved - ring.bytes();
  const auto resize = [&](Ring& ring, int by) {
    ring.slots += by;
    room[ring.space] -= by * ring.fifo.slot_bytes;
  };
  for (const int spare : {1, 0})
    for (Ring& ring : rings)
      while (ring.slots > ring.least_slots + spare && (!roomy || room[ring.space] < 0)) resize(ring, -1);
  for (Ring& ring : rings)
    if (roomy && ring.is_in_loop && ring.slots == ring.least_slots && ring.slots < ring.fifo.slots &&
        room[ring.space] >= ring.fifo.slot_bytes)
      resize(ring, 1);
  for (const Ring& ring : rings) {
    if (ring.slots != ring.fifo.local_slots)
      set_on_initialisers(program, ring.fifo.id, "local_slot_num", ring.slots);
    if (ring.slots != ring.fifo.local_slots || ring.bytes() < ring.reserved) reserve(program, ring);
  }
}

/// On A5 the ring is the FIFO. With one or two slots, its producer waits until all are free again.
void deepen_shallow_rings(Kernel& kernel, const Chip& chip) {
  constexpr int kDeepEnough = 3;
  static_assert(sure_slots(kDeepEnough) == kDeepEnough);
  const std::vector<ProgramFacts> facts = facts_of(kernel, chip);
  std::array rooms{room_in(facts[0], chip), room_in(facts[1], chip)};
  std::map<int, std::vector<std::pair<size_t, Ring>>> by_fifo;
  for (const size_t side : {0, 1})
    for (Ring& ring : rings_of(facts[side])) {
      ring.slots = kDeepEnough;
      ring.tile_bytes = ring.fifo.slot_bytes;
      if (ring.is_in_loop && ring.fifo.slots < kDeepEnough) by_fifo[ring.fifo.id].emplace_back(side, ring);
    }
  for (const auto& [id, ends] : by_fifo) {
    const auto fits = [&](const auto& end) {
      return rooms.at(end.first)[end.second.space] + end.second.reserved >= end.second.bytes();
    };
    const size_t directions = directions_of(*facts[ends[0].first].fifos.initialiser(id)) == 3 ? 2 : 1;
    if (ends.size() != directions || !std::ranges::all_of(ends, fits)) continue;
    for (const auto& [side, ring] : ends) {
      rooms.at(side)[ring.space] -= ring.bytes() - ring.reserved;
      reserve(kernel.programs[side], ring);
    }
    for (Program& program : kernel.programs) set_on_initialisers(program, id, "slot_num", kDeepEnough);
  }
}

}  // namespace

void choose_ring_depths(Kernel& kernel, const Chip& chip, bool roomy) {
  if (kernel.programs.size() < 2 || !any_op(kernel, uses_fifo)) return;
  if (chip.arch == Arch::A2A3)
    for (Program& program : kernel.programs) size_local_rings(program, chip, roomy);
  else if (roomy)
    deepen_shallow_rings(kernel, chip);
}

}  // namespace ptolab
