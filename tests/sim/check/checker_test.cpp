#include <gmock/gmock.h>

#include "tests/kernels.h"

namespace ptolab::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

// The body's first line is line 6.
std::string with_tiles(const std::string& body) {
  return "tile a 0 t\ntile b 2048 t\ntile d 4096 t\n" + body;
}

std::vector<std::string> as_written(const std::string& body, Arch arch = Arch::A2A3, int blocks = 1) {
  return faults(source_of(with_tiles(body), arch), {SyncMode::Keep}, blocks);
}

TEST(Checker, ARaceNamesBothOpsAndTheMissingFlag) {
  EXPECT_THAT(as_written("load a in 0\ntexp b a"),
              ElementsAre(AllOf(StartsWith("race: pto.texp on line 7 (V) reads"),
                                HasSubstr("pto.tload on line 6 (MTE2)"),
                                HasSubstr("set_flag[<PIPE_MTE2>, <PIPE_V>"))));
}

TEST(Checker, ARaceIsFoundHoweverLateTheReaderWouldRun) {
  EXPECT_THAT(as_written("load a in 0\nfor i 0 1000 {\ntexpands d half\nbarrier V\n}\ntexp b a"),
              ElementsAre(StartsWith("race")));
}

TEST(Checker, OrderPassesThroughOtherPipesAndThroughTheScalarUnit) {
  EXPECT_THAT(
      as_written("load a in 0\nset MTE2 V 0\nwait MTE2 V 0\nset V MTE3 0\nwait V MTE3 0\nstore a out 0"),
      IsEmpty());
  EXPECT_THAT(as_written("load a in 0\nset MTE2 S 0\nwait MTE2 S 0\nstore a out 0"), IsEmpty());
}

TEST(Checker, AFlagCoversOnlyWhatCameBeforeItsSet) {
  EXPECT_THAT(as_written("set MTE2 V 0\nload a in 0\nwait MTE2 V 0\ntexp b a"),
              ElementsAre(StartsWith("race")));
}

TEST(Checker, OnePipeNeedsABarrierOnlyWhereHardwareDoesNotOrderIt) {
  const std::string body = "texpands a half\ntexp b a";
  EXPECT_THAT(as_written(body), ElementsAre(HasSubstr("add pto.barrier <PIPE_V>")));
  EXPECT_THAT(as_written(body, Arch::A5), IsEmpty());
  EXPECT_THAT(as_written("texpands a half\nbarrier V\ntexp b a"), IsEmpty());
}

TEST(Checker, AWaitMayBeIssuedBeforeItsSetAndValuesFollowTheFlags) {
  const KernelSource early =
      source_of(with_tiles("wait MTE2 MTE3 0\nstore a out 0\nload a in 0\nset MTE2 MTE3 0"));
  EXPECT_EQ(run(early, {}).outputs.at(0).bytes,
            run(source_of(with_tiles("load a in 0\nstore a out 0")), {}).outputs.at(0).bytes);
}

TEST(Checker, ADeadlockSaysWhoWaitsForWhatAndGetsNoTime) {
  const KernelSource source = source_of(with_tiles("load a in 0\nset MTE2 V 0\nwait MTE2 V 1\ntexp b a"));
  EXPECT_THAT(faults(source), ElementsAre(AllOf(StartsWith("deadlock: V of"),
                                                HasSubstr("waits on line 8 for flag MTE2->V id 1"))));
  const RunRequest unchecked{.arguments = Arguments(5), .check = false};
  const RunResult result = Simulator().run(compile(source.kernel, source.chip), source.chip, unchecked);
  EXPECT_FALSE(result.timing.has_value());
  EXPECT_EQ(result.findings.at(0).kind, FaultKind::Deadlock);
}

TEST(Checker, AFullQueueCanKeepASetFromBeingIssued) {
  const auto body = [](int ops) {
    return fmt::format("wait MTE2 V 0\nfor i 0 {} {{\nbarrier V\n}}\nset MTE2 V 0", ops);
  };
  EXPECT_THAT(as_written(body(8)), IsEmpty());
  EXPECT_THAT(as_written(body(5000)),
              ElementsAre(AllOf(StartsWith("deadlock"), HasSubstr("V queue is full"))));
}

