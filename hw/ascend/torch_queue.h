// PyTorch's Ascend back end holds operators in a queue on the host, where a wait for the card cannot see
// them.
#pragma once

namespace ptolab {

/// Has torch_npu issue and finish all its work, if this process has loaded it. The thread must have a device.
/// Throws what torch_npu throws, or MissingError if it lacks the function.
void finish_torch_work();

}  // namespace ptolab
