#include <gmock/gmock.h>

#include "compiler/analysis/op_timeline.h"
#include "tests/kernels.h"

namespace ptolab::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// The address of each allocation, by name, in order.
std::multimap<std::string, int64_t> addresses(const KernelSource& source, const CompileOptions& options) {
  const Compiled compiled = compile(source.kernel, source.chip, options);
  const Program& program = compiled.kernel.programs[0];
  std::multimap<std::string, int64_t> found;
  for (const auto& [value, allocation] : build_timeline(program, source.chip).allocations)
    found.emplace(program.function.values[value].name, allocation.address.low);
  return found;
}

int64_t at(const std::multimap<std::string, int64_t>& placed, const std::string& name) {
  return placed.find(name)->second;
}

std::set<int64_t> slots(const std::multimap<std::string, int64_t>& placed, const std::string& name) {
  std::set<int64_t> distinct;
  for (auto [entry, end] = placed.equal_range(name); entry != end; ++entry) distinct.insert(entry->second);
  return distinct;
}

const CompileOptions kCompact{.memory = MemoryMode::Compact};
const CompileOptions kSpread{.memory = MemoryMode::Spread};
const std::string kChain =
    "tile a\ntile b\ntile d\nload a in 0\ntexp b a\nstore b out 0\nload d in 8\nstore d out 8";

TEST(Placement, CompactReusesDeadTilesAndRunsInPlace) {
  for (const auto& [name, address] : addresses(source_of(kChain), kCompact)) EXPECT_EQ(address, 0) << name;
}

TEST(Placement, SpreadKeepsALoadOffTheTileBeingStored) {
  const auto placed = addresses(source_of(kChain), kSpread);
  EXPECT_GE(std::abs(at(placed, "d") - at(placed, "b")), 2048);
  EXPECT_GE(std::abs(at(placed, "d") - at(placed, "a")), 2048);
}

TEST(Placement, SpreadPutsTheSourcesOfAnAddInOtherBankGroups) {
  const auto placed = addresses(
      source_of("tile a\ntile b\ntile d\nload a in 0\nload b in 8\ntadd d a b\nstore d out 0"), kSpread);
  EXPECT_EQ(std::abs(at(placed, "a") - at(placed, "b")) % 512, 256);
}

TEST(Placement, SpreadSharesAgainWhenSpaceRunsOut) {
  std::string body;
  for (int i = 0; i < 20; ++i) body += fmt::format("tile a{0} big\nload a{0} in 0\nstore a{0} out 0\n", i);
  const auto placed = addresses(source_of(body), kSpread);
  for (const auto& [name, address] : placed) EXPECT_LE(address + 32768, 196608);
  for (int i = 1; i < 20; ++i)
    EXPECT_NE(at(placed, fmt::format("a{}", i)), at(placed, fmt::format("a{}", i - 1)));
}

TEST(Placement, AValueCarriedRoundALoopIsNotOverwritten) {
  const auto placed = addresses(source_of("tile sum\nload sum in 0\nfor i 0 n {\nstore sum out 0\ntile "
                                          "late\nload late in 8\nstore late spare 0\n}"),
                                kCompact);
  EXPECT_NE(at(placed, "sum"), at(placed, "late"));
}

TEST(Placement, ReplanningKeepsWhatFlowsThroughEqualAddresses) {
  // As PyPTO writes a reshape: a column is written, and a row at the same address is read.
  const KernelSource source = source_of(R"(
    tile a 4096 t
    tile scratch 8192 t
    tile sums 32 column
    load a in 0
    trowsum sums a scratch
    %row = pto.alloc_tile addr = %at32 : !pto.tile_buf<vec,1x8xf32>
    %w = pto.partition_view %out_view, offsets = [%c0, %c0], sizes = [%c1, %c8] : !view -> !pto.partition_tensor_view<1x8xf32>
    pto.tstore ins(%row : !pto.tile_buf<vec,1x8xf32>) outs(%w : !pto.partition_tensor_view<1x8xf32>)
    tile reused 4096 t
    load reused in 8
    store reused spare 0)");
  const auto placed = addresses(source, kSpread);
  EXPECT_EQ(at(placed, "row"), at(placed, "sums"));
  EXPECT_NE(at(placed, "reused"), at(placed, "a"));
  EXPECT_EQ(run(source, kSpread).outputs.at(0).bytes, run(source, {}).outputs.at(0).bytes);
}

