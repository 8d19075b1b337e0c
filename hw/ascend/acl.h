// The part of CANN's runtime, ACL, that ptolab calls. It is loaded when needed, so building needs no CANN.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hw/ascend/cann.h"

namespace ptolab {

/// A function of a library, with its name for messages. It is null if the library lacks it.
template <class Signature>
struct AclFunction {
  const char* name;
  Signature* call = nullptr;
};

struct Acl {
  static constexpr int kAlreadyInitialised = 100002;
  static constexpr int kHostToDevice = 1, kDeviceToHost = 2, kDeviceToDevice = 3;
  static constexpr int kHugePagesFirst = 0;
  static constexpr int kPrefetch = 0;
  static constexpr int kCubeCores = 102, kVectorCores = 201, kL2Bytes = 302;
  static constexpr int kOldCubeCores = 0, kOldVectorCores = 1, kOldL2Bytes = 2;

  AclFunction<int(const char*)> init{"aclInit"};
  AclFunction<int()> finalize{"aclFinalize"};
  AclFunction<int(uint32_t*)> device_count{"aclrtGetDeviceCount"};
  AclFunction<int(int32_t)> set_device{"aclrtSetDevice"}, reset_device{"aclrtResetDevice"};
  AclFunction<const char*()> soc_name{"aclrtGetSocName"};
  AclFunction<int(void**)> create_stream{"aclrtCreateStream"}, create_event{"aclrtCreateEvent"};
  AclFunction<int(void*)> destroy_stream{"aclrtDestroyStream"}, destroy_event{"aclrtDestroyEvent"},
      free{"aclrtFree"};
  AclFunction<int(void*, int32_t)> synchronise{"aclrtSynchronizeStreamWithTimeout"};
  AclFunction<int(void**, size_t, int)> malloc{"aclrtMalloc"};
  AclFunction<int(void*, size_t, const void*, size_t, int)> memcpy{"aclrtMemcpy"};
  AclFunction<int(void*, size_t, int32_t, size_t)> memset{"aclrtMemset"};
  AclFunction<int(void*, size_t, int32_t, size_t, void*)> memset_async{"aclrtMemsetAsync"};
  AclFunction<int(void*, void*)> record_event{"aclrtRecordEvent"};
  AclFunction<int(float*, void*, void*)> elapsed_ms{"aclrtEventElapsedTime"};

  // Not every release has these.
  AclFunction<const char*()> recent_error{"aclGetRecentErrMsg"};
  AclFunction<int(int32_t*)> get_device{"aclrtGetDevice"};
  AclFunction<int(int32_t)> force_reset_device{"aclrtResetDeviceForce"},
      synchronise_device{"aclrtSynchronizeDeviceWithTimeout"};
  AclFunction<int(void*)> force_destroy_stream{"aclrtDestroyStreamForce"}, abort_stream{"aclrtStreamAbort"};
  AclFunction<int(uint64_t microseconds, uint64_t* granted)> limit_kernels{"aclrtSetOpExecuteTimeOutV2"};
  AclFunction<int(uint32_t, int, int64_t*)> device_info{"aclrtGetDeviceInfo"},
      capability{"aclGetDeviceCapability"};
  AclFunction<int(void**)> sync_address{"aclrtGetHardwareSyncAddr"};
  AclFunction<int(uint64_t*, uint32_t*)> old_sync_address{"rtGetC2cCtrlAddr"};
  AclFunction<int(uint32_t device, uint64_t* offset)> cache_offset{"rtGetL2CacheOffset"};
  AclFunction<int(void*, size_t, int operation, void* stream)> operate_on_cache{"aclrtCmoAsync"};

  /// Whether the library is the imitation under tests/, which says so with a symbol of its own.
  bool is_stand_in = false;
};

/// Throws MissingError if no runtime library loads. It is never unloaded.
Acl load_acl(const Cann& cann);

/// As in "507015 (AI core exception)".
std::string describe_acl_error(int code);
bool is_acl_timeout(int code);

}  // namespace ptolab
