// The instruction sequences that the PTO tile library gives each class of vector op.
#include <algorithm>

#include "models/detailed/parts.h"
#include "models/detailed/vector_function.h"
#include "models/detailed/vector_reductions.h"
#include "models/detailed/vector_sequence.h"
#include "models/detailed/vector_sorts.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

class Expansion {
 public:
  Expansion(const Chip& chip, const Work& work) : chip_(chip), work_(work), sequence_(chip) {
    // A column-major tile is walked as its transpose.
    if (work.destination.layout.column_major && !work.destination.layout.boxed()) std::swap(rows_, cols_);
  }

  Cost cost() {
    sequence_.loop(work_.steps - 1, [&] {
      expand();
      sequence_.barrier();
    });
    expand();
    return sequence_.finish();
  }

 private:
  void expand() {
    switch (work_.cost_class) {
      case CostClass::Unary:
      case CostClass::WithScalar: one_source(); break;
      case CostClass::Binary: combine(b_, binary_walk()); break;
      case CostClass::Fill: fill(); break;
      case CostClass::RowBroadcast: broadcast_rows(); break;
      case CostClass::ColBroadcast: broadcast_columns(); break;
      case CostClass::RowExpand: expand_rows(); break;
      case CostClass::ColExpand: copy_each_row(cols_, {a_.address, 0, a_.element_bytes}); break;
      case CostClass::RowReduce: reduce_rows(); break;
      case CostClass::ColReduce: add_column_reduction(sequence_, work_, op_); break;
      case CostClass::Gather: gather(); break;
      case CostClass::Transpose: transpose(); break;
      case CostClass::FillPad: fill_pad(); break;
      case CostClass::Concat: concatenate(); break;
      case CostClass::Iota: iota(); break;
      case CostClass::Select: select(); break;
      case CostClass::Move:
      case CostClass::Convert: copy(); break;
      case CostClass::ElementLoop: element_loop(rows_ * cols_); break;
      case CostClass::Sort: add_sort(sequence_, work_, scratch(0, d_.element_bytes)); break;
      case CostClass::Merge: add_merge(sequence_, work_, scratch(0, d_.element_bytes)); break;
      case CostClass::Scatter: scatter(); break;
      case CostClass::None:
      case CostClass::Matmul:
      case CostClass::ScalarAccess: break;  // No work of the vector unit.
    }
  }

  bool in_registers() const { return chip_.vector_in_order; }
  int64_t block_bytes() const { return chip_.vector.block_bytes; }
  int64_t repeat_blocks() const { return chip_.vector.repeat_blocks; }
  int64_t block_elements(int size) const { return std::max<int64_t>(1, block_bytes() / std::max(size, 1)); }

  bool is_dense(const Rows& x) const { return rows_ == 1 || x.pitch == cols_ * x.element_bytes; }
  /// Whether the library can tell from the types that the result's rows follow each other without a gap.
  bool is_known_dense() const {
    const bool is_dynamic =
        work_.destination.layout.column_major ? work_.form.dynamic_rows : work_.form.dynamic_cols;
    return rows_ == 1 || (!is_dynamic && is_dense(d_));
  }

  /// The op's own scratch tile, or the library's at the top of UB.
  Rows scratch(int64_t pitch, int element_bytes) const {
    const int64_t hidden = chip_.capacity[Space::UB] - chip_.library_scratch_bytes;
    return {work_.scratch.empty() ? hidden : work_.scratch.address_of(0, 0), pitch, element_bytes};
  }

  Walk copy_walk() const {
    if (work_.destination.layout.boxed() || work_.form.has_offsets) return Walk::Fewest;
    if (work_.cost_class == CostClass::Convert) return Walk::RowsThenTail;
    return is_dense(d_) && is_dense(a_) ? Walk::Fewest : Walk::EachRow;
  }

  void fill() {
    sequence_.elementwise(VectorOp::Copy, rows_, cols_, d_, {}, {},
                          is_known_dense() ? Walk::Fewest : Walk::EachRow);
  }

