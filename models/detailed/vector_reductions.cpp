#include "models/detailed/vector_reductions.h"

#include <algorithm>
#include <bit>

#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// On A2/A3 the library has a barrier after every instruction, the last one included.
class RowReduction {
 public:
  RowReduction(VectorSequence& sequence, const Chip& chip, const Work& work, VectorOp op, const Rows& partial)
      : sequence_(sequence), chip_(chip), work_(work), op_(op), partial_(partial) {}

  void add() {
    if (chip_.vector_in_order) {
      sequence_.loop(ceil_div(cols_, lanes_) - 1, [&] { sequence_.elementwise(op_, rows_, lanes_, {}, a_); });
      reduce_each_row(a_);
    } else if (!is_float(work_.sources[0].element)) {
      sequence_.loop(rows_, [&] { row_of_integers(); });
    } else if (goes_by_blocks()) {
      by_blocks();
    } else {
      if (cols_ > lanes_) fold_strips();
      reduce_each_row(cols_ > lanes_ ? partial_ : a_);
    }
  }

 private:
  void reduce(VectorOp op, int64_t repeats, const Rows& from, int64_t stride) {
    sequence_.emit({op, from.element_bytes, repeats, {}, {{{from.address, 1, stride, blocks_}}}});
    sequence_.barrier();
  }

  void reduce_each_row(const Rows& from) {
    reduce(VectorOp::Reduce, rows_, from, from.pitch / chip_.vector.block_bytes);
  }

  void fold(int64_t times, VectorOp op, int64_t cols, const Rows& first, const Rows& second = {}) {
    sequence_.loop(times, [&] {
      sequence_.elementwise(op, rows_, cols, partial_, first, second, Walk::Strips);
      sequence_.barrier();
    });
  }

  /// The strips of each row become one: for a sum as a tree, and otherwise as a chain.
  void fold_strips() {
    const int64_t whole = cols_ / lanes_;
    const Rows second = a_.from_column(lanes_);
    if (whole == 1) {
      fold(1, VectorOp::Copy, lanes_, a_);
    } else if (op_ == VectorOp::Add) {
      fold(whole / 2, op_, lanes_, a_, second);
      fold(whole - 1 - whole / 2, op_, lanes_, partial_, partial_.from_column(lanes_));
    } else {
      // Odd and even strips lie in different banks.
      fold(1, op_, lanes_, a_, second);
      fold((whole - 1) / 2, op_, lanes_, partial_, a_);
      fold((whole - 2) / 2, op_, lanes_, partial_, second);
    }
    if (cols_ % lanes_ != 0) fold(1, op_, cols_ % lanes_, partial_, a_.from_column(whole * lanes_));
  }

  /// There is a faster way for whole f32 tiles of a fixed shape, of 128 repeats with 2 to 16 in a row.
  bool goes_by_blocks() const {
    const TileRef& source = work_.sources[0];
    const int64_t strips = cols_ / lanes_;
    return source.element == Element::F32 && work_.destination.layout.column_major &&
           !work_.form.dynamic_rows && !work_.form.dynamic_cols && cols_ == source.leading &&
           cols_ % lanes_ == 0 && rows_ * strips == 128 && strips >= 2 && strips <= 16;
  }

  void by_blocks() {
    for (int64_t left = cols_; left > 1;) {
      if (left <= block_ || left >= lanes_) {
        reduce(VectorOp::BlockReduce, ceil_div(rows_ * left, lanes_), left == cols_ ? a_ : partial_, blocks_);
        left /= std::max<int64_t>(block_, 2);
        continue;
      }
      // The even blocks are combined with the odd ones.
      left /= 2;
      const int64_t even = partial_.address, odd = even + chip_.vector.block_bytes;
      sequence_.emit({op_,
                      a_.element_bytes,
                      ceil_div(rows_ * left, lanes_),
                      {even, 1, blocks_, blocks_},
                      {{{even, 2, 2 * blocks_, blocks_}, {odd, 2, 2 * blocks_, blocks_}}}});
      sequence_.barrier();
    }
  }

  /// One block is filled and takes in the row's blocks one by one. The scalar unit does the rest.
  void row_of_integers() {
    sequence_.loop(1 + ceil_div(cols_, block_), [&] {
      sequence_.elementwise(op_, 1, block_, partial_, a_);
      sequence_.barrier();
    });
    const double per_element = chip_.scalar.access_cycles + chip_.scalar.operation_cycles;
    sequence_.scalar_work(chip_.vector.scalar_round_trip + static_cast<double>(block_ + 1) * per_element);
  }

  VectorSequence& sequence_;
  const Chip& chip_;
  const Work& work_;
  VectorOp op_;
  Rows partial_;
  Rows a_ = Rows::of(work_.sources[0]);
  int64_t rows_ = work_.sources[0].rows;
  int64_t cols_ = work_.sources[0].cols;
  int64_t lanes_ = sequence_.lanes(a_.element_bytes);
  int64_t blocks_ = chip_.vector.repeat_blocks;
  int64_t block_ = std::max<int64_t>(1, lanes_ / blocks_);  ///< In elements.
};

}  // namespace

void add_row_reduction(VectorSequence& sequence, const Chip& chip, const Work& work, VectorOp op,
                       const Rows& partial) {
  RowReduction(sequence, chip, work, op, partial).add();
}

void add_column_reduction(VectorSequence& sequence, const Work& work, VectorOp op) {
  const TileRef& source = work.sources[0];
  const Rows d = Rows::of(work.destination), a = Rows::of(source);
  sequence.elementwise(VectorOp::Copy, 1, source.cols, d, a);
  if (source.rows <= 1) return;
  sequence.barrier();
  const auto add_row = [&] { sequence.elementwise(op, 1, source.cols, d, d, a); };
  // With scratch, rows are added as a tree, which needs a barrier only between its levels.
  const int64_t steps = source.rows - 1;
  const int64_t levels =
      work.scratch.empty() ? steps : static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(steps)));
  sequence.loop(levels - 1, [&] {
    add_row();
    sequence.barrier();
  });
  sequence.loop(steps - levels + 1, add_row);
}

}  // namespace ptolab
