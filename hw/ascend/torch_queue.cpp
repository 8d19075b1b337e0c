#include "hw/ascend/torch_queue.h"

#include <dlfcn.h>

#include <memory>

#include "support/error.h"

namespace ptolab {

void finish_torch_work() {
  // What torch.npu.synchronize() calls: torch_npu/csrc/core/npu/NPUStream.h of Ascend/pytorch.
  constexpr const char* kSynchronise = "_ZN7c10_npu20npuSynchronizeDeviceEb";
  // Python loads it locally, so only its own handle finds its symbols.
  const std::unique_ptr<void, int (*)(void*)> library(dlopen("libtorch_npu.so", RTLD_LAZY | RTLD_NOLOAD),
                                                      dlclose);
  if (!library) return;
  const auto synchronise = reinterpret_cast<bool (*)(bool check_error)>(dlsym(library.get(), kSynchronise));
  if (synchronise == nullptr)
    throw MissingError(
        "this torch_npu has no c10_npu::npuSynchronizeDevice, so the call cannot follow PyTorch's earlier "
        "work");
  if (!synchronise(true)) throw MissingError("torch_npu could not finish its earlier work");
}

}  // namespace ptolab
