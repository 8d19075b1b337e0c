#include "sim/profiler/engine.h"

#include <gtest/gtest.h>

#include "sim/profiler/host.h"

namespace ptolab::testing {
namespace {

/// Each reading takes a microsecond.
struct CountingClock final : DeviceClock {
  double now_us() override { return readings++; }
  void relax(double) override {
    ++relaxed;
    if (meanwhile) meanwhile();
  }

  int readings = 0;
  int relaxed = 0;
  std::function<void()> meanwhile;
};

struct LoggingTraits {
  static constexpr uint32_t kReadySize = 3;
  static constexpr uint32_t kFreeSlots = 4;
  static inline std::string log;

  static void on_null_free_slot(BufferOwner&) { log += "null "; }
  static void on_pop_success(BufferOwner&) { log += "popped "; }
  static void on_enqueue_failed(BufferOwner&) { log += "refused "; }
  static void on_current_cleared(BufferOwner&) { log += "cleared "; }
  static void on_no_replacement(BufferOwner&) { log += "bare "; }
  static void on_switch_complete(BufferOwner&) { log += "switched "; }
};

/// One owner, whose buffers hold two records.
struct Bench {
  Bench(int buffers, double budget_us, bool blocking = false)
      : host({.blocking = blocking, .budget_us = budget_us}, LoggingTraits::kReadySize,
             LoggingTraits::kFreeSlots),
        owner(host.add_owner(0, 0, sizeof(int), 2, buffers)) {}

  /// Returns the hooks that the last one called.
  std::string append(int records) {
    for (int i = 0; i < records; ++i) {
      LoggingTraits::log.clear();
      clock.readings = clock.relaxed = 0;
      engine.append(i);
    }
    return LoggingTraits::log;
  }
  void serve() {
    while (const std::optional<ReadyEntry> entry = host.drain(0)) host.collect(*entry);
  }

  ProfilerHost host;
  BufferOwner& owner;
  CountingClock clock;
  ProfilerEngine<LoggingTraits> engine{&host.header, clock, owner};
};

TEST(ProfilerEngine, PublishesBeforeItReplacesSoOneBufferIsEnough) {
  Bench bench(1, 20);
  bench.clock.meanwhile = [&] { bench.serve(); };
  EXPECT_EQ(bench.append(1), "popped ");
  EXPECT_EQ(bench.append(100), "cleared popped switched ");
  EXPECT_EQ(bench.owner.sequence, 50U);
  EXPECT_EQ(bench.host.counts().collected, 100);
  EXPECT_EQ(bench.owner.dropped, 0);
}

TEST(ProfilerEngine, AFullReadyQueueDropsTheBufferAndKeepsItsSequenceNumber) {
  Bench bench(4, 20);
  bench.append(6);
  const ProfilerBuffer* before = bench.owner.current;
  EXPECT_EQ(bench.append(1), "refused ");
  EXPECT_EQ(bench.clock.readings, 21);
  EXPECT_EQ(bench.clock.relaxed, 19);
  EXPECT_EQ(bench.owner.current, before);
  EXPECT_EQ(before->count, 1U);
  EXPECT_EQ(bench.owner.sequence, 2U);
  EXPECT_EQ(bench.owner.dropped, 2);
}

TEST(ProfilerEngine, WithoutABufferEachRecordTriesAgainAndAZeroBudgetTriesOnce) {
  Bench bench(1, 0);
  EXPECT_EQ(bench.append(3), "cleared bare switched ");
  EXPECT_EQ(bench.append(2), "");
  EXPECT_EQ(bench.clock.relaxed, 0);
  EXPECT_EQ(bench.owner.dropped, 3);
  bench.serve();
  EXPECT_EQ(bench.append(1), "popped ");
  EXPECT_EQ(bench.owner.produced, 6);
}

TEST(ProfilerEngine, ANullSlotIsConsumedAndCountersWrap) {
  Bench bench(4, 20);
  bench.owner.free.head = UINT32_MAX;
  bench.owner.free.tail = 1;
  bench.owner.free.slots[3] = nullptr;
  EXPECT_EQ(bench.append(1), "null ");
  EXPECT_EQ(bench.append(1), "popped ");
  EXPECT_EQ(bench.owner.free.head, 1U);
}

TEST(ProfilerEngine, FailsAtOnceWithoutAHeaderOrForAThreadOutOfRange) {
  Bench bench(4, 20);
  EXPECT_FALSE(ProfilerEngine<LoggingTraits>(nullptr, bench.clock, bench.owner).pop_free());
  bench.owner.thread = 2;
  EXPECT_FALSE(bench.engine.enqueue_ready(nullptr));
  EXPECT_EQ(bench.clock.readings, 0);
}

TEST(ProfilerEngine, AFrozenGateHoldsAWriterUntilTheHostHasCaughtUp) {
  Bench bench(4, 1000, true);
  bench.append(6);
  bench.clock.meanwhile = [&] {
    bench.host.update_gates();
    if (const std::optional<ReadyEntry> entry = bench.host.drain(0)) bench.host.collect(*entry);
  };
  // There is room after the first pass, but the host needs a second to empty the queue and a third to say so.
  EXPECT_EQ(bench.append(1), "cleared popped switched ");
  EXPECT_EQ(bench.clock.relaxed, 3);
  EXPECT_EQ(bench.owner.dropped, 0);
}

}  // namespace
}  // namespace ptolab::testing
