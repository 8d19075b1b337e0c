// One core's rules, against cycle counts worked out on paper.
#include <gmock/gmock.h>

#include "support/error.h"
#include "tests/sim/timing/scripts.h"

namespace ptolab::testing {
namespace {

using ::testing::HasSubstr;
using enum Pipe;

TEST(CoreTiming, FlagsChainThePipes) {
  EXPECT_EQ(run(paper_chip(), load_add_store()).cycles, 628 + 1 + 84 + 1 + 356);
}

TEST(CoreTiming, PipesWithoutFlagsOverlap) {
  EXPECT_EQ(
      run(paper_chip(), {on(MTE2, load(0, 0, 16384)), on(V, add(64)), on(MTE3, store(1, 0, 16384))}).cycles,
      628);
}

TEST(CoreTiming, ABarrierExposesOnlyTheLatency) {
  EXPECT_EQ(run(paper_chip(), {on(V, add(64)), on(V, add(64))}).cycles, 64 + 64 + 20);
  EXPECT_EQ(run(paper_chip(), {on(V, add(64)), barrier(V), on(V, add(64))}).cycles, 84 + 84);
}

TEST(CoreTiming, AFullBarrierHoldsIssue) {
  EXPECT_EQ(run(paper_chip(), {on(MTE2, load(0, 0, 16384)), barrier(All), on(V, add(64))}).cycles, 628 + 84);
}

TEST(CoreTiming, AWaitMayBeIssuedBeforeItsSet) {
  EXPECT_EQ(
      run(paper_chip(), {wait(MTE2, V), on(V, add(64)), on(MTE2, load(0, 0, 16384)), set(MTE2, V)}).cycles,
      628 + 1 + 84);
}

TEST(CoreTiming, SetsAreCountedInOrder) {
  const Script script{on(V, add(64)),
                      set(V, MTE3),
                      on(V, add(200)),
                      set(V, MTE3),
                      wait(V, MTE3),
                      wait(V, MTE3),
                      on(MTE3, store(1, 0, 16384))};
  EXPECT_EQ(run(paper_chip(), script).cycles, 64 + 200 + 20 + 1 + 356);
}

TEST(CoreTiming, AWaitOnTheScalarUnitHoldsEveryLaterInstruction) {
  EXPECT_EQ(run(paper_chip(), {on(V, add(64)), set(V, S), wait(V, S), on(MTE3, store(1, 0, 16384))}).cycles,
            85 + 356);
}

TEST(CoreTiming, AFullQueueStarvesTheOtherPipes) {
  Script script(6, on(V, add(100)));
  script.push_back(on(MTE2, load(0, 0, 16384)));
  // The sixth add gets a place when the second starts.
  EXPECT_EQ(run(paper_chip({"queue_depth.v=4"}), script).cycles, 100 + 628);
  EXPECT_EQ(run(paper_chip({"queue_depth.v=4", "effects.queue_limit=false"}), script).cycles, 628);
}

TEST(CoreTiming, IssueAndScalarArithmeticTakeTime) {
  Instruction late = on(V, add(64));
  late.scalar_operations = 10;
  const Chip chip = paper_chip({"effects.scalar_issue=true", "effects.library_code=false",
                                "scalar.issue_cycles=2", "scalar.operation_cycles=3"});
  EXPECT_EQ(run(chip, {late}).cycles, 2 + 30 + 84);
}

TEST(CoreTiming, AnIdleOpTakesNoTime) {
  EXPECT_EQ(run(paper_chip(), {on(V, add(0)), on(MTE2, load(0, 0, 0))}).cycles, 0);
}

TEST(CoreTiming, ProducersOrderWorkForFree) {
  Script script{on(MTE2, load(0, 0, 16384)), on(MTE2, load(0, 16384, 16384)), on(V, add(64)),
                on(MTE3, store(1, 0, 16384))};
  script[2].producers[MTE2] = 1;
  script[3].producers[V] = 1;
  EXPECT_EQ(run(paper_chip(), script).cycles, 628 + 84 + 356);
  // Each block counts its own instructions; the second finds its input in L2.
  EXPECT_EQ(run(paper_chip({"cube_cores=1", "vector_cores=1"}), script, {2, false, 1}).cycles, 1068 + 768);
}

TEST(CoreTiming, UnitFlagsOverlapTheCopyWithTheMultipliesOnBothSides) {
  Work multiply = matmul(128, 128, 128);
  Work copy = store(0, 0, 65536, Space::L0C);
  multiply.unit_flag = copy.unit_flag = UnitFlag::Final;
  const Script script{on(M, multiply), on(FIX, copy), on(M, multiply), on(FIX, copy)};
  EXPECT_EQ(run(paper_chip(), script, kOneCubeCore).cycles, 1024 + 1024 + 100);
  EXPECT_EQ(run(paper_chip({"effects.unit_flag_overlap=false"}), script, kOneCubeCore).cycles,
            2 * (562 + 1124));
}

TEST(CoreTiming, MovesOutOfL1SlowALoadIntoIt) {
  const Script script{on(MTE2, load(0, 0, 131072, Space::L1)), on(MTE1, move_to_l0a(65536))};
  EXPECT_EQ(run(paper_chip({"dma.l1_conflict_share=0.5"}), script, kOneCubeCore).cycles,
            1024 + 256 / 2 + 500);
}

TEST(CoreTiming, ADeadlockNamesTheFlagAndHasNoTime) {
  const Site site{"pto.wait_flag", {17}};
  const Timing timing = run(paper_chip(), {set(MTE2, V, 1), wait(MTE2, V, 2, &site), on(V, add(1))});
  EXPECT_THAT(timing.deadlock, HasSubstr("line 17 for flag MTE2 -> V, id 2"));
  EXPECT_EQ(timing.deadlock_at.line, 17);
  EXPECT_EQ(timing.time_us, 0);
}

TEST(CoreTiming, AnErrorLeavesTheSimulatorUsable) {
  EXPECT_THROW(run(paper_chip(), {on(MTE2, load(0, 0, 64)), barrier(All), set(V, S, 8)}), InputError);
  EXPECT_EQ(run(paper_chip(), load_add_store()).cycles, 1070);
}

}  // namespace
}  // namespace ptolab::testing
