// Stands for the headers of the vendor's runtime, which launchers include. Nothing here is ever run.
#pragma once

#include <stddef.h>
#include <stdint.h>

using aclrtStream = void*;
using aclrtEvent = void*;
using rtStream_t = void*;
using aclError = int;
using rtError_t = int;
using aclFloat16 = uint16_t;
constexpr int ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, RT_ERROR_NONE = 0;
enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };
enum aclrtMemcpyKind {
  ACL_MEMCPY_HOST_TO_HOST,
  ACL_MEMCPY_HOST_TO_DEVICE,
  ACL_MEMCPY_DEVICE_TO_HOST,
  ACL_MEMCPY_DEVICE_TO_DEVICE
};
enum aclrtCmoType { ACL_RT_CMO_TYPE_PREFETCH };

int aclInit(...), aclFinalize(...), aclrtSetDevice(...), aclrtGetDevice(...), aclrtResetDevice(...);
int aclrtCreateStream(...), aclrtDestroyStream(...), aclrtSynchronizeStream(...), aclrtSynchronizeDevice(...);
int aclrtMalloc(...), aclrtMallocHost(...), aclrtFree(...), aclrtFreeHost(...);
int aclrtMemcpy(...), aclrtMemcpyAsync(...), aclrtMemset(...), aclrtMemsetAsync(...), aclrtCmoAsync(...);
int aclrtGetHardwareSyncAddr(...), rtGetC2cCtrlAddr(...);
float aclFloat16ToFloat(aclFloat16);
aclFloat16 aclFloatToFloat16(float);

namespace pto {
template <bool kBySdma = true, int kVectorCores = -1>
void PTO_PREFETCH(void*, uint64_t, aclrtStream) {}
}  // namespace pto
