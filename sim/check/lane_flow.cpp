#include "sim/check/lane_flow.h"

#include "compiler/ir/ops/arranging.h"
#include "sim/memory/matrix.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// A FIFO's push or pop has no definition of its operands.
bool is_tile_op(const ExecutedOp& op) { return op.traits->tile.def != nullptr; }

/// Whether each bit of the result rests on that bit of the sources alone, which keeps a mask's lanes apart.
bool keeps_bits_apart(const ExecutedOp& op) {
  constexpr std::array<std::string_view, 7> kBitwise{"pto.tand",  "pto.tor",  "pto.txor", "pto.tnot",
                                                     "pto.tands", "pto.tors", "pto.txors"};
  const TileRef& to = op.work.destination;
  if (to.empty() || op.source_count() == 0 || is_float(to.element) || runs_down_columns(to)) return false;
  return op.work.cost_class == CostClass::Move
             ? op.source_count() == 1 && op.source(0).element == to.element && op.pipe == Pipe::V
             : std::ranges::count(kBitwise, op.site->name) > 0;
}

Lanes lanes_of(const ExecutedOp& op, const TileRef& tile, std::span<const TileOperand> operands, int index) {
  if ((index < std::ssize(operands) && operands[index].def->name == "mask") || keeps_bits_apart(op))
    return {tile, 1};
  if (is_pair(tile.element) && op.work.cost_class == CostClass::Convert) return {tile, kByteBits / 2};
  return {tile};
}

Flow into_product(const ExecutedOp& op, int source) {
  switch (op.source(source).space) {
    case Space::L0A: return Flow::AlongRows;
    case Space::L0B:
    case Space::Bias: return Flow::DownColumns;
    case Space::L0C: return Flow::InStep;
    // Scales follow the factor that they belong to.
    default: return source > 0 ? into_product(op, source - 1) : Flow::Everywhere;
  }
}

/// For an op that is priced as if it went lane by lane. The shapes tell whether it does.
Flow by_shapes(const ExecutedOp& op, int source, int destination) {
  const Lanes from = source_lanes(op, source);
  const Lanes to = destination_lanes(op, destination);
  const bool same_rows = from.rows() == to.rows();
  const bool same_cols = from.cols() == to.cols();
  // A mask is as wide as its own valid shape, and a source that may be empty fills a corner of the result.
  const bool one_is_mask = (from.bits == 1) != (to.bits == 1);
  if ((same_rows && (same_cols || one_is_mask)) ||
      (is_tile_op(op) && op.traits->tile.sources()[source].def->may_be_empty))
    return Flow::InStep;
  if (same_rows) return Flow::AlongRows;
  return same_cols && from.rows() == 1 ? Flow::DownColumns : Flow::Everywhere;
}

/// The zeros between spaced lanes are taken for garbage too.
Patch by_pattern(const ExecutedOp& op, Flow flow, Patch patch) {
  const MaskPattern pattern = mask_pattern_of(*op.site->op);
  int64_t& first = pattern.of_rows ? patch.top : patch.left;
  int64_t& end = pattern.of_rows ? patch.bottom : patch.right;
  if (flow == Flow::Spaced) {
    first = first * pattern.period + pattern.phase;
    end = (end - 1) * pattern.period + pattern.phase + 1;
  } else {
    for (int64_t* edge : {&first, &end})
      *edge = (*edge + pattern.period - 1 - pattern.phase) / pattern.period;
  }
  return patch;
}

}  // namespace

Flow flow_of(const ExecutedOp& op, int source, int destination) {
  using enum CostClass;
  if (!is_tile_op(op)) return Flow::InStep;
  if (op.site->op->info->indexes_global() && op.work.global_use == GlobalUse::None) return Flow::Index;
  if (op.work.destination.empty()) return Flow::Out;
  if (op.traits->reads_table)
    return op.traits->tile.sources()[source].def->is_table ? Flow::LookedUp : Flow::Index;
  if (source > 0 && op.traits->tile.sources()[0].def->name == "mask") return Flow::Chosen;
  // A sort orders each run by itself, and the MX numbers of a run share their scale.
  if (op.work.cost_class == Sort || op.site->name == "pto.tquant.mx")
    return op.source(source).rows == op.destination(destination).rows &&
                   op.site->op->attributes.word("grpAxis") != "axis0"
               ? Flow::InRuns
               : Flow::Everywhere;
  if (op.traits->tile.def->form == "pattern")
    return op.work.cost_class == Gather ? Flow::Picked : Flow::Spaced;
  switch (op.work.cost_class) {
    case Move:
    case Select:
    case Unary:
    case Binary:
    case WithScalar:
    case Convert:
    case RowBroadcast:
    case ColBroadcast: return by_shapes(op, source, destination);
    case FillPad: return Flow::InStep;
    case Concat: return op.source_count() > 2 ? Flow::AlongRows : source == 0 ? Flow::InStep : Flow::Beside;
    case Transpose: return Flow::Transposed;
    case RowExpand:
    case RowReduce: return Flow::AlongRows;
    case ColExpand:
    case ColReduce: return Flow::DownColumns;
    case Matmul: return into_product(op, source);
    case Scatter: return source == 0 ? Flow::Everywhere : Flow::Index;
    default: return Flow::Everywhere;
  }
}

Lanes source_lanes(const ExecutedOp& op, int source) {
  return lanes_of(op, op.source(source), op.traits->tile.sources(), source);
}

Lanes destination_lanes(const ExecutedOp& op, int destination) {
  return lanes_of(op, op.destination(destination), op.traits->tile.destinations(), destination);
}

void spread(const ExecutedOp& op, int source, int destination, const Patches& garbage, Patches& into) {
  const Flow flow = flow_of(op, source, destination);
  const Lanes result = destination_lanes(op, destination);
  for (Patch patch : garbage) {
    if (flow == Flow::Picked || flow == Flow::Spaced) patch = by_pattern(op, flow, patch);
    if (flow == Flow::InRuns) {
      const int64_t lanes = op.work.cost_class == CostClass::Sort
                                ? kSortedRun * kSortedPairBytes / size_of(result.tile.element)
                                : ceil_div(result.cols(), ceil_div(op.source(source).cols, kSortedRun));
      patch.left = patch.left / kSortedRun * lanes;
      patch.right = ceil_div(patch.right, kSortedRun) * lanes;
    }
    if (flow == Flow::Transposed) patch = transposed(patch);
    if (flow == Flow::Beside) {
      patch.left += op.source(0).cols;
      patch.right += op.source(0).cols;
    }
    const bool everywhere = flow == Flow::Everywhere || flow == Flow::LookedUp;
    const bool whole_rows = everywhere || flow == Flow::AlongRows;
    const bool whole_cols = everywhere || flow == Flow::DownColumns;
    if (whole_rows) patch.left = 0;
    if (whole_cols) patch.top = 0;
    if (whole_rows || patch.right > result.cols()) patch.right = result.cols();
    if (whole_cols || patch.bottom > result.rows()) patch.bottom = result.rows();
    if (patch.top < patch.bottom && patch.left < patch.right) into.push_back(patch);
  }
}

}  // namespace ptolab