  void copy() {
    const TileRef& target = work_.destination;
    if (!target.layout.boxed() || work_.sources[0].layout.boxed()) {
      sequence_.elementwise(VectorOp::Copy, rows_, cols_, d_, a_, {}, copy_walk());
      return;
    }
    // Into boxes, each block of a row goes to another column of boxes.
    const int64_t row_blocks = ceil_div(cols_ * d_.element_bytes, block_bytes());
    const int64_t blocks = std::min(row_blocks, repeat_blocks());
    sequence_.emit({VectorOp::Copy,
                    d_.element_bytes,
                    rows_,
                    {d_.address, target.leading, 1, blocks},
                    {{{a_.address, 1, a_.pitch / block_bytes(), blocks}}}},
                   ceil_div(row_blocks, repeat_blocks()));
  }

  void copy_each_row(int64_t cols, const Rows& from) {
    sequence_.loop(rows_, [&] { sequence_.elementwise(VectorOp::Copy, 1, cols, d_, from); });
  }

  void element_loop(int64_t elements) {
    const double per_element = 2 * chip_.scalar.access_cycles + chip_.scalar.operation_cycles;
    sequence_.scalar_work(chip_.vector.scalar_round_trip + static_cast<double>(elements) * per_element);
  }

  void one_source() {
    const bool has_scalar = work_.cost_class == CostClass::WithScalar || op_ == VectorOp::Div;
    const Walk walk = has_scalar && !is_known_dense() ? Walk::Shorter : Walk::Fewest;
    if (!in_registers() && op_ == VectorOp::Div) return divide(walk);
    if (!in_registers() && work_.arithmetic == Arithmetic::Rsqrt && !work_.scratch.empty())
      return precise_rsqrt();
    sequence_.elementwise(op_, rows_, cols_, d_, a_, {}, walk);
  }

  void divide(Walk walk) {
    if (!is_float(work_.destination.element)) return element_loop(rows_ * cols_);
    // In place, the library multiplies by the scalar's reciprocal.
    if (work_.cost_class == CostClass::WithScalar && a_.address == d_.address) {
      sequence_.elementwise(VectorOp::Mul, rows_, cols_, d_, a_, {}, walk);
      return;
    }
    // Division takes no scalar operand, so each instruction's destination is filled with it first.
    const int64_t fills = sequence_.elementwise(VectorOp::Copy, rows_, cols_, d_, {}, {}, walk);
    sequence_.loop(fills, [&] { sequence_.barrier(); });
    sequence_.elementwise(op_, rows_, cols_, d_, d_, a_, walk);
  }

  void precise_rsqrt() {
    Rows ones = scratch(0, d_.element_bytes);
    sequence_.elementwise(VectorOp::Copy, 1, 1, ones);
    sequence_.elementwise(VectorOp::Sqrt, rows_, cols_, d_, a_, {}, Walk::EachRow);
    sequence_.barrier();
    ones.one_block = true;
    sequence_.elementwise(VectorOp::Div, rows_, cols_, d_, ones, d_, Walk::EachRow);
  }

  /// A tile that is narrower than a repeat takes a repeat for each row, even if it is dense.
  Walk binary_walk() const {
    if (a_.pitch != d_.pitch || b_.pitch != d_.pitch) return Walk::RowsThenTail;
    const bool is_narrow = d_.pitch < block_bytes() * repeat_blocks() && rows_ <= chip_.vector.max_repeats;
    return is_narrow ? Walk::Strips : Walk::Fewest;
  }

  void combine(const Rows& second, Walk walk) {
    sequence_.elementwise(op_, rows_, cols_, d_, a_, second, walk);
    if (work_.arithmetic != Arithmetic::ExpOfDifference) return;
    sequence_.barrier();
    sequence_.elementwise(VectorOp::Exp, rows_, cols_, d_, d_);
  }

