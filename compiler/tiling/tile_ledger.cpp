#include "compiler/tiling/tile_ledger.h"

#include <algorithm>

#include "compiler/ir/tile_op.h"
#include "support/arithmetic.h"

namespace ptolab::graphs {
namespace {

/// The PTO library's limit on the rows of one load or store.
constexpr int64_t kMostMovedRows = 4095;
/// A5 transposes elements of one or two bytes with 16-bit indices.
constexpr int64_t kMostNarrowTransposed = 65536;

TileRef reference_to(const TileForm& form, TileSize size, int64_t address) {
  const int64_t joined = form.is_flat ? form.rows(size) : 1;
  const int64_t cols = form.cols(size) * joined;
  return {.address = address,
          .leading = static_cast<int32_t>(form.capacity_cols(size) * joined),
          .rows = static_cast<int32_t>(form.rows(size) / joined),
          .cols = static_cast<int32_t>(form.is_mask ? ceil_div(cols, 8) : cols),
          .element = form.element};
}

/// With its operands where placement tries to put them: in different banks.
Work work_for(const TileLedger::Entry& entry, TileSize size, const Chip& chip, const DimensionValues& hints) {
  Work work = work_of(*entry.op);
  // The tiler's types leave valid shapes to run time.
  work.form = {
      .dynamic_rows = true, .dynamic_cols = true, .has_offsets = entry.op->count(OperandRole::Offset) > 0};
  const CostClass cost = work.cost_class;
  const bool by_rows =
      cost == CostClass::RowBroadcast || cost == CostClass::RowExpand || cost == CostClass::RowReduce;
  for (size_t i = 0; i < entry.operands.size(); ++i) {
    const bool is_last = i + 1 == entry.operands.size();
    TileRef& tile = i < work.source_count ? work.sources[i] : is_last ? work.destination : work.scratch;
    const int64_t address =
        is_last ? chip.vector.bank_bytes : static_cast<int64_t>(i) * chip.ub_bank_period / 2;
    tile = reference_to(entry.operands[i], size, address);
    if (by_rows && entry.operands[i].shape.cols != Side::Cols) tile = transposed(tile);
  }
  if (work.global_use == GlobalUse::None) return work;
  const TileRef& tile = work.global_use == GlobalUse::Read ? work.destination : work.sources[0];
  const int64_t bytes = size_of(tile.element);
  work.global = {.element = tile.element,
                 .rows = tile.rows,
                 .cols = tile.cols,
                 .col_stride = bytes,
                 .row_dimensions = {{{tile.rows, bytes * std::clamp<int64_t>(entry.pitch.evaluate(hints),
                                                                             tile.cols, INT32_MAX)}}}};
  return work;
}

}  // namespace

int64_t TileForm::rows(TileSize size) const { return ceil_div(size.of(shape.rows), int64_t{1} << row_folds); }

int64_t TileForm::cols(TileSize size) const {
  // A half ends on a whole vector instruction.
  constexpr int64_t kLanes = 64;
  int64_t count = fixed_cols > 0 ? fixed_cols : size.of(shape.cols) * widening;
  for (int fold = 0; fold < folds; ++fold) count = round_up(ceil_div(count, 2), kLanes);
  return count;
}

int64_t TileForm::capacity_rows(TileSize size) const { return round_up(rows(size), row_multiple); }

int64_t TileForm::capacity_cols(TileSize size) const {
  return round_up(is_mask && !has_room_for_bytes ? ceil_div(cols(size), 8) : cols(size) * size_of(element),
                  alignment) /
         size_of(element);
}

int TileLedger::note_tile(const TileForm& form) {
  tiles_.push_back({form, open_.empty() ? -1 : open_.back(), clock_, clock_});
  return static_cast<int>(tiles_.size()) - 1;
}

void TileLedger::note_use(int tile, Pipe pipe, bool overwritable) {
  LiveRange& range = tiles_[tile];
  range.last = std::max(range.first, overwritable ? clock_ - 1 : clock_);
  range.pipes |= 1U << static_cast<int>(pipe);
  const auto inner = std::upper_bound(open_.begin(), open_.end(), range.loop);
  if (inner != open_.end()) range.outlived_loop = *inner;
}

void TileLedger::note_op(const Entry& entry) {
  ++clock_;
  const CostClass cost = entry.op->cost;
  uses_hidden_scratch_ = uses_hidden_scratch_ || cost == CostClass::RowBroadcast ||
                         (cost == CostClass::Convert && !is_float(entry.operands.back().element));
  if (cost == CostClass::Transpose && size_of(entry.operands[0].element) < 4)
    narrow_transposes_.insert(narrow_transposes_.end(), {entry.operands.front(), entry.operands.back()});
  note_cost(entry);
}

void TileLedger::note_cost(const Entry& entry) {
  if (!prices_ops_) return;
  const auto same = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& other) {
    return other.op == entry.op && other.operands == entry.operands && other.repeat == entry.repeat &&
           other.times == entry.times && other.pitch == entry.pitch;
  });
  if (same == entries_.end())
    entries_.push_back(entry);
  else
    same->count += entry.count;
}

