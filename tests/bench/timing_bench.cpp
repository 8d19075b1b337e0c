// How fast timing runs are, as `ptolab run` does them: interpreter, model and critical path.
#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <ctime>
#include <deque>
#include <systemc>

#include "compiler/driver/kernel_source.h"
#include "hw/simulated/simulator.h"
#include "hw/workload/binding.h"

namespace ptolab {
namespace {

struct Rate {
  double count = 0;
  double seconds = 0;

  /// Runs `work`, which says how much it did, against the process's CPU clock.
  void add(const auto& work) {
    const std::clock_t start = std::clock();
    count += static_cast<double>(work());
    seconds += static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  }
  double per_second() const { return count / seconds; }
};

/// The example GEMM, `rows` x 6144 x 6144, on the 24 cube cores of a 910C.
class Gemm {
 public:
  explicit Gemm(int64_t rows)
      : request_{.arguments =
                     bind_arguments(source_.kernel, {{fmt::format("m={}", rows), "n=6144", "k=6144"}}, {}),
                 .blocks = 24,
                 .timing = {.explain = true}} {}

  /// Returns the tile instructions executed.
  int64_t run(bool check) {
    request_.check = check;
    const RunResult result = Simulator().run(compiled_, source_.chip, request_);
    if (!result.timing) throw InternalError("the example GEMM is faulty");
    return result.instructions;
  }

 private:
  KernelSource source_ =
      load_kernel(PTOLAB_SOURCE_DIR "/experiments/kernels/gemm_manual.pto", {.chip = "910c"});
  Compiled compiled_ = compile(source_.kernel, source_.chip);
  RunRequest request_;
};

/// A process that only wakes itself again.
class Sleeper : public sc_core::sc_module {
 public:
  SC_HAS_PROCESS(Sleeper);
  Sleeper(const sc_core::sc_module_name& name, uint64_t period, int64_t wake_ups)
      : sc_module(name), period_(sc_core::sc_time::from_value(period)), left_(wake_ups) {
    SC_METHOD(wake);
    sensitive << event_;
  }

 private:
  void wake() {
    if (--left_ > 0) event_.notify(period_);
  }

  sc_core::sc_event event_;
  sc_core::sc_time period_;
  int64_t left_;
};

int64_t bare_wake_ups() {
  constexpr int kProcesses = 64;
  constexpr int64_t kEach = 30000;
  {
    sc_core::sc_simcontext context;
    sc_core::sc_curr_simcontext = sc_core::sc_default_global_context = &context;
    std::deque<Sleeper> sleepers;
    for (int i = 0; i < kProcesses; ++i) sleepers.emplace_back(fmt::format("p{}", i).c_str(), 100 + i, kEach);
    sc_core::sc_start();
  }
  sc_core::sc_curr_simcontext = sc_core::sc_default_global_context = nullptr;
  return kProcesses * kEach;
}

/// The memory figure is the process's peak so far: filter for one benchmark to read it.
void TimingGemm(benchmark::State& state) {
  Gemm gemm(state.range(0));
  Rate rate;
  for (auto _ : state) rate.add([&] { return gemm.run(false); });
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  state.counters["instructions_per_s"] = rate.per_second();
  state.counters["peak_MB"] = static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}
BENCHMARK(TimingGemm)->Arg(6144)->Arg(61440)->Unit(benchmark::kMillisecond)->MinTime(2);

/// The three take turns, so that a change in the machine's speed meets them alike.
void TimingGemmRatios(benchmark::State& state) {
  Gemm gemm(6144);
  Rate unchecked, checked, bare;
  for (auto _ : state) {
    unchecked.add([&] { return gemm.run(false); });
    checked.add([&] { return gemm.run(true); });
    bare.add(bare_wake_ups);
  }
  state.counters["instructions_per_s"] = unchecked.per_second();
  state.counters["wake_ups_per_s"] = bare.per_second();
  state.counters["share_of_bare_loop"] = unchecked.per_second() / bare.per_second();
  state.counters["checked_over_unchecked"] = checked.seconds / unchecked.seconds;
}
BENCHMARK(TimingGemmRatios)->Unit(benchmark::kMillisecond)->Iterations(8);

}  // namespace
}  // namespace ptolab
