#include <set>

#include "compiler/ir/block_cores.h"
#include "compiler/ir/fifo_rules.h"
#include "support/places.h"

namespace ptolab {
namespace {

/// The name under which the ring of an initialize_pipe's first direction is reserved. Empty if it is not.
std::string_view ring_name(const Op& init, const Function& function) {
  const Value ring = init.operands[directions_of(init) == 2 ? 2 : 1];
  std::string_view name;
  walk(function.body, [&](const Op& op) {
    if ((op.code() == OpCode::ReserveBuffer || op.code() == OpCode::ImportBuffer) && op.results[0] == ring)
      name = op.attributes.word("name");
  });
  return name;
}

class FifoVerifier {
 public:
  FifoVerifier(const Kernel& kernel, const Program& program)
      : kernel_(kernel), program_(program), table_(program, kernel.arch) {}

  void run() {
    walk(program_.function.body, [&](const Op& op) {
      if (op.code() == OpCode::ReserveBuffer) reservation_of(op);
      if (op.code() == OpCode::ImportBuffer) reserved_by_peer(kernel_, program_.core, op);
      if (op.code() == OpCode::DeclareView) unbound_.insert(op.results[0]);
      if (op.code() == OpCode::InitializeFifo) return verify_initialiser(op);
      if (op.code() == OpCode::SetQuantisation) verify_quantisation(op);
      if (uses_fifo(op)) verify_use(op, table_.of(op));
      for (const Value operand : op.operands)
        if (unbound_.contains(operand))
          fail_at(op.location, "%{} has no address until pto.talloc or pto.tpop gives it one",
                  program_.function.values[operand].name);
    });
  }

 private:
  const Type& type(Value value) const { return program_.function.type_of(value); }

  void verify_initialiser(const Op& init) const {
    const Value slots = init.operands[0];
    const bool has_view = slots != kNoValue && type(slots).kind == TypeKind::View;
    const bool has_ring = init.operands[1] != kNoValue || init.operands[2] != kNoValue;
    if (kernel_.arch == Arch::A2A3 && slots == kNoValue)
      fail_at(init.location, "a FIFO without gm_slot_buffer exists only on A5; try --chip 950pr");
    if (slots != kNoValue && !has_view && type(slots).kind != TypeKind::Pointer)
      fail_at(init.location, "a FIFO's slots need a pointer or a tensor view, but are {}",
              to_string(type(slots)));
    if (kernel_.arch == Arch::A5 && has_view && has_ring)
      fail_at(init.location,
              "unsupported: tiles that pass through gm_slot_tensor on A5; pop views and load them");
    const Fifo ours = fifo_set_up_by(init);
    if (ours.epilogue && (directions_of(init) != 1 || !has_ring))
      fail_at(init.location, "acc_push_epilogue needs a FIFO of tiles with dir_mask = 1, but dir_mask is {}",
              directions_of(init));
    const Program* peer = kernel_.program_for(other_than(program_.core));
    const Op* other = peer == nullptr ? nullptr : FifoTable(*peer, kernel_.arch).initialiser(ours.id);
    // Only a reserved ring ties the ends together, so without one ptoas compiles an end by itself.
    if (other == nullptr && ring_name(init, program_.function).empty()) return;
    if (other == nullptr)
      fail_at(init.location, "no {} function initialises the other end of FIFO {}",
              kCoreKindNames[other_than(program_.core)], ours.id);
    const Fifo theirs = fifo_set_up_by(*other);
    if (theirs.slot_bytes != ours.slot_bytes || theirs.slots != ours.slots ||
        directions_of(*other) != directions_of(init) ||
        (other->operands[1] != kNoValue || other->operands[2] != kNoValue) != has_ring)
      fail_at(init.location, "FIFO {} has other directions or slots on {}", ours.id,
              line_name(other->location, init.location));
    if (theirs.epilogue != ours.epilogue)
      fail_at(init.location, "FIFO {} has another acc_push_epilogue on {}", ours.id,
              line_name(other->location, init.location));
  }

  void verify_quantisation(const Op& op) const {
    const Type& given = type(op.operands[0]);
    const bool per_column = given.kind == TypeKind::Tile;
    if (per_column ? given.tile.space != Space::Scaling : given.element != Element::F32)
      fail_at(op.location, "{} needs {}, but has {}", op.info->name,
              per_column ? "a tile in scaling" : "an f32", to_string(given));
    const Op* init = table_.initialiser(fifo_id_of(op));
    const std::optional<Epilogue> epilogue = init == nullptr ? std::nullopt : fifo_set_up_by(*init).epilogue;
    if (!epilogue ||
        epilogue->quantisation() != (per_column ? Quantisation::PerColumn : Quantisation::Scalar))
      fail_at(op.location, "{} needs FIFO {} to have an acc_push_epilogue whose quant ends in {}",
              op.info->name, fifo_id_of(op), per_column ? "_vec" : "_scalar");
  }

