#include "hw/ascend/ascend_device.h"

#include <cmath>

#include "hw/ascend/bench.h"
#include "hw/ascend/card_lock.h"
#include "hw/ascend/plan_builder.h"
#include "hw/device/built_code.h"

namespace ptolab {
namespace {

class AscendDevice final : public Device {
 public:
  explicit AscendDevice(int id) : cann_(find_cann()), id_(id) {}

  RunResult run(const Compiled& compiled, const Chip& chip, const RunRequest& request) override {
    return run_tasks(single_task_graph(compiled, request.blocks), chip, request);
  }

 protected:
  RunResult run_tasks(const TaskGraph& graph, const Chip& chip, const RunRequest& request) override {
    if (!request.timing.trace_path.empty()) fail("--trace needs the simulator; on a card, use msprof");
    PlanBuilder builder(chip, request);
    RunResult result = builder.add(graph, request.measure.vendor_auto);
    // A kernel that is faulty or does no work has no time, and is not launched.
    if (!result.timing) return result;
    std::vector<int> outputs;
    for (const int parameter : request.outputs) outputs.push_back(builder.buffer_of(parameter));
    const LaunchPlan plan = builder.finish();
    for (const PlanLaunch& launch : plan.variants[0].launches)
      build_kernel_library(cann_, plan.arch, launch.code);

    const CardLock lock(id_);
    Card card(cann_, id_);
    Bench bench(cann_, card, plan);
    result.source = card.facts().source;
    result.graph_run.reset();
    result.task_spans.clear();
    result.stream.clear();
    result.built = code_to_build(graph.tasks[0].compiled, request.measure.vendor_auto);
    result.card = {.card = card.facts().soc, .simulated_us = result.timing.value().time_us};
    try {
      bench.verify(0);
      for (size_t i = 0; i < outputs.size(); ++i)
        result.outputs[i].bytes =
            card.read(bench.addresses()[outputs[i]], std::ssize(result.outputs[i].bytes));
      std::vector<double> times_us;
      for (int i = 0; i < plan.options.repeats; ++i) times_us.push_back(bench.sample(0));
      result.card->spread = spread_of(std::move(times_us));
    } catch (const KernelFault& fault) {
      result.findings.push_back({fault.kind, fmt::format("on card {}: {}", id_, fault.what())});
      result.timing.reset();
      result.outputs.clear();
      return result;
    }
    // Nothing else of the simulator's timing may pass for the card's.
    const double time_us = result.card->spread.median_us;
    result.timing = Timing{.time_us = time_us,
                           .cycles = std::llround(time_us * chip.clock_mhz),
                           .clock_mhz = chip.clock_mhz,
                           .scheduled = false};
    return result;
  }

 private:
  Cann cann_;
  int id_;
};

}  // namespace

std::unique_ptr<Device> open_ascend(int card) { return std::make_unique<AscendDevice>(card); }

}  // namespace ptolab
