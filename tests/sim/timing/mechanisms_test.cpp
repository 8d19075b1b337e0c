// What short kernels and streams of launches pay for, each worked out on paper and with its switch.
#include <gtest/gtest.h>

#include <cmath>

#include "models/estimate/launch_cost.h"
#include "sim/timing/interval.h"
#include "tests/sim/timing/scripts.h"

namespace ptolab::testing {
namespace {

using enum Pipe;

constexpr int kTile = 65536;

double stalled(const Timing& timing, Pipe pipe, Stall cause, CoreKind kind = CoreKind::Vector) {
  return timing.cores[kind].pipes[pipe].stalled[cause];
}

Chip fetching_chip(std::vector<std::string> more = {}) {
  more.insert(more.begin(), {"effects.instruction_cache=true", "effects.start_together=true",
                             "fetch.first_miss_cycles=1000", "fetch.miss_cycles=10",
                             "fetch.vector_turn_cycles=10", "fetch.cube_turn_cycles=2"});
  return paper_chip(more);
}

/// Three rounds of a loop with 15 lines of code in each of so many blocks of 16.
Timing loop_over_code(const Chip& chip, uint32_t blocks, LaunchShape shape = kOneVectorCore) {
  std::vector<Site> sites(blocks);
  Script script;
  for (uint32_t block = 0; block < blocks; ++block) {
    sites[block].code = {.offset = 2048 * block, .bytes = 1920};
    script.push_back(on(S, {}, &sites[block]));
  }
  return run_each(chip, shape, [&](CoreId) { return script; }, {}, 3);
}

TEST(InstructionCache, ALoopMissesOnceIfItFitsAndAlwaysIfNot) {
  EXPECT_EQ(loop_over_code(fetching_chip(), 8).cycles, 1000 + 8 * 150);
  const Timing thrashing = loop_over_code(fetching_chip(), 9);
  EXPECT_EQ(thrashing.cycles, 1000 + 9 * 150 + 18 * 160);
  EXPECT_EQ(stalled(thrashing, S, Stall::Fetch), 1000 + 9 * 150 + 18 * 160);
  EXPECT_EQ(loop_over_code(fetching_chip(), 9, kOneCubeCore).cycles, 1000 + 9 * 150);
  EXPECT_EQ(loop_over_code(fetching_chip({"effects.instruction_cache=false"}), 9).cycles, 0);
}

TEST(InstructionCache, ALaterBlockFindsTheCodeButALaterLaunchDoesNot) {
  EXPECT_EQ(loop_over_code(fetching_chip({"cube_cores=1", "vector_cores=1"}), 2, {5, false, 1}).cycles, 1300);
  EXPECT_EQ(run(fetching_chip(), {on(S, {})}, kOneVectorCore, {.l2 = L2State::Warm}).cycles, 1000);
}

TEST(InstructionCache, CoresThatStartTogetherTakeTurnsAtTheirFirstSixteenLines) {
  const Timing timing = loop_over_code(fetching_chip(), 2, {48, false, 1});
  EXPECT_EQ(timing.cycles, 1300 + 47 * 16 * 10);
  EXPECT_NEAR(stalled(timing, S, Stall::FetchTurn), 47 * 16 * 10, 1e-6);
  EXPECT_EQ(loop_over_code(fetching_chip(), 2, {24, true, 0}).cycles, 1300 + 23 * 16 * 2);
  EXPECT_EQ(loop_over_code(fetching_chip({"effects.start_together=false"}), 2, {48, false, 1}).cycles, 1300);
}

TEST(LibraryCode, EachTileOpCostsTheScalarUnitItsCall) {
  std::vector<std::string> settings{"effects.scalar_issue=true", "scalar.issue_cycles=0",
                                    "scalar.vector_call_cycles=7", "scalar.transfer_call_cycles=11"};
  const Timing timing = run(paper_chip(settings), load_add_store());
  EXPECT_EQ(timing.cores[CoreKind::Vector].pipes[S].busy, 11 + 7 + 11);
  EXPECT_EQ(stalled(timing, S, Stall::LibraryCode), 11 + 7 + 11);
  settings.emplace_back("effects.library_code=false");
  EXPECT_EQ(run(paper_chip(settings), load_add_store()).cores[CoreKind::Vector].pipes[S].busy, 0);
}

Instruction scalar_load(int64_t offset, bool overlaps, CoreKind core = CoreKind::Vector) {
  return on(S, {.cost_class = CostClass::ScalarAccess,
                .global_use = GlobalUse::Read,
                .scalar_core = core,
                .overlaps = overlaps,
                .global = window(0, offset, 1, 1, 4)});
}

TEST(ScalarCache, IndependentMissesOverlapAsFarAsThereIsRoom) {
  std::vector<std::string> settings{"scalar.access_cycles=0", "scalar.miss_cycles=400",
                                    "scalar.outstanding_misses=4"};
  Script script;
  for (int64_t line = 0; line < 9; ++line) script.push_back(scalar_load(64 * line, true));
  const Timing timing = run(paper_chip(settings), script);
  EXPECT_EQ(timing.cycles, 3 * 400);
  EXPECT_EQ(stalled(timing, S, Stall::ScalarMiss), 3 * 400);
  // One line of arguments, and then eight descriptors.
  EXPECT_EQ(cycles_to_unpack(paper_chip(settings), 8, 8), 3 * 400);
  settings.emplace_back("effects.miss_overlap=false");
  EXPECT_EQ(run(paper_chip(settings), script).cycles, 9 * 400);
  EXPECT_EQ(cycles_to_unpack(paper_chip(settings), 8, 8), 9 * 400);
}

TEST(ScalarCache, ACubeCoresIsHalfAsLarge) {
  std::vector<std::string> settings{"scalar.access_cycles=0", "scalar.miss_cycles=400"};
  const auto there_and_back = [](CoreKind core) {
    return Script{scalar_load(0, false, core), scalar_load(16384, false, core), scalar_load(0, false, core)};
  };
  EXPECT_EQ(run(paper_chip(settings), there_and_back(CoreKind::Vector)).cycles, 2 * 400);
  EXPECT_EQ(run(paper_chip(settings), there_and_back(CoreKind::Cube), kOneCubeCore).cycles, 3 * 400);
  settings.emplace_back("effects.scalar_cache=false");
  EXPECT_EQ(run(paper_chip(settings), there_and_back(CoreKind::Vector)).cycles, 3 * 400);
}

TEST(Queues, AVectorCoresTransfersHaveShallowerOnes) {
  const auto stalls = [](LaunchShape shape, Space space) {
    const Timing timing = run(paper_chip(), Script(20, on(MTE2, load(0, 0, kTile, space))), shape);
    return stalled(timing, S, Stall::QueueFull, owner_of(space));
  };
  // The twentieth enters as the fourth starts.
  EXPECT_EQ(stalls(kOneVectorCore, Space::UB), 3 * 512);
  EXPECT_EQ(stalls(kOneCubeCore, Space::L1), 0);
}

TEST(ScatteredRows, ALoadWaitsForItsSlowestRow) {
  std::vector<std::string> settings{"effects.scattered_rows=true", "dma.ub_row_cycles=10",
                                    "dma.scattered_latency=160", "memory.hbm_scattered_latency=80"};
  Work rows = load(0, 0, 15 * 1024);
  const int64_t contiguous = run(paper_chip(settings), {on(MTE2, rows)}).cycles;
  EXPECT_EQ(contiguous, 120 + 500);
  rows.global = window(0, 0, 15, 256, 8192);
  const Timing cold = run(paper_chip(settings), {on(MTE2, rows)});
  EXPECT_EQ(cold.cycles, contiguous + 14 * 10 + 240 * 14 / 16);
  EXPECT_EQ(stalled(cold, MTE2, Stall::ScatteredRows), 240 * 14 / 16);
  EXPECT_EQ(run(paper_chip(settings), {on(MTE2, rows)}, kOneVectorCore, {.l2 = L2State::Warm}).cycles,
            120 + 200 + 14 * 10 + 160 * 14 / 16);
  settings.emplace_back("effects.scattered_rows=false");
  EXPECT_EQ(run(paper_chip(settings), {on(MTE2, rows)}).cycles, contiguous);
}

TEST(LoadedLatency, AMissWaitsBehindWhatOthersHaveInFlight) {
  std::vector<std::string> settings{"effects.loaded_latency=true", "memory.hbm_queue_share=0.5",
                                    "memory.l2_queue_share=0"};
  const auto script = [](CoreId core) { return Script{on(MTE2, load(core.block, 0, 16384))}; };
  EXPECT_EQ(run_each(paper_chip(settings), kOneVectorCore, script).cycles, 128 + 500);
  // The fourth core finds three loads of 16 cycles each in flight.
  const Timing timing = run_each(paper_chip(settings), {4, false, 1}, script);
  EXPECT_EQ(timing.cycles, 128 + 500 + 24);
  EXPECT_DOUBLE_EQ(stalled(timing, MTE2, Stall::LoadedLatency), (0 + 8 + 16 + 24) / 4.0);
  settings.emplace_back("effects.loaded_latency=false");
  EXPECT_EQ(run_each(paper_chip(settings), {4, false, 1}, script).cycles, 128 + 500);
}

TEST(LoadedLatency, WhatHasLandedHoldsNobodyUp) {
  const Chip chip = paper_chip({"effects.loaded_latency=true", "memory.hbm_queue_share=5"});
  Script script;
  for (int64_t i = 0; i < 10; ++i) script.push_back(on(MTE2, load(0, i * kTile, kTile)));
  EXPECT_EQ(run(chip, script).cycles, 10 * 512 + 500);
}

TEST(HbmPattern, EachRowCostsBandwidth) {
  std::vector<std::string> settings{"memory.hbm_gb_s=16", "memory.hbm_row_bytes=128"};
  Work rows = load(0, 0, 16 * 512);
  rows.global = window(0, 0, 16, 128, 8192);
  const Timing timing = run(paper_chip(settings), {on(MTE2, rows)});
  EXPECT_EQ(timing.cycles, 512 + 128 + 500);
  EXPECT_NEAR(stalled(timing, MTE2, Stall::HbmPattern), (640 - 64) * 0.2, 1e-6);
  settings.emplace_back("effects.hbm_pattern=false");
  EXPECT_EQ(run(paper_chip(settings), {on(MTE2, rows)}).cycles, 512 + 500);
}

TEST(DirtyL2, EveryNewLinePushesOutItsShareOfWrittenOnes) {
  const Chip chip = paper_chip({"memory.l2_bytes=1048576", "memory.dirty_share=0.25", "memory.hbm_gb_s=16"});
  const Script script{on(MTE2, load(0, 0, kTile)), barrier(All), on(MTE2, load(0, 0, kTile)), barrier(All),
                      on(MTE3, store(1, 0, kTile))};
  const Timing cold = run(chip, script);
  const Timing dirty = run(chip, script, kOneVectorCore, {.l2 = L2State::Dirty});
  EXPECT_EQ(cold.traffic.hbm, kTile);
  EXPECT_EQ(dirty.traffic.hbm, kTile + 2 * kTile / 4);
  // The store's write-backs hide behind its port.
  EXPECT_EQ(dirty.cycles - cold.cycles, kTile / 4 / 16);
  EXPECT_GT(stalled(dirty, MTE2, Stall::WriteBack), 0);
  for (const Timing& timing : {cold, dirty}) {
    EXPECT_EQ(timing.traffic.left_written, kTile);
    EXPECT_DOUBLE_EQ(timing.write_back_us, kTile / 16e3);
  }
}

TEST(DirtyL2, WritesCostMoreAmongReads) {
  const auto cycles = [](bool reads, const std::string& turnaround) {
    const Chip chip =
        paper_chip({"memory.hbm_gb_s=1", "dma.outstanding_requests=1", "effects.request_limit=false",
                    "effects.l2=false", "memory.turnaround_cost=" + turnaround});
    Script script;
    for (int64_t i = 0; i < 200; ++i) {
      if (reads) script.push_back(on(MTE2, load(0, i * 512, 512)));
      script.insert(script.end(), {barrier(All), on(MTE3, store(1, i * 512, 512)), barrier(All)});
    }
    return static_cast<double>(run(chip, script).cycles);
  };
  EXPECT_EQ(cycles(false, "1"), cycles(false, "0"));
  // Half the traffic reads, once the mix has settled.
  EXPECT_NEAR((cycles(true, "1") - cycles(true, "0")) / (200 * 512), 0.5, 0.07);
}

TEST(L2, StoresCanTakeOnlyTheirPartOfItsBandwidth) {
  const auto script = [](CoreId core) { return Script{on(MTE3, store(core.block, 0, kTile))}; };
  const Chip chip = paper_chip({"memory.l2_write_bytes_per_cycle_per_core=32"});
  EXPECT_EQ(run_each(chip, {48, false, 1}, script).cycles, 48 * kTile / (24 * 32) + 100);
}

TEST(L1, ALoadSlowsTheMovesOutOfIt) {
  const Script script{set(MTE2, MTE1), on(MTE2, load(0, 0, kTile, Space::L1)), wait(MTE2, MTE1),
                      on(MTE1, move_to_l0a(16384))};
  const Timing timing = run(paper_chip({"dma.l1_read_conflict_share=0.25"}), script, kOneCubeCore);
  EXPECT_EQ(timing.cores[CoreKind::Cube].pipes[MTE1].busy, 64 + 16 + 30);
}

TEST(Launch, AStreamHasItsOwnCostAndAMixedKernelMore) {
  const Chip chip =
      paper_chip({"effects.launch=true", "launch.stream_us=0.5", "launch.stream_per_core_us=0.125",
                  "launch.stagger_us=0", "launch.mixed_us=1"});
  const TimingOptions stream{.launch = LaunchMode::Stream};
  EXPECT_DOUBLE_EQ(run(chip, {on(S, {})}, {18, false, 1}, stream).time_us, 0.5 + 8 * 0.125);
  EXPECT_DOUBLE_EQ(run(chip, {on(S, {})}, {9, true, 2}, stream).time_us, 1.5 + 8 * 0.125);
}

TEST(Interval, ItsWidthFollowsWhatTheTimeIsMadeOf) {
  const Chip chip = paper_chip({"interval.compute_share=0.03", "interval.start_share=0.4",
                                "interval.assumed_share=0.5", "interval.slow_side=1"});
  Timing timing = run(chip, {on(V, add(9980))});
  const auto spread = [&](UncertainParts parts = {}) {
    const auto [low, high] = interval_us(chip, timing, parts);
    EXPECT_NEAR(low * high, timing.time_us * timing.time_us, 1e-9);
    return std::log(high / timing.time_us) * timing.time_us;
  };
  EXPECT_NEAR(spread(), 0.3, 1e-9);
  EXPECT_NEAR(spread({.assumed_us = 0.8}), 0.5, 1e-9);
  timing.time_us += timing.launch_us = 1;
  EXPECT_NEAR(spread(), 0.5, 1e-9);
}

}  // namespace
}  // namespace ptolab::testing
