#include <gtest/gtest.h>

#include <random>

#include "experiments/survey/mutation.h"
#include "tests/fuzz/generator.h"
#include "tests/kernels.h"

namespace ptolab::testing {
namespace {

Mutations mutations_of(const KernelSource& source, const CompileOptions& options) {
  return mutate(compile(source.kernel, source.chip, options), source.chip,
                {.arguments = Arguments(source.kernel.parameters.size())});
}

TEST(Mutation, EveryFlagOfTheExamplesIsNeeded) {
  for (const char* name : {"add", "softmax", "rmsnorm"}) {
    for (const bool automatic : {false, true}) {
      const Mutations mutations = mutations_of(load_kernel(example_path(name)), {.automatic = automatic});
      EXPECT_GT(mutations.tried, 3);
      for (const Survivor& survivor : mutations.survivors)
        ADD_FAILURE() << name << ":" << survivor.where.line << ": " << survivor.what;
    }
  }
}

TEST(Mutation, FindsTheFlagsThatPairwiseWastes) {
  const KernelSource source = source_of("tile a\ntile b\ntile d\nload a in 0\ntexp b a\ntsqrt d a");
  EXPECT_EQ(mutations_of(source, {SyncMode::Pairwise}).survivors.size(), 1U);
  EXPECT_EQ(mutations_of(source, {SyncMode::Minimal}).survivors.size(), 0U);
}

// Generated kernels are full of branches that their conditions rule out and of windows that never meet, so
// some flags are there for cases that no argument reaches.
TEST(Mutation, TheCheckerCatchesMostDeletionsInGeneratedKernels) {
  std::mt19937 random(1);
  int tried = 0;
  int survived = 0;
  for (int kernel = 0; kernel < 30; ++kernel) {
    std::vector<uint16_t> choices(60);
    for (uint16_t& choice : choices) choice = static_cast<uint16_t>(random());
    const Mutations mutations = mutations_of(source_of(generate_body(choices)), {SyncMode::Minimal});
    tried += mutations.tried;
    survived += static_cast<int>(mutations.survivors.size());
  }
  fmt::print("the checker caught {} of {} deletions\n", tried - survived, tried);
  EXPECT_GT(tried, 200);
  EXPECT_LT(survived, tried / 4);
}

}  // namespace
}  // namespace ptolab::testing
