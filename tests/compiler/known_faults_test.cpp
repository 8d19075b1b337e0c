// Faults that other Ascend tile compilers have shipped. Each test names the public report that it is reduced
// from. Where the fault is in the flags, the checker must also catch the flags that were shipped.
#include <gmock/gmock.h>

#include "tests/kernels.h"

namespace ptolab::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

const CompileOptions kMinimal{SyncMode::Minimal};

/// Our flags for `body`, which must be safe and give the values of a serial run at each trip count.
std::string ours(const std::string& body, const CompileOptions& options = kMinimal) {
  const KernelSource source = source_of(body);
  EXPECT_THAT(faults(source, options), IsEmpty());
  for (const int trips : {0, 1, 2, 7, 8}) {
    const RunResult result = run(source, options, trips);
    EXPECT_THAT(result.findings, IsEmpty()) << trips;
    EXPECT_EQ(result.outputs.at(0).bytes, run(source, {SyncMode::Barrier}, trips).outputs.at(0).bytes)
        << trips;
  }
  return outline(compile(source.kernel, source.chip, options));
}

void expect_caught(const std::string& body, const std::string& kind) {
  EXPECT_THAT(faults(source_of(body), {SyncMode::Keep}), Contains(StartsWith(kind)));
}

const std::string kTiles = "tile a 0 t\ntile b 2048 t\ntile d 4096 t\n";

std::string slots(const std::string& name, int count, int address) {
  return fmt::format("%{} = pto.alloc_multi_tile addr = %at{} : !pto.multi_tile_buf<!t, count={}>\n", name,
                     address, count);
}

/// The tile `name`: slot (i + ahead) % count of `buffer`.
std::string slot(const std::string& name, const std::string& buffer, int count, int ahead,
                 const std::string& index = "i") {
  return fmt::format(
      "%{0}_next = arith.addi %{4}, %c{3} : index\n%{0}_slot = arith.remsi %{0}_next, %c{2} : index\n"
      "%{0} = pto.multi_tile_get %{1}[%{0}_slot] : !pto.multi_tile_buf<!t, count={2}> -> !t\n",
      name, buffer, count, ahead, index);
}

// hw-native-sys/PTOAS#533
TEST(KnownFault, ALoopThatRunsZeroTimesHidesADependence) {
  const std::string body = kTiles +
                           "load a in 0\nfor i 1 n {\nload b in 8\nset MTE2 V 0\nwait MTE2 V 0\ntexp b b\n"
                           "set V MTE2 0\nwait V MTE2 0\n}\ntexp a a\nbarrier ALL\nstore a out 0";
  expect_caught(body, "race");
  ours(body);
}

// hw-native-sys/PTOAS#536
TEST(KnownFault, AliasingThroughSubviews) {
  const std::string body = kTiles + "load a in 0\nsub h a 4 0 top\ntexp h h\nload a in 8";
  expect_caught(body, "race");
  EXPECT_EQ(ours(body), "tload set(MTE2>V) wait(MTE2>V) texp set(V>MTE2) wait(V>MTE2) tload");
  EXPECT_EQ(ours(kTiles + "sub l a 0 0 side\nsub r a 0 32 side\nload l in 0\ntexp l l\nload r in 0"),
            "tload set(MTE2>V) wait(MTE2>V) texp tload");
  EXPECT_THAT(
      ours(
          kTiles +
          "%r = arith.minsi %m, %c4 : index\nsub x a r 0 top\nsub y a 4 0 top\ntexpands x half\nload y in 0"),
      HasSubstr("wait(V>MTE2)"));
}

// hw-native-sys/PTOAS#934
TEST(KnownFault, AReusedAddressGetsNoOrdering) {
  const std::string body =
      "tile a 0 t\ntile scratch 1024 t\ntile b 4096 t\ntile sums 8192 column\nload a in 0\nload b in 8\n"
      "barrier ALL\nstore a out 0\ntrowsum sums b scratch";
  expect_caught(body, "race");
  EXPECT_THAT(ours(body), HasSubstr("wait(MTE3>V) trowsum"));
}

// hw-native-sys/PTOAS#843
TEST(KnownFault, TwoLoadsIntoOneBuffer) {
  expect_caught(kTiles + "load a in 0\nload a in 8", "race");
  EXPECT_EQ(ours(kTiles + "load a in 0\nload a in 8"), "tload barrier(MTE2) tload");
  EXPECT_EQ(ours(kTiles + "load a in 0\nload b in 8"), "tload tload");
}

// hw-native-sys/PTOAS#706
TEST(KnownFault, AStoreToGlobalMemoryAndThenARead) {
  const std::string start = kTiles + "texpands a half\nbarrier ALL\nstore a out 0\n";
  const std::string scalar_read = "%x = pto.load_scalar %out[%c64] : !pto.ptr<f32> -> f32";
  expect_caught(start + "load b out 4", "race");
  expect_caught(start + scalar_read, "race");
  EXPECT_THAT(ours(start + "load b out 4"), HasSubstr("wait(MTE3>MTE2) tload"));
  EXPECT_THAT(ours(start + scalar_read), HasSubstr("wait(MTE3>S) load_scalar"));
  EXPECT_THAT(ours(start + "load b out 8"), Not(HasSubstr("MTE3>MTE2")));
}

// hw-native-sys/PTOAS#1499
TEST(KnownFault, AnOpIsAttributedToTheWrongPipe) {
  const auto body = [](const std::string& scratch) {
    return "tile x 0 ints\ntile scratch 256 wide\ntci x seven" + scratch +
           "\nset S MTE3 1\nwait S MTE3 1\nstore x out 0";
  };
  expect_caught(body(" scratch"), "race");
  EXPECT_EQ(ours(body(" scratch")), "tci set(V>MTE3) wait(V>MTE3) tstore");
  EXPECT_EQ(ours(body("")), "tci set(S>MTE3) wait(S>MTE3) tstore");
}

