// What cores share, against closed forms.
#include <gmock/gmock.h>

#include "models/chip/chip_file.h"
#include "tests/sim/timing/scripts.h"

namespace ptolab::testing {
namespace {

using ::testing::HasSubstr;
using enum Pipe;

constexpr int kTile = 65536;

Script private_load(CoreId core) { return {on(MTE2, load(0, int64_t{core.block} * kTile, kTile))}; }

TEST(ChipTiming, CoresShareHbmEqually) {
  // Eight ports of 128 bytes a cycle just fill HBM.
  for (int cores : {1, 8, 16, 48})
    EXPECT_EQ(run_each(paper_chip(), {cores, false, 1}, private_load).cycles,
              std::max(512, cores * 64) + 500);
  EXPECT_EQ(run_each(paper_chip({"effects.shared_bandwidth=false"}), {48, false, 1}, private_load).cycles,
            1012);
}

TEST(ChipTiming, AShortTransferLeavesItsShareToALongOne) {
  const auto script = [](CoreId core) {
    return Script{on(MTE2, load(core.block, 0, core.block == 0 ? 8192 : 24576))};
  };
  const Timing timing = run_each(paper_chip({"memory.hbm_gb_s=16"}), {2, false, 1}, script);
  EXPECT_EQ(timing.cycles, 2048 + 500);
  EXPECT_DOUBLE_EQ(timing.cores[CoreKind::Vector].cycles, (1024 + 2048) / 2.0 + 500);
}

TEST(ChipTiming, AWarmL2HasItsOwnLatencyAndBandwidth) {
  const Chip chip = paper_chip({"memory.l2_bytes_per_cycle_per_core=128"});
  const Timing timing = run_each(chip, {48, false, 1}, private_load, {.l2 = L2State::Warm});
  EXPECT_EQ(timing.cycles, 48 * kTile / (24 * 128) + 200);
  EXPECT_EQ(timing.traffic.l2_hit_rate(), 1);
  EXPECT_EQ(timing.traffic.hbm, 0);
}

TEST(ChipTiming, BypassAndTheSwitchBothGoPastL2) {
  Work past = load(0, 0, kTile);
  const Script twice{on(MTE2, past), on(MTE2, past)};
  EXPECT_EQ(run(paper_chip(), twice).traffic.hbm, kTile);
  EXPECT_EQ(run(paper_chip({"effects.l2=false"}), twice).traffic.hbm, 2 * kTile);
  past.l2_bypass = true;
  EXPECT_EQ(run(paper_chip(), {on(MTE2, past), on(MTE2, past)}).traffic.hbm, 2 * kTile);
}

TEST(ChipTiming, AShortRowBringsItsWholeLine) {
  Script script(2, on(MTE2, load(0, 0, 4)));
  script[0].work.global = window(0, 0, 16, 32, 4096);
  script[1].work.global = window(0, 128, 16, 32, 4096);
  const Traffic traffic = run(paper_chip({"memory.l2_line_bytes=512"}), script).traffic;
  EXPECT_EQ(traffic.hbm, 16 * 512);
  EXPECT_EQ(traffic.l2_hit_rate(), 0.5);
}

TEST(ChipTiming, StoresReachHbmOnlyWhenEvicted) {
  Script script;
  for (int64_t i = 0; i < 20; ++i) script.push_back(on(MTE3, store(0, i * kTile, kTile)));
  EXPECT_EQ(run(paper_chip({"memory.l2_bytes=1048576"}), script).traffic.hbm, 4 * kTile);
  EXPECT_EQ(run(paper_chip({"memory.l2_bytes=1048576", "effects.write_back=false"}), script).traffic.hbm, 0);
}

TEST(ChipTiming, CoresTakeTurnsAtOneAddress) {
  const Script script{on(MTE3, store(0, 0, kTile))};
  EXPECT_EQ(run(paper_chip({"memory.same_address_cycles=2"}), script, {4, false, 1}).cycles,
            3 * 128 * 2 + 1024 + 100);
  EXPECT_EQ(
      run(paper_chip({"memory.same_address_cycles=2", "effects.same_address=false"}), script, {4, false, 1})
          .cycles,
      1124);
}

TEST(ChipTiming, ExtraBlocksTakeTheFirstFreeCore) {
  const auto script = [](CoreId core) { return Script{on(V, add(core.block == 0 ? 230 : 80))}; };
  // One core runs 250 and 100 cycles, the other three times 100.
  EXPECT_EQ(run_each(paper_chip({"cube_cores=1", "vector_cores=2"}), {5, false, 1}, script).cycles, 350);
}

TEST(ChipTiming, LaunchCostGrowsWithTheCoresAndEachBlockStartsUp) {
  const Chip chip = paper_chip({"effects.launch=true", "launch.fixed_us=1", "launch.per_core_us=0.25",
                                "launch.stagger_us=0.25", "launch.block_us=2"});
  const Timing timing = run(chip, {on(V, add(9980))}, {96, false, 1});
  EXPECT_DOUBLE_EQ(timing.launch_us, 1 + 23 * 0.5 + 2);
  EXPECT_DOUBLE_EQ(timing.time_us, timing.launch_us + 10 + 2 + 10);
}

TEST(ChipTiming, EachBlockHasItsOwnCoresEvenIfAnEarlierOneIsDone) {
  const Chip chip = paper_chip({"effects.launch=true", "launch.stagger_us=1"});
  const auto script = [](CoreId core) {
    return core.kind == CoreKind::Cube ? Script{on(M, matmul(64, 64, 64))} : Script{on(V, add(80))};
  };
  const Timing one = run_each(chip, {1, true, 2}, script);
  const Timing all = run_each(chip, {24, true, 2}, script);
  EXPECT_EQ(all.cores[CoreKind::Cube].count, 24);
  EXPECT_EQ(all.cores[CoreKind::Vector].count, 48);
  EXPECT_NEAR(all.cores[CoreKind::Cube].pipes[M].busy, one.cores[CoreKind::Cube].pipes[M].busy, 1e-6);
  EXPECT_NEAR(all.cores[CoreKind::Vector].pipes[V].busy, 100, 1e-6);
  EXPECT_NEAR(all.time_us - all.launch_us, one.time_us - one.launch_us, 1e-9);
}

TEST(ChipTiming, ACubeCoreWaitsForBothItsVectorCores) {
  const auto script = [](CoreId core) -> Script {
    constexpr SignalScope kScope = SignalScope::CubeVector;
    if (core.kind == CoreKind::Cube) return {on(M, matmul(64, 64, 64)), send(M, kScope), receive(S, kScope)};
    return {receive(V, kScope), on(V, add(core.subblock == 0 ? 10 : 100)), send(V, kScope)};
  };
  EXPECT_EQ(run_each(paper_chip(), {3, true, 2}, script, {}, 2).cycles, 2 * (114 + 300 + 120 + 300));
}

TEST(ChipTiming, ALaunchWideSignalNeedsEveryBlockResident) {
  const auto script = [](CoreId core) {
    return Script{on(V, add(core.block + 1)), send(V, SignalScope::SameKind),
                  receive(S, SignalScope::SameKind)};
  };
  EXPECT_EQ(run_each(paper_chip(), {48, false, 1}, script).cycles, 48 + 20 + 300);
  EXPECT_THAT(run_each(paper_chip(), {50, false, 1}, script).deadlock,
              HasSubstr("2 more blocks never get a core"));
}

TEST(ChipTiming, RunsRepeatBitForBit) {
  const Chip chip = load_chip("910b2");
  const auto script = [](CoreId core) {
    Script steps = load_add_store();
    steps[0].work = load(0, int64_t{core.block % 7} * 5000, 16384);
    return steps;
  };
  const double first = run_each(chip, {100, false, 1}, script, {}, 20).time_us;
  run(chip, load_add_store());
  EXPECT_EQ(run_each(chip, {100, false, 1}, script, {.explain = true}, 20).time_us, first);
}

TEST(Baselines, AnalyticIsThePublishedFormula) {
  const Timing timing = run_each(paper_chip(), {48, false, 1}, private_load, {.model = "analytic"}, 3);
  EXPECT_NEAR(timing.time_us * 1000,
              300 + 1575.03 + 32.72 * 48 + 3 * (27.01 + kTile / (9.9074 + 15.896 / 48)), 1e-6);
}

TEST(Baselines, RooflineIsTheLargerOfArithmeticAndTraffic) {
  const Chip chip = paper_chip({"memory.hbm_peak_gb_s=2048"});
  EXPECT_EQ(run_each(chip, {48, false, 1}, private_load, {.model = "roofline"}).cycles, 48 * kTile / 2048);
  EXPECT_EQ(run(chip, load_add_store(), kOneVectorCore, {.model = "roofline"}).cycles, 64);
}

}  // namespace
}  // namespace ptolab::testing
