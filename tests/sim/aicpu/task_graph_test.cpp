#include <gmock/gmock.h>

#include <cstring>

#include "experiments/ci/check_files.h"
#include "models/chip/chip_file.h"
#include "sim/aicpu/run.h"
#include "tests/kernels.h"

namespace ptolab::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

/// Tasks over the parameters of the tests' kernels: %in, %out, %spare, %n and %m.
class Graph {
 public:
  Graph& task(const std::string& body, std::vector<int> after = {}) {
    source_ = source_of(body);
    TaskGraph one = single_task_graph(compile(source_.kernel, source_.chip), 1, "task.pto", source_.text);
    graph_.parameters = one.parameters;
    one.tasks[0].after = std::move(after);
    graph_.tasks.push_back(std::move(one.tasks[0]));
    return *this;
  }
  /// Doubles eight rows.
  Graph& doubling(const std::string& from, const std::string& to, std::vector<int> after = {}) {
    return task("tile a\nload a " + from + "\ntadd a a a\nstore a " + to, std::move(after));
  }

  RunResult run(const std::function<void(RunRequest&)>& change = {}) const {
    RunRequest request = request_with(source_);
    if (change) change(request);
    return Simulator().run_graph(graph_, source_.chip, request);
  }

  size_t findings_of_check() const {
    size_t count = 0;
    for (const Exploration& task : check_graph(graph_, source_.chip, request_with(source_)))
      count += task.findings.size();
    return count;
  }

 private:
  KernelSource source_;
  TaskGraph graph_;
};

float first_of(const Tensor& tensor) {
  float value = 0;
  std::memcpy(&value, tensor.bytes.data(), sizeof value);
  return value;
}

TEST(TaskGraph, ValuesFlowAlongEdgesAndAConsumerFindsItsInputInL2) {
  const RunResult result = Graph().doubling("in 0", "spare 0").doubling("spare 0", "out 0", {0}).run();
  ASSERT_TRUE(result.timing);
  EXPECT_NE(first_of(result.outputs[0]), 0);
  EXPECT_EQ(first_of(result.outputs[0]), 2 * first_of(result.outputs[1]));
  EXPECT_EQ(result.timing->traffic.l2_hit_rate(), 0.5);
  const std::vector<CoreDispatch>& dispatches = result.graph_run->dispatches;
  EXPECT_GT(dispatches[1].start, dispatches[0].seen);
  const LaunchParameters launch = load_chip("910b2").launch;
  EXPECT_DOUBLE_EQ(result.timing->time_us,
                   launch.fixed_us + launch.block_us + dispatches[1].end - dispatches[0].start);
}

TEST(TaskGraph, EveryKindOfMissingDependenceIsARaceUnderEveryModel) {
  const std::vector<std::pair<Graph, std::string>> graphs{
      {Graph().doubling("in 0", "spare 0").doubling("spare 4", "out 0"), "byte 1024 of %spare"},
      {Graph().doubling("spare 0", "out 0").doubling("in 0", "spare 0"), "byte 0 of %spare"},
      {Graph().doubling("in 0", "out 0").doubling("in 8", "out 0"), "byte 0 of %out"}};
  for (const auto& [graph, place] : graphs) {
    for (const char* model : {"detailed", "roofline"}) {
      const RunResult result = graph.run([&](RunRequest& request) { request.timing.model = model; });
      ASSERT_EQ(result.findings.size(), 1U) << place;
      EXPECT_EQ(result.findings[0].kind, FaultKind::Race);
      EXPECT_THAT(result.findings[0].message, AllOf(HasSubstr(place), HasSubstr("from task 0 to task 1")));
      EXPECT_FALSE(result.timing);
      EXPECT_TRUE(result.outputs.empty());
    }
    EXPECT_EQ(graph.findings_of_check(), 1U);
    EXPECT_TRUE(graph.run([](RunRequest& request) { request.check = false; }).timing);
  }
}

TEST(TaskGraph, AMissingDependenceIsFoundEvenIfTimingHidesIt) {
  Graph graph;
  graph.doubling("in 0", "spare 0").doubling("in 0", "out 8").doubling("in 0", "out 16", {1});
  EXPECT_EQ(Graph(graph).doubling("spare 0", "out 0", {2}).run().findings.size(), 1U);
  EXPECT_TRUE(Graph(graph).doubling("spare 0", "out 0", {0, 2}).run().timing);
}

TEST(TaskGraph, DisjointBytesAtomicAddsAndChainsOfEdgesAreNoRace) {
  const std::string adding = "tile a\nload a in 0\natomic a out 0";
  EXPECT_TRUE(Graph().doubling("in 0", "out 0").doubling("in 0", "out 8").run().timing);
  EXPECT_TRUE(Graph().task(adding).task(adding).run().timing);
  EXPECT_TRUE(Graph()
                  .doubling("in 0", "spare 0")
                  .doubling("in 0", "out 8", {0})
                  .doubling("spare 0", "out 0", {1})
                  .run()
                  .timing);
}

TEST(TaskGraph, TimingFollowsDataThatAnEarlierTaskComputes) {
  const Graph graph =
      Graph()
          .task("%v = arith.constant 5.0 : f32\npto.store_scalar %v, %spare[%c0] : !pto.ptr<f32>, f32")
          .task(
              "tile a\n%v = pto.load_scalar %spare[%c0] : !pto.ptr<f32> -> f32\n"
              "%k = arith.fptosi %v : f32 to i32\n%trips = arith.index_cast %k : i32 to index\n"
              "for i 0 trips {\nload a in 0\n}",
              {0});
  const RunResult result = graph.run([](RunRequest& request) {
    request.outputs.clear();
    request.check = false;
  });
  ASSERT_TRUE(result.timing);
  EXPECT_EQ(result.timing->traffic.read, 5 * 8 * 64 * 4);
  EXPECT_TRUE(result.outputs.empty());
}

}  // namespace
}  // namespace ptolab::testing
