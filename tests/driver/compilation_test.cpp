// This program links ptolab_compiler alone: compiling needs no simulator and no device.
#include <gmock/gmock.h>

#include "compiler/driver/graph_compilation.h"
#include "compiler/emit/cpp.h"

namespace ptolab {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string example(const std::string& name) {
  return PTOLAB_SOURCE_DIR "/experiments/graphs/" + name + ".onnxtxt";
}

std::unique_ptr<Compilation> sum_of(const GraphSource& source, int64_t n) {
  return compilation_of(source, GraphCall{.sizes = {{"n", n}}});
}

TEST(Compilation, TakesAGraphToTasksAndSource) {
  const GraphSource source(std::string(PTOLAB_SOURCE_DIR "/tests/cli/kernels/three_kernels.onnxtxt"),
                           {.dimensions = {{"heads", 2}, {"tokens", 64}}});
  const std::unique_ptr<Compilation> compilation = compilation_of(source);
  const auto fusing = [](const char* operators) { return Field(&KernelKnobs::name, operators); };
  EXPECT_THAT(compilation->knobs(),
              ElementsAre(fusing("MatMul"), fusing("Mul+LogSoftmax"), fusing("MatMul")));

  const Build build = compilation->build({.settings = {{"split_k", "1"}}});
  const auto after = [](const auto& tasks) { return Field(&Task::after, tasks); };
  EXPECT_THAT(build.graph.tasks, ElementsAre(after(IsEmpty()), after(ElementsAre(0)), after(ElementsAre(1))));
  EXPECT_EQ(build.records.size(), kStageNames.size());
  EXPECT_THAT(emit_cpp(build.graph, source.chip(), {}),
              AllOf(HasSubstr("TMATMUL"), HasSubstr("TEXP"), HasSubstr("TASSIGN")));
}

TEST(Compilation, IsForItsOwnSizesWhateverOthersTheSourceHas) {
  const GraphSource source(example("add"), {});
  const std::unique_ptr<Compilation> small = sum_of(source, 64);
  const Build before = small->build({});
  EXPECT_EQ(before.graph.tasks[0].blocks, 1);
  EXPECT_GT(sum_of(source, 1 << 24)->build({}).graph.tasks[0].blocks, 8);
  EXPECT_EQ(small->build({}).hash, before.hash);
}

TEST(Compilation, EstimatesAScheduleUnlessItDoesNotFit) {
  constexpr int64_t kElements = 1 << 24;
  const GraphSource source(example("add"), {});
  const std::unique_ptr<Compilation> compilation = sum_of(source, kElements);
  KnobSettings schedule;
  for (const auto& [knob, value] : compilation->build({}).settings)
    schedule[knob.substr(knob.find('.') + 1)] = value;
  // Two f16 tensors come from HBM.
  const double reading_us = 4.0 * kElements / (source.chip().memory.hbm_gb_s * 1e3);
  EXPECT_NEAR(compilation->estimate_us(0, schedule).value(), 1.25 * reading_us, 0.25 * reading_us);
  schedule["cols"] = "65535";
  EXPECT_EQ(compilation->estimate_us(0, schedule), std::nullopt);
}

}  // namespace
}  // namespace ptolab