  void verify_use(const Op& op, const Fifo& fifo) const {
    if (fifo.subblock != kNoValue && (!type(fifo.subblock).is_integer() || fifo.carries_views()))
      fail_at(op.location, "aiv_subblockid needs an integer, and a FIFO of tiles");
    if (const int cores = stated_vector_cores(program_.function);
        cores != kVectorCoresPerBlock && !fifo.carries_views())
      fail_at(op.location, "a FIFO of tiles is for {} vector cores, but {} is {}; hand over views",
              kVectorCoresPerBlock, kVectorCoresAttribute, cores);
    if (fifo.split >= Split::OddRows &&
        (kernel_.arch == Arch::A5 || fifo.consumer == CoreKind::Cube || fifo.carries_views()))
      fail_at(op.location,
              "an odd split (3 or 4) needs tiles that go through GM to the vector cores, on A2/A3");
    if (op.code() == OpCode::Free && op.operands.size() > 1)
      fail_at(op.location, "{} takes one entry at most", op.info->name);
    const Value entry = entry_of(op);
    if (fifo.carries_views()) return verify_view(op, entry, type(fifo.first_slot));
    if (op.code() == OpCode::Claim || (entry != kNoValue && type(entry).kind != TypeKind::Tile))
      fail_at(op.location,
              "FIFO {} carries tiles, but {} has {}; for views give it gm_slot_tensor and no ring", fifo.id,
              op.info->name, to_string(type(entry)));
    if (op.code() == OpCode::Free) return;
    const bool push = op.code() == OpCode::Push;
    const Space wanted = program_.core != CoreKind::Cube ? Space::UB : push ? Space::L0C : Space::L1;
    if (const Space actual = type(entry).tile.space; actual != wanted)
      fail_at(op.location, "{} needs a tile in {}, but has one in {}", op.info->name, kSpaceSpellings[wanted],
              kSpaceSpellings[actual]);
    if (fifo.epilogue) verify_epilogue(op, fifo, type(entry));
  }

  void verify_view(const Op& op, Value entry, const Type& slot) const {
    const auto agree = [](int64_t x, int64_t y) { return x == y || x == kDynamic || y == kDynamic; };
    if (entry == kNoValue || type(entry).kind != TypeKind::View || type(entry).element != slot.element ||
        !std::ranges::equal(type(entry).shape, slot.shape, agree))
      fail_at(op.location, "{} needs {} like its FIFO's gm_slot_tensor, but has {}", op.info->name,
              to_string(slot), entry == kNoValue ? "none" : to_string(type(entry)));
    if (op.code() == OpCode::Pop && states_valid_shape(op)) fail_at(op.location, "a view has no valid shape");
  }

  void verify_epilogue(const Op& op, const Fifo& fifo, const Type& tile) const {
    const Epilogue& epilogue = fifo.epilogue.value();
    const FixpipeMode* mode = epilogue.mode;
    const Type* popped = popped_type(kernel_, fifo);
    const bool push = op.code() == OpCode::Push;
    // The first pop says whether bytes have a sign.
    Element wanted = popped == nullptr ? tile.element : popped->element;
    if (mode != nullptr && (push || mode->to != Element::I8 || wanted != Element::U8))
      wanted = push ? mode->from : mode->to;
    if (tile.element != wanted)
      fail_at(op.location, "with quant = {}, {} needs a tile of {}, but has one of {}",
              mode == nullptr ? "no_convert" : mode->name, op.info->name, kElementNames[wanted],
              kElementNames[tile.element]);
    if (push && epilogue.quantisation() != Quantisation::None && fifo.parameter == kNoValue)
      fail_at(op.location, "{} needs a pto.set_quant_{} with id = {} before it in the same block",
              op.info->name, epilogue.quantisation() == Quantisation::Scalar ? "scalar" : "vector", fifo.id);
    const Order order = epilogue.layout == Epilogue::Layout::Rows ? Order::RowMajor : Order::ColumnMajor;
    const Order box_order = epilogue.layout == Epilogue::Layout::Boxes ? Order::RowMajor : Order::Unboxed;
    if (!push && (tile.tile.order != order || tile.tile.box_order != box_order))
      fail_at(op.location, "with layout = {}, {} needs a tile with blayout={} and slayout={}",
              Epilogue::kLayoutSpellings[epilogue.layout], op.info->name, kOrderSpellings[order],
              kOrderSpellings[box_order]);
  }

  const Kernel& kernel_;
  const Program& program_;
  FifoTable table_;
  std::set<Value> unbound_;
};

}  // namespace

void pair_fifos(Kernel& kernel) {
  if (kernel.programs.size() < 2) return;
  const auto ids_by_ring = [&](const Program& program) {
    std::multimap<std::string_view, int> ids;
    const FifoTable table(program, kernel.arch);
    for (const Op* init : table.initialisers())
      ids.emplace(ring_name(*init, program.function), fifo_id_of(*init));
    return ids;
  };
  const auto cube = ids_by_ring(kernel.programs.front());
  const auto vector = ids_by_ring(kernel.programs.back());
  std::map<int, int> renumbered;
  for (const auto& [ring, id] : vector)
    if (!ring.empty() && cube.count(ring) == 1 && vector.count(ring) == 1 && cube.find(ring)->second != id)
      renumbered[id] = cube.find(ring)->second;
  walk(kernel.programs.back().function.body, [&](Op& op) {
    if (op.code() != OpCode::InitializeFifo && !uses_fifo(op)) return;
    if (const auto id = renumbered.find(fifo_id_of(op)); id != renumbered.end())
      op.attributes.set("id", std::to_string(id->second));
  });
}

void verify_fifos(const Kernel& kernel) {
  for (const Program& program : kernel.programs) FifoVerifier(kernel, program).run();
}

}  // namespace ptolab
