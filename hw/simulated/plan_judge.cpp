#include "hw/simulated/plan_judge.h"

#include <cmath>
#include <set>

#include "compiler/cpp/cpp_files.h"
#include "compiler/driver/tiled_compilation.h"
#include "compiler/ir/loops.h"
#include "compiler/passes/loop_plan.h"
#include "hw/device/guesses.h"
#include "hw/simulated/sampled_launch.h"
#include "hw/simulated/simulator.h"
#include "sim/run/kernel_launch.h"

namespace ptolab {
namespace {

// What keeps judging cheap, however large the run and the kernel are.
constexpr int64_t kMostInstructions = 16'000;
constexpr int kMostBlocks = 96;
constexpr int64_t kMostSteps = 5'000'000;
constexpr int64_t kMostOpsToVary = 5'000;
constexpr int kMostLeadWithinCore = 2;
constexpr int kMostLeadAcrossCores = 4;

/// A plan must gain this much on those before it; more if the run that it is timed on is not the user's.
constexpr double kLeastGain = 1.003;
constexpr double kLeastGainOnSample = 1.02;
/// With made-up trip counts, a shorter run shows a loop's start and not its pace.
constexpr int64_t kLeastTellingInstructions = 256;

struct Plan {
  CompileOptions options;
  JudgedPlan report;
  std::optional<Compiled> compiled;
  double work_us = 0;  ///< Without the launch.
};

int64_t count_ops(const Kernel& kernel) {
  int64_t ops = 0;
  for (const Program& program : kernel.programs) walk(program.function.body, [&](const Op&) { ++ops; });
  return ops;
}

bool has_loop(const Kernel& kernel) {
  return any_op(kernel, [](const Op& op) { return op.code() == OpCode::For; });
}

/// In the order of preference. The first is what `options` give by themselves.
std::vector<Plan> plans_for(const Kernel& kernel, const CompileOptions& options) {
  std::vector<Plan> plans;
  const auto add = [&](const CompileOptions& each) -> Plan& {
    const Choices choices = resolve_choices(kernel, each);
    const auto same = std::ranges::find(plans, choices, [](const Plan& plan) { return plan.report.choices; });
    return same != plans.end() ? *same : plans.emplace_back(Plan{each, {choices}});
  };
  const Choices usual = add(options).report.choices;
  std::vector<std::optional<int>> depths{options.buffers};
  if (!options.buffers && usual.buffers == kAutoBuffers && has_loop(kernel))
    depths.insert(depths.end(), {1, 2, 4});
  if (count_ops(kernel) > kMostOpsToVary) depths.clear();
  for (const bool reorder : {false, true}) {
    if (options.reorder == !reorder || (reorder && usual.sync == SyncMode::Keep)) continue;
    for (const std::optional<int> buffers : depths)
      add({options.sync, options.memory, buffers, true, options.event_ids, reorder, options.lead});
  }
  const bool keeps_ids = !options.event_ids || !is_synchronised(kernel);
  if (!options.sync && !options.memory && !options.buffers && !options.reorder.value_or(false) && keeps_ids)
    add({.event_ids = options.event_ids}).report.as_written = true;
  return plans;
}

/// For each loop that the plan pipelines: its line, its stages and its lead.
using Pipelined = std::vector<std::array<int, 3>>;

Pipelined pipelining_of(const Compiled& compiled) {
  Pipelined loops;
  if (compiled.loops == nullptr) return loops;
  for (const LoopPlan& loop : compiled.loops->list)
    for (const LoopPlan::Side& side : loop.sides)
      if (side.stages > 1) loops.push_back({side.where.line, side.stages, loop.lead});
  return loops;
}

class Judge {
 public:
  Judge(const KernelSource& source, PlanTrial trial)
      : source_(source), chip_(source.chip), trial_(std::move(trial)) {
    trial_.arguments.resize(source.kernel.parameters.size());
    trial_.limits.steps = std::min(trial_.limits.steps, kMostSteps);
  }

