// The tile code of attention with a running softmax. It is written one stage after another, and the
// pipeliner overlaps the cores.
#pragma once

#include "compiler/tiling/task_builder.h"

namespace ptolab::graphs {

struct AttentionChoices {
  int64_t rows = 0;   ///< Queries of an item. Its vector cores have equal shares of them.
  int64_t keys = 0;   ///< Of a step.
  int64_t slice = 0;  ///< Keys of one product.
  int64_t chunk = 0;  ///< Rows that a vector core takes through the softmax at a time.
  int64_t split = 1;  ///< Parts of the keys, which are items of their own.
  int64_t cores = 1;
  int64_t slots = 0;  ///< Of each FIFO.
  bool bypasses_l2 = false;
  int vector_cores = kVectorCoresPerBlock;
};

/// The scratch buffers, in this order from the first. The last two exist only if the keys are split.
enum AttentionScratch : uint8_t { kScoreSlots, kWeightSlots, kMixedSlots, kPartSums, kPartStatistics };

/// Scores of f16 operands stay in f16; the vector cores cannot compute in bf16.
inline Element score_element(const FusedKernel& kernel, Element operands) {
  return operands == Element::F16 && !kernel.attention.value().form.has_wide_scores ? operands : Element::F32;
}

/// The bytes of a head in L0 are whole boxes.
int64_t padded_head(const Extent& size);

std::vector<GraphParameter> attention_scratch(const FusedKernel& kernel, Element operands,
                                              const AttentionChoices& choices);

void write_attention(TaskBuilder& out, const FusedKernel& kernel, const AttentionChoices& choices,
                     int first_scratch);

/// Joins the parts of split keys, each weighted by the exponential of its largest score.
FusedKernel merging_kernel(const FusedKernel& kernel, int64_t parts, int first_scratch);

}  // namespace ptolab::graphs
