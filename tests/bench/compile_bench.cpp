// Compile time against the length of a kernel. Linear growth shows as a constant rate of ops.
#include <benchmark/benchmark.h>

#include "compiler/passes/compile.h"
#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "models/chip/chip_file.h"

namespace ptolab {
namespace {

constexpr int kOpsPerStep = 6;

/// A softmax-like step, unrolled as PyPTO would: fresh tiles at the same few addresses.
std::string unrolled_kernel(int64_t steps) {
  std::string text = R"(
    !t = !pto.tile_buf<vec, 8x256xf32> !c = !pto.tile_buf<vec, 8x1xf32, blayout=col_major>
    !v = !pto.tensor_view<?x?xf32> !w = !pto.partition_tensor_view<8x256xf32>
    func.func @unrolled(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %rows: index) {
    %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %c8 = arith.constant 8 : index
    %cols = arith.constant 256 : index %at0 = arith.constant 0 : i64 %at1 = arith.constant 8192 : i64
    %at2 = arith.constant 16384 : i64
    %xs = pto.make_tensor_view %x, shape = [%rows, %cols], strides = [%cols, %c1] : !v
    %ys = pto.make_tensor_view %y, shape = [%rows, %cols], strides = [%cols, %c1] : !v)";
  for (int64_t step = 0; step < steps; ++step)
    text += fmt::format(R"(
      %row{0} = arith.constant {1} : index
      %from{0} = pto.partition_view %xs, offsets = [%row{0}, %c0], sizes = [%c8, %cols] : !v -> !w
      %to{0} = pto.partition_view %ys, offsets = [%row{0}, %c0], sizes = [%c8, %cols] : !v -> !w
      %a{0} = pto.alloc_tile addr = %at0 : !t  %b{0} = pto.alloc_tile addr = %at0 : !t
      %s{0} = pto.alloc_tile addr = %at1 : !t  %m{0} = pto.alloc_tile addr = %at2 : !c
      pto.tload ins(%from{0} : !w) outs(%a{0} : !t)
      pto.trowmax ins(%a{0}, %s{0} : !t, !t) outs(%m{0} : !c)
      pto.trowexpandsub ins(%a{0}, %m{0} : !t, !c) outs(%b{0} : !t)
      pto.texp ins(%b{0} : !t) outs(%b{0} : !t)
      pto.tmul ins(%b{0}, %b{0} : !t, !t) outs(%b{0} : !t)
      pto.tstore ins(%b{0} : !t) outs(%to{0} : !w))",
                        step, 8 * step);
  return text + " return }";
}

void compile_unrolled(benchmark::State& state) {
  const std::string text = unrolled_kernel(state.range(0));
  const Chip chip = load_chip("910b2");
  const CompileOptions options{.automatic = state.range(1) != 0};
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(print_module(
        to_module(compile(extract_kernel(parse_module(text), chip.arch), chip, options).kernel)));
  state.counters["tile_ops_per_second"] = benchmark::Counter(
      static_cast<double>(state.range(0) * kOpsPerStep), benchmark::Counter::kIsIterationInvariantRate);
}
BENCHMARK(compile_unrolled)
    ->ArgsProduct({{100, 1000, 10000}, {0, 1}})
    ->ArgNames({"steps", "auto"})
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace ptolab
