// Hand-written kernels that can stand in for generated ones.
#pragma once

#include "compiler/tiling/tiler.h"

namespace ptolab::graphs {

/// The text of experiments/kernels/add_manual.pto and gemm_manual.pto.
extern const std::string_view kLibraryAddText;
extern const std::string_view kLibraryGemmText;

/// Whether the kernel is the sum of two dense f16 tensors.
bool suits_library_add(const FusedKernel& kernel);
TiledTask library_add(TaskBuilder& out, const FusedKernel& kernel, const std::string& name);

/// Whether its product is one of dense f16 matrices, the second stored transposed, in whole tiles of that
/// kernel.
bool suits_library_gemm(const FusedKernel& kernel, const std::vector<GraphParameter>& buffers,
                        Arch arch = Arch::A2A3);
/// The product goes to `result`, dense and in f32.
TiledTask library_gemm(TaskBuilder& out, const FusedKernel& kernel, const StridedAccess& result,
                       const std::string& name);

}  // namespace ptolab::graphs
