#include "compiler/ir/scratch.h"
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
  const Chip& chip = run_.executable.chip;
  if (out.address < 0 || held.end > chip.capacity[out.space]) {
    fault(FaultKind::Bounds, decoded, taint, [&] {
      if (out.address < 0) return fmt::format("%{} has no address, or a negative one", name_of(tile));
      return fmt::format("%{} lies at bytes {} to {} of {}, which has {}", name_of(tile), out.address,
                         held.end - 1, kSpaceNames[out.space], chip.capacity[out.space]);
    });
    return false;
  }
  if (out.row >= 0 && out.col >= 0 && out.row + out.rows <= held.storage.rows &&
      out.col + out.cols <= held.storage.cols)
    return true;
  fault(FaultKind::Bounds, decoded, taint | taint_of_operands(decoded.op()), [&] {
    return fmt::format("{} touches {} x {} elements at ({}, {}) of %{}, whose storage is {} x {}",
                       decoded.site.name, out.rows, out.cols, out.row, out.col, name_of(tile),
                       held.storage.rows, held.storage.cols);
  });
  return false;
}

void Interpreter::note_work(const DecodedOp& decoded, const Work& work) {
  RunRecord& record = run_.record;
  record.outcomes[decoded.index] = 1;
  note_reached(decoded);
  record.read_global |= work.global_use == GlobalUse::Read;
  record.wrote_global |= work.global_use > GlobalUse::Read;
}

void Interpreter::run_tile_op(const DecodedOp& decoded, ExecutedOp& out) {
  const TileOperands& operands = decoded.operands;
  const Form form = decoded.rule.form;
  Work& work = out.work = decoded.work;
  out.kind = InstructionKind::Work;
  out.pipe = decoded.pipe;
  out.site = &decoded.site;
  out.traits = &decoded.traits;
  ++run_.record.tile_instructions;

  const auto valid_shape = [&](Value tile) {
    return Shape<int64_t>{handle(tile).valid.rows, handle(tile).valid.cols};
  };
  const bool has_destination = operands.destination != kNoValue;
  OperandShapes<int64_t> shapes;
  if (has_destination) shapes.destination = valid_shape(operands.destination);
  for (int i = 0; i < work.source_count; ++i) shapes.sources[i] = valid_shape(operands.sources[i]);
  // The op's main shape: nothing at all is touched if that is empty.
  const Shape<int64_t>& main = has_destination ? shapes.destination : shapes.sources[0];
  if (operands.window != kNoValue) {
    const GlobalRef& global = window(operands.window).global;
    shapes.window = decoded.rule.window_flipped ? Shape<int64_t>{global.cols, global.rows}
                                                : Shape<int64_t>{global.rows, global.cols};
  }
  narrow_to_touched(decoded.rule, shapes, [](int64_t x, int64_t y) { return std::min(x, y); });

  Shape<int64_t> offset;
  Taint offset_taint = 0;
  out.scalar_taint = 0;
  for (int i = 0; i < 2 && operands.scalars[i] != kNoValue; ++i) {
    out.scalars[i] = registers_[operands.scalars[i]];
    out.scalar_taint |= taints_[operands.scalars[i]];
  }
  if (form == Form::Extract || form == Form::Insert) {
    offset = {tamed(out.scalars[0]), tamed(out.scalars[1])};
    offset_taint = taints_[operands.scalars[0]] | taints_[operands.scalars[1]];
  } else if (form == Form::GetElement || form == Form::SetElement) {
    const TileRef& tile = handle(has_destination ? operands.destination : operands.sources[0]).valid;
    offset = {tamed(out.scalars[0]) / tile.leading, tamed(out.scalars[0]) % tile.leading};
    if (tile.layout.column_major) std::swap(offset.rows, offset.cols);
    offset_taint = taints_[operands.scalars[0]];
    if (!has_destination) {
      const Value result = decoded.op().results[0];
      assign(result, 0, offset_taint);
      out.result = &registers_[result];
      out.result_taint = &taints_[result];
    }
  }

  bool active = main.rows > 0 && main.cols > 0;
  for (int i = 0; active && i < work.source_count; ++i) {
    const Shape<int64_t>& shape = shapes.sources[i];
    active = ((shape.rows > 0 && shape.cols > 0) || form == Form::FillPad || form == Form::Concat) &&
             place_tile(decoded, operands.sources[i], shape, form == Form::Insert ? Shape<int64_t>{} : offset,
                        offset_taint, work.sources[i]);
  }
  if (active && has_destination)
    active = place_tile(decoded, operands.destination, main,
                        form == Form::Extract ? Shape<int64_t>{} : offset, offset_taint, work.destination);
  if (active && operands.scratch != kNoValue) {
    const TileType& scratch = type_of(operands.scratch).tile;
    active = place_tile(decoded, operands.scratch, {scratch.rows, scratch.cols}, {}, 0, work.scratch);
    const Function& function = code_.program->function;
    const ScratchUse use =
        scratch_use(decoded.op(), function, run_.executable.chip.arch, work.sources[0], work.destination);
    if (active && !use.fits(work.scratch))
      fault(FaultKind::Bounds, decoded, taint_of_operands(decoded.op()),
            [&] { return describe_short_scratch(decoded.op(), function, use); });
  }
  if (form == Form::Extract || form == Form::Move) narrow_to_lines(work.sources[0]);
  if (form == Form::Load && work.destination.layout.boxed() && decoded.op().attributes.flag(kApartAttribute))
    narrow_to_lines(work.destination);
  if (active && operands.window != kNoValue) active = place_window(decoded, shapes.window, out);
  if (!active) {
    run_.record.shape_taint |= taint_of_operands(decoded.op());
    work = {};
    return;
  }
  if (work.source_count == 0 || !work.sources[0].empty()) note_work(decoded, work);
  // The library drops a copy of a tile onto itself.
  if (form == Form::Move && decoded.rule.within_ub && work.sources[0] == work.destination) work = {};
}

}  // namespace ptolab
