#include "experiments/advice/bench.h"

#include "hw/simulated/simulator.h"
#include "hw/workload/workload.h"
#include "support/interrupt.h"

namespace ptolab::advice {
namespace {

constexpr int64_t kWorkPerInstruction = 150, kWorkPerCompiledOp = 400, kWorkPerRun = 10'000;
/// A budget is about a second, but no less than so many runs of the kernel.
constexpr int64_t kLeastBudget = 100'000'000, kLeastRuns = 20;
/// A layer has many kernels, and few edits gain more than its noise.
constexpr double kShareInLayer = 0.25;

}  // namespace

Words Variant::options() const {
  Words words;
  for (const Change& change : changes)
    words.insert(words.end(), change.options.begin(), change.options.end());
  return words;
}

bool Variant::has(Topic topic) const { return std::ranges::count(changes, topic, &Change::topic) > 0; }

bool Variant::has_edit() const {
  return std::ranges::any_of(changes, [](const Change& change) { return change.edit != nullptr; });
}

Bench::Bench(Subject given) : subject_(std::move(given)) {
  original_ = build_or_throw({});
  const RunResult result = run(original_, false);
  if (!result.timing) fail("@{} has no time with these arguments", subject_.source.kernel.name);
  original_.time_us = result.timing->time_us;
  ExecuteOptions options = execute_options(original_);
  options.check = false;
  const Executable executable(original_.task().compiled.kernel, chip());
  run_work_ = work_of(execute(executable, subject_.request.arguments, options).record);
}

int64_t Bench::work_of(const RunRecord& record) {
  return kWorkPerRun + record.steps + record.value_steps + kWorkPerInstruction * record.tile_instructions;
}

void Bench::allow(double share) {
  if (subject_.is_in_layer) share *= kShareInLayer;
  allowed_ =
      static_cast<double>(spent_) + share * subject_.loading.work_factor *
                                        static_cast<double>(std::max(kLeastBudget, kLeastRuns * run_work_));
}

ExecuteOptions Bench::execute_options(const Variant& variant) const {
  return {.blocks = variant.task().blocks,
          .ideal = variant.task().compiled.choices.sync == SyncMode::Ideal,
          .limits = subject_.request.limits};
}

Variant Bench::build_or_throw(std::vector<Change> changes) {
  check_interrupt();
  Variant variant{std::move(changes)};
  KernelSource source = subject_.source;
  for (const Program& program : source.kernel.programs)
    walk(program.function.body, [&](const Op&) { spent_ += kWorkPerCompiledOp; });
  for (const Change& change : variant.changes)
    if (change.edit && !change.edit(source.kernel)) fail_at(change.where, "the edit cannot be made");
  const auto workload = make_workload(std::move(source), subject_.loading);
  variant.build =
      workload->compilation(subject_.request.arguments)->build(subject_.options_with(variant.options()));
  require_valid_addresses(variant.build.graph, chip());
  return variant;
}

std::optional<Variant> Bench::build(std::vector<Change> changes) try {
  return build_or_throw(std::move(changes));
} catch (const InputError&) {
  return std::nullopt;
}

RunResult Bench::run(const Variant& variant, bool explain) const {
  RunRequest request = subject_.request;
  request.blocks = variant.task().blocks;
  request.check = false;
  request.timing.explain = explain;
  return Simulator().run_graph(variant.build.graph, chip(), std::move(request));
}

bool Bench::time(Variant& variant) try {
  charge_run();
  const RunResult result = run(variant, false);
  if (result.timing) variant.time_us = result.timing->time_us;
  return result.timing.has_value();
} catch (const InputError&) {
  return false;
}

Timing Bench::explained(const Variant& variant) const { return run(variant, true).timing.value(); }

}  // namespace ptolab::advice
