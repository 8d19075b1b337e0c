// Loops whose times can be worked out on paper.
#include "models/estimate/loop_estimate.h"

#include <gtest/gtest.h>

#include "tests/models/works.h"

namespace ptolab::testing {
namespace {

/// Loads 12800 bytes, in 100 cycles and a latency of 500, and adds `repeats` times in as many and 20.
LoopBody load_and_add(int repeats, const Chip& chip) {
  return {std::vector<CountedWork>{{load(0, 0, 12800), Pipe::MTE2}, {add(1), Pipe::V, 1.0 * repeats}}, chip};
}

Loop streaming(const LoopBody& body, double slots, double trips = 1) {
  Loop loop{&body, trips, bit_of(Pipe::V), {1}};
  loop.streams[Pipe::MTE2] = {slots};
  return loop;
}

TEST(LoopEstimate, SlotsLimitATripUntilAPipeDoes) {
  const Chip chip = paper_chip();
  const LoopBody body = load_and_add(60, chip);
  const Estimate two = estimate({streaming(body, 2)}, chip), eight = estimate({streaming(body, 8)}, chip);
  EXPECT_EQ(two.cycles, (100 + 500 + 60 + 20) / 2);
  EXPECT_EQ(two.limit, LoopLimit::Slots);
  EXPECT_EQ(eight.cycles, 100);
  EXPECT_EQ(eight.limit, LoopLimit::Pipe);
  EXPECT_EQ(eight.busiest, Pipe::MTE2);
}

TEST(LoopEstimate, EachTileThatGoesRoundWaitsForTheLatencies) {
  const Chip chip = paper_chip();
  // Four times: 8192 bytes into L0A in 32 cycles and 30, and 4 x 4 x 4 boxes in 64 cycles and 50.
  const LoopBody body(
      std::vector<CountedWork>{{move_to_l0a(8192), Pipe::MTE1, 4}, {matmul(64, 64, 64), Pipe::M, 4}}, chip);
  const auto with = [&](double slots) {
    return estimate({{&body, 1, bit_of(Pipe::MTE1) | bit_of(Pipe::M), {slots, 4}}}, chip).cycles;
  };
  EXPECT_EQ(with(1), 4 * (32 + 30 + 64 + 50));
  EXPECT_EQ(with(3), 4 * 64);
}

TEST(LoopEstimate, AwaitedResultsHoldTheirPipe) {
  const Chip chip = paper_chip();
  const LoopBody body(std::vector<CountedWork>{{add(10), Pipe::V, 3, true}}, chip);
  EXPECT_EQ(estimate({{&body}}, chip).cycles, 3 * (10 + 20));
}

TEST(LoopEstimate, CoresShareTheItemsUntilHbmLimitsThem) {
  const Chip chip = paper_chip();
  const LoopBody body = load_and_add(180, chip);
  constexpr double kItems = 48'000, kBytes = kItems * 12800;
  const auto on = [&](int64_t blocks) {
    return estimate(
        {.items = streaming(body, 8, kItems), .launch = LoopLaunch{CoreKind::Vector, blocks, kBytes}}, chip);
  };
  // The pipes crowd each other, which adds up to a tenth.
  EXPECT_NEAR(on(2).cycles / (kItems / 2 * (180 + 20)), 1.05, 0.05);
  EXPECT_EQ(on(2).busiest, Pipe::V);
  EXPECT_NEAR(on(48).cycles / (kBytes / 1024), 1.05, 0.05);
  EXPECT_EQ(on(48).limit, LoopLimit::Memory);
  EXPECT_EQ(on(1000).cycles, on(48).cycles);
}

}  // namespace
}  // namespace ptolab::testing
