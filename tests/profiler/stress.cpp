// Each collector, under each policy, with four device threads and two host threads.
//
//   profiler_stress [RECORDS_PER_THREAD]
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <latch>
#include <string>
#include <thread>

#include "sim/profiler/collectors.h"

namespace ptolab {
namespace {

using namespace std::chrono_literals;

constexpr int kSchedulers = 3;
constexpr int kCoresPerThread = 2;

class WallClock final : public DeviceClock {
 public:
  double now_us() override {
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
  }
  void relax(double) override { std::this_thread::yield(); }
};

/// A thread that drains, and one that collects. They stop in that order once the queues are empty.
class HostThreads {
 public:
  explicit HostThreads(ProfilerHost& host) : host_(host) {}
  ~HostThreads() {
    stopping_ = true;
    drainer_.join();
    hand_over({});
    collector_.join();
  }

 private:
  void drain() {
    constexpr int kPollsBeforeSleep = 64;
    for (int empty_polls = 0;;) {
      const bool last_round = stopping_;
      ++empty_polls;
      for (int thread = 0; thread <= kSchedulers; ++thread)
        for (std::optional<ReadyEntry> entry; (entry = host_.drain(thread)); empty_polls = 0)
          hand_over(*entry);
      host_.update_gates();
      if (last_round) return;
      if (empty_polls >= kPollsBeforeSleep) std::this_thread::sleep_for(10us);
    }
  }

  void hand_over(const ReadyEntry& entry) {
    const std::scoped_lock lock(mutex_);
    drained_.push_back(entry);
    arrived_.notify_one();
  }

  void collect() {
    for (;;) {
      std::unique_lock lock(mutex_);
      arrived_.wait(lock, [&] { return !drained_.empty(); });
      const ReadyEntry entry = drained_.front();
      drained_.pop_front();
      lock.unlock();
      if (entry.buffer == nullptr) return;
      host_.collect(entry);
    }
  }

  ProfilerHost& host_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<ReadyEntry> drained_;
  std::thread drainer_{[this] { drain(); }};
  std::thread collector_{[this] { collect(); }};
};

/// Every record starts with a serial number that rises within its owner.
template <class Record>
Record numbered(uint64_t serial) {
  Record record;
  std::memcpy(static_cast<void*>(&record), &serial, sizeof serial);
  return record;
}

int core_for(int thread, uint64_t serial) {
  return thread + kSchedulers * static_cast<int>(serial % kCoresPerThread);
}

// Each of these returns how many records it made.

int produce(ScopeCollector& collector, DeviceClock& clock, int thread, uint64_t serial) {
  if (thread == kSchedulers) collector.record(clock, numbered<ScopeRecord>(serial));
  return thread == kSchedulers;
}

int produce(DependenceCollector& collector, DeviceClock& clock, int thread, uint64_t serial) {
  if (thread != kSchedulers) return 0;
  const bool overflows = serial % 16 == 0;
  collector.record(clock, numbered<DependenceRecord>(serial),
                   std::vector<uint64_t>(overflows ? 64 + 582 + 1 : 64));
  return overflows ? 3 : 1;
}

int produce(TensorCollector& collector, DeviceClock& clock, int thread, uint64_t serial) {
  if (thread < kSchedulers) collector.record(clock, thread, numbered<TensorRecord>(serial));
  return thread < kSchedulers;
}

int produce(PmuCollector& collector, DeviceClock& clock, int thread, uint64_t serial) {
  if (thread < kSchedulers) collector.record(clock, core_for(thread, serial), numbered<PmuRecord>(serial));
  return thread < kSchedulers;
}

int produce(SwimlaneCollector& collector, DeviceClock& clock, int thread, uint64_t serial) {
  if (thread == kSchedulers) {
    collector.record_phase(clock, thread, numbered<SubmitRecord>(serial));
    return 1;
  }
  collector.record(clock, core_for(thread, serial), numbered<AicpuTaskRecord>(serial));
  collector.record(clock, core_for(thread, serial), numbered<CoreTaskRecord>(serial));
  collector.record_phase(clock, thread, numbered<SchedulerPhaseRecord>(serial));
  return 3;
}

template <class Kind>
bool stress(const char* name, bool blocking, uint64_t records) {
  std::vector<uint64_t> latest(64);
  int64_t received = 0, out_of_order = 0;
  ProfilerSetup setup{.schedulers = kSchedulers,
                      .blocking = blocking,
                      .budget_us = blocking ? 600e6 : 20,
                      .most_records = 5,
                      .sink = [&](const BufferOwner& owner, const std::byte* record) {
                        uint64_t serial = 0;
                        std::memcpy(&serial, record, sizeof serial);
                        // Overflow records repeat their task's number.
                        const bool may_repeat = std::is_same_v<Kind, DependenceCollector> && serial % 16 == 0;
                        out_of_order += serial + may_repeat <= std::exchange(latest[owner.index], serial);
                        if (++received % 500 == 0) std::this_thread::sleep_for(200us);
                      }};
  for (int core = 0; core < kSchedulers * kCoresPerThread; ++core)
    setup.thread_of_core.push_back(core % kSchedulers);
  Kind collector(setup);

  // Under the dropping policy the host comes late, so that there are drops however the threads are scheduled.
  constexpr uint64_t kBeforeHost = 120;
  std::latch host_is_due(kSchedulers + 1);
  std::atomic<int64_t> made = 0;
  std::vector<std::thread> devices;
  for (int thread = 0; thread <= kSchedulers; ++thread)
    devices.emplace_back([&, thread] {
      WallClock clock;
      int64_t count = 0;
      for (uint64_t serial = 1; serial <= kBeforeHost + records; ++serial) {
        if (serial == (blocking ? 1 : kBeforeHost)) host_is_due.arrive_and_wait();
        count += produce(collector, clock, thread, serial);
      }
      collector.flush(clock, thread);
      made += count;
    });
  {
    host_is_due.wait();
    const HostThreads host(collector.host);
    for (std::thread& device : devices) device.join();
  }

  const RecordCounts counts = collector.host.counts();
  const bool right = counts.produced == made && counts.collected == received &&
                     counts.collected + counts.dropped == counts.produced && out_of_order == 0 &&
                     counts.collected > 0 && (counts.dropped == 0) == blocking;
  std::printf("%-11s %-5s made %ld, produced %ld = collected %ld + dropped %ld, %ld out of order: %s\n", name,
              blocking ? "block" : "drop", made.load(), counts.produced, counts.collected, counts.dropped,
              out_of_order, right ? "ok" : "WRONG");
  return right;
}

}  // namespace
}  // namespace ptolab

int main(int argc, char** argv) {
  using namespace ptolab;
  const uint64_t records = argc > 1 ? std::stoull(argv[1]) : 2000;
  int failures = 0;
  for (const bool blocking : {false, true}) {
    failures += !stress<ScopeCollector>("scopes", blocking, records);
    failures += !stress<DependenceCollector>("dependences", blocking, records);
    failures += !stress<TensorCollector>("tensors", blocking, records);
    failures += !stress<PmuCollector>("pmu", blocking, records);
    failures += !stress<SwimlaneCollector>("swimlane", blocking, records);
  }
  return failures;
}