  void broadcast_columns() {
    const bool is_whole = !work_.form.dynamic_cols && d_.pitch == cols_ * d_.element_bytes;
    combine({b_.address, 0, b_.element_bytes}, is_whole || rows_ == 1 ? Walk::Strips : Walk::EachRow);
  }

  void broadcast_rows() {
    const bool values_lead = work_.sources[0].cols < cols_ || work_.sources[0].layout.column_major;
    if (values_lead) a_ = b_;
    const bool is_wide = cols_ / sequence_.lanes(d_.element_bytes) > rows_;
    combine(blocks_of_column(work_.sources[values_lead ? 0 : 1]), is_wide ? Walk::EachRow : Walk::Strips);
  }

  /// One block for each element of `column`, which is spread into scratch unless it has that form already.
  Rows blocks_of_column(const TileRef& column) {
    if (in_registers()) return {};
    Rows source = Rows::of(column);
    if (column.layout.column_major) {
      const Rows spread = scratch(block_bytes(), source.element_bytes);
      broadcast_to_blocks(spread, source);
      sequence_.barrier();
      source = spread;
    }
    source.one_block = true;
    return source;
  }

  void broadcast_to_blocks(const Rows& to, const Rows& from) {
    sequence_.emit({VectorOp::Copy,
                    from.element_bytes,
                    ceil_div(rows_, repeat_blocks()),
                    {to.address, 1, repeat_blocks(), repeat_blocks()},
                    {{{from.address, 0, 1, 1}}}});
  }

  void expand_rows() {
    if (in_registers()) return fill();
    const bool is_fixed = !work_.form.dynamic_rows && !work_.form.dynamic_cols;
    if (is_fixed && cols_ * d_.element_bytes == block_bytes()) return broadcast_to_blocks(d_, a_);
    sequence_.loop(rows_, [&] {
      sequence_.elementwise(VectorOp::Copy, 1, cols_, d_);
      sequence_.scalar_work(chip_.vector.scalar_round_trip + chip_.scalar.access_cycles);
    });
  }

  void reduce_rows() {
    const int64_t pitch = work_.scratch.empty() ? a_.pitch : Rows::of(work_.scratch).pitch;
    add_row_reduction(sequence_, chip_, work_, op_, scratch(pitch, a_.element_bytes));
  }

  void gather() {
    // Without indices, it keeps the lanes that a mask pattern names.
    if (b_.element_bytes == 0) {
      sequence_.elementwise(VectorOp::Copy, work_.sources[0].rows, work_.sources[0].cols, {}, a_);
      return;
    }
    const Rows offsets = scratch(b_.pitch, b_.element_bytes);
    sequence_.loop(rows_, [&] {
      sequence_.elementwise(VectorOp::Mul, 1, cols_, offsets, b_);
      sequence_.barrier();
      sequence_.elementwise(VectorOp::Gather, 1, cols_, d_);
    });
  }

  void concatenate() {
    copy_each_row(work_.sources[0].cols, a_);
    // A copy starts on a block, so after a ragged first part the scalar unit takes over.
    if (in_registers() || int64_t{work_.sources[0].cols} * d_.element_bytes % block_bytes() == 0)
      copy_each_row(work_.sources[1].cols, b_);
    else
      element_loop(rows_ * work_.sources[1].cols);
  }

  void scatter() {
    const TileRef& source = work_.sources[0];
    const bool by_indices = work_.source_count > 1;
    sequence_.elementwise(VectorOp::Copy, rows_, cols_, d_);
    sequence_.barrier();
    if (!in_registers() && (by_indices || cols_ >= int64_t{2} * source.cols))
      return element_loop(int64_t{source.rows} * source.cols);
    sequence_.loop(source.rows, [&] {
      sequence_.elementwise(by_indices ? VectorOp::Gather : VectorOp::Copy, 1,
                            by_indices ? source.cols : cols_, d_, a_);
    });
  }

