#include <benchmark/benchmark.h>

#include <cstdlib>

#include "experiments/replay/replay.h"
#include "support/arithmetic.h"
#include "support/process.h"

namespace ptolab {
namespace {

/// Cube, vector and mixed tasks of 2 to 20 us, each waiting for two of the 200 before it.
std::string synthetic_deps(int64_t count) {
  constexpr std::array kKernels{"0,-1,-1", "0,-1,-1", "0,-1,-1", "-1,1,-1",
                                "-1,1,-1", "-1,1,-1", "-1,1,-1", "2,3,3"};
  std::string tasks, edges;
  for (int64_t task = 0; task < count; ++task) {
    const uint64_t bits = mix_bits(task);
    tasks +=
        fmt::format(R"({}{{"task_id":"{}","scope":"manual","kernel_ids":[{}],"args":[],"duration_us":{}}})",
                    task > 0 ? "," : "", task, kKernels[bits % kKernels.size()], 2 + (bits >> 8) % 19);
    for (const int shift : {20, 40})
      if (const auto back = static_cast<int64_t>(1 + (bits >> shift) % 200); back <= task)
        edges += fmt::format(R"({}{{"pred":"{}","succ":"{}","arg":-1,"source":"explicit"}})",
                             edges.empty() ? "" : ",", task - back, task);
  }
  return fmt::format(R"({{"tasks":[{}],"tensors":[],"edges":[{}]}})", tasks, edges);
}

/// Reading, simulating and analysing. The time for a task should not grow with their number.
void ReplaySynthetic(benchmark::State& state) {
  const ScratchFolder folder;
  folder.write("deps.json", synthetic_deps(state.range(0)));
  for (auto _ : state) benchmark::DoNotOptimize(replay({.deps = folder.path()}).run.last_end);
  state.counters["s_per_task"] = {
      static_cast<double>(state.range(0)),
      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}
BENCHMARK(ReplaySynthetic)->Arg(10'000)->Arg(100'000)->Arg(1'000'000)->Unit(benchmark::kMillisecond);

/// Half of the tasks write blocks of 16 x 64 of one tensor, `across` in a row, and the others each read one.
std::string blocks_of_one_tensor(int64_t count, int64_t across) {
  const int64_t blocks = count / 2;
  std::string tasks;
  for (int64_t task = 0; task < count; ++task) {
    // A reader comes soon after its writer, which is then still in its ring. The blocks come in no order.
    const int64_t block = (task / 2000 * 1000 + task % 1000) * 7919 % blocks;
    tasks += fmt::format(
        R"({}{{"task_id":{},"kernel_ids":[-1,0,-1],"duration_us":2,"args":[{{"type":"{}","tensor_id":1,)"
        R"("dtype":"FLOAT32","shape":[16,64],"strides":[{},1],"start_offset":{}}}]}})",
        task > 0 ? "," : "", task, task % 2000 < 1000 ? "INOUT" : "INPUT", 64 * across,
        64 * (block / across * across * 16 + block % across));
  }
  return fmt::format(R"({{"tasks":[{}]}})", tasks);
}

/// The second argument is the rows of blocks: 1 for strips of columns, 0 for strips of rows.
void ReplayViews(benchmark::State& state) {
  const int64_t count = state.range(0), rows = state.range(1);
  const ScratchFolder folder;
  folder.write("deps.json", blocks_of_one_tensor(count, rows > 0 ? count / 2 / rows : 1));
  for (auto _ : state) benchmark::DoNotOptimize(replay({.deps = folder.path()}).run.last_end);
}
BENCHMARK(ReplayViews)->ArgsProduct({{10'000, 100'000}, {0, 1, 50}})->Unit(benchmark::kMillisecond);

/// The public capture, with simulated kernels if the argument is 1.
void ReplayCapture(benchmark::State& state) {
  const char* folder = std::getenv("PTOLAB_CAPTURE_DIR");
  if (folder == nullptr) return state.SkipWithError("skipped: PTOLAB_CAPTURE_DIR is not set");
  const ReplayOptions options{folder, folder, state.range(0) == 1 ? std::string(folder) + "/ptoas" : ""};
  for (auto _ : state) benchmark::DoNotOptimize(replay(options).run.last_end);
}
BENCHMARK(ReplayCapture)->Arg(0)->Arg(1)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace ptolab
