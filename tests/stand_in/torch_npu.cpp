// A stand-in for PyTorch's Ascend back end. Like that, it holds operators on the host, where the runtime
// cannot see them. Its one operator is a copy.
#include <cstddef>
#include <stdexcept>
#include <utility>
#include <vector>

extern "C" int aclrtMemcpy(void* to, size_t room, const void* from, size_t bytes, int kind);

namespace {

struct Copy {
  void* to;
  const void* from;
  size_t bytes;
};
std::vector<Copy> queue;

}  // namespace

extern "C" void torch_enqueue_copy(void* to, const void* from, size_t bytes) {
  queue.push_back({to, from, bytes});
}

namespace c10_npu {

// NOLINTNEXTLINE(readability-identifier-naming)
bool npuSynchronizeDevice(bool) {
  for (const auto& [to, from, bytes] : std::exchange(queue, {})) {
    if (from == nullptr) throw std::runtime_error("an earlier operator failed");
    aclrtMemcpy(to, bytes, from, bytes, 3);
  }
  return true;
}

}  // namespace c10_npu
