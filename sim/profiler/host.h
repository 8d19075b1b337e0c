#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "sim/profiler/queues.h"

namespace ptolab {

struct ProfilerSetup {
  int schedulers = 1;  ///< The orchestrator is the thread after them.
  std::vector<int> thread_of_core;
  bool blocking = false;
  double budget_us = 0;
  uint32_t most_records = UINT32_MAX;  ///< In one buffer, where the runtime's hold more.
  /// Gets each record that reaches the host, in its owner's order.
  std::function<void(const BufferOwner& owner, const std::byte* record)> sink;
};

struct RecordCounts {
  int64_t produced = 0;
  int64_t collected = 0;
  int64_t dropped = 0;
  int64_t buffers = 0;  ///< Handed to the host.
};

/// The host's side of one collector, with the memory that both sides share. It never writes what the device
/// owns. One thread may drain while another collects.
class ProfilerHost {
 public:
  ProfilerHost(const ProfilerSetup& setup, uint32_t ready_size, uint32_t free_slots);

  /// Before the run. Fills the new owner's free queue.
  BufferOwner& add_owner(int thread, uint32_t kind, uint32_t record_bytes, uint32_t capacity, int buffers);

  /// Takes a thread's oldest full buffer, if it has one, and tops up the owner's free queue.
  std::optional<ReadyEntry> drain(int thread);
  /// Copies a drained buffer's records out, and recycles it.
  void collect(const ReadyEntry& entry);
  /// For the draining thread: freezes a contended gate, and opens both once the host has caught up.
  void update_gates();

  /// After the run.
  RecordCounts counts() const;

  ProfilerHeader header;
  std::deque<BufferOwner> owners;

 private:
  void top_up(BufferOwner& owner);

  ProfilerSetup setup_;
  uint32_t free_slots_;
  std::deque<ProfilerBuffer> buffers_;
  int64_t collected_ = 0;

  std::mutex mutex_;  ///< For what follows, and to make the two threads one producer of the free queues.
  std::vector<std::vector<ProfilerBuffer*>> spare_;  ///< By owner.
  int64_t drained_ = 0;
  int64_t recycled_ = 0;
};

}  // namespace ptolab
