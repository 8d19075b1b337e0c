// What passes from one core to another: through FIFOs, and by A5's direct copies.
#include "compiler/ir/fifo_rules.h"
#include "sim/interpreter/interpreter.h"

namespace ptolab {
namespace {

int filled_signal(const Fifo& fifo) { return kFirstFifoSignal + 2 * fifo.channel(); }
int free_signal(const Fifo& fifo) { return filled_signal(fifo) + 1; }

bool begins_batch(const Fifo& fifo, int64_t position) { return position % slots_per_credit(fifo.slots) == 0; }

/// Half of a tile for vector core `subblock`, or all of it.
TileRef half_of(TileRef tile, Shape<int32_t> whole, Split split, int subblock) {
  if (split == Split::Whole) return tile;
  const int32_t half = ((split == Split::Rows ? whole.rows : whole.cols) + 1) / 2;
  int32_t& size = split == Split::Rows ? tile.rows : tile.cols;
  (split == Split::Rows ? tile.row : tile.col) += half * subblock;
  size = std::clamp(size - half * subblock, 0, half);
  return tile;
}

/// The library extends the scale's sign through all of the parameter, and then says whether bytes have one.
Word parameter_of(Word scale, Element result) {
  constexpr int64_t kSigned = int64_t{1} << 46;
  const int64_t bits = std::bit_cast<int32_t>(static_cast<float>(as_real(scale)));
  return result == Element::I8 ? bits | kSigned : bits & ~kSigned;
}

}  // namespace

void Interpreter::copy_across(const DecodedOp& decoded) {
  ExecutedOp& first = queued_.emplace_back();
  run_tile_op(decoded, first);
  const Receivers receivers = receivers_of(decoded.op());
  first.remote_subblock = receivers == Receivers::Second ? 1 : 0;
  if (receivers < Receivers::HalfTheRows || is_idle(first.work)) return;
  queued_.push_back(ExecutedOp(first));
  for (int subblock = 0; subblock < kVectorCoresPerBlock; ++subblock) {
    ExecutedOp& out = queued_[subblock];
    TileRef& from = out.work.sources[0];
    from = half_of(from, {from.rows, from.cols},
                   receivers == Receivers::HalfTheRows ? Split::Rows : Split::Columns, subblock);
    out.work.destination.rows = from.rows;
    out.work.destination.cols = from.cols;
    out.remote_subblock = static_cast<int8_t>(subblock);
  }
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

int Interpreter::half_taken(const DecodedOp& decoded) {
  const Value named = decoded.fifo.subblock;
  if (named == kNoValue) return core_.subblock;
  const Word half = registers_[named];
  if (half != 0 && half != 1)
    fault(FaultKind::Bounds, decoded, taints_[named],
          [&] { return fmt::format("aiv_subblockid must be 0 or 1, but is {}", half); });
  return static_cast<int>(half & 1);
}

// Each block gets slots of its own, as PyPTO's runtime arranges, in a buffer beyond the parameters.
GlobalRef Interpreter::global_slot(const DecodedOp& decoded, int64_t position, const TileRef& tile,
                                   Element element) {
  const Fifo& fifo = decoded.fifo;
  const int64_t size = size_of(element);
  const Split split = core_.kind == CoreKind::Vector ? fifo.split : Split::Whole;
  const int half = half_taken(decoded);
  const bool by_rows = split == Split::Rows || split == Split::OddRows;
  const bool by_columns = split == Split::Columns || split == Split::OddColumns;
  // How many rows or columns the other vector core has.
  const int64_t others = (by_rows ? tile.rows : tile.cols) + (split >= Split::OddRows ? 2 * half - 1 : 0);
  const int64_t row_bytes = (tile.cols + (by_columns ? others : 0)) * size;
  const int64_t start = half * others * (by_rows ? row_bytes : by_columns ? size : 0);
  if (const int64_t bytes = (tile.rows + (by_rows ? others : 0)) * row_bytes; bytes > fifo.slot_bytes)
    fault(FaultKind::Bounds, decoded, taint_of_operands(decoded.op()), [&] {
      return fmt::format("a tile of {} bytes does not fit in a FIFO slot of {}", bytes, fifo.slot_bytes);
    });
  return {.buffer = static_cast<int32_t>(run_.arguments.size()) + fifo.channel(),
          .element = element,
          .offset = (int64_t{core_.block} * fifo.slots + position % fifo.slots) * fifo.slot_bytes + start,
          .rows = tile.rows,
          .cols = tile.cols,
          .col_stride = size,
          .row_dimensions = {{{tile.rows, row_bytes}}}};
}

// These slots are the kernel's own memory, so it is the kernel that keeps its blocks apart.
void Interpreter::bind_slot(const DecodedOp& decoded, int64_t position) {
  const Fifo& fifo = decoded.fifo;
  const Value result = decoded.op().results[0];
  View& slot = view(result) = view(fifo.first_slot);
  const Type& type = type_of(result);
  slot.rank = static_cast<int32_t>(type.shape.size());
  for (int d = 0; d < slot.rank; ++d)
    if (type.shape[d] != kDynamic) slot.shape[d] = type.shape[d];
  if (run_.arguments.size() > static_cast<size_t>(slot.buffer))
    run_.memory.note_extent(
        slot.buffer, std::clamp<int64_t>(slot.offset, 0, int64_t{1} << 46) + fifo.slots * fifo.slot_bytes,
        {});
  slot.offset = multiply_add(position % fifo.slots, fifo.slot_bytes, slot.offset);
  if (core_.subblock > 0 && fifo.split != Split::Whole) {
    const int64_t rows = fifo.split == Split::Rows && slot.rank > 1 ? slot.shape[slot.rank - 2] : 1;
    slot.offset = multiply_add(multiply_add(rows, slot.shape[slot.rank - 1]),
                               int64_t{size_of(type.element)} * core_.subblock, slot.offset);
  }
  assign(result, 0, taints_[fifo.first_slot]);
}

int64_t Interpreter::await_free_slot(const DecodedOp& decoded) {
  const int64_t position = fifos_[decoded.fifo.channel()].moved++;
  if (position >= decoded.fifo.slots && begins_batch(decoded.fifo, position))
    enqueue_fifo_wait(decoded, free_signal(decoded.fifo));
  return position;
}

ExecutedOp& Interpreter::enqueue_push(const DecodedOp& decoded, const TileRef& from) {
  ExecutedOp& out = enqueue(decoded, InstructionKind::Work, decoded.pipe);
  out.work = {.cost_class = CostClass::Move, .source_count = 1, .sources = {from}};
  note_work(decoded, out.work);
  const Value parameter = decoded.fifo.parameter;
  if (decoded.traits.quantisation == Quantisation::Scalar) {
    out.scalars[0] = parameter_of(registers_[parameter], decoded.storage.element);
    out.scalar_taint = taints_[parameter];
  } else if (decoded.traits.quantisation == Quantisation::PerColumn) {
    const TileRef& all = handle(parameter).valid;
    if (place_tile(decoded, parameter, {all.rows, all.cols}, {}, 0, out.work.sources[1]))
      ++out.work.source_count;
  }
  return out;
}

void Interpreter::push_to_ring(const DecodedOp& decoded, int64_t position, const TileRef& tile) {
  const Fifo& fifo = decoded.fifo;
  // The slot is a plain tile in UB, or an NZ tile in L1, shaped as the sender's tile is split or joined.
  const bool to_vector = fifo.consumer == CoreKind::Vector;
  const TileType& sent = type_of(decoded.op().operands[0]).tile;
  Type slot{
      TypeKind::Tile, decoded.storage.element, {to_vector ? Space::UB : Space::L1, sent.rows, sent.cols}};
  if (!to_vector) {
    slot.tile.order = Order::ColumnMajor;
    slot.tile.box_order = Order::RowMajor;
  }
  if (fifo.split != Split::Whole) {
    int& side = fifo.split == Split::Rows ? slot.tile.rows : slot.tile.cols;
    side = to_vector ? side / 2 : side * 2;
  }
  TileRef to = slot.storage(Arch::A5);
  if (fifo.epilogue && fifo.epilogue->layout != Epilogue::Layout::Rows) {
    to.layout = decoded.storage.layout;
    to.leading = to.layout.column_major ? to.rows : to.cols;
  }
  to.address =
      std::clamp<Word>(registers_[fifo.ring], 0, INT32_MAX) + position % fifo.slots * fifo.slot_bytes;
  const int64_t end = to.address + fifo.slot_bytes;
  if (to.region().end() > end || end > run_.executable.chip.capacity[to.space])
    return fault(FaultKind::Bounds, decoded, 0, [&] {
      return fmt::format("a tile of {} bytes does not fit in the FIFO slot of {} at byte {} of {}",
                         slot.tile_bytes(), fifo.slot_bytes, to.address, kSpaceNames[to.space]);
    });
  // The library halves and joins the valid shape, not the capacity.
  if (!to_vector) to = half_of(to, {2 * tile.rows, 2 * tile.cols}, fifo.split, half_taken(decoded));
  for (int receiver = 0; receiver < (to_vector && fifo.split != Split::Whole ? 2 : 1); ++receiver) {
    const TileRef from = to_vector ? half_of(tile, {tile.rows, tile.cols}, fifo.split, receiver) : tile;
    if (from.empty()) continue;
    to.rows = from.rows;
    to.cols = from.cols;
    ExecutedOp& out = enqueue_push(decoded, from);
    out.work.destination = to;
    out.remote_subblock = static_cast<int8_t>(receiver);
  }
}

void Interpreter::judge_halves(const DecodedOp& decoded, const TileRef& tile) {
  const bool rows = decoded.fifo.split == Split::Rows;
  const bool to_vector = decoded.fifo.consumer == CoreKind::Vector;
  const int multiple = rows ? (to_vector ? 2 : 1) : 32 / (to_vector ? 1 : size_of(tile.element));
  const int32_t side = rows ? tile.rows : tile.cols;
  if (!run_.is_judged() || side % multiple == 0) return;
  fault(FaultKind::Illegal, decoded, taint_of_operands(decoded.op()), [&] {
    const std::string_view source = rows        ? "npu/a5/TPush.hpp:220"
                                    : to_vector ? "npu/a5/TPush.hpp:230"
                                                : "npu/a5/TPush.hpp:259";
    return breach_message(decoded.site.name, Arch::A5, {source, "round the valid shape up"},
                          fmt::format("with a split needs a multiple of {} valid {}, but has {}", multiple,
                                      rows ? "rows" : "columns", side));
  });
}

void Interpreter::push(const DecodedOp& decoded) {
  const Fifo& fifo = decoded.fifo;
  ++run_.record.tile_instructions;
  if (fifo.carries_views()) {
    FifoPosition& position = fifos_[fifo.channel()];
    if (position.freed++ >= position.moved)
      fault(FaultKind::Flag, decoded, 0, [] { return "a FIFO slot is pushed, but talloc has taken none"; });
    note_work(decoded, {});
  } else {
    const Value value = decoded.op().operands[0];
    const int64_t position = await_free_slot(decoded);
    TileRef tile = handle(value).valid;
    const bool active = !tile.empty() && place_tile(decoded, value, {tile.rows, tile.cols}, {}, 0, tile);
    if (const auto breach =
            active ? pitches_.push(decoded.site, run_.executable.kernel.arch, type_of(value).tile, tile)
                   : std::nullopt)
      fault(FaultKind::Illegal, decoded, taints_[value], [&] { return *breach; });
    if (active && run_.executable.kernel.arch == Arch::A2A3) {
      Work& work = enqueue_push(decoded, tile).work;
      work.global_use = GlobalUse::Write;
      work.global = global_slot(decoded, position, tile, decoded.storage.element);
    } else if (active) {
      if (fifo.split != Split::Whole) judge_halves(decoded, tile);
      push_to_ring(decoded, position, tile);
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
  enqueue_fifo_wait(decoded, filled_signal(fifo));
  if (fifo.carries_views()) {
    note_work(decoded, {});
    return bind_slot(decoded, position);
  }
  define_handle(decoded, multiply_add(position % fifo.local_slots, fifo.slot_bytes, registers_[fifo.ring]));
  if (states_valid_shape(op)) set_valid(decoded, value, op.operands[0], op.operands[1]);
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
        .global = global_slot(decoded, position, tile, tile.element)};
    note_work(decoded, {});
  }
  // The tile has been copied out of GM, so the slot there is free at once, and the free op does nothing.
  if (begins_batch(fifo, position + 1))
    enqueue(decoded, InstructionKind::CrossSet, decoded.pipe, free_signal(fifo));
}

void Interpreter::free_slot(const DecodedOp& decoded) {
  FifoPosition& position = fifos_[decoded.fifo.channel()];
  if (position.freed == position.moved)
    return fault(FaultKind::Flag, decoded, 0,
                 [] { return "a FIFO slot is freed, but none has been popped"; });
  const int64_t slot = position.freed++;
  if (!decoded.fifo.carries_views()) {
    if (run_.executable.kernel.arch != Arch::A5) return;
    enqueue_slot_marker(decoded, slot);
  }
  // The library counts the tiles that it has popped, not those that it has freed.
  if (begins_batch(decoded.fifo, position.moved))
    enqueue(decoded, InstructionKind::CrossSet, decoded.pipe, free_signal(decoded.fifo));
}

}  // namespace ptolab
