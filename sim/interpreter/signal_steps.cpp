#include "compiler/ir/ops/synchronising_rules.h"
#include "sim/interpreter/interpreter.h"
#include "sim/interpreter/signal_scope.h"

namespace ptolab {
namespace {

/// The id that the vendor's all-core barrier takes first.
constexpr int kGridBarrierId = 11;

int filled_signal(const Fifo& fifo) { return kFirstFifoSignal + 2 * fifo.channel(); }
int free_signal(const Fifo& fifo) { return filled_signal(fifo) + 1; }

/// Half of a tile for vector core `subblock`, or all of it.
TileRef half_of(TileRef tile, Shape<int32_t> capacity, Split split, int subblock) {
  if (split == Split::Whole) return tile;
  const int32_t half = (split == Split::Rows ? capacity.rows : capacity.cols) / 2;
  int32_t& size = split == Split::Rows ? tile.rows : tile.cols;
  (split == Split::Rows ? tile.row : tile.col) += half * subblock;
  size = std::clamp(size - half * subblock, 0, half);
  return tile;
}

}  // namespace

void Interpreter::check_id(const DecodedOp& decoded, Word id, int ids) {
  const Op& op = decoded.op();
  note_reached(decoded);
  if (const auto breach = id_breach(op, run_.executable.kernel.arch, id, ids))
    fault(FaultKind::Illegal, decoded, taints_[op.operands[0]], [&] { return *breach; });
}

void Interpreter::run_flag(const DecodedOp& decoded, ExecutedOp& out) {
  const Op& op = decoded.op();
  const bool wait = op.code() == OpCode::WaitFlag;
  out.kind = op.code() == OpCode::Barrier ? InstructionKind::Barrier
             : wait                       ? InstructionKind::WaitFlag
                                          : InstructionKind::SetFlag;
  out.pipe = op.pipe_immediate(wait ? 1 : 0);
  out.peer = op.pipe_immediate(wait ? 0 : 1);
  out.site = &decoded.site;
  const Word id = op.operands.empty() ? op.immediates[2] : registers_[op.operands[0]];
  if (!op.operands.empty()) check_id(decoded, id, kEventIds);
  out.id = static_cast<int32_t>(id & (kEventIds - 1));
}

ExecutedOp& Interpreter::enqueue(const DecodedOp& decoded, InstructionKind kind, Pipe pipe, int id) {
  ExecutedOp& out = queued_.emplace_back();
  out.kind = kind;
  out.pipe = pipe;
  out.scope = decoded.scope;
  out.id = id;
  out.site = &decoded.site;
  out.traits = &decoded.traits;
  return out;
}

void Interpreter::run_signal(const DecodedOp& decoded) {
  const Op& op = decoded.op();
  if (op.code() == OpCode::GridBarrier) {
    if (only_core_kind_of(op).value_or(core_.kind) != core_.kind) return;
    enqueue(decoded, InstructionKind::Barrier, Pipe::All);
    enqueue(decoded, InstructionKind::CrossSet, Pipe::S, kGridBarrierId);
    enqueue(decoded, InstructionKind::CrossWait, Pipe::S, kGridBarrierId);
    return;
  }
  const bool wait = op.code() == OpCode::CrossWait;
  const Word id = op.operands.empty() ? op.immediates[2] : registers_[op.operands[0]];
  const Pipe pipe = wait && run_.executable.kernel.arch == Arch::A2A3 ? Pipe::S : op.pipe_immediate(0);
  if (!op.operands.empty() && run_.is_judged())
    check_id(decoded, id, signal_ids(decoded.scope == SignalScope::FirstVector));
  // Hardware keeps the low four bits of an id.
  ExecutedOp& out = enqueue(decoded, wait ? InstructionKind::CrossWait : InstructionKind::CrossSet, pipe,
                            static_cast<int>(id & (kSecondVectorIds - 1)));
  const bool second = core_.kind == CoreKind::Cube ? (id & kSecondVectorIds) != 0 : core_.subblock == 1;
  if (out.scope == SignalScope::FirstVector && second) out.scope = SignalScope::SecondVector;
}

void Interpreter::enqueue_fifo_wait(const DecodedOp& decoded, int id) {
  enqueue(decoded, InstructionKind::CrossWait,
          run_.executable.kernel.arch == Arch::A5 ? decoded.pipe : Pipe::S, id);
}

void Interpreter::enqueue_slot_marker(const DecodedOp& decoded, int64_t position) {
  const Fifo& fifo = decoded.fifo;
  const auto bytes = static_cast<int32_t>(fifo.slot_bytes);
  enqueue(decoded, InstructionKind::Work, decoded.pipe).work.destination = {
      .address = std::clamp<Word>(registers_[fifo.ring], 0, INT32_MAX) + position % fifo.slots * bytes,
      .leading = bytes,
      .rows = 1,
      .cols = bytes,
      .space = core_.kind == CoreKind::Cube ? Space::L1 : Space::UB,
      .element = Element::U8};
}

// Each block gets slots of its own, as PyPTO's runtime arranges, in a buffer beyond the parameters.
GlobalRef Interpreter::global_slot(const DecodedOp& decoded, int64_t position, const TileRef& tile) {
  const Fifo& fifo = decoded.fifo;
  const int64_t size = size_of(tile.element);
  const Split split = core_.kind == CoreKind::Vector ? fifo.split : Split::Whole;
  const int64_t row_bytes = tile.cols * size * (split == Split::Columns ? 2 : 1);
  const int64_t half = split == Split::Whole  ? 0
                       : split == Split::Rows ? tile.rows * row_bytes
                                              : row_bytes / 2;
  if (const int64_t bytes = tile.rows * row_bytes * (split == Split::Rows ? 2 : 1); bytes > fifo.slot_bytes)
    fault(FaultKind::Bounds, decoded, taint_of_operands(decoded.op()), [&] {
      return fmt::format("a tile of {} bytes does not fit in a FIFO slot of {}", bytes, fifo.slot_bytes);
    });
  return {.buffer = static_cast<int32_t>(run_.arguments.size()) + fifo.channel(),
          .element = tile.element,
          .offset = (int64_t{core_.block} * fifo.slots + position % fifo.slots) * fifo.slot_bytes +
                    core_.subblock * half,
          .rows = tile.rows,
          .cols = tile.cols,
          .col_stride = size,
          .row_dimensions = {{{tile.rows, row_bytes}}}};
}

void Interpreter::push(const DecodedOp& decoded) {
  const Fifo& fifo = decoded.fifo;
  const Value value = decoded.op().operands[0];
  const int64_t position = fifos_[fifo.channel()].moved++;
  ++run_.record.tile_instructions;
  if (position >= fifo.slots) enqueue_fifo_wait(decoded, free_signal(fifo));

  const auto copy = [&](const TileRef& from) -> ExecutedOp& {
    ExecutedOp& out = enqueue(decoded, InstructionKind::Work, decoded.pipe);
    out.work = {.cost_class = CostClass::Move, .source_count = 1, .sources = {from}};
    note_work(decoded, out.work);
    return out;
  };
  TileRef tile = handle(value).valid;
  const bool active = !tile.empty() && place_tile(decoded, value, {tile.rows, tile.cols}, {}, 0, tile);
  if (const auto breach =
          active ? pitches_.push(decoded.site, run_.executable.kernel.arch, type_of(value).tile, tile)
                 : std::nullopt)
    fault(FaultKind::Illegal, decoded, taints_[value], [&] { return *breach; });
  if (active && run_.executable.kernel.arch == Arch::A2A3) {
    Work& work = copy(tile).work;
    work.global_use = GlobalUse::Write;
    work.global = global_slot(decoded, position, tile);
  } else if (active) {
    // The slot is a plain tile in UB, or an NZ tile in L1, shaped as the sender's tile is split or joined.
    const bool to_vector = fifo.consumer == CoreKind::Vector;
    const Shape<int32_t> sent{type_of(value).tile.rows, type_of(value).tile.cols};
    Type slot{TypeKind::Tile, tile.element, {to_vector ? Space::UB : Space::L1, sent.rows, sent.cols}};
    if (!to_vector) {
      slot.tile.order = Order::ColumnMajor;
      slot.tile.box_order = Order::RowMajor;
    }
    if (fifo.split != Split::Whole) {
      int& side = fifo.split == Split::Rows ? slot.tile.rows : slot.tile.cols;
      side = to_vector ? side / 2 : side * 2;
    }
    TileRef to = slot.storage(Arch::A5);
    to.address =
        std::clamp<Word>(registers_[fifo.ring], 0, INT32_MAX) + position % fifo.slots * fifo.slot_bytes;
    const int64_t end = std::max(to.region().end(), to.address + fifo.slot_bytes);
    const bool fits = end == to.address + fifo.slot_bytes && end <= run_.executable.chip.capacity[to.space];
    if (!fits)
      fault(FaultKind::Bounds, decoded, 0, [&] {
        return fmt::format("a tile of {} bytes does not fit in the FIFO slot of {} at byte {} of {}",
                           slot.tile_bytes(), fifo.slot_bytes, to.address, kSpaceNames[to.space]);
      });
    if (!to_vector) to = half_of(to, {to.rows, to.cols}, fifo.split, core_.subblock);
    for (int receiver = 0; fits && receiver < (to_vector && fifo.split != Split::Whole ? 2 : 1); ++receiver) {
      const TileRef from = to_vector ? half_of(tile, sent, fifo.split, receiver) : tile;
      if (from.empty()) continue;
      to.rows = from.rows;
      to.cols = from.cols;
      ExecutedOp& out = copy(from);
      out.work.destination = to;
      out.remote_subblock = static_cast<int8_t>(receiver);
    }
  }
  enqueue(decoded, InstructionKind::CrossSet, decoded.pipe, filled_signal(fifo));
}

void Interpreter::pop(const DecodedOp& decoded) {
  const Fifo& fifo = decoded.fifo;
  const Op& op = decoded.op();
  const Value value = op.results[0];
  const int64_t position = fifos_[fifo.channel()].moved++;
  ++run_.record.tile_instructions;
  define_handle(decoded, multiply_add(position % fifo.local_slots, fifo.slot_bytes, registers_[fifo.ring]));
  if (!op.operands.empty()) set_valid(decoded, value, op.operands[0], op.operands[1]);
  enqueue_fifo_wait(decoded, filled_signal(fifo));
  if (run_.executable.kernel.arch == Arch::A5) {
    note_work(decoded, {});
    return enqueue_slot_marker(decoded, position);
  }
  TileRef tile = handle(value).valid;
  if (!tile.empty() && place_tile(decoded, value, {tile.rows, tile.cols}, {}, 0, tile)) {
    enqueue(decoded, InstructionKind::Work, decoded.pipe).work = {
        .cost_class = CostClass::Move,
        .global_use = GlobalUse::Read,
        .destination = tile,
        .global = global_slot(decoded, position, tile)};
    note_work(decoded, {});
  }
  // The tile has been copied out of GM, so the slot there is free at once, and the free op does nothing.
  enqueue(decoded, InstructionKind::CrossSet, decoded.pipe, free_signal(fifo));
}

void Interpreter::free_slot(const DecodedOp& decoded) {
  FifoPosition& position = fifos_[decoded.fifo.channel()];
  if (position.freed == position.moved)
    return fault(FaultKind::Flag, decoded, 0,
                 [] { return "a FIFO slot is freed, but none has been popped"; });
  const int64_t slot = position.freed++;
  if (run_.executable.kernel.arch != Arch::A5) return;
  enqueue_slot_marker(decoded, slot);
  enqueue(decoded, InstructionKind::CrossSet, decoded.pipe, free_signal(decoded.fifo));
}

}  // namespace ptolab
