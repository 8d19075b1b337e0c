#include "sim/interpreter/interpreter.h"

namespace ptolab {
namespace {

/// Far outside every tile, and still safe to add to.
constexpr int64_t kFarOffset = 1 << 24;

int64_t tamed(int64_t offset) { return std::clamp(offset, -kFarOffset, kFarOffset); }

/// The same elements of a boxed tile in L1, in boxes one line thick, so that its bytes are those lines alone.
void narrow_to_lines(TileRef& tile) {
  TileLayout& layout = tile.layout;
  if (tile.space == Space::L1 && layout.column_major != layout.box_column_major)
    (layout.box_column_major ? layout.box_cols : layout.box_rows) = 1;
}

}  // namespace

void Interpreter::define_handle(const DecodedOp& decoded, int64_t address) {
  const Value result = decoded.op().results[0];
  const Type& type = type_of(result);
  Handle& made = handle(result);
  made.valid = decoded.storage;
  made.valid.address = std::clamp<int64_t>(address, -1, INT32_MAX);
  made.storage = {type.tile.rows, type.tile.cols};
  made.end = made.valid.address + type.tile_bytes();
  taints_[result] = taint_of_operands(decoded.op());
}

void Interpreter::set_valid(const DecodedOp& decoded, Value tile, Value rows, Value cols) {
  const auto set = [&](Value value, int capacity, int32_t& side) {
    if (value == kNoValue) return;
    const Word wanted = registers_[value];
    if (wanted < 0 || wanted > capacity)
      fault(FaultKind::Bounds, decoded, taints_[value], [&] {
        return fmt::format("a valid size of %{} must be from 0 to {}, but is {}", name_of(tile), capacity,
                           wanted);
      });
    side = static_cast<int32_t>(std::clamp<Word>(wanted, 0, capacity));
    taints_[tile] |= taints_[value];
  };
  const TileType& type = type_of(tile).tile;
  set(rows, type.rows, handle(tile).valid.rows);
  set(cols, type.cols, handle(tile).valid.cols);
}

void Interpreter::subview(const DecodedOp& decoded) {
  const Op& op = decoded.op();
  TileRef& valid = (handle(op.results[0]) = handle(op.operands[0])).valid;
  valid.row = static_cast<int32_t>(tamed(valid.row + tamed(registers_[op.operands[1]])));
  valid.col = static_cast<int32_t>(tamed(valid.col + tamed(registers_[op.operands[2]])));
  valid.rows = decoded.storage.rows;
  valid.cols = decoded.storage.cols;
  taints_[op.results[0]] = taint_of_operands(op);
  set_valid(decoded, op.results[0], op.operands[3], op.operands[4]);
}

void Interpreter::select_slot(const DecodedOp& decoded) {
  const Op& op = decoded.op();
  const Type& slots = type_of(op.operands[0]);
  const Word slot = registers_[op.operands[1]];
  if (slot < 0 || slot >= slots.shape[0])
    fault(FaultKind::Bounds, decoded, taints_[op.operands[1]], [&] {
      return fmt::format("%{} has {} slots, so there is no slot {}", name_of(op.operands[0]), slots.shape[0],
                         slot);
    });
  Handle& chosen = handle(op.results[0]) = handle(op.operands[0]);
  const int64_t shift = std::clamp<Word>(slot, 0, slots.shape[0] - 1) * slots.tile_bytes();
  chosen.valid.address += shift;
  chosen.end += shift;
  taints_[op.results[0]] = taint_of_operands(op);
}

bool Interpreter::place_tile(const DecodedOp& decoded, Value tile, Shape<int64_t> shape,
                             Shape<int64_t> offset, Taint offset_taint, TileRef& out) {
  const Handle& held = handle(tile);
  out = held.valid;
  out.row += static_cast<int32_t>(offset.rows);
  out.col += static_cast<int32_t>(offset.cols);
  out.rows = static_cast<int32_t>(shape.rows);
  out.cols = static_cast<int32_t>(shape.cols);
  const Taint taint = taints_[tile] | offset_taint;
  run_.record.shape_taint |= taint;
  if (out.address >= 0 && held.end <= run_.executable.chip.capacity[out.space] && out.row >= 0 &&
      out.col >= 0 && out.row + out.rows <= held.storage.rows && out.col + out.cols <= held.storage.cols)
    return true;
  report_misplaced(decoded, tile, out, taint);
  return false;
}

void Interpreter::report_misplaced(const DecodedOp& decoded, Value tile, const TileRef& ref, Taint taint) {
  const Handle& held = handle(tile);
  if (const int64_t capacity = run_.executable.chip.capacity[ref.space];
      ref.address < 0 || held.end > capacity)
    return fault(FaultKind::Bounds, decoded, taint, [&] {
      if (ref.address < 0) return fmt::format("%{} has no address, or a negative one", name_of(tile));
      return fmt::format("%{} lies at bytes {} to {} of {}, which has {}", name_of(tile), ref.address,
                         held.end - 1, kSpaceNames[ref.space], capacity);
    });
  fault(FaultKind::Bounds, decoded, taint | taint_of_operands(decoded.op()), [&] {
    return fmt::format("{} touches {} x {} elements at ({}, {}) of %{}, whose storage is {} x {}",
                       decoded.site.name, ref.rows, ref.cols, ref.row, ref.col, name_of(tile),
                       held.storage.rows, held.storage.cols);
  });
}

void Interpreter::note_work(const DecodedOp& decoded, const Work& work) {
  RunRecord& record = run_.record;
  record.outcomes[decoded.index] = 1;
  note_reached(decoded);
  record.read_global |= work.global_use == GlobalUse::Read;
  record.wrote_global |= work.global_use > GlobalUse::Read;
}

Shape<int64_t> Interpreter::offset_into(const TileOp& op, Value tile) {
  const int64_t first = tamed(registers_[op.offsets()[0].value]);
  if (op.offsets().size() == 2) return {first, tamed(registers_[op.offsets()[1].value])};
  const TileRef& ref = handle(tile).valid;
  const int64_t line = first / ref.leading;
  const int64_t along = first % ref.leading;
  return ref.layout.column_major ? Shape<int64_t>{along, line} : Shape<int64_t>{line, along};
}

bool Interpreter::place_scratch(const DecodedOp& decoded, Work& work) {
  const TileOp& op = decoded.traits.tile;
  const TileOperand& scratch = *op.scratch();
  if (!place_tile(decoded, scratch.value, {scratch.tile().rows, scratch.tile().cols}, {}, 0, work.scratch))
    return false;
  if (const auto shortage =
          op.scratch_shortage(op.scratch_use(work.sources[0], work.destination), work.scratch))
    fault(FaultKind::Illegal, decoded, taint_of_operands(decoded.op()), [&] { return *shortage; });
  return true;
}

bool Interpreter::place_tiles(const DecodedOp& decoded, Taint offset_taint, ExecutedOp& out) {
  const TileOp& op = decoded.traits.tile;
  Work& work = out.work;
  const std::span<const TileOperand> tiles = op.tiles();
  const TileOperand* const gm = op.window();
  std::array<int64_t, 32> valid;
  int64_t* side = valid.data();
  for (const TileOperand& tile : tiles) {
    const TileRef& ref = handle(tile.value).valid;
    *side++ = ref.rows;
    *side++ = ref.cols;
  }
  if (gm != nullptr) {
    const GlobalRef& global = window(gm->value).global;
    const auto [rows, cols] =
        decoded.traits.window.is_stacked ? stacked_shape(decoded) : Shape<int64_t>{global.rows, global.cols};
    side[decoded.window_flipped ? 1 : 0] = rows;
    side[decoded.window_flipped ? 0 : 1] = cols;
  }
  const auto touched = [&](const TileOperand& operand) {
    const auto min = [](int64_t x, int64_t y) { return std::min(x, y); };
    return Shape<int64_t>{operand.touched.rows.evaluate(valid.data(), min),
                          operand.touched.cols.evaluate(valid.data(), min)};
  };
  const TileOperand& main = op.main();
  const Shape<int64_t> main_shape = touched(main);
  if (main_shape.rows <= 0 || main_shape.cols <= 0) return false;

  for (size_t i = 0; i < tiles.size(); ++i) {
    const TileOperand& tile = tiles[i];
    const Shape<int64_t> shape = &tile == &main ? main_shape : touched(tile);
    if ((shape.rows <= 0 || shape.cols <= 0) && !tile.def->may_be_empty) return false;
    TileRef& ref = i < work.source_count     ? work.sources[i]
                   : &tile == &main          ? work.destination
                   : i < op.sources().size() ? out.further_sources.emplace_back()
                                             : out.further_destinations.emplace_back();
    const Shape<int64_t> offset = tile.def->at_offset ? offset_into(op, tile.value) : Shape<int64_t>{};
    if (!place_tile(decoded, tile.value, shape, offset, offset_taint, ref)) return false;
  }
  if (op.touches_scratch() && !place_scratch(decoded, work)) return false;
  if (work.cost_class == CostClass::Move && gm == nullptr) narrow_to_lines(work.sources[0]);
  if (gm == nullptr) return true;
  if (work.destination.layout.boxed() && decoded.op().attributes.flag(kApartAttribute))
    narrow_to_lines(work.destination);
  return place_window(decoded, touched(*gm), out);
}

// Calls make up much of the time of this path, which every tile instruction takes.
[[gnu::flatten]] void Interpreter::run_tile_op(const DecodedOp& decoded, ExecutedOp& out) {
  const TileOp& op = decoded.traits.tile;
  Work& work = out.work = decoded.work;
  out.kind = InstructionKind::Work;
  out.pipe = decoded.pipe;
  out.site = &decoded.site;
  out.traits = &decoded.traits;
  out.further_sources.clear();
  out.further_destinations.clear();
  ++run_.record.tile_instructions;

  Taint offset_taint = 0;
  for (const TileOperand& offset : op.offsets()) {
    offset_taint |= taints_[offset.value];
    out.last_offset = registers_[offset.value];
  }
  out.scalar_taint = offset_taint;
  for (int i = 0; const TileOperand& scalar : op.scalars()) {
    out.scalars.at(i++) = registers_[scalar.value];
    out.scalar_taint |= taints_[scalar.value];
  }
  if (op.def->has_result) {
    const Value result = decoded.op().results[0];
    assign(result, 0, offset_taint);
    out.result = &registers_[result];
    out.result_taint = &taints_[result];
  }

  if (!place_tiles(decoded, offset_taint, out)) {
    run_.record.shape_taint |= taint_of_operands(decoded.op());
    out.further_sources.clear();
    out.further_destinations.clear();
    work = {};
    return;
  }
  if (run_.is_judged()) judge(decoded, out);
  if (work.source_count == 0 || !work.sources[0].empty()) note_work(decoded, work);
  if (op.def->skips_self_copy && work.sources[0] == work.destination) work = {};
}

}  // namespace ptolab
