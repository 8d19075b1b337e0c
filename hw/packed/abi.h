// Between a library that `--emit lib` wrote and libptolab_runtime.so. Such libraries hold a copy of this
// text and outlive the ptolab that wrote them, so a change needs a new name for the function.
#pragma once

#include <stdint.h>

namespace ptolab {

/// One for each of a graph's parameters, up to its constants and workspace.
struct RuntimeArgument {
  void* data;     ///< Null for a scalar, or for a tensor that was left out.
  int64_t value;  ///< A tensor's bytes; an integer; or the bits of a double.
};

struct RuntimeCall {
  void** state;       ///< The runtime's, for this entry. It starts as null and is never freed.
  const char* graph;  ///< What store_graph gave.
  int64_t graph_bytes;
  const RuntimeArgument* arguments;
  int32_t argument_count;
  int32_t card;    ///< Whose memory the tensors are in; -1 for the host's.
  int64_t result;  ///< Set if the entry returns a scalar: an integer, or the bits of a double.
};

/// Returns null, or a message that stays valid until the thread's next call.
using RuntimeFunction = const char* (*)(RuntimeCall* call);
inline constexpr const char* kRuntimeFunctionName = "ptolab_runtime_call_v1";
inline constexpr const char* kRuntimeFileName = "libptolab_runtime.so";

}  // namespace ptolab
