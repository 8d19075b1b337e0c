// A whole run with values: checker, values and timing, from tensors in memory to the result in memory.
#include <benchmark/benchmark.h>

#include "compiler/driver/kernel_source.h"
#include "hw/simulated/simulator.h"
#include "hw/workload/binding.h"
#include "sim/memory/matrix.h"

namespace ptolab {
namespace {

void gemm_with_values(benchmark::State& state) {
  const int64_t size = state.range(0);
  const KernelSource source = load_kernel(PTOLAB_SOURCE_DIR "/experiments/kernels/gemm_manual.pto");
  const Compiled compiled = compile(source.kernel, source.chip);
  std::vector<float> values(size * size);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 251) / 125 - 1;
  const auto input =
      std::make_shared<Tensor>(Tensor{Element::F16, {size, size}, std::string(values.size() * 2, '\0')});
  encode_all(Element::F16, std::span(values), input->bytes.data());

  RunRequest request{.arguments = Arguments(source.kernel.parameters.size()),
                     .blocks = 16,
                     .outputs = {find_parameter(source.kernel, "c")}};
  for (const char* name : {"a", "b"})
    request.arguments[find_parameter(source.kernel, name)] = {.given = true, .tensor = input};
  for (const char* name : {"m", "n", "k"})
    request.arguments[find_parameter(source.kernel, name)] = {.given = true, .scalar = size};
  for ([[maybe_unused]] auto iteration : state)
    if (Simulator().run(compiled, source.chip, request).outputs.empty())
      state.SkipWithError("the run gave no values");
  state.counters["MAC_per_second"] = benchmark::Counter(static_cast<double>(size * size * size),
                                                        benchmark::Counter::kIsIterationInvariantRate);
}
BENCHMARK(gemm_with_values)->Arg(1024)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace ptolab
