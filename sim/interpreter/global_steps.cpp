#include "sim/interpreter/interpreter.h"

namespace ptolab {
namespace {

/// Beyond any device's memory, and small enough for products of two sizes and an offset to be checked.
constexpr double kFarthestByte = 0x1p46;

/// The bytes that a strided array spans, relative to its first element.
struct Span {
  double low = 0;
  double high = 0;

  void add(int64_t size, int64_t stride) {
    (stride < 0 ? low : high) += (static_cast<double>(size) - 1) * static_cast<double>(stride);
  }
};

}  // namespace

void Interpreter::make_view(const DecodedOp& decoded) {
  const Op& op = decoded.op();
  View& made = view(op.results[0]) = view(op.operands[0]);
  made.rank = static_cast<int32_t>(op.operands.size() / 2);
  const int64_t element_size = size_of(type_of(op.results[0]).element);
  Span span;
  bool dense = made.offset == 0;
  bool empty = false;
  for (int64_t d = made.rank - 1, packed = element_size; d >= 0; --d) {
    made.shape[d] = registers_[op.operands[1 + d]];
    made.strides[d] = multiply_add(registers_[op.operands[1 + made.rank + d]], element_size);
    span.add(made.shape[d], made.strides[d]);
    dense = dense && (made.strides[d] == packed || made.shape[d] == 1);
    empty = empty || made.shape[d] <= 0;
    packed = multiply_add(packed, made.shape[d]);
  }
  assign(op.results[0], 0, taint_of_operands(op));
  const double end = static_cast<double>(made.offset) + span.high + static_cast<double>(element_size);
  if (!empty && end > 0)
    run_.memory.note_extent(made.buffer, static_cast<int64_t>(std::min(end, kFarthestByte)),
                            std::span(made.shape).first(dense ? made.rank : 0));
}

Interpreter::View Interpreter::as_view(Value part) {
  const Window& of = window(part);
  View made{of.global.buffer, static_cast<int32_t>(type_of(part).shape.size()), of.global.offset};
  for (int d = 0; d < made.rank; ++d) {
    made.shape[d] = of.inside[kMaxViewRank - made.rank + d];
    made.strides[d] = of.sides[kMaxViewRank - made.rank + d].stride;
  }
  return made;
}

void Interpreter::read_dimension(const DecodedOp& decoded) {
  const Op& op = decoded.op();
  const Type& type = type_of(op.operands[0]);
  const Word index = registers_[op.operands[1]];
  const int64_t rank = std::ssize(type.shape);
  if (index < 0 || index >= rank)
    return fault(FaultKind::Bounds, decoded, taints_[op.operands[1]],
                 [&] { return fmt::format("a view of rank {} has no dimension {}", rank, index); });
  const auto [size, stride] =
      type.kind == TypeKind::Window
          ? window(op.operands[0]).sides[kMaxViewRank - rank + index]
          : GlobalRef::Dimension{view(op.operands[0]).shape[index], view(op.operands[0]).strides[index]};
  assign(op.results[0], op.info->name.ends_with("stride") ? stride / size_of(type.element) : size,
         taint_of_operands(op));
}

void Interpreter::partition(const Op& op) {
  std::optional<View> outer;
  const View& whole = type_of(op.operands[0]).kind == TypeKind::Window
                          ? outer.emplace(as_view(op.operands[0]))
                          : view(op.operands[0]);
  const int rank = whole.rank;
  Window& part = window(op.results[0]);
  GlobalRef& global = part.global;
  global.buffer = whole.buffer;
  global.element = type_of(op.results[0]).element;
  global.offset = whole.offset;
  global.rows = 1;
  global.row_rank = 0;
  global.row_dimensions[0] = {};
  part.room.rows = 1;
  Taint taint = taints_[op.operands[0]];
  for (int d = rank - 1; d >= 0; --d) {
    const Value offset_value = op.operands[1 + d];
    const Value size_value = op.operands[1 + rank + d];
    taint |= taints_[offset_value] | taints_[size_value];
    const int64_t offset = registers_[offset_value];
    const int64_t size = std::clamp<int64_t>(registers_[size_value], 0, INT32_MAX);
    const int64_t room = offset < 0 || offset >= whole.shape[d] ? 0 : std::min(size, whole.shape[d] - offset);
    global.offset = multiply_add(offset, whole.strides[d], global.offset);
    part.sides[kMaxViewRank - rank + d] = {size, whole.strides[d]};
    part.inside[kMaxViewRank - rank + d] = room;
    if (d == rank - 1) {
      global.cols = size;
      global.col_stride = whole.strides[d];
      part.room.cols = room;
      continue;
    }
    // Rows run through the inner dimensions first, so an outer one counts only if those fit whole.
    if (part.room.rows == global.rows || room == 0)
      part.room.rows = std::min<int64_t>(global.rows * room, INT32_MAX);
    global.rows = std::min<int64_t>(global.rows * size, INT32_MAX);
    if (size > 1) global.row_dimensions[global.row_rank++] = {size, whole.strides[d]};
  }
  global.row_rank = std::max(global.row_rank, 1);
  taints_[op.results[0]] = taint;
}

bool Interpreter::check_global(const DecodedOp& decoded, const GlobalRef& global, Taint taint) {
  run_.record.address_taint |= taint;
  if (const Taint open = taint & run_.guessed_data & ~run_.record.repeat_taint;
      open != 0 && !run_.guessed_addresses.emplace(global.buffer, global.offset).second)
    run_.record.repeat_taint |= open;
  Span span;
  span.add(global.cols, global.col_stride);
  for (int64_t d = 0, rows = global.rows; d < global.row_rank; ++d) {
    const auto [size, stride] = global.row_dimensions[d];
    span.add(std::min(rows, size), stride);
    if (d + 1 < global.row_rank) rows = (rows + size - 1) / size;
  }
  const double first = static_cast<double>(global.offset) + span.low;
  const double end = static_cast<double>(global.offset) + span.high + size_of(global.element);
  const std::optional<int64_t> size = run_.memory.given_bytes(global.buffer);
  if (first >= 0 && end <= (size ? static_cast<double>(*size) : kFarthestByte)) return true;
  fault(FaultKind::Bounds, decoded, taint, [&] {
    return fmt::format("{} touches bytes {:.0f} to {:.0f} of %{}{}", decoded.site.name, first, end - 1,
                       run_.executable.kernel.parameters[global.buffer].name,
                       size ? fmt::format(", which has {}", *size) : "");
  });
  return first >= 0 && end <= kFarthestByte;
}

bool Interpreter::place_window(const DecodedOp& decoded, Shape<int64_t> shape, ExecutedOp& out) {
  const Value value = decoded.traits.tile.window()->value;
  const Window& part = window(value);
  GlobalRef& global = out.work.global = part.global;
  Shape<int64_t> room = part.room;
  if (decoded.window_flipped) {
    global.row_rank = 1;
    const GlobalRef::Dimension rows = global.row_dimensions[0];
    global.row_dimensions[0] = {global.cols, global.col_stride};
    global.col_stride = rows.stride;
    std::swap(room.rows, room.cols);
  }
  global.rows = shape.rows;
  global.cols = shape.cols;
  if (decoded.traits.window.is_stacked) room = place_stack(decoded, shape, global);
  out.global_taint = taints_[value] | taints_[decoded.traits.tile.main().value];
  if (decoded.traits.window.pads) {
    TileRef& tile = out.work.destination;
    const bool by_column = tile.layout.column_major;
    int32_t& length = by_column ? tile.rows : tile.cols;
    length = static_cast<int32_t>(std::min<int64_t>(round_up(length, 32 / size_of(tile.element)),
                                                    tile.leading - (by_column ? tile.row : tile.col)));
  }
  // A cache offset changes no value.
  if (out.work.l2_bypass && out.work.source_count == 0) out.scalar_taint = 0;
  if (shape.rows > room.rows || shape.cols > room.cols)
    fault(FaultKind::Bounds, decoded, out.global_taint, [&] {
      return fmt::format(
          "{} touches {} x {} elements of %{}, but only {} x {} of that window lie inside its view",
          decoded.site.name, shape.rows, shape.cols, name_of(value), room.rows, room.cols);
    });
  return check_global(decoded, global, out.global_taint);
}

// Only the checker knows what the cache holds, so a timed run yields nothing.
void Interpreter::clean_cache(const DecodedOp& decoded) {
  if (!run_.is_judged()) return;
  GlobalRef& line = enqueue(decoded, InstructionKind::Work, Pipe::S).work.global;
  if (decoded.op().operands.empty()) return;
  const Value place = decoded.op().operands[0];
  if (type_of(place).kind == TypeKind::Window)
    line = window(place).global;
  else
    line = {.buffer = view(place).buffer, .offset = view(place).offset};
  line.rows = line.cols = 1;
}

void Interpreter::access_scalar(const DecodedOp& decoded) {
  const Op& op = decoded.op();
  const bool load = op.code() == OpCode::LoadScalar;
  const Value pointer = op.operands[load ? 0 : 1];
  const Value index = op.operands[load ? 1 : 2];
  const Element element = type_of(pointer).element;
  const int64_t size = size_of(element);
  const GlobalRef global{.buffer = view(pointer).buffer,
                         .element = element,
                         .offset = multiply_add(registers_[index], size, view(pointer).offset),
                         .rows = 1,
                         .cols = 1,
                         .col_stride = size};
  ExecutedOp& out = enqueue(decoded, InstructionKind::Work, Pipe::S);
  out.global_taint = taints_[pointer] | taints_[index];
  if (load) assign(op.results[0], 0, out.global_taint);
  if (!check_global(decoded, global, out.global_taint)) return;

  out.work.cost_class = CostClass::ScalarAccess;
  out.work.scalar_core = decoded.work.scalar_core;
  out.work.overlaps = decoded.work.overlaps;
  out.work.global_use = op.info->global_use;
  out.work.global = global;
  note_work(decoded, out.work);
  run_.memory.note_extent(global.buffer, global.offset + size);
  if (load) {
    assign(op.results[0], run_.memory.read_element(global.buffer, global.offset, element),
           out.global_taint | run_.lineage.read(global));
    return;
  }
  out.scalar_taint = taints_[op.operands[0]];
  if (run_.values) {
    const uint64_t bits = encode(element, registers_[op.operands[0]]);
    run_.memory.write(global.buffer, global.offset, size, reinterpret_cast<const char*>(&bits));
  }
}

}  // namespace ptolab