TEST(Checker, MisusedFlags) {
  EXPECT_THAT(as_written("set V MTE2 0\nset V MTE2 0\nwait V MTE2 0\nwait V MTE2 0"),
              ElementsAre(HasSubstr("set twice: on line 6")));
  EXPECT_THAT(
      as_written("wait S MTE2 1\nset V MTE2 0\nwait V MTE2 0\nset V MTE2 0\nwait V MTE2 0\nset S MTE2 1"),
      ElementsAre(HasSubstr("set twice: on line 7")));
  EXPECT_THAT(as_written("set V MTE2 3"), ElementsAre(HasSubstr("flag V->MTE2 id 3 is still set")));
  EXPECT_THAT(as_written("texpands a half\nset M V 0\nwait M V 0"),
              ElementsAre(HasSubstr("a vector core has no flag M->V")));
  EXPECT_THAT(as_written("tile wide 8192 t\ntexpands wide half\nbarrier V\nset V S 0\ntrowexpand a "
                         "wide\nwait V S 0"),
              ElementsAre(HasSubstr("uses flag V->S id 0 itself")));
}

TEST(Checker, WarnsOfASetThatCanOvertakeAWait) {
  const auto warnings = [](const std::string& between) {
    const KernelSource source =
        source_of("set MTE2 V 0\nwait MTE2 V 0\n" + between + "set MTE2 V 0\nwait MTE2 V 0");
    const Exploration found =
        check_kernel(compile(source.kernel, source.chip), source.chip, {.arguments = Arguments(5)});
    EXPECT_THAT(found.findings, IsEmpty());
    return found.warnings;
  };
  EXPECT_THAT(warnings(""), ElementsAre(AllOf(Field(&Finding::where, Location{kFirstLine + 2}),
                                              Field(&Finding::other, Location{kFirstLine + 1}))));
  EXPECT_THAT(warnings("set V MTE2 0\nwait V MTE2 0\n"), IsEmpty());
  EXPECT_THAT(warnings("set V MTE3 0\nwait V MTE3 0\nset MTE3 S 0\nwait MTE3 S 0\n"), IsEmpty());
  EXPECT_THAT(warnings("barrier ALL\n"), IsEmpty());
  EXPECT_EQ(warnings("set MTE3 MTE2 0\nwait MTE3 MTE2 0\n").size(), 1U);
}

TEST(Checker, Bounds) {
  EXPECT_THAT(as_written("load a in 250"),
              ElementsAre(AllOf(StartsWith("bounds"), HasSubstr("only 6 x 64"))));
  EXPECT_THAT(as_written("sub v a 6 0 top\nload v in 0"),
              ElementsAre(HasSubstr("4 x 64 elements at (6, 0)")));
  EXPECT_THAT(as_written("tile far 196576 t\nload far in 0"),
              ElementsAre(HasSubstr("at an address from 0 to 194560"), HasSubstr("of UB, which has 196608")));
  EXPECT_THAT(as_written("tile v 0 open\npto.set_validshape %v, %c9, %c1 : !open"),
              ElementsAre(HasSubstr("from 0 to 8, but is 9")));
  EXPECT_THAT(as_written("%x = arith.divsi %c1, %c0 : index\nload a in x"),
              ElementsAre("arithmetic: division by zero"));
}

TEST(Checker, AnExtractOntoItselfIsNoOverlap) {
  const auto extract_to = [](const std::string& place) {
    return as_written("texpands a half\nbarrier V\ntile v " + place + "\ntextract v a 4 0");
  };
  EXPECT_THAT(extract_to("1024 top"), IsEmpty());
  EXPECT_THAT(extract_to("1056 top"), ElementsAre(StartsWith("overlap")));
}

TEST(Checker, BytesNeverWritten) {
  EXPECT_THAT(as_written("sub v a 0 0 top\nload v in 0\nbarrier ALL\nstore a out 0"),
              ElementsAre("uninitialised: pto.tstore reads byte 1024 of UB, which nothing has written"));
}

TEST(Checker, BlocksRaceInGlobalMemoryUnlessTheirBytesDifferOrTheyAdd) {
  const std::string start =
      "%b64 = pto.get_block_idx\n%block = arith.index_cast %b64 : i64 to index\ntexpands a half\nbarrier "
      "ALL\n";
  const auto rows_apart = [&](int rows) {
    return start + fmt::format("%row = arith.muli %block, %c{} : index\nstore a out row", rows);
  };
  EXPECT_THAT(as_written(rows_apart(8), Arch::A2A3, 4), IsEmpty());
  EXPECT_THAT(as_written(rows_apart(7), Arch::A2A3, 4),
              ElementsAre(AllOf(HasSubstr("byte 1792 of %out"), HasSubstr("block 1"))));
  EXPECT_THAT(as_written(start + "store a out n", Arch::A2A3, 2), ElementsAre(StartsWith("race")));
  EXPECT_THAT(as_written(start + "atomic a out 0", Arch::A2A3, 4), IsEmpty());
}

