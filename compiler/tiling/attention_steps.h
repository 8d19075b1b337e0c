// The loop that both kinds of core of an attention kernel run, and the FIFOs between them.
#pragma once

#include "compiler/tiling/attention_body.h"

namespace ptolab::graphs {

/// Some queries of one head, against some of its keys.
struct AttentionStep {
  std::vector<Index> origin;  ///< In the kernel's domain.
  Index rows;
  Index part;  ///< Of split keys.
  Index key;
  Index keys;
  Operand is_first;  ///< Of the steps of these queries.
  Operand is_last;
};

/// Where there is nothing to attend to, the sum of weights is raised to this, so that the result is 0.
inline constexpr double kLeastTotal = 1e-30;

class AttentionLoop {
 public:
  AttentionLoop(TaskBuilder& builder, const FusedKernel& fused, const AttentionChoices& chosen,
                int first_scratch);

  /// One loop runs through all the steps of all a block's items, so that the pipeline never drains.
  void for_each_step(const std::function<void(const AttentionStep&)>& body);
  /// Runs `body` unless the step has no keys.
  void if_it_has_keys(const AttentionStep& step, const Builder::Body& body);
  Operand pointer(const StridedAccess& access, const AttentionStep& step, bool writes = false);
  Operand scratch(AttentionScratch buffer, const Index& offset) {
    return out.pointer(first_scratch_ + buffer, true, offset);
  }

  void connect(CoreKind core);
  /// Runs `body` on the next slot of a FIFO, or on a vector core's half of it, and then hands that on.
  void with_slot(CoreKind core, AttentionScratch fifo, const std::function<void(const Operand&)>& body);

  TaskBuilder& out;
  const FusedKernel& kernel;
  const AttentionSteps& steps;
  const AttentionChoices choices;
  const Element element;

 private:
  struct Item {
    AttentionStep first;
    Index end;
    Index count;
  };

  Index item_of(const Index& round);
  Item locate(const Index& item);
  Type slot_type(CoreKind core, AttentionScratch fifo) const;

  int first_scratch_;
  TiledAxis queries_;
  Index batches_ = 1;
  Index block_, blocks_;
};

/// The largest score so far and the weights; and in a later stage the sum of the weighted values.
void write_softmax_cores(AttentionLoop& loop);

}  // namespace ptolab::graphs
