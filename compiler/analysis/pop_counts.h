// Counts the tiles that a program has popped from each FIFO, as the timeline's builder walks it. A tile's
// slot is that count modulo the ring's slots, so two tiles can be told apart without knowing either slot.
#pragma once

#include <functional>

#include "compiler/analysis/op_timeline.h"
#include "compiler/ir/fifo.h"

namespace ptolab {

class PopCounts {
 public:
  using Visit = std::function<void()>;

  PopCounts(const FifoTable& fifos, Timeline& timeline);

  /// Counts a pop, and returns how many came before it.
  Linear count(int channel);
  /// The most pops that there can have been from this one on.
  int64_t since(const RingSlot& slot);
  /// A FIFO that is initialised again may start anew.
  void forget(const Op& initialiser, int loop);

  void through_loop(int loop, const Visit& body);
  void through_branch(const Op& branch, int loop, const Visit& first_side, const Visit& second_side);

 private:
  /// An unrolled loop skips its later copies in the last iteration alone. So the next iteration, and each
  /// copy that does run, sees the count that holds if none is skipped.
  struct Count {
    Linear unskipped;
    Linear skipped;                    ///< To be added to that. It is 0 unless the loop is about to end.
    std::optional<Linear> last_index;  ///< Nothing was skipped if this is still within the loop's bounds.
  };
  using Counts = std::map<int, Count>;

  Linear total(const Count& count) { return scalars_.add(count.unskipped, count.skipped); }
  Linear multiple_of(int64_t granule, int loop);
  std::optional<Linear> index_guarded_by(const Op& branch, int loop);
  bool is_at_most(const Linear& x, const Linear& y);

  const FifoTable& fifos_;
  Scalars& scalars_;
  std::vector<Scope>& scopes_;
  Counts counts_;
};

}  // namespace ptolab
