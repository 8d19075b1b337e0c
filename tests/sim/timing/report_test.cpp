#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "support/files.h"
#include "tests/sim/timing/scripts.h"

namespace ptolab::testing {
namespace {

using ::testing::HasSubstr;
using enum Pipe;

TEST(TimingReport, BusyTimeCountsOverlappedLatencyOnce) {
  const Timing timing = run(paper_chip(), {on(V, add(64)), on(V, add(64, 0, 0x4000))});
  const PipeUsage& usage = timing.cores[CoreKind::Vector].pipes[V];
  EXPECT_EQ(usage.busy, 64 + 128 + 20);
  EXPECT_EQ(usage.stalled[Stall::BankConflict], 64);
}

TEST(TimingReport, TextAndJsonNameStallsAndLines) {
  const Timing timing = run(paper_chip(), load_add_store(), kOneVectorCore, {.explain = true});
  const std::string text = explain(timing, "  first : type\nsecond\nthird\n");
  EXPECT_THAT(text, HasSubstr("flag from MTE2 0.63"));
  EXPECT_THAT(text, HasSubstr("59%  line 1: first\n"));
  nlohmann::ordered_json json;
  add_to_json(timing, json);
  EXPECT_EQ(json["cycles"], 1070);
  EXPECT_EQ(json["memory"]["bytes_written"], 16384);
  EXPECT_EQ(json["cores"]["vector"]["pipes"]["MTE3"]["stalled_us"]["flag from V"], 0.714);
  EXPECT_EQ(json["critical_path"][1]["op"], "pto.tstore");
}

TEST(TimingReport, TheCriticalPathOfALongRunLeavesOutHiddenWork) {
  // Enough rounds for the path to be compacted several times.
  constexpr int kRounds = 30000;
  const Site hidden{"pto.tadd", {9}};
  Script script = load_add_store();
  script.insert(script.end(), {on(V, add(8), &hidden), barrier(All)});
  const Timing timing =
      run_each(paper_chip(), {2, false, 1}, [&](CoreId) { return script; }, {.explain = true}, kRounds);
  ASSERT_EQ(timing.critical_path.size(), 4);
  EXPECT_EQ(timing.critical_path[0].where.line, 3);
  EXPECT_NEAR(timing.critical_path[0].cycles, 356.0 * kRounds, 1e-3);
  EXPECT_NEAR(timing.critical_path[1].cycles, 328.0 * kRounds + 300, 1e-3);
  EXPECT_NEAR(timing.critical_path[2].cycles, 84.0 * kRounds, 1e-3);
  EXPECT_NEAR(timing.critical_path[3].cycles, 2.0 * kRounds, 1e-3) << "the two flags";
}

TEST(TimingReport, TheTraceHasSlicesArrowsAndCounters) {
  const std::string path = ::testing::TempDir() + "ptolab_timing_trace.json";
  run(paper_chip(), load_add_store(), kOneVectorCore, {.trace_path = path});
  const auto trace = nlohmann::json::parse(read_text_file(path));
  std::filesystem::remove(path);
  std::map<std::string, std::vector<nlohmann::json>> events;
  for (const auto& event : trace["traceEvents"])
    events[event["ph"].get<std::string>() + " " + event["name"].get<std::string>()].push_back(event);

  ASSERT_EQ(events["X pto.tadd"].size(), 1);
  EXPECT_EQ(events["X pto.tadd"][0]["ts"], 0.629);
  EXPECT_EQ(events["X pto.tadd"][0]["dur"], 0.064);
  ASSERT_EQ(events["s flag 0"].size(), 2);
  ASSERT_EQ(events["f flag 0"].size(), 2);
  EXPECT_EQ(events["s flag 0"][0]["tid"], events["X pto.tload"][0]["tid"]);
  EXPECT_EQ(events["f flag 0"][0]["tid"], events["X pto.tadd"][0]["tid"]);

  const std::vector<nlohmann::json>& samples = events["C GM bandwidth"];
  double bytes = 0;
  for (size_t i = 1; i < samples.size(); ++i)
    bytes += samples[i - 1]["args"]["GB/s"].get<double>() * 1e3 *
             (samples[i]["ts"].get<double>() - samples[i - 1]["ts"].get<double>());
  EXPECT_NEAR(bytes, 2 * 16384, 20);
}

}  // namespace
}  // namespace ptolab::testing
