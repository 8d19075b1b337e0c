#include <gmock/gmock.h>

#include "tests/kernels.h"

namespace ptolab::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

std::string synced(const std::string& body, const CompileOptions& options = {}, Arch arch = Arch::A2A3) {
  const KernelSource source = source_of(body, arch);
  EXPECT_THAT(faults(source, options), IsEmpty());
  const Compiled compiled = compile(source.kernel, source.chip, options);
  EXPECT_THAT(check_kernel(compiled, source.chip, {.arguments = Arguments(5)}).warnings, IsEmpty());
  return outline(compiled);
}

const std::string kTiles = "tile a 0 t\ntile b 2048 t\ntile d 4096 t\n";
const std::string kTwoLoads = kTiles + "load a in 0\nload b in 8\ntexp a a\ntadd d a b\nstore d out 0";

TEST(Sync, BarrierFollowsEveryOp) {
  EXPECT_EQ(synced(kTiles + "load a in 0\nstore a out 0", {SyncMode::Barrier}),
            "tload barrier(ALL) tstore barrier(ALL)");
}

TEST(Sync, PairwiseStandsJustBeforeEachConsumer) {
  EXPECT_EQ(synced(kTwoLoads, {SyncMode::Pairwise}),
            "tload tload set(MTE2>V) wait(MTE2>V) texp barrier(V) set(MTE2>V) wait(MTE2>V) tadd set(V>MTE3) "
            "wait(V>MTE3) tstore");
}

TEST(Sync, MinimalSetsEarlyAndWaitsLate) {
  EXPECT_EQ(synced(kTwoLoads),
            "tload set(MTE2>V) tload set(MTE2>V) wait(MTE2>V) texp wait(MTE2>V) barrier(V) tadd set(V>MTE3) "
            "wait(V>MTE3) tstore");
}

TEST(Sync, A5NeedsNoVectorBarrier) {
  EXPECT_THAT(synced(kTwoLoads, {}, Arch::A5), Not(HasSubstr("barrier")));
}

TEST(Sync, AChainThroughAnotherPipeImpliesAFlag) {
  // The second load must follow the read by V and the store; the store already follows V.
  EXPECT_EQ(synced(kTiles + "load a in 0\ntexp a a\nstore a out 0\nload a in 8"),
            "tload set(MTE2>V) wait(MTE2>V) texp set(V>MTE3) wait(V>MTE3) tstore set(MTE3>MTE2) "
            "wait(MTE3>MTE2) tload");
}

TEST(Sync, ABackEdgeIsPrimedAndDrained) {
  EXPECT_EQ(
      synced(kTiles + "for i 0 n {\nload a in i\ntexp b a\ntexp d b\n}", {}, Arch::A5),
      "set(V>MTE2) for{ wait(V>MTE2) tload set(MTE2>V) wait(MTE2>V) texp set(V>MTE2) texp } wait(V>MTE2)");
}

TEST(Sync, StoresNeedABarrierOnlyIfTheyMeetInGlobalMemory) {
  const std::string start = kTiles + "load a in 0\nfor i 0 4 {\n";
  EXPECT_THAT(synced(start + "%row = arith.muli %i, %c8 : index\nstore a out row\n}"),
              Not(HasSubstr("barrier")));
  EXPECT_THAT(synced(start + "%row = arith.muli %i, %c7 : index\nstore a out row\n}"),
              HasSubstr("barrier(MTE3)"));
  EXPECT_THAT(synced(start + "atomic a out 0\n}"), Not(HasSubstr("barrier")));
}

std::string two_multiplies(const std::string& size) {
  return fmt::format(
      "tile x mat{0}\ntile l left{0}\ntile r right{0}\ntile sum acc{0}\nload x in 0\ntmov l x\ntmov r x\n"
      "tmatmul sum l r\ntmatmul.acc sum sum l r",
      size);
}

TEST(Sync, OnlySmallMultipliesNeedABarrier) {
  EXPECT_THAT(synced(two_multiplies("")), HasSubstr("barrier(M)"));
  EXPECT_THAT(synced(two_multiplies("64")), Not(HasSubstr("barrier")));
}

TEST(Sync, UnitFlagsReplaceTheFlagToTheFixPipe) {
  EXPECT_THAT(synced(two_multiplies("64") + "\nstore sum out 0"), HasSubstr("set(M>FIX)"));
  EXPECT_THAT(synced("tile x mat\ntile l left\ntile r right\ntile sum acc\nload x in 0\ntmov l x\ntmov r "
                     "x\nfor i 0 n {\n"
                     "tmatmul sum l r {accPhase = #pto<acc_phase final>}\nstore sum out 0 {stPhase = "
                     "#pto<st_phase final>}\n}"),
              ::testing::AllOf(Not(HasSubstr("M>FIX")), Not(HasSubstr("FIX>M"))));
}

TEST(Sync, TheCubeCoreHasNoFlagToTheScalarUnit) {
  EXPECT_THAT(synced(two_multiplies("") +
                     "\nstore sum out 0\n%value = pto.load_scalar %out[%c0] : !pto.ptr<f32> -> f32"),
              HasSubstr("tstore barrier(ALL) load_scalar"));
}

