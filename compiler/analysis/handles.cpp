#include "compiler/analysis/handles.h"

#include "compiler/ir/across_cores.h"
#include "compiler/ir/tile_op.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

Range clamped(Range range, int64_t low, int64_t high) {
  return {std::clamp(range.low, low, high), std::clamp(range.high, low, high)};
}

bool same_place(const GlobalAccess& a, const GlobalAccess& b) {
  const auto same = [](const GlobalAccess::Dimension& x, const GlobalAccess::Dimension& y) {
    return x.extent == y.extent && x.stride == y.stride && x.offset == y.offset && x.size == y.size;
  };
  return a.located && b.located && a.base == b.base &&
         std::equal(a.dimensions.begin(), a.dimensions.end(), b.dimensions.begin(), b.dimensions.end(), same);
}

}  // namespace

Handles::Handles(const Program& program, const Chip& chip, Timeline& timeline, CarriedTiles& carried)
    : function_(program.function),
      chip_(chip),
      timeline_(timeline),
      scalars_(timeline.scalars),
      carried_(carried),
      fifos_(program, chip.arch),
      pops_(fifos_, timeline),
      layouts_(function_),
      next_free_address_(kUnplaced) {
  for (size_t i = 0; i < program.parameters.size(); ++i) {
    const Value argument = function_.body.arguments[i];
    const auto& [name, type] = function_.values[argument];
    if (type.kind == TypeKind::Pointer)
      views_[argument] = {GlobalUse::None, program.parameters[i], true, type.element};
    Range range = type.is_integer() ? Scalars::range_of(type.element) : Range();
    if (name.starts_with("__pypto_spmd_")) range.low = 0;
    scalars_.set(argument,
                 scalars_.unknown(range, 0, launch_parameter(name, type) != LaunchParameter::SubblockIndex));
  }
}

Handles::Tile& Handles::define_tile(Value result, Value root, Linear address) {
  const Type& type = function_.type_of(result);
  const auto side = [](int valid, int capacity) { return Linear(valid == kDynamic ? capacity : valid); };
  return tiles_[result] = {
             root,
             type.storage(chip_.arch),
             std::move(address),
             {},
             {side(type.tile.valid_rows, type.tile.rows), side(type.tile.valid_cols, type.tile.cols)}};
}

void Handles::set_valid(Value tile, Value rows, Value cols) {
  const TileType& type = function_.type_of(tile).tile;
  if (rows != kNoValue) tiles_[tile].valid.rows = scalars_.min(form(rows), Linear(type.rows));
  if (cols != kNoValue) tiles_[tile].valid.cols = scalars_.min(form(cols), Linear(type.cols));
}

void Handles::allocate(const Op& op, Space space, int64_t bytes, std::optional<Linear> address) {
  const Value result = op.results[0];
  const bool placed = address.has_value();
  if (!placed)
    address = Linear(std::exchange(next_free_address_, round_up(next_free_address_ + bytes, 1024)));
  timeline_.allocations[result] = {&op, space, placed, scalars_.range(*address), bytes};
  if (op.code() == OpCode::ReserveBuffer)
    scalars_.set(result, *address);
  else
    define_tile(result, result, *address);
}

