// What the five collectors write, in the runtime's sizes (hw-native-sys/simpler at 87252d46). Times are ticks
// of the system counter.
#pragma once

#include <array>
#include <cstdint>

namespace ptolab {

struct ScopeRecord {
  std::array<char, 32> file{};
  uint64_t heap_start = 0, heap_end = 0;
  int32_t line = 0, task_start = 0, task_end = 0, links_start = 0, links_end = 0, tensor_map_use = 0;
  int16_t depth = 0, ring = 0, is_end = 0;
};

struct DependenceRecord {
  static constexpr uint32_t kManual = 1, kHasOverflow = 2, kIsOverflow = 4, kLastOverflow = 8;
  struct alignas(8) Descriptor {
    uint64_t address = 0, start = 0;
    std::array<uint32_t, 5> shape{}, strides{};
    std::array<uint8_t, 72> unused{};
  };

  uint64_t task = 0;
  uint32_t flags = 0;
  uint16_t tensor_count = 0, producer_count = 0;
  std::array<uint64_t, 64> producers{};
  std::array<uint8_t, 32> tags{};
  std::array<int32_t, 3> kernels{};
  uint32_t blocks = 0;
  std::array<Descriptor, 32> tensors{};
};

/// Follows a DependenceRecord whose task has more producers than that holds.
struct DependenceOverflowRecord {
  uint64_t task = 0;
  uint32_t flags = 0;
  uint16_t unused = 0, producer_count = 0;
  std::array<uint64_t, 582> producers{};
};

struct TensorRecord {
  uint64_t task = 0;
  uint8_t role = 0;   ///< 0 in, 1 out, 2 both.
  uint8_t stage = 0;  ///< 0 before dispatch, 1 after completion.
  uint8_t rank = 0;
  uint32_t argument = 0;
  uint8_t type = 0, truncated = 0;
  uint64_t payload_offset = 0, payload_bytes = 0, scalar = 0, start = 0;
  std::array<uint32_t, 5> strides{}, shape{};
  std::array<uint8_t, 32> unused{};
};

struct PmuRecord {
  uint64_t task = 0;
  uint32_t kernel = 0, core_type = 0;
  uint64_t cycles = 0;
  std::array<uint32_t, 8> counters{};
  uint64_t number = 0;  ///< The register number, where the runtime has padding.
};

struct AicpuTaskRecord {
  uint64_t dispatch = 0, finish = 0;
  uint32_t number = 0;
  std::array<uint32_t, 3> unused{};
};

struct CoreTaskRecord {
  uint64_t start = 0, end = 0, task = 0;
  uint32_t number = 0, pickup_ticks = 0;
};

struct SchedulerPhaseRecord {
  uint64_t start = 0, end = 0;
  uint32_t loop = 0, kind = 0, items = 0, pops = 0;
  uint64_t index = 0;  ///< Among the run's phases, where the runtime has padding.
  std::array<uint64_t, 3> unused{};
};

struct SubmitRecord {
  uint64_t start = 0, end = 0, task = 0;
  uint32_t index = 0;
};

static_assert(sizeof(ScopeRecord) == 80 && sizeof(DependenceRecord) == 4672 &&
              sizeof(DependenceOverflowRecord) == 4672 && sizeof(TensorRecord) == 128 &&
              sizeof(PmuRecord) == 64 && sizeof(AicpuTaskRecord) == 32 && sizeof(CoreTaskRecord) == 32 &&
              sizeof(SchedulerPhaseRecord) == 64 && sizeof(SubmitRecord) == 32);

}  // namespace ptolab