  Judgement run(const CompileOptions& options) {
    std::vector<Plan> plans = plans_for(source_.kernel, options);
    if (plans.size() == 1) return {options};
    std::string obstacle;
    bool is_prepared = false;
    for (Plan& plan : plans) {
      try {
        plan.compiled = compile(source_.kernel, chip_, plan.options, trial_.work_factor);
        if (plan.report.choices.memory == MemoryMode::Keep)
          require_valid_addresses(plan.compiled->kernel, chip_);
        if (!std::exchange(is_prepared, true))
          obstacle = prepare(plan);
        else
          time(plan);
      } catch (const InputError& error) {
        plan.report.rejected_because = reason_of(error);
      }
      if (!obstacle.empty()) return {plan.options.automatic ? plan.options : options, {}, obstacle};
    }
    if (options.lead == kAutoLead) try_other_leads(plans);
    Plan* best = fastest(plans);
    if (best != nullptr && !best->options.automatic) {
      best->report.rejected_because = fault_as_written(*best, plans);
      best = fastest(plans);
    }
    if (best == nullptr) return {options};
    best->report.taken = true;
    Judgement judgement{best->options, {}, description()};
    for (const Plan& plan : plans) judgement.plans.push_back(plan.report);
    return judgement;
  }

 private:
  static std::optional<size_t> fastest_that_reorders(const std::vector<Plan>& plans) {
    std::optional<size_t> best;
    for (size_t i = 0; i < plans.size(); ++i)
      if (plans[i].report.choices.reorder && plans[i].report.time_us &&
          (!best || plans[i].work_us < plans[*best].work_us))
        best = i;
    return best;
  }

  /// Varies the lead of the fastest plan that reorders; and if that gains, its buffers once more.
  void try_other_leads(std::vector<Plan>& plans) {
    const std::optional<size_t> base = fastest_that_reorders(plans);
    if (!base || !has_loop(source_.kernel)) return;
    const size_t first_round = plans.size();
    CompileOptions options = plans[*base].options;
    std::set seen{pipelining_of(*plans[*base].compiled)};
    const int most = source_.kernel.programs.size() > 1 ? kMostLeadAcrossCores : kMostLeadWithinCore;
    for (options.lead = seen.begin()->empty() ? 1 : 0; options.lead <= most; ++options.lead)
      add_if_new(options, seen, plans);
    const int lead = plans[fastest_that_reorders(plans).value_or(*base)].options.lead;
    for (size_t i = 0; lead != kAutoLead && i < first_round; ++i) {
      if (i == *base || !plans[i].report.choices.reorder || !plans[i].report.time_us) continue;
      options = plans[i].options;
      options.lead = lead;
      seen = {pipelining_of(*plans[i].compiled)};
      add_if_new(options, seen, plans);
    }
  }

  /// A lead that changes nothing makes no plan.
  void add_if_new(const CompileOptions& options, std::set<Pipelined>& seen, std::vector<Plan>& plans) {
    Plan plan{options, {resolve_choices(source_.kernel, options)}};
    try {
      plan.compiled = compile(source_.kernel, chip_, options, trial_.work_factor);
      if (!seen.insert(pipelining_of(*plan.compiled)).second) return;
      time(plan);
    } catch (const InputError& error) {
      plan.report.rejected_because = reason_of(error);
    }
    plans.push_back(std::move(plan));
  }