void Handles::follow(const Op& op, int loop) {
  loop_ = loop;
  const std::vector<Value>& operands = op.operands;
  const Value result = op.results.empty() ? kNoValue : op.results[0];
  if ((op.code() == OpCode::Subview || op.code() == OpCode::Reinterpret) &&
      !tiles_[operands[0]].others.empty())
    return follow_each_place(op, loop);
  switch (op.code()) {
    case OpCode::AllocTile:
    case OpCode::AllocMultiTile: {
      const Type& type = function_.type_of(result);
      allocate(op, type.tile.space, type.allocated_bytes(),
               operands[0] == kNoValue ? std::nullopt : std::optional(form(operands[0])));
      return set_valid(result, operands[1], operands[2]);
    }
    case OpCode::ReserveBuffer: {
      const auto [space, bytes, base] = reservation_of(op);
      return allocate(op, space, bytes, base ? std::optional(Linear(*base)) : std::nullopt);
    }
    case OpCode::DeclareTile: define_tile(result, kNoValue, scalars_.unknown({}, loop)); return;
    case OpCode::Assign:
      define_tile(result, kNoValue, form(operands[1])).valid = tiles_[operands[0]].valid;
      tiles_[operands[0]] = tiles_[result];
      return;
    case OpCode::Slot: {
      const Type& slots = function_.type_of(operands[0]);
      Linear slot = form(operands[1]);
      if (const Range range = scalars_.range(slot); range.low < 0 || range.high >= slots.shape[0])
        slot = scalars_.unknown(clamped(range, 0, slots.shape[0] - 1), loop);
      Tile& tile = tiles_[result] = tiles_[operands[0]];
      tile.address = scalars_.add(tile.address, slot, slots.tile_bytes());
      return;
    }
    case OpCode::Subview: {
      const Tile parent = tiles_[operands[0]];
      Tile& tile = define_tile(result, parent.root, parent.address);
      tile.storage = parent.storage;
      tile.ring = parent.ring;
      tile.origin = {scalars_.add(parent.origin.rows, form(operands[1])),
                     scalars_.add(parent.origin.cols, form(operands[2]))};
      return set_valid(result, operands[3], operands[4]);
    }
    case OpCode::Reinterpret: {
      const Tile parent = tiles_[operands[0]];
      const Range rows = clamped(scalars_.range(parent.origin.rows), 0, parent.storage.rows - 1);
      const Range cols = clamped(scalars_.range(parent.origin.cols), 0, parent.storage.cols - 1);
      const Range shift{parent.storage.address_of(rows.low, cols.low),
                        parent.storage.address_of(rows.high, cols.high)};
      define_tile(result, parent.root,
                  scalars_.add(parent.address,
                               shift.low == shift.high ? Linear(shift.low) : scalars_.unknown(shift, loop)));
      if (shift.high + function_.type_of(result).tile_bytes() <= function_.type_of(operands[0]).tile_bytes())
        tiles_[result].ring = parent.ring;
      return;
    }
    case OpCode::InitializeFifo: return pops_.forget(op, loop);
    case OpCode::SetValidShape: return set_valid(operands[0], operands[1], operands[2]);
    case OpCode::CastPointer: return follow_cast(op);
    case OpCode::AddPointer:
    case OpCode::MakeView:
    case OpCode::Partition: return follow_view(op);
    default: return;
  }
}

void Handles::follow_view(const Op& op) {
  GlobalAccess view = views_[op.operands[0]];
  const size_t rank = op.operands.size() / 2;
  if (op.code() == OpCode::AddPointer) {
    view.base = scalars_.add(view.base, form(op.operands[1]));
  } else {
    view.dimensions.resize(rank);
    for (size_t d = 0; d < rank; ++d) {
      GlobalAccess::Dimension& dimension = view.dimensions[d];
      const bool window = op.code() == OpCode::Partition;
      const Linear& first = form(op.operands[1 + d]);
      (window ? dimension.offset : dimension.extent) = window ? scalars_.add(dimension.offset, first) : first;
      (window ? dimension.size : dimension.stride) = form(op.operands[1 + rank + d]);
    }
  }
  views_[op.results[0]] = std::move(view);
}

void Handles::follow_cast(const Op& op) {
  const Type& from = function_.type_of(op.operands[0]);
  const Type& to = function_.type_of(op.results[0]);
  if (from.kind != TypeKind::Pointer || to.kind != TypeKind::Pointer) return;
  GlobalAccess view = views_[op.operands[0]];
  view.element = to.element;
  view.base = scalars_.add({}, view.base, size_of(from.element));
  const auto in_elements = [&](int64_t& bytes) {
    view.located = view.located && bytes % size_of(to.element) == 0;
    bytes /= size_of(to.element);
  };
  in_elements(view.base.constant);
  for (Linear::Term& term : view.base.terms) in_elements(term.factor);
  if (!view.located) view.base = {};
  views_[op.results[0]] = std::move(view);
}

