#include "compiler/ir/fifo.h"

namespace ptolab {
namespace {

constexpr int kToVector = 1;
constexpr int kToCube = 2;

int64_t setting(const Op& op, std::string_view name, std::optional<int64_t> fallback, int64_t low,
                int64_t high) {
  std::optional<int64_t> value = op.attributes.integer(name, op.location);
  if (!value) value = fallback;
  if (!value) fail_at(op.location, "{} needs the attribute '{}'", op.info->name, name);
  if (*value < low || *value > high)
    fail_at(op.location, "'{}' must be from {} to {}, but is {}", name, low, high, *value);
  return *value;
}

int id_of(const Op& op) { return static_cast<int>(setting(op, "id", 0, 0, 1000)); }

bool is_fifo_op(const Op& op) { return op.code() >= OpCode::Push && op.code() <= OpCode::Free; }

void verify_tile(const Op& op, const Program& program) {
  const bool cube = program.core == CoreKind::Cube;
  const bool push = op.code() == OpCode::Push;
  const Space wanted = !cube ? Space::UB : push ? Space::L0C : Space::L1;
  const Space actual = program.function.type_of(push ? op.operands[0] : op.results[0]).tile.space;
  if (actual != wanted)
    fail_at(op.location, "{} needs a tile in {}, but has one in {}", op.info->name, kSpaceSpellings[wanted],
            kSpaceSpellings[actual]);
}

void verify_partner(const Op& init, const Kernel& kernel, CoreKind core) {
  if (kernel.arch == Arch::A2A3 && init.operands[0] == kNoValue)
    fail_at(init.location, "a FIFO without gm_slot_buffer exists only on A5; try --chip 950pr");
  const Fifo ours = fifo_set_up_by(init);
  if (const Program* peer = kernel.program_for(other_than(core))) {
    const FifoTable table(*peer, kernel.arch);
    for (const Op* other : table.initialisers()) {
      const Fifo theirs = fifo_set_up_by(*other);
      if (theirs.id != ours.id) continue;
      if (theirs.slot_bytes == ours.slot_bytes && theirs.slots == ours.slots &&
          directions_of(*other) == directions_of(init))
        return;
      fail_at(init.location, "FIFO {} has other directions or slots on line {}", ours.id,
              other->location.line);
    }
  }
  fail_at(init.location, "no {} function initialises the other end of FIFO {}",
          kCoreKindNames[other_than(core)], ours.id);
}

}  // namespace

int directions_of(const Op& init) { return static_cast<int>(setting(init, "dir_mask", {}, 1, 3)); }

Fifo fifo_set_up_by(const Op& init) {
  Fifo fifo{.id = id_of(init), .slot_bytes = setting(init, "slot_size", {}, 1, 1 << 24)};
  fifo.slots = static_cast<int>(setting(init, "slot_num", directions_of(init) == 3 ? 4 : 8, 1, 1024));
  fifo.local_slots = static_cast<int>(setting(init, "local_slot_num", fifo.slots, 1, fifo.slots));
  return fifo;
}

FifoTable::FifoTable(const Program& program, Arch arch) : core_(program.core), arch_(arch) {
  walk(program.function.body, [&](const Op& op) {
    if (op.code() == OpCode::InitializeFifo) initialisers_.push_back(&op);
  });
}

Fifo FifoTable::of(const Op& op) const {
  const CoreKind consumer = op.code() == OpCode::Push ? other_than(core_) : core_;
  const bool to_vector = consumer == CoreKind::Vector;
  for (const Op* init : initialisers_) {
    if (id_of(*init) != id_of(op) || (directions_of(*init) & (to_vector ? kToVector : kToCube)) == 0)
      continue;
    Fifo fifo = fifo_set_up_by(*init);
    fifo.consumer = consumer;
    fifo.ring = init->operands[to_vector ? 1 : 2];
    if (fifo.ring == kNoValue) fail_at(init->location, "the FIFO lacks the consumer's buffer");
    if (arch_ == Arch::A5) fifo.local_slots = fifo.slots;
    fifo.split = static_cast<Split>(setting(op, "split", 0, 0, 2));
    return fifo;
  }
  fail_at(op.location, "FIFO {} is not initialised to carry tiles to the {} core", id_of(op),
          kCoreKindNames[consumer]);
}

Reservation reservation_of(const Op& reserve) {
  const std::optional<Space> space = kSpaceSpellings.find(reserve.attributes.word("location"));
  if (!space) fail_at(reserve.location, "{} needs the attribute 'location'", reserve.info->name);
  Reservation reservation{*space, setting(reserve, "size", {}, 1, 1 << 30)};
  if (reserve.attributes.find("base") != nullptr) reservation.base = setting(reserve, "base", {}, 0, 1 << 30);
  return reservation;
}

const Op& reserved_by_peer(const Kernel& kernel, CoreKind importer, const Op& import) {
  const std::string_view name = import.attributes.word("name");
  const Op* found = nullptr;
  if (const Program* peer = kernel.program_for(other_than(importer))) {
    walk(peer->function.body, [&](const Op& op) {
      if (op.code() == OpCode::ReserveBuffer && op.attributes.word("name") == name) found = &op;
    });
  }
  if (found == nullptr)
    fail_at(import.location, "no {} function reserves a buffer \"{}\"", kCoreKindNames[other_than(importer)],
            name);
  return *found;
}

void verify_fifos(const Kernel& kernel) {
  for (const Program& program : kernel.programs) {
    const FifoTable table(program, kernel.arch);
    walk(program.function.body, [&](const Op& op) {
      if (op.code() == OpCode::ReserveBuffer) reservation_of(op);
      if (op.code() == OpCode::ImportBuffer) reserved_by_peer(kernel, program.core, op);
      if (op.code() == OpCode::InitializeFifo) verify_partner(op, kernel, program.core);
      if (op.code() == OpCode::Push || op.code() == OpCode::Pop) verify_tile(op, program);
      if (is_fifo_op(op)) table.of(op);
    });
  }
}

int vector_cores_per_block(const Kernel& kernel) {
  const Program* vector = kernel.program_for(CoreKind::Vector);
  if (vector == nullptr || kernel.programs.size() == 1) return vector == nullptr ? 0 : 1;
  const Block& body = vector->function.body;
  const FifoTable table(*vector, kernel.arch);
  const bool splits =
      any_op(body, [&](const Op& op) { return is_fifo_op(op) && table.of(op).split != Split::Whole; });
  return kernel.arch == Arch::A5 && any_op(body, is_fifo_op) && !splits ? 1 : kVectorCoresPerBlock;
}

}  // namespace ptolab