  /// Settles the arguments and the sample by timing a first plan. Returns why that cannot be done, if so.
  std::string prepare(Plan& plan) try {
    if (trial_.blocks < 1 || trial_.blocks > trial_.limits.blocks)
      return "the number of blocks is out of range";
    blocks_ = std::min(trial_.blocks, kMostBlocks);
    if (!try_to_time(plan) && std::ranges::any_of(trial_.arguments, &Argument::is_guess) && !is_stuck_) {
      trial_.arguments = seeded_arguments(source_.kernel, chip_, request(), 1);
      is_made_up_ = true;
      try_to_time(plan);
    }
    // Cores that wait for each other get stuck when one is cut off. One block then stands for all.
    if (is_stuck_ && sample_.is_partial && std::exchange(blocks_, 1) > 1) try_to_time(plan);
    if (!plan.report.time_us) return plan.report.rejected_because;
    if (is_made_up_ && has_open_loop_ && sample_.instructions < kLeastTellingInstructions * blocks_)
      return "arguments decide how long its loops run; give them with --arg";
    is_partial_ = sample_.is_partial;
    return "";
  } catch (const InputError& error) {
    return reason_of(error);
  }

  RunRequest request() const {
    return {.arguments = trial_.arguments, .blocks = trial_.blocks, .limits = trial_.limits};
  }

  bool try_to_time(Plan& plan) {
    plan.report.rejected_because.clear();
    time(plan);
    return plan.report.time_us.has_value();
  }

  void time(Plan& plan) {
    const Executable executable(plan.compiled->kernel, chip_);
    const ExecuteOptions options{.blocks = trial_.blocks,
                                 .check = false,
                                 .ideal = plan.report.choices.sync == SyncMode::Ideal,
                                 .limits = trial_.limits};
    sample_ = {blocks_, kMostInstructions, blocks_ < trial_.blocks};
    RunRecord record;
    TimingOptions conditions{.l2 = usual_l2(trial_.launch), .launch = trial_.launch};
    double last_cycle = 0;
    if (blocks_ == 1 && source_.kernel.programs.size() > 1)
      conditions.on_work = [&](const WorkSpan& span) { last_cycle = std::max(last_cycle, span.done); };
    Timing timing = simulate(
        chip_,
        [&] {
          return std::make_unique<SampledLaunch>(
              launch_kernel(executable, trial_.arguments, options, &record), sample_);
        },
        conditions);
    // Whichever core is cut off first has done the same work in all plans, and the other soon waits for it.
    const bool ends_at_cut = !timing.deadlock.empty() && sample_.was_cut && last_cycle > 0;
    if (ends_at_cut) timing.time_us = timing.microseconds(last_cycle);
    is_stuck_ = !timing.deadlock.empty() && !ends_at_cut;
    has_open_loop_ = std::ranges::any_of(executable.ops, [&](const DecodedOp& decoded) {
      return is_loop(decoded.op()) && (record.outcomes[decoded.index] & kOpenOutcome) != 0;
    });
    std::string& reason = plan.report.rejected_because;
    if (!guesses_in_time(record, executable.kernel, trial_.arguments).empty()) {
      reason = "its time depends on arguments that are not given";
      is_stuck_ = false;
    } else if (is_stuck_) {
      reason = "it deadlocks";
    } else if (!did_work(executable, record)) {
      reason = "it does no work with these arguments";
    } else {
      plan.report.time_us = timing.time_us;
      plan.work_us = timing.time_us - timing.launch_us;
    }
  }

  /// The first of those that are as fast as any.
  Plan* fastest(std::vector<Plan>& plans) const {
    const auto cost = [](const Plan& plan) {
      return plan.report.rejected_because.empty() ? plan.work_us : HUGE_VAL;
    };
    const double least = cost(*std::ranges::min_element(plans, {}, cost));
    if (least == HUGE_VAL) return nullptr;
    const double margin = is_partial_ ? kLeastGainOnSample : kLeastGain;
    return &*std::ranges::find_if(plans, [&](const Plan& plan) { return cost(plan) <= least * margin; });
  }