TEST(Checker, UnitFlagsThatNeverFillDeadlock) {
  const std::string body =
      "tile x mat\ntile l left\ntile r right\ntile sum acc\nload x in 0\ntmov l x\ntmov r x\n"
      "tmatmul sum l r {accPhase = #pto<acc_phase partial>}\nstore sum out 0 {stPhase = #pto<st_phase "
      "final>}";
  EXPECT_THAT(faults(source_of(body)), ElementsAre(HasSubstr("L0C to be filled")));
}

TEST(Exploration, FindsAFaultThatNeedsSeveralTrips) {
  // Iteration 0 loads a, iteration 1 loads b, and only iteration 2 meets a again.
  EXPECT_THAT(
      as_written(
          "for i 0 n 1000 {\n%turn = arith.divsi %i, %c1000 : index\n%odd = arith.remsi %turn, %c2 : index\n"
          "%is_odd = arith.cmpi eq, %odd, %c1 : index\nif is_odd {\nload b in 0\n} else {\nload a in "
          "0\n}\n}"),
      Contains(AllOf(StartsWith("race"), HasSubstr("(with n = 3000)"))));
}

TEST(Exploration, FindsAFaultBehindTwoUnknownBranches) {
  EXPECT_THAT(as_written("load a in 0\n%p = arith.cmpi eq, %n, %c37 : index\nif p {\n%q = arith.cmpi sgt, "
                         "%m, %c100 : index\nif q {\ntexp b a\n}\n}"),
              ElementsAre(HasSubstr("(with n = 37, m = ")));
}

TEST(Exploration, FollowsOnlyPathsThatCanHappen) {
  EXPECT_THAT(as_written("%p = arith.cmpi sgt, %n, %c2 : index\nif p {\nset V MTE2 0\n}\n%q = arith.cmpi "
                         "sge, %n, %c3 : index\nif q {\nwait V MTE2 0\n}"),
              IsEmpty());
}

TEST(Exploration, DoesNotBlameTheKernelForAMadeUpValue) {
  const KernelSource source = source_of(with_tiles(
      "%row = arith.subi %n, %c1 : index\nload a in row\n%x = arith.divsi %c8, %m : index\nload b in x"));
  EXPECT_THAT(faults(source), IsEmpty());
  EXPECT_EQ(run(source, {}, 0, 1).findings.at(0).kind, FaultKind::Bounds);
}

TEST(Exploration, AWriteThatZeroTripsSkipIsReported) {
  const KernelSource source = source_of(with_tiles("for i 0 n {\nload a in 0\n}\nstore a out 0"));
  EXPECT_THAT(faults(source), ElementsAre(AllOf(StartsWith("uninitialised"), HasSubstr("(with n = 0)"))));
  EXPECT_FALSE(run(source, {}, 0).timing.has_value());
}

TEST(Exploration, SaysWhatItCovered) {
  const KernelSource source = source_of(with_tiles("for i 0 n {\nload a in 0\n}"));
  const Exploration exploration =
      check_kernel(compile(source.kernel, source.chip), source.chip, {.arguments = Arguments(5)});
  ASSERT_EQ(exploration.decisions.size(), 1U);
  EXPECT_EQ(exploration.decisions[0].where.line, 6);
  EXPECT_EQ(exploration.decisions[0].outcomes & 0b1111, 0b1111);
  EXPECT_EQ(exploration.tile_ops_executed, 1);
}

TEST(MadeUpArguments, DoWorkWithinBounds) {
  const KernelSource source = source_of(
      with_tiles("%row = arith.subi %m, %c100 : index\nfor i 0 n {\nload a in row\nstore a out i\n}"));
  const Compiled compiled = compile(source.kernel, source.chip);
  RunRequest request{.arguments = Arguments(5)};
  request.arguments = seeded_arguments(source.kernel, source.chip, request, 3);
  const RunResult result = Simulator().run(compiled, source.chip, request);
  EXPECT_EQ(result.tile_ops_executed, 2);
  EXPECT_THAT(result.findings, IsEmpty());
}

TEST(Limits, ALoopTooLongToFinishIsRefusedAtOnce) {
  const KernelSource source =
      source_of(with_tiles("for i 0 1000000 {\nfor j 0 1000000 {\nload a in 0\n}\n}"));
  try {
    run(source, {});
    FAIL() << "the run was not refused";
  } catch (const StepLimitError& error) {
    EXPECT_THAT(error.what(), HasSubstr("--max-steps"));
    EXPECT_LT(error.steps_taken, 100);
  }
}

}  // namespace
}  // namespace ptolab::testing
