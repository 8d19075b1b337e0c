// Gathers from GM and scatters to it, as the instructions that the library's call consists of. The addresses
// are data, so a call takes three steps: it reads its indices, waits for them, and moves what they name.
#include "compiler/ir/ops/arranging.h"
#include "sim/interpreter/interpreter.h"

namespace ptolab {
namespace {

using enum Pipe;
using Flags = std::vector<std::pair<Pipe, Pipe>>;

/// No index has this value, since they are unsigned.
constexpr Word kUnread = -1;
/// To read an index, hold it against the table, and form two addresses.
constexpr uint32_t kOperationsPerIndex = 4;

/// The flags that a call itself sets and awaits, from MGather.hpp and MScatter.hpp.
struct Handshakes {
  Flags before;
  Flags after;
};

Handshakes handshakes_of(const DecodedOp& decoded) {
  const TileOp& op = decoded.traits.tile;
  if (decoded.pipe == V) return {};
  if (op.main().tile().space == Space::L1) return {{}, {{S, MTE2}}};
  if (op.arch == Arch::A5) return {{{V, S}}, {{S, V}}};
  if (decoded.pipe == S) return {{{V, S}, {MTE3, S}, {MTE2, S}}, {{S, V}, {S, MTE2}, {S, MTE3}}};
  if (decoded.pipe == MTE2)
    return {{{V, S}, {MTE3, S}}, {{S, MTE2}, {MTE2, V}, {MTE2, MTE3}, {S, V}, {S, MTE3}}};
  Handshakes scatter{{{V, S}, {MTE2, S}, {S, MTE3}}, {{MTE3, V}, {MTE3, MTE2}}};
  if (!combination_of(decoded.op()).empty())
    scatter.after.insert(scatter.after.begin(), {{MTE3, S}, {S, V}, {S, MTE2}});
  return scatter;
}

/// `count` elements of one row of a tile, whose bytes are those alone even if it is boxed.
TileRef piece_of(TileRef tile, int64_t row, int64_t col, int64_t count) {
  tile.row += static_cast<int32_t>(row);
  tile.col += static_cast<int32_t>(col);
  tile.rows = 1;
  tile.cols = static_cast<int32_t>(count);
  if (tile.layout.column_major && !tile.layout.box_column_major) tile.layout.box_rows = 1;
  return tile;
}

/// `count` neighbours in GM, from an element of a window.
GlobalRef piece_of(const GlobalRef& window, int64_t row, int64_t col, int64_t count) {
  return {.buffer = window.buffer,
          .element = window.element,
          .offset = multiply_add(col, window.col_stride, window.row_offset(row)),
          .rows = 1,
          .cols = count,
          .col_stride = size_of(window.element)};
}

}  // namespace

void Interpreter::enqueue_handshake(const DecodedOp& decoded, Pipe from, Pipe to) {
  enqueue(decoded, InstructionKind::SetFlag, from, kLibraryEventId).peer = to;
  enqueue(decoded, InstructionKind::WaitFlag, to, kLibraryEventId).peer = from;
}

ExecutedOp& Interpreter::enqueue_piece(const DecodedOp& decoded, Pipe pipe, const Work& work) {
  ++run_.record.steps;
  ExecutedOp& out = enqueue(decoded, InstructionKind::Work, pipe);
  out.work = work;
  out.scalar_operations = decoded.pipe == V ? 0 : kOperationsPerIndex;
  out.global_taint = out.scalar_taint = indexed_.taint;
  return out;
}

bool Interpreter::lies_in_window(const DecodedOp& decoded, Value value, Shape<int64_t> end) {
  const Shape<int64_t> room = window(value).room;
  if (end.rows <= room.rows && end.cols <= room.cols) return true;
  fault(FaultKind::Bounds, decoded, indexed_.taint, [&] {
    return fmt::format(
        "{} touches {} x {} elements of %{}, but only {} x {} of that window lie inside its view",
        decoded.site.name, end.rows, end.cols, name_of(value), room.rows, room.cols);
  });
  return false;
}

/// The library walks indices and staging by the pointer alone.
bool Interpreter::is_contiguous(const DecodedOp& decoded, Value value, int64_t count) {
  const GlobalRef& whole = window(value).global;
  const int64_t cols = std::max<int64_t>(whole.cols, 1);
  if (!lies_in_window(decoded, value, {ceil_div(count, cols), std::min(count, cols)})) return false;
  const int64_t span = piece_of(whole, (count - 1) / cols, (count - 1) % cols, 1).offset - whole.offset;
  if (const int64_t size = size_of(whole.element); span != (count - 1) * size && run_.is_judged())
    fault(FaultKind::Illegal, decoded, taints_[value], [&] {
      const Arch arch = decoded.traits.tile.arch;
      return breach_message(decoded.site.name, arch,
                            {arch == Arch::A5 ? "npu/a5/MGather.hpp:292" : "npu/a2a3/MGather.hpp:313",
                             "give it a window of whole rows of a dense tensor"},
                            fmt::format("needs {} elements of %{} side by side, but they spread over {}",
                                        count, name_of(value), span / size + 1));
    });
  return true;
}

bool Interpreter::read_global_indices(const DecodedOp& decoded) {
  const Value value = decoded.traits.tile["indices"].value;
  const TileRef& data = indexed_.data;
  const bool by_elements = indexes_elements(decoded.op());
  if (by_elements && !lies_in_window(decoded, value, {data.rows, data.cols})) return false;
  const int64_t count = by_elements ? data.cols : data.rows;
  if (!is_contiguous(decoded, value, count)) return false;
  const Taint place_taint = indexed_.taint;
  for (int64_t at = 0; Word & index : indexed_.indices) {
    GlobalRef global = piece_of(window(value).global, at / count, 0, 1);
    global.offset += at++ % count * size_of(global.element);
    if (!check_global(decoded, global, place_taint)) return false;
    enqueue_piece(decoded, S,
                  {.cost_class = CostClass::ScalarAccess, .global_use = GlobalUse::Read, .global = global})
        .global_taint = place_taint;
    index = static_cast<uint32_t>(run_.memory.read_element(global.buffer, global.offset, global.element));
    indexed_.taint |= run_.lineage.read(global);
  }
  return true;
}

bool Interpreter::read_indices(const DecodedOp& decoded) {
  const TileOp& op = decoded.traits.tile;
  const Value data = op.main().value;
  const Shape<int64_t> shape{handle(data).valid.rows, handle(data).valid.cols};
  indexed_.taint = taint_of_operands(decoded.op());
  if (shape.rows <= 0 || shape.cols <= 0 || !place_tile(decoded, data, shape, {}, 0, indexed_.data))
    return false;
  const bool by_elements = indexes_elements(decoded.op());
  indexed_.indices.assign(by_elements ? shape.rows * shape.cols : shape.rows, kUnread);
  if (run_.is_judged()) judge(decoded, {});
  if (indexed_.data.space == Space::L1) return read_global_indices(decoded);

  const Value indices = op["indices"].value;
  const Shape<int64_t> listed = by_elements                       ? shape
                                : handle(indices).valid.rows == 1 ? Shape<int64_t>{1, shape.rows}
                                                                  : Shape<int64_t>{shape.rows, 1};
  Work work{.cost_class = CostClass::ScalarAccess, .source_count = 1};
  if (!place_tile(decoded, indices, listed, {}, 0, work.sources[0])) return false;
  for (const auto& [from, to] : handshakes_of(decoded).before) enqueue_handshake(decoded, from, to);
  ExecutedOp& out = enqueue_piece(decoded, decoded.pipe == V ? V : S, work);
  out.result = indexed_.indices.data();
  out.result_taint = &indexed_.taint;
  return true;
}

/// Brings each index into the table, or makes it negative if it moves nothing.
void Interpreter::resolve_indices(const DecodedOp& decoded) {
  const Value value = decoded.traits.tile.window()->value;
  const GlobalRef& table = window(value).global;
  const bool by_elements = indexes_elements(decoded.op());
  const int64_t count = by_elements ? table.rows * table.cols : table.rows;
  const OutOfRange mode = out_of_range_of(decoded.op());
  for (Word& index : indexed_.indices) {
    if (index >= count && mode != OutOfRange::Skip && (mode == OutOfRange::Fault || count == 0))
      fault(FaultKind::Bounds, decoded, indexed_.taint, [&] {
        return fmt::format("the index {} of {} lies outside %{}, which has {} {}",
                           static_cast<int32_t>(index), decoded.site.name, name_of(value), count,
                           by_elements ? "elements" : "rows");
      });
    if (index < count) continue;
    index = count == 0                  ? -1
            : mode == OutOfRange::Clamp ? count - 1
            : mode == OutOfRange::Wrap  ? index % count
                                        : -1;
    if (index < 0) run_.record.control_taint |= indexed_.taint;
  }
}

/// The elements of the table from a resolved index on. Nothing if there are none, or too far out to simulate.
std::optional<GlobalRef> Interpreter::indexed_piece(const DecodedOp& decoded, Word index, int64_t count,
                                                    bool by_elements) {
  if (index < 0) return std::nullopt;
  const Value value = decoded.traits.tile.window()->value;
  const GlobalRef& table = window(value).global;
  const int64_t row = by_elements ? index / table.cols : index;
  const int64_t col = by_elements ? index % table.cols : 0;
  if (!lies_in_window(decoded, value, {row + 1, col + count})) return std::nullopt;
  const GlobalRef global = piece_of(table, row, col, count);
  return check_global(decoded, global, indexed_.taint) ? std::optional(global) : std::nullopt;
}

/// Threads that reach neighbours in one row of the table share a request.
int64_t Interpreter::neighbours_from(const DecodedOp& decoded, int64_t at) {
  const std::vector<Word>& indices = indexed_.indices;
  if (decoded.pipe != V || indices[at] < 0) return 1;
  const int64_t width = window(decoded.traits.tile.window()->value).global.cols;
  const int64_t most = std::min(indexed_.data.cols - at % indexed_.data.cols, width - indices[at] % width);
  int64_t count = 1;
  while (count < most && indices[at + count] == indices[at] + count) ++count;
  if (count > 1) run_.record.control_taint |= indexed_.taint;
  return count;
}

void Interpreter::scatter_piece(const DecodedOp& decoded, const TileRef& tile, const GlobalRef& global,
                                bool combines) {
  const Pipe pipe = decoded.pipe;
  Work work{.cost_class = pipe == S ? CostClass::ScalarAccess : CostClass::Move,
            .global_use = GlobalUse::Read,
            .global = global};
  // The scalar unit of A2/A3 reads, adds and writes, so two cores can lose an update.
  const bool in_two_steps = combines && pipe == S && decoded.traits.tile.arch == Arch::A2A3;
  if (in_two_steps) enqueue_piece(decoded, S, work);
  work.global_use = combines && !in_two_steps ? GlobalUse::AtomicAdd : GlobalUse::Write;
  work.source_count = 1;
  work.sources[0] = tile;
  enqueue_piece(decoded, pipe, work).scalar_taint |= in_two_steps ? run_.lineage.read(global) : 0;
  if (pipe == MTE3 && !combines) enqueue_handshake(decoded, MTE3, S);
}

void Interpreter::move_indexed(const DecodedOp& decoded) {
  const Pipe pipe = decoded.pipe;
  const TileRef& data = indexed_.data;
  const bool by_elements = indexes_elements(decoded.op());
  const bool gathers = decoded.work.global_use == GlobalUse::Read;
  const bool combines = !combination_of(decoded.op()).empty();
  const bool cleared = data.space == Space::L1 && out_of_range_of(decoded.op()) == OutOfRange::Skip;
  if (const TileType& type = decoded.traits.tile.main().tile(); cleared) {
    Work fill{.cost_class = CostClass::Fill};
    if (place_tile(decoded, decoded.traits.tile.main().value, {type.rows, type.cols}, {}, 0,
                   fill.destination))
      enqueue_piece(decoded, MTE2, fill);
    enqueue(decoded, InstructionKind::Barrier, MTE2);
  }
  for (int64_t at = 0; at < std::ssize(indexed_.indices);) {
    const int64_t count = by_elements ? neighbours_from(decoded, at) : data.cols;
    const TileRef tile =
        by_elements ? piece_of(data, at / data.cols, at % data.cols, count) : piece_of(data, at, 0, count);
    const std::optional<GlobalRef> global = indexed_piece(decoded, indexed_.indices[at], count, by_elements);
    at += by_elements ? count : 1;
    if (global && gathers)
      enqueue_piece(decoded, pipe,
                    {.cost_class = pipe == S ? CostClass::ScalarAccess : CostClass::Move,
                     .global_use = GlobalUse::Read,
                     .destination = tile,
                     .global = *global});
    else if (global)
      scatter_piece(decoded, tile, *global, combines);
    else if (gathers && !cleared)
      enqueue_piece(decoded, data.space == Space::UB && pipe != V ? S : pipe,
                    {.cost_class = CostClass::Fill, .destination = tile});
  }
  // The threads end only when their data has arrived.
  if (pipe == V) enqueue(decoded, InstructionKind::Barrier, V);
  for (const auto& [from, to] : handshakes_of(decoded).after) enqueue_handshake(decoded, from, to);
}

/// The scalar unit lays the tile out in GM, in boxes and with zeros around, and one transfer brings it to L1.
void Interpreter::stage_elements(const DecodedOp& decoded) {
  const TileOp& op = decoded.traits.tile;
  const TileRef& data = indexed_.data;
  const int32_t elements = op.main().tile().rows * op.main().tile().cols;
  const Value staging = op["staging"].value;
  const GlobalRef laid_out = piece_of(window(staging).global, 0, 0, elements);
  TileRef whole;
  if (!place_tile(decoded, op.main().value, {op.main().tile().rows, op.main().tile().cols}, {}, 0, whole) ||
      !is_contiguous(decoded, staging, elements) || !check_global(decoded, laid_out, taints_[staging]))
    return;
  const int64_t size = size_of(data.element);
  const TileRef boxes = op.main().type->storage(op.arch);
  std::vector<char> bytes(op.main().type->tile_bytes());
  Taint taint = indexed_.taint;
  for (int64_t at = 0; at < std::ssize(indexed_.indices); ++at) {
    const std::optional<GlobalRef> global = indexed_piece(decoded, indexed_.indices[at], 1, true);
    if (!global) continue;
    enqueue_piece(decoded, S,
                  {.cost_class = CostClass::ScalarAccess, .global_use = GlobalUse::Read, .global = *global});
    run_.memory.read(global->buffer, global->offset, size,
                     &bytes[boxes.address_of(at / data.cols, at % data.cols)]);
    taint |= run_.lineage.read(*global);
  }
  run_.memory.write(laid_out.buffer, laid_out.offset, laid_out.bytes(), bytes.data());
  ExecutedOp& stores = enqueue_piece(
      decoded, S, {.cost_class = CostClass::ElementLoop, .global_use = GlobalUse::Write, .global = laid_out});
  stores.scalar_operations = 2 * elements;
  stores.scalar_taint = taint;
  stores.global_taint = taints_[staging];
  enqueue_handshake(decoded, S, MTE2);
  // The transfer takes the tile for one row of bytes.
  const int64_t address = whole.address_of(0, 0);
  const auto room =
      static_cast<int32_t>(std::min<int64_t>(elements, (handle(op.main().value).end - address) / size));
  enqueue_piece(decoded, MTE2,
                {.cost_class = CostClass::Move,
                 .global_use = GlobalUse::Read,
                 .destination = {.address = address,
                                 .leading = room,
                                 .rows = 1,
                                 .cols = room,
                                 .space = Space::L1,
                                 .element = data.element},
                 .global = piece_of(laid_out, 0, 0, room)})
      .global_taint = taints_[staging];
}

void Interpreter::run_indexed(const DecodedOp& decoded) {
  const int step = std::exchange(indexed_.step, (indexed_.step + 1) % kIndexedSteps);
  if (step == 0) {
    ++run_.record.tile_instructions;
    indexed_.runs = read_indices(decoded);
    if (!indexed_.runs) run_.record.shape_taint |= indexed_.taint;
  } else if (indexed_.runs && step == 1) {
    // On A5 the scalar unit does not wait. But while another core holds V up, the addresses are unknown.
    if (indexed_.indices[0] == kUnread) enqueue_handshake(decoded, V, S);
  } else if (indexed_.runs) {
    note_work(decoded, decoded.work);
    resolve_indices(decoded);
    if (indexed_.data.space == Space::L1 && indexes_elements(decoded.op())) return stage_elements(decoded);
    move_indexed(decoded);
  }
}

}  // namespace ptolab
