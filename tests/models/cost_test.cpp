// Single instructions, against the vendor's documented rates and sums worked out on paper.
#include <gtest/gtest.h>

#include "models/chip/chip_file.h"
#include "models/detailed/parts.h"
#include "models/detailed/vector_instruction.h"
#include "tests/models/works.h"

namespace ptolab::testing {
namespace {

double busy(const Work& work, const Chip& chip = paper_chip()) { return vector_cost(chip, work).busy; }

Work one_source(CostClass cost_class, const TileRef& destination, const TileRef& source,
                Arithmetic arithmetic = Arithmetic::Add) {
  return {.cost_class = cost_class,
          .arithmetic = arithmetic,
          .source_count = 1,
          .destination = destination,
          .sources = {source}};
}

TEST(VectorCost, ThePublishedBankScenarios) {
  EXPECT_EQ(busy(add(64, 0, 0x10100, 0x20000)), 64);
  EXPECT_EQ(busy(add(64, 0, 0x4000, 0x10000)), 128);
  EXPECT_EQ(busy(add(64, 0, 0x10100, 0x4000)), 64);
  EXPECT_EQ(busy(add(64, 0, 0x10100, 0x4020)), 112);
  EXPECT_EQ(busy(add(64, 0, 0x10100, 0x10100)), 64);
  EXPECT_EQ(busy(add(64, 0, 0x4000, 0x10000), paper_chip({"effects.bank_conflicts=false"})), 64);
}

TEST(VectorCost, BlockStridesCostWhatTheGuideSays) {
  for (auto [stride, cycles] : {std::pair{1, 1}, {8, 4}, {16, 8}, {17, 1}})
    EXPECT_EQ(instruction_cost(paper_chip(), {VectorOp::Copy, 2, 10, {0, stride, 1, 8}, {}}).busy,
              10 * cycles)
        << stride;
}

TEST(VectorCost, ExpRunsAtThirtyTwoElementsACycleInBothWidths) {
  for (Element element : {Element::F16, Element::F32})
    EXPECT_EQ(busy(one_source(CostClass::Unary, tile(0x10000, 8, 512, Space::UB, element),
                              tile(0, 8, 512, Space::UB, element), Arithmetic::Exp)),
              8 * 512 / 32);
}

TEST(VectorCost, ANarrowWindowWastesLanes) {
  Work work = one_source(CostClass::Unary, tile(0x10000, 32, 64), tile(0, 32, 64));
  work.destination.cols = work.sources[0].cols = 8;
  EXPECT_EQ(busy(work), 32);
  EXPECT_EQ(busy(one_source(CostClass::Unary, tile(0x10000, 32, 8), tile(0, 32, 8))), 4);
}

TEST(VectorCost, ARowSumFoldsStripsAsATreeAndThenReduces) {
  const Work work = one_source(CostClass::RowReduce, tile(0x20000, 10, 1), tile(0, 10, 256));
  // Three adds and 7 cycles for each row, each with a barrier after it.
  EXPECT_EQ(busy(work, paper_chip({"effects.bank_conflicts=false"})), 3 * (10 + 20) + 7 * 10 + 30);
}

TEST(VectorCost, ARowBroadcastFirstSpreadsItsColumn) {
  Work work = add(16);
  work.cost_class = CostClass::RowBroadcast;
  work.sources[1] = tile(0x10000, 16, 1);
  work.sources[1].layout.column_major = true;
  EXPECT_EQ(busy(work, paper_chip({"effects.bank_conflicts=false"})), 2 + 20 + 16);
}

TEST(VectorCost, OnA5ThreeAccessesShareTwoPortsAndNothingIsLeftInFlight) {
  const Cost cost = vector_cost(load_chip("950pr", {"vector.add.latency=30"}), add(100));
  EXPECT_EQ(cost.busy, 2 * 100 + 30);
  EXPECT_EQ(cost.latency, 0);
}

TEST(CubeCost, CountsStepsByType) {
  EXPECT_EQ(cube_cost(paper_chip(), matmul(128, 64, 256)).busy, 8 * 4 * 16);
  EXPECT_EQ(cube_cost(paper_chip(), matmul(17, 1, 16)).busy, 2);
  EXPECT_EQ(cube_cost(paper_chip(), matmul(16, 64, 16, Element::I8)).busy, 2);
  EXPECT_EQ(cube_cost(paper_chip(), matmul(16, 64, 16, Element::F32)).busy, 16);
  EXPECT_EQ(cube_cost(load_chip("950pr"), matmul(16, 64, 16, Element::F32)).peak, 64);
}

TEST(DmaCost, RowsAreCutIntoRequestsAndRoundedUp) {
  const auto plan = [](int64_t offset, int cols, int64_t pitch) {
    Work work = load(0, 0, 4);
    work.global = window(0, offset, 16, cols, pitch);
    const Transfer transfer = transfer_of(paper_chip(), work);
    return std::pair{transfer.requests / 16, transfer.bus_bytes / 16};
  };
  EXPECT_EQ(plan(0, 256, 4096), std::pair(2.0, 1024.0));
  EXPECT_EQ(plan(128, 256, 4096), std::pair(3.0, 1024.0));
  EXPECT_EQ(plan(4, 256, 4096), std::pair(3.0, 1536.0));
  EXPECT_EQ(plan(0, 8, 4096), std::pair(1.0, 128.0));
  // Every second row starts in the middle of a request.
  EXPECT_EQ(plan(0, 128, 768), std::pair(1.5, 512.0));
}

TEST(DmaCost, ShortRowsAreBoundByRequestsInFlight) {
  Work work = load(0, 0, 4);
  work.global = window(0, 0, 100, 32, 4096);
  const Chip chip = paper_chip({"dma.outstanding_requests=50"});
  const Service service = service_of(chip, transfer_of(chip, work), {.missing_share = 1});
  EXPECT_EQ(service.cycles, 100 * 500 / 50);
  EXPECT_EQ(service.latency, 500);
}

TEST(ScalarCost, OnlyTheFirstLoadOfALineMissesOnEachCore) {
  const Chip chip = paper_chip({"scalar.access_cycles=10", "scalar.miss_cycles=400"});
  const std::unique_ptr<ScalarModel> model = make_scalar_model(chip);
  const auto read = [&](int64_t offset, int core) {
    return model->cycles({.cost_class = CostClass::ScalarAccess,
                          .global_use = GlobalUse::Read,
                          .global = window(0, offset, 1, 1, 4)},
                         core);
  };
  EXPECT_EQ(read(0, 0), 410);
  EXPECT_EQ(read(60, 0), 10);
  EXPECT_EQ(read(64, 0), 410);
  EXPECT_EQ(read(0, 1), 410);
}

}  // namespace
}  // namespace ptolab::testing
