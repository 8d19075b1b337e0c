// Stands for Ascend C's header, of which PTO kernels use only these names.
#pragma once

#include <ptolab/library.hpp>

#define GM_ADDR __gm__ uint8_t*
#define KERNEL_TASK_TYPE_DEFAULT(type)
#define ASCEND_IS_AIC (ptolab_on_cube())
#define ASCEND_IS_AIV (!ptolab_on_cube())

namespace AscendC {
inline int64_t GetBlockNum() { return get_block_num(); }
inline int64_t GetSubBlockIdx() { return get_subblockid(); }
inline int64_t GetSubBlockNum() { return get_subblockdim(); }
inline int64_t GetTaskRation() { return get_subblockdim(); }
/// Ascend C counts all the vector cores of a mixed kernel.
inline int64_t GetBlockIdx() { return get_block_idx() * get_subblockdim() + get_subblockid(); }
template <pipe_t kPipe>
void PipeBarrier() {
  pipe_barrier(kPipe);
}
}  // namespace AscendC