void Handles::forget_changed(const Op& op, int loop) {
  for (const Block& region : op.regions) {
    walk(region, [&](const Op& nested) {
      if (nested.code() != OpCode::SetValidShape && nested.code() != OpCode::Assign) return;
      const auto found = tiles_.find(nested.operands[0]);
      if (found == tiles_.end()) return;
      const TileType& type = function_.type_of(found->first).tile;
      if (nested.code() == OpCode::Assign)
        found->second.address = scalars_.unknown({}, loop);
      else
        found->second.valid = {scalars_.unknown({0, type.rows}, loop),
                               scalars_.unknown({0, type.cols}, loop)};
    });
  }
}

void Handles::merge(Value result, std::span<const Value> choices) {
  GlobalAccess merged = choices.empty() ? GlobalAccess{} : views_[choices[0]];
  for (const Value choice : choices) {
    if (views_[choice].buffer != merged.buffer) merged.buffer = GlobalAccess::kAnyBuffer;
    if (views_[choice].channel != merged.channel)
      std::tie(merged.channel, merged.slots_bytes) = std::pair(kNoChannel, 0);
    merged.located = merged.buffer != GlobalAccess::kAnyBuffer && same_place(merged, views_[choice]);
  }
  if (!merged.located) merged.dimensions.clear();
  views_[result] = std::move(merged);
}

void Handles::add_access(Node& node, AccessRole role, const Tile& tile, const Shape<Linear>& shape,
                         int index) {
  for (const Tile& other : tile.others) add_access(node, role, other, shape, index);
  const TileRef& storage = tile.storage;
  const Range rows = clamped(scalars_.range(shape.rows), 0, storage.rows);
  const Range cols = clamped(scalars_.range(shape.cols), 0, storage.cols);
  if (rows.high == 0 || cols.high == 0) return;
  const Range row = clamped(scalars_.range(tile.origin.rows), 0, storage.rows - 1);
  const Range col = clamped(scalars_.range(tile.origin.cols), 0, storage.cols - 1);
  Range address = scalars_.range(tile.address);
  if (address.low < kUnplaced) address = clamped(address, 0, chip_.capacity[storage.space]);

  TileAccess access{
      role, role != AccessRole::Source, tile.root, {}, false, storage, tile.address, tile.origin, shape,
      index};
  TileRef& largest = access.largest;
  largest.address = address.low;
  largest.row = static_cast<int32_t>(row.low);
  largest.col = static_cast<int32_t>(col.low);
  largest.rows = static_cast<int32_t>(std::min(row.high + rows.high, int64_t{storage.rows}) - row.low);
  largest.cols = static_cast<int32_t>(std::min(col.high + cols.high, int64_t{storage.cols}) - col.low);
  access.region = largest.region();
  if (address.low != address.high)
    access.region = {access.region.begin,
                     access.region.end() - access.region.begin + address.high - address.low};
  largest.rows = static_cast<int32_t>(rows.high);
  largest.cols = static_cast<int32_t>(cols.high);
  access.exact = address.low == address.high && row.low == row.high && col.low == col.high &&
                 rows.low == rows.high && cols.low == cols.high;
  access.ring = tile.ring;
  if (tile.ring.channel != kNoChannel) access.slots_held = pops_.since(tile.ring);
  if (!tile.choice.is_constant()) {
    access.chosen = true;
    access.exact = false;
    access.address = scalars_.add(tile.address, tile.choice);
  }
  node.tiles.push_back(std::move(access));
}

Shape<Linear> Handles::window_shape(const TileOp& op) {
  const Value window = op.window()->value;
  const std::vector<GlobalAccess::Dimension>& dimensions = views_[window].dimensions;
  const auto any = [&] { return scalars_.unknown({0, Range::kUnbounded}, loop_); };
  if (dimensions.empty()) return {any(), any()};
  if (const WindowForm stack = layouts_.form_for(op);
      stack.is_stacked && !(stack.has_scales() && dimensions.size() == 2)) {
    FiveSides<Linear> sizes;
    sizes.fill(Linear(1));
    std::ranges::transform(dimensions, sizes.end() - dimensions.size(), &GlobalAccess::Dimension::size);
    return stack.matrix(sizes, [&](const Linear& x, const Linear& y) { return scalars_.multiply(x, y); });
  }
  Shape<Linear> shape{Linear(1), dimensions.back().size};
  for (size_t d = 0; d + 1 < dimensions.size(); ++d)
    shape.rows = scalars_.multiply(shape.rows, dimensions[d].size);
  if (op.window_flipped()) std::swap(shape.rows, shape.cols);
  return shape;
}

