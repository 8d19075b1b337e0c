#include "experiments/calibrate/calibrate.h"

#include <gmock/gmock.h>

#include <cstdio>

#include "models/chip/chip_file.h"
#include "support/error.h"
#include "support/files.h"

namespace ptolab::validation {
namespace {

/// Ten stores, each waited for, on a chip at 1 GHz whose port moves 40 bytes a cycle with a latency of 500.
Measurement stores(int kib, Role role = Role::Fit, double distortion = 1) {
  return {.name = fmt::format("{} KiB", kib),
          .role = role,
          .kernel = "transfer",
          .settings = fmt::format("route=ub_to_gm kib={} count=10 barriers=1 bare=1", kib),
          .includes_launch = false,
          .measured = {distortion * 10 * (500 + kib * 1024 / 40.0) / 1000}};
}

Calibration fit(const Chip& chip, const std::vector<Measurement>& rows, const CalibrationOptions& options) {
  return calibrate(chip, cases_to_fit(chip, rows), options);
}

TEST(Calibrate, RecoversALatencyAndARateAndHoldsOutScoredRows) {
  const Calibration result =
      fit(load_chip("910b2", {"clock_mhz=1000"}),
          {stores(2), stores(8), stores(32), stores(128), stores(64, Role::Score, 5)},
          {.keys = {"dma.ub_to_gm.latency", "dma.ub_to_gm.bytes_per_cycle", "cube.f32_cycles"}});
  EXPECT_EQ(result.residuals.size(), 4);
  EXPECT_EQ(result.held_out.size(), 1);
  EXPECT_EQ(result.changes[2].verdict, Verdict::Unused);

  const std::string path = ::testing::TempDir() + "ptolab_fitted.toml";
  write_file(path, to_chip_file(result));
  const Chip fitted = load_chip(path);
  std::remove(path.c_str());
  EXPECT_NEAR(fitted.dma.routes[Route::UbToGm].latency, 500, 5);
  EXPECT_NEAR(fitted.dma.routes[Route::UbToGm].bytes_per_cycle, 40, 0.4);
  EXPECT_EQ(fitted.provenance.at("dma.ub_to_gm.latency").basis, Basis::Fitted);
  EXPECT_EQ(fitted.provenance.at("cube.f32_cycles").basis, Basis::Documented);
}

TEST(Calibrate, RefusesWhatCannotBeFitted) {
  const Chip chip = load_chip("910b2");
  EXPECT_THROW(fit(chip, {stores(2)}, {.keys = {"cube_cores"}}), InputError);
  EXPECT_THROW(fit(chip, {stores(2)}, {.keys = {"dma.speed"}}), InputError);
  EXPECT_THROW(fit(chip, {stores(2, Role::Score)}, {}), InputError);
}

}  // namespace
}  // namespace ptolab::validation