TEST(Placement, TheLibrarysScratchStaysFree) {
  std::string body = "tile column column\ntile a\ntile scratch\nload a in 0\ntrowmax column a scratch\n";
  std::string uses;
  for (int i = 0; i < 5; ++i) {
    body += fmt::format("tile b{0} big\nload b{0} in 0\n", i);
    uses += fmt::format("store b{} out 0\n", i);
  }
  for (int i = 0; i < 12; ++i) {
    body += fmt::format("tile s{0}\nload s{0} in 0\n", i);
    uses += fmt::format("store s{} out 0\n", i);
  }
  EXPECT_EQ(error_of(kernel_text(body + "texp a a\n" + uses)), "no error");
  EXPECT_THAT(error_of(kernel_text(body + "trowexpandsub a a column\n" + uses)),
              HasSubstr("has 188416 beside 8192 of library scratch"));
}

TEST(Placement, AKernelThatDoesNotFitIsToldWhy) {
  std::string loads;
  std::string stores;
  for (int i = 0; i < 7; ++i) {
    loads += fmt::format("tile a{0} big\nload a{0} in 0\n", i);
    stores += fmt::format("store a{} out 0\n", i);
  }
  const std::string error = error_of(kernel_text(loads + stores));
  EXPECT_THAT(error, HasSubstr("do not fit in UB: 229376 bytes are wanted, but 910b2 has 196608"));
  for (int i = 0; i < 7; ++i)
    EXPECT_THAT(error, HasSubstr(fmt::format("%a{} (32768 bytes, line {})", i, kFirstLine + 2 * i)));
}

TEST(Placement, WrittenAddressesMustFitAndBeAligned) {
  EXPECT_THAT(error_of(kernel_text("tile a 196576 t\nload a in 0")),
              HasSubstr("ends at byte 198624, but 910b2 has 196608"));
  EXPECT_THAT(error_of(kernel_text("tile a 8 t\nload a in 0")), HasSubstr("multiple of 32 in UB, but is 8"));
}

TEST(Placement, FlagsAsWrittenStayRightForTilesWithoutAddresses) {
  const KernelSource source = source_of(
      "tile a\ntile b\nload a in 0\nset MTE2 MTE3 0\nwait MTE2 MTE3 0\nstore a out 0\n"
      "load b in 8\nset MTE2 MTE3 0\nwait MTE2 MTE3 0\nstore b out 8");
  EXPECT_THAT(faults(source, kCompact), IsEmpty());
}

TEST(Placement, AssignmentsAreHonouredAsWrittenAndIgnoredInAutoMode) {
  const KernelSource source = source_of(R"(
    %x = pto.declare_tile -> !t
    %y = pto.declare_tile -> !t
    %a = pto.tassign %x, %at0 : !t -> !t
    %b = pto.tassign %y, %at0 : !t -> !t
    load a in 0
    load b in 8
    store a out 0)");
  const auto row_of_input = [](int row) {
    return run(source_of(fmt::format("tile a\nload a in {}\nstore a out 0", row)), {}).outputs.at(0).bytes;
  };
  EXPECT_EQ(run(source, {}).outputs.at(0).bytes, row_of_input(8));
  EXPECT_EQ(run(source, {.automatic = true}).outputs.at(0).bytes, row_of_input(0));
}

TEST(MultiBuffering, StreamedTilesGetSlotsAndCarriedOnesDoNot) {
  const KernelSource source = source_of(
      "tile x\ntile sum\nload sum in 0\nfor i 0 n {\nload x in i\ntadd sum sum x\n}\nstore sum out 0");
  const CompileOptions three{.memory = MemoryMode::Compact, .buffers = 3};
  EXPECT_EQ(slots(addresses(source, three), "x").size(), 3U);
  EXPECT_EQ(slots(addresses(source, three), "sum").size(), 1U);
  for (const int trips : {0, 1, 2, 3, 4, 7})
    EXPECT_EQ(run(source, three, trips).outputs.at(0).bytes, run(source, {}, trips).outputs.at(0).bytes);
}

TEST(MultiBuffering, AStatedDepthMustFitButAnAutomaticOneGivesWay) {
  const std::string body =
      "for i 0 n {\ntile a big\ntile b big\nload a in 0\nload b in 0\nstore a out 0\nstore b spare 0\n}";
  EXPECT_THAT(error_of(kernel_text(body), {.buffers = 8}), HasSubstr("do not fit in UB"));
  EXPECT_THAT(slots(addresses(source_of(body), {.automatic = true}), "a").size(),
              ::testing::AllOf(::testing::Ge(2U), ::testing::Le(3U)));
}

TEST(MultiBuffering, AMatmulIsBufferedInL1AndInL0) {
  const auto placed = addresses(load_kernel(example_path("gemm")), {.automatic = true});
  for (const char* tile : {"a_panel", "b_panel", "left", "right"})
    EXPECT_GE(slots(placed, tile).size(), 2U) << tile;
  EXPECT_EQ(slots(placed, "sum").size(), 1U);
}

}  // namespace
}  // namespace ptolab::testing