void Handles::describe_tile_op(const Op& op, Node& node) {
  const TileOp tile_op(op, function_, chip_.arch);
  const Work work = work_of(op);
  const TileOperand* window = tile_op.window();
  node.pipe = tile_op.variant()->pipe;
  std::vector<Linear> valid;
  valid.reserve(2 * tile_op.operands.size());
  const auto add_sides = [&](const Shape<Linear>& shape) {
    valid.push_back(shape.rows);
    valid.push_back(shape.cols);
  };
  for (const TileOperand& tile : tile_op.tiles()) add_sides(tiles_[tile.value].valid);
  if (window != nullptr) add_sides(window_shape(tile_op));
  const auto touched = [&](const TileOperand& operand) {
    const auto min = [&](const Linear& x, const Linear& y) { return scalars_.min(x, y); };
    return Shape<Linear>{operand.touched.rows.evaluate(valid.data(), min),
                         operand.touched.cols.evaluate(valid.data(), min)};
  };
  const Shape<Linear> main = touched(tile_op.main());
  const Shape<Range> size{scalars_.range(main.rows), scalars_.range(main.cols)};
  if (size.rows.high <= 0 || size.cols.high <= 0) return;

  const auto move_by_offset = [&](Tile& tile) {
    const std::span<const TileOperand> offsets = tile_op.offsets();
    Shape<Linear> offset;
    if (offsets.size() == 2) {
      offset = {form(offsets[0].value), form(offsets[1].value)};
    } else {
      const int64_t leading = tile.storage.leading;
      const Linear& index = form(offsets[0].value);
      const Range range = scalars_.range(index);
      const int64_t line = range.low / leading;
      offset = range.low >= 0 && line == range.high / leading
                   ? Shape<Linear>{Linear(line), scalars_.add(index, Linear(-line * leading))}
                   : Shape<Linear>{scalars_.unknown({line, range.high / leading}, loop_),
                                   scalars_.unknown({0, leading - 1}, loop_)};
      if (tile.storage.layout.column_major) std::swap(offset.rows, offset.cols);
    }
    tile.origin = {scalars_.add(tile.origin.rows, offset.rows), scalars_.add(tile.origin.cols, offset.cols)};
  };
  const auto at_offset = [&](const TileOperand& operand) {
    Tile tile = tiles_[operand.value];
    if (!operand.def->at_offset) return tile;
    move_by_offset(tile);
    for (Tile& other : tile.others) move_by_offset(other);
    return tile;
  };
  int sources = 0;
  for (const TileOperand& source : tile_op.sources())
    add_access(node, AccessRole::Source, at_offset(source), touched(source), sources++);
  for (int i = 0; const TileOperand& destination : tile_op.destinations()) {
    if (destination.def->is_updated)
      add_access(node, AccessRole::Source, at_offset(destination), touched(destination), sources++);
    Shape<Linear> written = touched(destination);
    if (layouts_.form_for(tile_op).pads) {
      Linear& length = destination.tile().order == Order::RowMajor ? written.cols : written.rows;
      const Range range = clamped(scalars_.range(length), 0, INT32_MAX);
      const int64_t block = 32 / size_of(destination.element());
      const Range padded{round_up(range.low, block), round_up(range.high, block)};
      length =
          padded.low == padded.high ? Linear(padded.low) : scalars_.unknown({range.low, padded.high}, loop_);
    }
    add_access(node, AccessRole::Destination, at_offset(destination), written, i++);
  }
  if (const TileOperand* scratch = tile_op.scratch(); tile_op.touches_scratch())
    add_access(node, AccessRole::Scratch, tiles_[scratch->value],
               {Linear(scratch->tile().rows), Linear(scratch->tile().cols)});
  if (const int64_t bytes = chip_.library_scratch_bytes; bytes > 0 && tile_op.uses_library_scratch())
    node.tiles.push_back(
        {AccessRole::LibraryScratch, true, kNoValue, {chip_.capacity[Space::UB] - bytes, bytes}});
  if (work.global_use != GlobalUse::None)
    for (const TileOperand& each : tile_op.windows())
      node.globals.emplace_back(views_[each.value]).use =
          each.def->is_updated ? GlobalUse::Write : work.global_use;
  // The bytes of a matrix of scales are not those that its strides say.
  if (layouts_.form_for(tile_op).has_scales() && window->type->shape.size() == 2)
    node.globals.back().located = false;

  node.unit_flags = work.unit_flag != UnitFlag::Off;
  node.large_multiply =
      work.cost_class == CostClass::Matmul && size.rows.low > 0 && size.cols.low > 0 &&
      ceil_div(size.rows.low, 16) * ceil_div(size.cols.low, 16) >= chip_.matmul_in_order_boxes;
}

