// Running a graph for a host application, such as PyTorch, whose tensors are on a card already.
#pragma once

#include <span>

#include "hw/ascend/bench.h"
#include "hw/device/device.h"

namespace ptolab {

/// A caller's tensor in the card's memory.
struct CardTensor {
  void* data = nullptr;
  int64_t bytes = 0;
  bool needs_copy = false;  ///< It is an input whose bytes the call writes through another tensor.
};

/// Compiles the graph's kernels and keeps them loaded, with its constants and workspace. It never resets the
/// card or finalises the runtime, which the application may be using. Not thread-safe.
class ResidentGraph {
 public:
  /// Throws MissingError if there is no CANN or no such card.
  ResidentGraph(TaskGraph graph, const Chip& chip, int card);

  /// `arguments` gives the scalars and dimensions, and `tensors` the rest; both are
  /// indexed by the graph's parameters and end before its constants and workspace. Waits for the card's
  /// earlier work, launches, and waits again. Throws std::runtime_error if the kernel faults or hangs.
  void call(const Arguments& arguments, std::span<const CardTensor> tensors);
  /// What a tensor holds after the card's earlier work.
  std::string contents(const CardTensor& tensor);
  /// What the last call left in a workspace.
  std::string workspace(int parameter);

 private:
  /// Memory of ours for a parameter, which grows with the dimensions.
  void* own_memory(int index, int64_t bytes);

  TaskGraph graph_;
  Cann cann_;
  Card card_;
  std::vector<LoadedKernel> kernels_;
  std::map<int, std::pair<void*, int64_t>> owned_;
};

}  // namespace ptolab
