#include <gmock/gmock.h>

#include "models/registry.h"
#include "support/error.h"
#include "tests/models/works.h"

namespace ptolab::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const std::string kPlugins = PTOLAB_PLUGIN_DIR;

TEST(Plugin, TheExampleBuiltAgainstInstalledHeadersReplacesOnlyTheCube) {
  const Chip chip = paper_chip({"plugin.cube_slowdown=3"});
  const Models models = make_models(kPlugins + "/current/slow_cube.so", chip, 1);
  EXPECT_EQ(models.cube->cost(matmul(128, 64, 256)).busy, 3 * 512);
  EXPECT_EQ(models.vector->cost(add(64)).busy, 64);
}

TEST(Plugin, WhatCannotBeUsedIsRefusedWithTheValidChoices) {
  const Chip chip = paper_chip();
  const auto refused = [&](const std::string& model, const std::string& message) {
    EXPECT_THAT([&] { make_models(model, chip, 1); }, ThrowsMessage<InputError>(HasSubstr(message)));
  };
  refused(kPlugins + "/future/slow_cube.so", "has version 999, and this ptolab takes version");
  refused(kPlugins + "/absent.so", "cannot load the plug-in");
  refused("exact", "detailed, analytic, roofline");
}

}  // namespace
}  // namespace ptolab::testing