// On A5 a pop and a free stand for the whole ring: both are on the pipe that reads it, and so in order
// anyway.
void Handles::describe_fifo_op(const Op& op, Node& node) {
  const Fifo fifo = fifos_.of(op);
  if (fifo.carries_views()) {
    GlobalAccess slot = views_[fifo.first_slot];
    const auto is_at_start = [](const GlobalAccess::Dimension& side) { return side.offset == Linear(0); };
    if (slot.located && std::ranges::all_of(slot.dimensions, is_at_start))
      slot.slots_bytes = fifo.slots * fifo.slot_bytes;
    slot.channel = fifo.channel();
    slot.located = false;
    if (!op.results.empty()) views_[op.results[0]] = slot;
    node.globals.emplace_back(slot).use = GlobalUse::Write;
    node.only_orders = true;
    return;
  }
  if (op.code() == OpCode::Push) {
    const Tile& tile = tiles_[op.operands[0]];
    add_access(node, AccessRole::Source, tile, tile.valid);
    if (const auto parameters = tiles_.find(fifo.parameter); parameters != tiles_.end())
      add_access(node, AccessRole::Source, parameters->second, parameters->second.valid, 1);
    return;
  }
  const Value root = timeline_.allocations.contains(fifo.ring) ? fifo.ring : kNoValue;
  if (op.code() == OpCode::Pop) {
    const Linear slot = scalars_.unknown({0, fifo.local_slots - 1}, loop_);
    Tile& tile = define_tile(op.results[0], root, scalars_.add(form(fifo.ring), slot, fifo.slot_bytes));
    const Linear position = pops_.count(fifo.channel());
    if (chip_.arch == Arch::A2A3 && function_.type_of(op.results[0]).tile_bytes() <= fifo.slot_bytes)
      tile.ring = {fifo.channel(), fifo.local_slots, position};
    if (states_valid_shape(op)) set_valid(op.results[0], op.operands[0], op.operands[1]);
    if (chip_.arch == Arch::A2A3) add_access(node, AccessRole::Destination, tile, tile.valid);
  }
  if (chip_.arch == Arch::A2A3) return;
  const auto bytes = static_cast<int32_t>(std::min<int64_t>(fifo.slot_bytes * fifo.slots, INT32_MAX));
  const Space space = fifo.consumer == CoreKind::Cube ? Space::L1 : Space::UB;
  const Tile ring{root,
                  {.leading = bytes, .rows = 1, .cols = bytes, .space = space, .element = Element::U8},
                  form(fifo.ring)};
  add_access(node, AccessRole::Destination, ring, {Linear(1), Linear(bytes)});
  node.only_orders = true;
}

void Handles::describe(const Op& op, Node& node) {
  if (op.code() == OpCode::Tile) return describe_tile_op(op, node);
  node.pipe = pipe_of(op, function_, chip_.arch);
  if (op.code() < OpCode::LoadScalar) return describe_fifo_op(op, node);
  const bool load = op.code() == OpCode::LoadScalar;
  GlobalAccess& access = node.globals.emplace_back(views_[op.operands[load ? 0 : 1]]);
  access.use = op.info->global_use;
  access.dimensions = {{Linear(Range::kUnbounded - 1), Linear(1), form(op.operands.back()), Linear(1)}};
}

}  // namespace ptolab