void TileLedger::enter_loop() {
  open_.push_back(static_cast<int>(loops_.size()));
  loops_.push_back({++clock_});
}

void TileLedger::leave_loop() {
  loops_[open_.back()].end = clock_++;
  open_.pop_back();
}

std::optional<int64_t> TileLedger::peak_bytes(TileSize size, int64_t buffers, const Chip& chip,
                                              bool apart) const {
  for (const TileForm& form : narrow_transposes_)
    if (chip.arch == Arch::A5 && form.capacity_rows(size) * form.capacity_cols(size) > kMostNarrowTransposed)
      return std::nullopt;
  std::vector<int64_t> changes(clock_ + 2);
  for (const LiveRange& range : tiles_) {
    if (size.of(range.form.shape.rows) > kMostMovedRows) return std::nullopt;
    const int64_t bytes =
        range.form.capacity_rows(size) * range.form.capacity_cols(size) * size_of(range.form.element);
    const bool rotates = range.loop >= 0 && !std::has_single_bit(range.pipes) && (buffers > 1 || apart);
    const int last = std::max(range.last, range.outlived_loop < 0 ? 0 : loops_[range.outlived_loop].end);
    changes[rotates ? loops_[range.loop].begin : range.first] += bytes * (rotates ? buffers : 1);
    changes[(rotates ? loops_[range.loop].end : last) + 1] -= bytes * (rotates ? buffers : 1);
  }
  int64_t live = 0;
  int64_t peak = 0;
  for (const int64_t change : changes) peak = std::max(peak, live += change);
  return peak + (uses_hidden_scratch_ ? chip.library_scratch_bytes : 0);
}

double TileLedger::held_share(Pipe pipe) const {
  double share = 0;
  for (const LiveRange& range : tiles_)
    if (range.loop >= 0 && (range.pipes & bit_of(pipe)) != 0 && range.form.shape == kWhole)
      share = std::max(share, static_cast<double>(range.last - range.first) /
                                  (loops_[range.loop].end - loops_[range.loop].begin));
  return share;
}

std::vector<CountedWork> TileLedger::work(Repeat repeat, TileSize size, const Chip& chip,
                                          const DimensionValues& hints) const {
  constexpr Work kScatteredRead{
      .cost_class = CostClass::ScalarAccess, .global_use = GlobalUse::Read, .global = {.rows = 1, .cols = 1}};
  std::vector<CountedWork> items;
  for (const Entry& entry : entries_) {
    if (entry.repeat != repeat) continue;
    const Work work = entry.op == nullptr ? kScatteredRead : work_for(entry, size, chip, hints);
    const Pipe pipe = work.cost_class == CostClass::ScalarAccess ? Pipe::S
                      : work.global_use == GlobalUse::Read       ? Pipe::MTE2
                      : work.global_use == GlobalUse::Write      ? Pipe::MTE3
                                                                 : Pipe::V;
    const int64_t runs = entry.count * size.of(entry.times.rows) * size.of(entry.times.cols);
    // Nearly every vector op waits for the one before it.
    items.push_back({work, pipe, static_cast<double>(runs), pipe == Pipe::V});
  }
  return items;
}

}  // namespace ptolab::graphs
