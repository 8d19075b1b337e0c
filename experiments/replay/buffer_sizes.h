#pragma once

#include <optional>
#include <unordered_map>

#include "sim/aicpu/graph.h"

namespace ptolab {

/// How far a task's pointers may reach, by what the capture says of their buffers.
class BufferSizes {
 public:
  explicit BufferSizes(const RuntimeGraph& graph);

  /// The bytes from the view's start to the end of its buffer. If the capture states no size, the buffer ends
  /// where the furthest view of it does, unless the user gave its contents. `element` is the kernel's, and
  /// counts where the capture names no type that we know.
  std::optional<int64_t> room_of(const TaskArgument& view, Element element, bool has_contents) const;

 private:
  const RuntimeGraph& graph_;
  std::unordered_map<int, const TaskArgument*> furthest_;  ///< By tensor.
};

}  // namespace ptolab
