#include <benchmark/benchmark.h>

#include <cstdlib>

#include "experiments/replay/replay.h"
#include "support/arithmetic.h"
#include "support/memory_files.h"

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
  MemoryFiles files;
  files.contents["/synthetic/deps.json"] = synthetic_deps(state.range(0));
  for (auto _ : state) benchmark::DoNotOptimize(replay({.deps = "/synthetic/deps.json"}).run.last_end);
  state.counters["s_per_task"] = {
      static_cast<double>(state.range(0)),
      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}
BENCHMARK(ReplaySynthetic)->Arg(10'000)->Arg(100'000)->Arg(1'000'000)->Unit(benchmark::kMillisecond);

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