TEST(Sync, IdsStayBelowSixAndRunningOutCostsNoBarrier) {
  std::string loads;
  std::string uses;
  for (int i = 0; i < 20; ++i) {
    loads += fmt::format("tile a{0}\nload a{0} in 0\n", i);
    uses += fmt::format("texp a{0} a{0}\n", i);
  }
  EXPECT_THAT(synced(loads + uses), Not(HasSubstr("barrier")));
  const KernelSource source = source_of(loads + uses);
  EXPECT_THAT(
      printed(compile(source.kernel, source.chip)),
      ::testing::AllOf(HasSubstr("EVENT_ID5"), Not(HasSubstr("EVENT_ID6")), Not(HasSubstr("EVENT_ID7"))));
}

std::string loads_and_uses(int count) {
  std::string body;
  for (int i = 0; i < count; ++i) body += fmt::format("tile a{0}\nload a{0} in 0\ntexp a{0} a{0}\n", i);
  return body;
}

TEST(Sync, AnIdIsSetAgainOnlyAfterAReply) {
  const std::string use = "tload set(MTE2>V) wait(MTE2>V) texp";
  const std::string replied = "tload set(V>MTE2) wait(V>MTE2) set(MTE2>V) wait(MTE2>V) texp";
  EXPECT_THAT(synced(loads_and_uses(6)), Not(HasSubstr("V>MTE2")));
  // A reply from the third wait frees three ids.
  EXPECT_EQ(
      synced(loads_and_uses(9)),
      fmt::format(
          "{0} {0} tload set(MTE2>V) wait(MTE2>V) set(V>MTE2) texp {0} {0} {0} wait(V>MTE2) {0} {0} {0}",
          use));
  EXPECT_EQ(synced(loads_and_uses(3), {.event_ids = 1}), fmt::format("{0} {1} {1}", use, replied));
}

TEST(Sync, ALoopWithoutAWayBackGetsAReply) {
  EXPECT_EQ(synced("tile a 0 t\nfor i 0 8 {\nsub v a i 0 row\nload v in i\ntexp v v\n}"),
            "for{ tload set(V>MTE2) wait(V>MTE2) set(MTE2>V) wait(MTE2>V) texp }");
}

TEST(Sync, PairsAtOnePlaceKeepTheOrderOfTheirChain) {
  // The round trip through V stands in for a barrier between the two loads into a.
  EXPECT_THAT(synced(kTiles + "load a in 0\nload b in 8\n%p = arith.cmpi eq, %m, %c0 : index\nfor i 0 n {\n"
                              "if p {\ntadd d b a\n} else {\nload a in 16\n}\n}"),
              HasSubstr("for{ set(MTE2>V) wait(MTE2>V) set(V>MTE2) wait(V>MTE2) if{"));
}

TEST(Sync, TheLibrarysOwnFlagIsLeftAlone) {
  const KernelSource source =
      source_of(kTiles +
                "tile column 8192 column\nload a in 0\ntrowmax column a d\ntrowexpand b column\n"
                "%x = pto.tgetval ins(%column, %c0 : !column, index) outs : f32");
  EXPECT_THAT(faults(source), IsEmpty());
  EXPECT_THAT(printed(compile(source.kernel, source.chip)),
              HasSubstr("set_flag[<PIPE_V>, <PIPE_S>, <EVENT_ID1>]"));
}

TEST(Sync, TheLibrarysScratchIsADependence) {
  EXPECT_THAT(
      synced(kTiles +
             "tile column 8192 column\ntile top 190464 t\nload a in 0\nload top in 0\ntrowmax column a d\n"
             "store top out 0\ntrowexpandsub b a column"),
      HasSubstr("wait(MTE3>V)"));
}

TEST(Sync, OurOutputIsKeptAsWrittenAndResynchronisesToTheSame) {
  const KernelSource source =
      source_of(kTiles + "load b in 0\nfor i 0 n {\nload a in i\ntexp d a\ntadd d d b\nstore d out 0\n}");
  const Compiled first = compile(source.kernel, source.chip);
  const KernelSource again = parse_kernel("out.pto", printed(first));
  EXPECT_EQ(resolve_choices(again.kernel, {}), (Choices{SyncMode::Keep, MemoryMode::Keep, 1}));
  EXPECT_EQ(outline(compile(again.kernel, again.chip, {SyncMode::Minimal})), outline(first));
}

TEST(Sync, IdealIsTheLowerBound) {
  const KernelSource source =
      source_of("for i 0 n {\ntile a\ntile b\nload a in i\ntexp b a\ntsqrt b b\nstore b out 0\n}");
  double previous = 0;
  for (const SyncMode sync : {SyncMode::Ideal, SyncMode::Minimal, SyncMode::Pairwise, SyncMode::Barrier}) {
    const double time = run(source, {sync}, 20).timing.value().time_us;
    EXPECT_GE(time, previous) << kSyncModeNames[sync];
    previous = time;
  }
  EXPECT_GT(previous, run(source, {SyncMode::Ideal}, 20).timing.value().time_us);
}

}  // namespace
}  // namespace ptolab::testing
