// The memory that the device and the host share for one collector. Buffers go round: from a free queue to
// their owner, who fills them, through a ready queue to the host, and back. Each queue has one producer and
// one consumer.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

namespace ptolab {

struct ProfilerBuffer {
  uint32_t count = 0;
  int64_t payload_bytes = 0;  ///< What its records have put into a separate arena.
  std::unique_ptr<std::byte[]> bytes;
};

struct ReadyEntry {
  uint32_t owner = 0;
  uint32_t kind = 0;
  ProfilerBuffer* buffer = nullptr;
  uint32_t sequence = 0;
};

/// Full buffers, from one AICPU thread. The indices wrap, so one entry is always unused.
struct ReadyQueue {
  explicit ReadyQueue(uint32_t size) : entries(size) {}

  std::atomic<uint32_t> head = 0;  ///< The host's.
  std::atomic<uint32_t> tail = 0;  ///< The device's.
  std::vector<ReadyEntry> entries;
};

/// Empty buffers, for one owner. The counters run freely, so the number of slots is a power of two.
struct FreeQueue {
  std::atomic<uint32_t> head = 0;  ///< The device's.
  std::atomic<uint32_t> tail = 0;  ///< The host's.
  std::vector<ProfilerBuffer*> slots;
};

/// A core, a thread or an instance that fills one buffer at a time. Only `thread` changes its counts.
struct BufferOwner {
  uint32_t index = 0;
  uint32_t kind = 0;
  int thread = 0;
  uint32_t record_bytes = 0;
  uint32_t capacity = 0;  ///< Records in a buffer.
  FreeQueue free;
  ProfilerBuffer* current = nullptr;
  uint32_t sequence = 0;
  int64_t produced = 0;
  int64_t dropped = 0;
};

/// Under the blocking policy a writer that finds no room says so, and the host then holds all writers at that
/// gate until it has caught up.
struct ProfilerGate {
  std::atomic<bool> contended = false;
  std::atomic<bool> frozen = false;
};

struct ProfilerHeader {
  bool blocking = false;
  double budget_us = 0;          ///< For each wait.
  std::deque<ReadyQueue> ready;  ///< By thread.
  ProfilerGate ready_gate;
  ProfilerGate free_gate;
};

/// One device thread's time, real or simulated.
class DeviceClock {
 public:
  virtual ~DeviceClock() = default;

  virtual double now_us() = 0;
  /// Between two passes of a wait. It need not let any time pass.
  virtual void relax(double deadline_us) = 0;
};

}  // namespace ptolab