// hw-native-sys/PTOAS#1519
TEST(KnownFault, APrefetchLoopIsPrimedWithTheWrongTokens) {
  const std::string body = kTiles + slots("ring", 2, 8192) + slot("first", "ring", 2, 0, "c0") +
                           "texpands d half\nload first in 0\n"
                           "for i 0 n {\n" +
                           slot("coming", "ring", 2, 1) + slot("now", "ring", 2, 0) +
                           "load coming in coming_next\ntadd d d now\n}\nstore d out 0";
  EXPECT_THAT(ours(body), Not(HasSubstr("barrier(ALL)")));
  // The prefetch overlaps the add, so it must beat flags that stand just before each consumer.
  EXPECT_LT(run(source_of(body), kMinimal, 16).timing.value().time_us,
            run(source_of(body), {SyncMode::Pairwise}, 16).timing.value().time_us);
}

// hw-native-sys/PTOAS#1118
TEST(KnownFault, OnlyTheFirstSlotOfAnIterationIsGuarded) {
  const std::string body = kTiles + slots("ring", 3, 8192) + "texpands d half\nset V MTE2 0\nfor i 0 n {\n" +
                           slot("x", "ring", 3, 0) + slot("y", "ring", 3, 1) +
                           "load y in 8\nwait V MTE2 0\nload x in i\nset MTE2 V 0\nwait MTE2 V 0\nbarrier "
                           "V\ntadd d x y\nset V MTE2 0\n}\n"
                           "wait V MTE2 0\nbarrier ALL\nstore d out 0";
  ours(body);
  expect_caught(
      kTiles +
          "set V MTE2 0\nfor i 0 n {\nload b in 8\nwait V MTE2 0\nload a in i\nset MTE2 V 0\nwait MTE2 V 0\n"
          "tadd d a b\nset V MTE2 0\n}\nwait V MTE2 0",
      "race");
}

// hw-native-sys/PTOAS#594
TEST(KnownFault, TheFallbackForExhaustedIdsIsLost) {
  std::string loads;
  std::string multiplies;
  for (int i = 0; i < 10; ++i) {
    loads += fmt::format("tile p{0} mat\nload p{0} in {0}\n", i);
    multiplies += fmt::format("tmov l p{0}\ntmov r p{0}\ntmatmul.acc sum sum l r\n", i);
  }
  const std::string body =
      "tile x mat\ntile l left\ntile r right\ntile sum acc\nload x in 0\ntmov l x\ntmov r x\ntmatmul sum l "
      "r\n"
      "for i 0 n {\n" +
      loads + multiplies + "}\nstore sum out 0";
  for (const int ids : {6, 2, 1}) EXPECT_THAT(ours(body, {.event_ids = ids}), Not(HasSubstr("barrier(ALL)")));
  EXPECT_THAT(ours(body, {.event_ids = 0}),
              ::testing::AllOf(HasSubstr("barrier(ALL)"), Not(HasSubstr("set("))));
}

// hw-native-sys/PTOAS#1569
TEST(KnownFault, RedundantPairsExhaustTheIdsAndSerialiseTheLoop) {
  const std::string body = slots("xs", 3, 0) + slots("zs", 3, 8448) + "for i 0 n {\n" +
                           slot("x", "xs", 3, 0) + slot("z", "zs", 3, 0) +
                           "%row = arith.muli %i, %c8 : index\nload x in row\nload z spare row\ntadd x x "
                           "z\ntadds x x half\nstore x out row\n}";
  EXPECT_THAT(ours(body), Not(HasSubstr("barrier(ALL)")));
  const auto time = [&](SyncMode sync) { return run(source_of(body), {sync}, 30).timing.value().time_us; };
  EXPECT_LT(time(SyncMode::Minimal), 1.02 * time(SyncMode::Ideal));
}

// hw-native-sys/pypto#2007
TEST(KnownFault, AnOutputIsPlacedOnAnInputOfAnOpThatCannotRunInPlace) {
  const std::string loads = "load a in 0\nload b in 8\nbarrier ALL\n";
  expect_caught("tile a 0 t\ntile b 8192 t\ntile both 0 wide\n" + loads + "tconcat both a b", "overlap");
  expect_caught("tile a 0 t\ntile b 8192 t\n" + loads + "trecip a a", "overlap");
  const CompileOptions compact{.memory = MemoryMode::Compact};
  ours("tile a\ntile b\ntile both wide\n" + loads + "tconcat both a b\nsub left both 0 0 t\nstore left out 0",
       compact);
  ours("tile a\ntile b\ntile d\n" + loads + "sub view a 0 0 t\ntrecip d view\nstore d out 0", compact);
}

// triton-lang/triton-ascend#2246
TEST(KnownFault, MemoryDemandGrowsWithUnrolling) {
  std::string body;
  for (int step = 0; step < 19; ++step)
    body += fmt::format("tile x{0} big\ntile y{0} big\nload x{0} in 0\ntrecip y{0} x{0}\nstore y{0} out 0\n",
                        step);
  // Many small tiles must then fit in the two dead large ones.
  std::string stores;
  for (int i = 0; i < 32; ++i) {
    body += fmt::format("tile s{0}\nload s{0} in 0\n", i);
    stores += fmt::format("store s{} spare 0\n", i);
  }
  for (const MemoryMode memory : {MemoryMode::Compact, MemoryMode::Spread})
    EXPECT_EQ(
        error_of(kernel_text(body + stores), {.memory = memory}, {.chip_overrides = {"capacity.ub=65536"}}),
        "no error");
}

}  // namespace
}  // namespace ptolab::testing
