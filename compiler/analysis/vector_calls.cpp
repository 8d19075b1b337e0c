#include "compiler/analysis/vector_calls.h"

#include <algorithm>

namespace ptolab {
namespace {

/// As many as A5 has vector registers.
constexpr size_t kMostFusedOps = 32;

bool can_fuse(const Op& op) {
  return std::ranges::count(op.info->attributes, kFusedAttribute, &AttributeDef::name) > 0;
}
bool is_marked(const Op& op) { return op.attributes.flag(kFusedAttribute); }

/// Scalar code and handles can be moved ahead of a vector function.
bool is_movable(const Op& op) {
  return op.code() < OpCode::For || (op.code() > OpCode::Dissolved && op.code() < OpCode::SetFlag);
}

int widest_element(const TileOp& op) {
  int bytes = 0;
  for (const TileOperand& tile : op.tiles()) bytes = std::max(bytes, size_of(tile.element()));
  return bytes;
}

/// Whether one loop goes through the registers of both.
bool have_one_loop(const TileOp& a, const TileOp& b) {
  const TileType &x = a.main().tile(), &y = b.main().tile();
  return x.rows == y.rows && x.cols == y.cols && x.valid_rows == y.valid_rows &&
         x.valid_cols == y.valid_cols && x.order == y.order && x.box_order == y.box_order &&
         widest_element(a) == widest_element(b);
}

/// The tiles of which the op needs a new register on each trip. A row's single value is not among them.
std::vector<Value> streamed_sources(const TileOp& op) {
  std::vector<Value> values;
  const auto width = [](const TileOperand& source) { return source.tile().cols; };
  if (op.def->cost == CostClass::RowBroadcast)
    values.push_back(std::ranges::max_element(op.sources(), {}, width)->value);
  else
    for (const TileOperand& source : op.sources()) values.push_back(source.value);
  if (op.main().def->is_updated) values.push_back(op.main().value);
  return values;
}

}  // namespace

VectorCalls::VectorCalls(const Function& function, Arch arch) : function_(function), arch_(arch) {
  if (!any_op(function.body, is_marked)) return;
  walk(function.body, [&](const Op& op) {
    if (op.code() == OpCode::AllocTile) uses_[op.results[0]] = 0;
    for (const Value operand : op.operands)
      if (const auto found = uses_.find(operand); found != uses_.end()) ++found->second;
  });
  find_functions(function.body);
}

void VectorCalls::find_functions(const Block& block) {
  std::vector<TileOp> open;
  const auto close = [&] {
    if (open.size() > 1) note_function(open);
    open.clear();
  };
  for (const Op& op : block.ops) {
    if (can_fuse(op)) {
      TileOp next(op, function_, arch_);
      if (open.empty() || !is_marked(op) || open.size() == kMostFusedOps || !have_one_loop(open[0], next))
        close();
      open.push_back(std::move(next));
    } else if (!is_movable(op)) {
      close();
    }
    for (const Block& region : op.regions) find_functions(region);
  }
  close();
}

void VectorCalls::note_function(std::span<const TileOp> ops) {
  constexpr int kLoaded = -1;
  FusedPart whole;
  std::unordered_map<Value, int> writer_of;  // Of each tile that is in a register.
  std::vector<int> waits_for(ops.size(), kLoaded), depth(ops.size());
  for (size_t i = 0; i < ops.size(); ++i) {
    ++whole.instructions[static_cast<size_t>(ops[i].def->arithmetic)];
    for (const Value source : streamed_sources(ops[i])) {
      const auto [found, is_new] = writer_of.try_emplace(source, kLoaded);
      if (is_new) ++whole.loads;
      if (const int writer = found->second; writer != kLoaded && depth[writer] >= depth[i]) {
        waits_for[i] = writer;
        depth[i] = depth[writer] + 1;
      }
    }
    writer_of[ops[i].main().value] = static_cast<int>(i);
    if (is_stored(ops, i)) ++whole.stores;
  }
  for (size_t i = 0; i < ops.size(); ++i) (parts_[ops[i].op] = whole).continues = i > 0;
  for (auto i = std::ranges::max_element(depth) - depth.begin(); waits_for[i] != kLoaded; i = waits_for[i])
    parts_[ops[i].op].depends = true;
}

/// A result stays in its register if the function overwrites it, or if only later ops of the function read
/// it.
bool VectorCalls::is_stored(std::span<const TileOp> ops, size_t writer) const {
  const Value tile = ops[writer].main().value;
  int64_t uses = 0;
  bool is_written = false, is_carried = false, is_consumed = false;
  for (size_t i = 0; i < ops.size(); ++i) {
    const bool reads = std::ranges::count(streamed_sources(ops[i]), tile) > 0;
    const bool writes = ops[i].main().value == tile;
    if (writes && i > writer) return false;
    is_carried = is_carried || (reads && !is_written);
    is_consumed = is_consumed || (reads && i > writer);
    is_written = is_written || writes;
    uses += std::ranges::count(ops[i].op->operands, tile);
  }
  const auto everywhere = uses_.find(tile);
  return is_carried || !is_consumed || everywhere == uses_.end() || everywhere->second > uses;
}

void VectorCalls::describe(const Op& op, Work& work) const {
  const TileOp call(op, function_, arch_);
  for (const TileOperand& tile : call.tiles()) {
    work.form.dynamic_rows = work.form.dynamic_rows || tile.tile().valid_rows == kDynamic;
    work.form.dynamic_cols = work.form.dynamic_cols || tile.tile().valid_cols == kDynamic;
  }
  work.form.has_offsets = !call.offsets().empty();
  if (const auto part = parts_.find(&op); part != parts_.end()) work.fused = part->second;
}

}  // namespace ptolab