  void transpose() {
    // A2/A3 turns boxes of 16 rows, or 32 of bytes, and copies single elements unless they fit the result's
    // rows.
    if (!in_registers() && work_.destination.leading % (d_.element_bytes == 1 ? 32 : 16) != 0)
      return element_loop(rows_ * cols_);
    // A repeat gathers one block from each of several rows, and scatters as many; a copy follows.
    const TileRef& source = work_.sources[0];
    const Rows turned = scratch(d_.pitch, d_.element_bytes);
    const int64_t blocks = repeat_blocks();
    sequence_.emit({VectorOp::Copy,
                    a_.element_bytes,
                    ceil_div(source.cols, block_elements(a_.element_bytes)),
                    {turned.address, turned.pitch / block_bytes(), 1, blocks},
                    {{{a_.address, a_.pitch / block_bytes(), 1, blocks}}}},
                   ceil_div(source.rows, blocks));
    sequence_.barrier();
    sequence_.elementwise(VectorOp::Copy, rows_, cols_, d_, turned);
  }

  void fill_pad() {
    const int64_t rows = std::min<int64_t>(work_.sources[0].rows, rows_);
    const int64_t cols = std::min<int64_t>(work_.sources[0].cols, cols_);
    if (a_.address != d_.address)
      sequence_.elementwise(VectorOp::Copy, rows, in_registers() ? cols : work_.sources[0].leading, d_, a_);
    if (in_registers())
      sequence_.elementwise(VectorOp::Copy, rows, cols_ - cols, d_.from_column(cols));
    else
      pad_right(rows, round_up(cols, block_elements(d_.element_bytes)));
    sequence_.elementwise(VectorOp::Copy, rows_ - rows, cols_, d_);
  }

  /// The ragged block of each row is filled, then the rest of the first row, which is copied to the others.
  void pad_right(int64_t rows, int64_t first) {
    const Rows rest = d_.from_column(first);
    sequence_.elementwise(VectorOp::Copy, rows, 1, d_, {}, {}, Walk::Strips);
    sequence_.barrier();
    sequence_.elementwise(VectorOp::Copy, 1, std::max<int64_t>(cols_ - first, 1), rest);
    sequence_.barrier();
    sequence_.elementwise(VectorOp::Copy, rows - 1, cols_ - first, rest,
                          {rest.address, 0, rest.element_bytes, true});
  }

  void iota() {
    // Six dependent instructions build the numbers of one repeat, to which each repeat adds its start.
    constexpr int kSeedSteps = 6;
    sequence_.loop((in_registers() ? 0 : kSeedSteps) + ceil_div(cols_, sequence_.lanes(d_.element_bytes)),
                   [&] {
                     sequence_.elementwise(VectorOp::Add, 1, 1, d_);
                     sequence_.barrier();
                   });
  }

  void select() {
    // Each row's mask is loaded into a register first.
    sequence_.loop(rows_, [&] {
      sequence_.elementwise(VectorOp::Copy, 1, 1, {}, a_);
      sequence_.barrier();
      sequence_.elementwise(VectorOp::Add, 1, cols_, d_, b_, Rows::of(work_.sources[2]));
      sequence_.barrier();
    });
  }

  const Chip& chip_;
  const Work& work_;
  VectorSequence sequence_;
  VectorOp op_ = op_of(work_.arithmetic);
  int64_t rows_ = work_.destination.rows;
  int64_t cols_ = work_.destination.cols;
  Rows d_ = Rows::of(work_.destination);
  Rows a_ = work_.source_count > 0 ? Rows::of(work_.sources[0]) : Rows();
  Rows b_ = work_.source_count > 1 ? Rows::of(work_.sources[1]) : Rows();
};

}  // namespace

Cost vector_cost(const Chip& chip, const Work& work) {
  if (const std::optional<Cost> cost = function_cost(chip, work)) return *cost;
  return work.arithmetic >= Arithmetic::Bitwise ? composite_cost(chip, work) : Expansion(chip, work).cost();
}

}  // namespace ptolab
