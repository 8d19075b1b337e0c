#include "models/detailed/vector_sorts.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// No rate is known for sorting. A repeat of 32 pairs is taken to cost what one of a gather does.
void order_pairs(VectorSequence& sequence, int64_t bytes, const Rows& d) {
  sequence.elementwise(VectorOp::Gather, 1, ceil_div(bytes, d.element_bytes), d);
}

}  // namespace

void add_sort(VectorSequence& sequence, const Work& work, const Rows& scratch) {
  if (work.destination.empty()) return;
  constexpr int64_t kPairBytes = 8;
  constexpr int64_t kRun = 32;
  const int64_t cols = work.sources[0].cols;
  sequence.loop(work.destination.rows, [&] {
    // A ragged row is copied and padded first.
    if (cols % kRun != 0) {
      for (const int64_t length : {cols, kRun}) {
        sequence.elementwise(VectorOp::Copy, 1, length, scratch);
        sequence.barrier();
      }
    }
    order_pairs(sequence, round_up(cols, kRun) * kPairBytes, Rows::of(work.destination));
    sequence.barrier();
  });
}

void add_merge(VectorSequence& sequence, const Work& work, const Rows& scratch) {
  if (work.destination.empty()) return;
  const Rows d = Rows::of(work.destination);
  int64_t cols = 0;
  for (int i = 0; i < work.source_count; ++i) cols += work.sources[i].cols;
  // Work has no room for a fourth list, but the result is usually as long as all.
  order_pairs(sequence, std::max<int64_t>(cols, work.destination.cols) * d.element_bytes, d);
  if (work.source_count == 1) return;
  sequence.barrier();
  sequence.elementwise(VectorOp::Copy, 1, work.destination.cols, d, scratch);
}

}  // namespace ptolab
