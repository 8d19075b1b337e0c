// What follows the product in a fused kernel.
#pragma once

#include "compiler/tiling/matmul_body.h"

namespace ptolab::graphs {

/// Whether the fix pipe can do all that follows the product: narrow it and apply ReLU. If so, whether to
/// apply it.
std::optional<bool> relu_of_direct_store(const FusedKernel& kernel);

struct Epilogue {
  FusedKernel kernel;
  std::vector<GraphParameter> buffers;
  ProductTarget target;  ///< Where the cube core is to store.
};

/// Makes the kernel load and add the `parts` of its product from a scratch buffer, which becomes the last. If
/// it may, the scratch holds a product in one part narrowed, where that is all that the kernel uses.
void load_product_from_scratch(Epilogue& epilogue, int64_t parts, bool may_narrow);

}  // namespace ptolab::graphs
