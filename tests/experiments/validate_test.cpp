#include "experiments/validate/validate.h"
#include "models/chip/chip_file.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

namespace ptolab::validation {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Validation made_up() {
  const auto row = [](const char* name, Role role, double time_us) {
    return Measurement{.name = name, .role = role, .ladder = "steps", .measured = {time_us}};
  };
  return {{row("a", Role::Fit, 100), row("b", Role::Score, 105), row("c", Role::Score, 200),
           row("d", Role::Show, 1)},
          {"model"},
          {{{170}, {94.5}, {160}, {500}}}};
}

TEST(Validate, FittedAndScoredCasesAreSummedApart) {
  const ErrorSummary scored = made_up().errors(0, Role::Score);
  EXPECT_EQ(scored.count, 2);
  EXPECT_NEAR(scored.mean_percent, 15, 1e-9);
  EXPECT_EQ(scored.worst_case, "c");
  EXPECT_NEAR(to_json(made_up())["models"]["model"]["fitted"]["mean_error_percent"].get<double>(), 70, 1e-9);
}

TEST(Validate, OnlyPairsOverTenPercentApartHaveAnOrder) {
  const LadderOrder ladder = made_up().order(0).at(0);
  EXPECT_EQ(ladder.pairs, 2);
  EXPECT_THAT(ladder.wrong, ElementsAre("a < c"));
  EXPECT_THAT(to_text(made_up()), HasSubstr("model misses a < c"));
}

TEST(Validate, TheGateNamesEachMiss) {
  EXPECT_THAT(missed_thresholds(made_up(), {}), IsEmpty());
  EXPECT_THAT(missed_thresholds(made_up(), {14, 19}),
              ElementsAre(HasSubstr("15.00%"), HasSubstr("c is 20.00% off"), HasSubstr("a < c")));
  EXPECT_THAT(missed_thresholds({.models = {"model"}}, {.mean_percent = 8}),
              ElementsAre(HasSubstr("cannot be judged")));
}

TEST(Validate, AChipsChangesReachTheChipsThatExtendIt) {
  const Chip subject = load_chip("910b1", {"memory.hbm_gb_s=1000", "cube.latency=7"});
  const Chip small = *chip_under_study("910b4", subject);
  EXPECT_EQ(small.cube.latency, 7);
  EXPECT_EQ(small.cube_cores, 20);
  EXPECT_EQ(small.memory.hbm_gb_s, load_chip("910b4").memory.hbm_gb_s);
  EXPECT_FALSE(chip_under_study("950pr", subject));
}

TEST(PublishedCases, TheDetailedModelIsAsAccurateAsDocumented) {
  const std::vector<Measurement> rows = published_measurements();
  Validation result{rows, {"detailed"}, {{}}};
  for (const Case& each : prepare_cases(rows, std::nullopt))
    result.predicted[0].push_back(each.predict(each.chip(), "detailed"));
  EXPECT_EQ(result.errors(0, Role::Score).count, 21);
  EXPECT_THAT(missed_thresholds(result, {4, 15}), IsEmpty());
  std::vector<std::string> missed_pipes;
  for (size_t pipe = 0; pipe < kPipeColumns.size(); ++pipe) {
    const Pipe which = kPipeColumns[pipe].pipe;
    const double error = result.errors(0, Role::Score, pipe).mean_percent;
    if (which != Pipe::S && which != Pipe::FIX && error > 15)
      missed_pipes.push_back(fmt::format("{} {:.0f}%", kPipeColumns[pipe].name, error));
  }
  // The one known miss, which must leave this list once it passes. Its error may not grow either.
  EXPECT_THAT(missed_pipes, ElementsAre("vector_mte3 32%"));
  size_t inside = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    const auto [low, high] = result.predicted[0][row].interval_us;
    inside += low <= rows[row].measured.time_us && rows[row].measured.time_us <= high ? 1 : 0;
  }
  EXPECT_GE(inside * 10, rows.size() * 9);
}

TEST(PublishedCases, KernelsWithFlagsAreCleanUnderTheChecker) {
  // The others repeat one instruction on buffers that nothing has written or that nothing guards.
  for (const Case& each : prepare_cases(published_measurements(), std::nullopt)) {
    const std::string& kernel = each.row().kernel;
    if (kernel != "add" && kernel != "gemm" && kernel != "nd_to_nz" && kernel != "serial_cube") continue;
    // The measured kernel is Ascend C. The PTO library has no such copy on A2/A3, and a tmov stands for it.
    if (each.row().name.starts_with("nd_to_nz/a2")) {
      const auto is_that_copy = ::testing::Field(&Finding::message, HasSubstr("pto.tmov on A2/A3 needs"));
      EXPECT_THAT(each.faults().findings, ElementsAre(is_that_copy, is_that_copy)) << each.row().name;
      continue;
    }
    for (const Finding& finding : each.faults().findings)
      ADD_FAILURE() << each.row().name << ": " << finding.message;
  }
}

}  // namespace
}  // namespace ptolab::validation
