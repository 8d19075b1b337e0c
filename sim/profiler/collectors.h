// The five users of the engine, with the runtime's numbers of buffers and records. A call must come from the
// thread that owns the core or instance.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "sim/profiler/device_records.h"
#include "sim/profiler/engine.h"
#include "sim/profiler/host.h"

namespace ptolab {

template <uint32_t kReady, uint32_t kFree>
struct QueueSizes : ProfilerHooks {
  static constexpr uint32_t kReadySize = kReady;
  static constexpr uint32_t kFreeSlots = kFree;
};

template <class Traits>
class Collector {
 public:
  /// At the end of the run: hands over the thread's partly filled buffers.
  void flush(DeviceClock& clock, int thread) {
    for (const BufferOwner& owner : host.owners)
      if (owner.thread == thread && engine(clock, owner.index).holds_records())
        engine(clock, owner.index).publish();
  }

  ProfilerHost host;

 protected:
  explicit Collector(const ProfilerSetup& setup) : host(setup, Traits::kReadySize, Traits::kFreeSlots) {}

  ProfilerEngine<Traits> engine(DeviceClock& clock, size_t owner) {
    return {&host.header, clock, host.owners[owner]};
  }
};

class ScopeCollector final : public Collector<QueueSizes<8, 8>> {
 public:
  explicit ScopeCollector(const ProfilerSetup& setup) : Collector(setup) {
    host.add_owner(setup.schedulers, 0, sizeof(ScopeRecord), 512, 4);
  }

  void record(DeviceClock& clock, const ScopeRecord& record) { engine(clock, 0).append(record); }
};

class DependenceCollector final : public Collector<QueueSizes<8, 4>> {
 public:
  explicit DependenceCollector(const ProfilerSetup& setup) : Collector(setup) {
    host.add_owner(setup.schedulers, 0, sizeof(DependenceRecord), 1024, 4);
  }

  /// Fills in the producers. Returns how many records that took.
  int record(DeviceClock& clock, DependenceRecord record, std::span<const uint64_t> producers) {
    if (take(producers, record)) record.flags |= DependenceRecord::kHasOverflow;
    engine(clock, 0).append(record);
    int records = 1;
    for (; !producers.empty(); ++records) {
      DependenceOverflowRecord more{.task = record.task, .flags = DependenceRecord::kIsOverflow};
      if (!take(producers, more)) more.flags |= DependenceRecord::kLastOverflow;
      engine(clock, 0).append(more);
    }
    return records;
  }

 private:
  /// Returns whether any are left.
  template <class Record>
  static bool take(std::span<const uint64_t>& producers, Record& record) {
    record.producer_count = static_cast<uint16_t>(std::min(producers.size(), record.producers.size()));
    std::copy_n(producers.begin(), record.producer_count, record.producers.begin());
    producers = producers.subspan(record.producer_count);
    return !producers.empty();
  }
};

struct TensorDumpTraits : QueueSizes<64, 4> {
  static void on_pop_success(BufferOwner& owner) { owner.current->payload_bytes = 0; }
  static void on_enqueue_failed(BufferOwner& owner) { owner.current->payload_bytes = 0; }
};

/// The payload is counted, so that it costs time on both sides, but not stored.
class TensorCollector final : public Collector<TensorDumpTraits> {
 public:
  explicit TensorCollector(const ProfilerSetup& setup) : Collector(setup) {
    for (int thread = 0; thread < setup.schedulers; ++thread)
      host.add_owner(thread, 0, sizeof(TensorRecord), 256, 8);
  }

  /// Returns whether the record was kept, and so its payload copied.
  bool record(DeviceClock& clock, int thread, const TensorRecord& record) {
    if (!engine(clock, thread).append(record)) return false;
    host.owners[thread].current->payload_bytes += static_cast<int64_t>(record.payload_bytes);
    return true;
  }
};

class PmuCollector final : public Collector<QueueSizes<144, 4>> {
 public:
  explicit PmuCollector(const ProfilerSetup& setup) : Collector(setup) {
    for (const int thread : setup.thread_of_core) host.add_owner(thread, 0, sizeof(PmuRecord), 512, 2);
  }

  void record(DeviceClock& clock, int core, const PmuRecord& record) { engine(clock, core).append(record); }
};

/// Its owners are each core's AICPU records, each core's own records, and each thread's phases.
class SwimlaneCollector final : public Collector<QueueSizes<992, 4>> {
 public:
  enum Kind : uint8_t { kAicpuTask, kSchedulerPhase, kSubmit, kCoreTask };

  explicit SwimlaneCollector(const ProfilerSetup& setup)
      : Collector(setup), cores_(setup.thread_of_core.size()), held_back_(cores_) {
    for (const int thread : setup.thread_of_core)
      host.add_owner(thread, kAicpuTask, sizeof(AicpuTaskRecord), 1000, 8);
    for (const int thread : setup.thread_of_core)
      host.add_owner(thread, kCoreTask, sizeof(CoreTaskRecord), 1024, 4);
    for (int thread = 0; thread < setup.schedulers; ++thread)
      host.add_owner(thread, kSchedulerPhase, sizeof(SchedulerPhaseRecord), 16384, 6);
    host.add_owner(setup.schedulers, kSubmit, sizeof(SubmitRecord), 16384, 8);
  }

  int core_of(const BufferOwner& owner) const { return static_cast<int>(owner.index % cores_); }

  void record(DeviceClock& clock, int core, const AicpuTaskRecord& record) {
    engine(clock, core).append(record);
  }

  /// A core cannot wait, so it is never left without a buffer: the replacement is taken first, and if there
  /// is none the core overwrites what it has.
  void record(DeviceClock& clock, int core, const CoreTaskRecord& record) {
    BufferOwner& owner = host.owners[cores_ + core];
    auto buffers = engine(clock, owner.index);
    ProfilerBuffer* const filled = owner.current;
    if (filled == nullptr) {
      buffers.pop_free();
    } else if (buffers.full()) {
      if (held_back_[core] != nullptr)
        owner.current = std::exchange(held_back_[core], nullptr);
      else
        buffers.pop_free();
      if (owner.current != filled && buffers.enqueue_ready(filled)) {
        ++owner.sequence;
      } else {
        buffers.drop(*filled);
        if (owner.current != filled) held_back_[core] = filled;
      }
    }
    buffers.store(record);
  }

  /// For a SchedulerPhaseRecord or a SubmitRecord. A buffer goes as soon as it is full, and the next record
  /// finds the replacement.
  template <class Record>
  void record_phase(DeviceClock& clock, int thread, const Record& record) {
    auto buffers = engine(clock, 2 * cores_ + thread);
    buffers.append(record);
    if (buffers.full()) buffers.publish();
  }

 private:
  size_t cores_;
  std::vector<ProfilerBuffer*> held_back_;  ///< By core: an emptied buffer that the host had no room for.
};

}  // namespace ptolab