  /// What the checker finds. The file's own flags must hold for other arguments too, as ours would.
  std::vector<Finding> faults_of(const Compiled& compiled, bool for_any_arguments) const {
    std::vector<Finding> faults;
    const auto take = [&](const auto& result) {
      for (const auto* list : {&result.findings, &result.warnings})
        faults.insert(faults.end(), list->begin(), list->end());
    };
    if (!is_partial_) take(Evaluator().run(compiled, chip_, request()));
    RunRequest open = request();
    open.arguments = Arguments(open.arguments.size());
    open.blocks = blocks_;
    if (for_any_arguments || is_partial_) take(check_kernel(compiled, chip_, open));
    return faults;
  }

  /// Empty if the file as written is as sound as our own plan of it.
  std::string fault_as_written(const Plan& written, const std::vector<Plan>& plans) const try {
    const bool own_flags = written.report.choices.sync == SyncMode::Keep;
    const Plan& ours =
        *std::ranges::find_if(plans, [](const Plan& plan) { return plan.compiled.has_value(); });
    std::vector<Finding> faults = faults_of(*written.compiled, own_flags);
    if (!faults.empty() && &ours != &written)
      for (const Finding& shared : faults_of(*ours.compiled, own_flags))
        std::erase_if(faults, [&](const Finding& fault) {
          return fault.kind == shared.kind && fault.where.line == shared.where.line;
        });
    if (!faults.empty()) return fmt::format("{}: {}", kFaultKindNames[faults[0].kind], faults[0].message);
    if (has_assignments(source_.kernel) && &ours != &written && outputs_of(written) != outputs_of(ours))
      return "its pto.tassign makes the values differ";
    return "";
  } catch (const InputError& error) {
    return "it cannot be checked: " + reason_of(error);
  }

  std::vector<std::string> outputs_of(const Plan& plan) const {
    RunRequest seeded = request();
    seeded.check = false;
    seeded.arguments = seeded_arguments(source_.kernel, chip_, seeded, 1);
    const std::vector<bool> written = Executable(plan.compiled->kernel, chip_).written;
    for (int i = 0; i < std::ssize(written); ++i)
      if (written[i]) seeded.outputs.push_back(i);
    std::vector<std::string> outputs;
    for (Tensor& tensor : Evaluator().run(*plan.compiled, chip_, seeded).outputs)
      outputs.push_back(std::move(tensor.bytes));
    return outputs;
  }

  std::string description() const {
    return fmt::format("{} with {} arguments", is_partial_ ? "the start of a run" : "a run",
                       is_made_up_ ? "made-up" : "these");
  }

  const KernelSource& source_;
  const Chip& chip_;
  PlanTrial trial_;
  int blocks_ = 1;
  bool is_made_up_ = false;
  bool is_partial_ = false;
  // Of the last run.
  LaunchSample sample_;
  bool is_stuck_ = false;
  bool has_open_loop_ = false;
};

class JudgedCompilation final : public Compilation {
 public:
  JudgedCompilation(const KernelSource& source, PlanTrial trial)
      : source_(source), plain_(compilation_of(source, trial.work_factor)), trial_(std::move(trial)) {}

  Build build(const BuildOptions& options) override {
    trial_.blocks = options.blocks.value_or(source_.blocks.value_or(1));
    Judgement judgement =
        source_.locating_errors([&] { return judge_plans(source_, options.compile, trial_); });
    BuildOptions chosen = options;
    chosen.compile = judgement.options;
    Build build = plain_->build(chosen);
    build.plans = std::move(judgement.plans);
    build.judged_on = std::move(judgement.judged_on);
    return build;
  }

 private:
  const KernelSource& source_;
  std::unique_ptr<Compilation> plain_;
  PlanTrial trial_;
};

}  // namespace

Judgement judge_plans(const KernelSource& source, const CompileOptions& options, PlanTrial trial) {
  if (!options.automatic || (options.sync && options.memory && options.buffers)) return {options};
  return Judge(source, std::move(trial)).run(options);
}

std::unique_ptr<Compilation> judged_compilation_of(const KernelSource& source, PlanTrial trial) {
  return std::make_unique<JudgedCompilation>(source, std::move(trial));
}

}  // namespace ptolab
