#include "experiments/advice/layer.h"

#include <fmt/format.h>

#include "experiments/advice/advice_report.h"
#include "experiments/replay/kernel_folder.h"
#include "hw/simulated/simulator.h"

namespace ptolab::advice {
namespace {

/// Too little to matter in itself, but enough to change the order in which the scheduler sees tasks end.
constexpr std::array kClockTraces{1e-4, -1e-4, 2e-4, -2e-4, 3e-4, -3e-4};
constexpr double kLeastNoise = 0.002;
constexpr double kMostTries = 60;
constexpr size_t kMostPerKernel = 3;
constexpr uint64_t kLayerSeed = 1;

using KernelKey = std::pair<std::string, std::string>;
KernelKey key_of(const KernelSource& source) { return {source.path, source.kernel.name}; }

struct LayerChange {
  LayerAdvice::Row row;
  std::map<KernelKey, Compiled> kernels;  ///< In place of the folder's.
  double promise_us = 0;                  ///< A guess, for the order of trying.
  std::vector<double> times_us;           ///< As it is, and then under each trace.
};

std::string described(const Change& change) {
  const std::string text = whole_message(change);
  return change.options.empty()
             ? text
             : fmt::format("{} (compile it with {})", text, fmt::join(change.options, " "));
}

class LayerAdvisor {
 public:
  explicit LayerAdvisor(const LayerSubject& subject) : subject_(subject) {}

  LayerAdvice advise() {
    find_kernels();
    as_written_.times_us = {result_.time_us = original_.run.timing.time_us};
    if (!time_under_traces(as_written_)) fail("the layer has no time if the clock's rate differs by a trace");
    const auto [least, most] = std::ranges::minmax(as_written_.times_us);
    result_.noise_us = std::max(most - least, kLeastNoise * result_.time_us);

    std::vector<LayerChange> changes = candidates(), gaining;
    std::ranges::stable_sort(changes, std::greater(), &LayerChange::promise_us);
    for (LayerChange& change : changes) {
      if (result_.tried >= kMostTries * subject_.loading.work_factor) {
        ++result_.untried;
        continue;
      }
      ++result_.tried;
      const bool gains = gains_over(change, as_written_);
      if (change.times_us.empty()) continue;
      change.row.advice.time_us = change.times_us[0];
      if (!gains && change.row.alone_gain.value_or(0) > 0) result_.no_gain.push_back(change.row);
      if (gains && is_safe(change)) gaining.push_back(std::move(change));
    }
    std::ranges::stable_sort(gaining, {}, [](const LayerChange& change) { return change.times_us[0]; });
    conclude(combine(gaining));
    for (LayerChange& change : gaining) result_.rows.push_back(std::move(change.row));
    return std::move(result_);
  }

 private:
  struct LayerKernel {
    Subject subject;  ///< With the arguments of its first task.
    int task = 0;
    std::unique_ptr<Advisor> advisor;  ///< Null if it has no time by itself.
  };

  void find_kernels() {
    ReplayOptions options = subject_.replay;
    std::set<uint64_t> written;
    options.on_task = [&](const RuntimeGraph& graph, int task, const FolderKernel& loaded,
                          const Arguments& arguments) {
      if (kernels_.empty())
        for (const RuntimeTask& each : graph.tasks)
          for (const TaskArgument& view : each.arguments)
            if (view.tag != ArgumentTag::Input && view.tensor >= 0)
              written.insert(graph.tensors[view.tensor].address);
      const auto [entry, fresh] = kernels_.try_emplace(key_of(loaded.source));
      Subject& own = entry->second.subject;
      if (fresh) {
        entry->second.task = task;
        own = {.source = loaded.source,
               .request = {.arguments = arguments,
                           .blocks = std::max(graph.tasks[task].blocks, 1),
                           .timing = {.model = options.timing.model},
                           .limits = options.source.limits},
               .loading = subject_.loading,
               .is_constant = std::vector(arguments.size(), true),
               .is_in_layer = true};
      }
      const std::vector<const TaskArgument*> views = loaded.views_in(graph.tasks[task]).views;
      for (size_t i = 0; i < views.size(); ++i)
        if (views[i] == nullptr || views[i]->tensor < 0 ||
            written.contains(graph.tensors[views[i]->tensor].address))
          own.is_constant[i] = false;
    };
    original_ = replay(options);
    if (kernels_.empty())
      fail("no kernel of this capture is simulated, so none can be changed; see ptolab replay");
    result_.chip = kernels_.begin()->second.subject.source.chip;
  }

  /// Nothing if it has findings, or simulates other tasks than the original.
  std::optional<Replay> replay_with(const LayerChange& change, double trace, bool check,
                                    std::map<KernelKey, TaskGraph>* built = nullptr) const try {
    ReplayOptions options = subject_.replay;
    options.check = check;
    options.compile = subject_.options_with(change.row.advice.change.options).compile;
    if (trace != 0)
      options.source.chip_overrides.push_back(
          fmt::format("clock_mhz={}", result_.chip.clock_mhz * (1 + trace)));
    options.replacement = [&](const KernelSource& source) {
      const auto found = change.kernels.find(key_of(source));
      return found == change.kernels.end() ? nullptr : &found->second;
    };
    if (built != nullptr)
      options.on_task = [&](const RuntimeGraph&, int, const FolderKernel& loaded, const Arguments&) {
        if (built->contains(key_of(loaded.source))) return;
        (*built)[key_of(loaded.source)] = single_task_graph(loaded.compiled, 1, loaded.source.path);
      };
    Replay done = replay(options);
    if (!done.run.findings.empty() || done.sources != original_.sources) return std::nullopt;
    return done;
  } catch (const InputError&) {
    return std::nullopt;
  }

  bool add_time(LayerChange& change, double trace) const {
    const std::optional<Replay> done = replay_with(change, trace, false);
    if (done) change.times_us.push_back(done->run.timing.time_us);
    return done.has_value();
  }

  bool time_under_traces(LayerChange& change) const {
    return std::ranges::all_of(kClockTraces, [&](double trace) { return add_time(change, trace); });
  }

  /// By more than the noise, both as it is and on average.
  bool gains_over(LayerChange& change, const LayerChange& other) const {
    if (!add_time(change, 0) || change.times_us[0] >= other.times_us[0] - result_.noise_us ||
        !time_under_traces(change))
      return false;
    double saved = 0;
    for (size_t i = 0; i < change.times_us.size(); ++i) saved += other.times_us[i] - change.times_us[i];
    return saved > result_.noise_us * static_cast<double>(change.times_us.size());
  }

  /// A kernel's own changes have had their proof. The replay checks them on every task's arguments.
  bool is_safe(const LayerChange& change) {
    std::map<KernelKey, TaskGraph> built;
    if (!replay_with(change, 0, subject_.replay.check, &built)) return false;
    return change.row.advice.change.options.empty() || std::ranges::all_of(built, [&](const auto& entry) {
             Advisor* advisor = kernels_.at(entry.first).advisor.get();
             return change.kernels.contains(entry.first) ||
                    (advisor != nullptr && advisor->allows(entry.second.tasks[0].compiled));
           });
  }

  /// Nothing if the kernel has no time by itself.
  std::optional<KernelAdvice> advise_alone(LayerKernel& kernel) try {
    Subject subject = kernel.subject;
    subject.request.arguments =
        seeded_arguments(subject.source.kernel, subject.source.chip, subject.request, kLayerSeed);
    subject.options_with = [this, blocks = subject.request.blocks](const Words& words) {
      BuildOptions options = subject_.options_with(words);
      options.blocks = blocks;
      return options;
    };
    kernel.advisor = std::make_unique<Advisor>(std::move(subject));
    return kernel.advisor->advise();
  } catch (const InputError& error) {
    result_.notes.push_back(
        fmt::format("{} is left as it is: {}", kernel.subject.source.kernel.name, error.what()));
    return std::nullopt;
  }

  /// What the kernel's tasks take of the critical path, or of the cores.
  double weight_us(const LayerKernel& kernel) const {
    const GraphAnalysis::Kernel& use =
        original_.analysis->kernels[original_.run.kernels.of_task[kernel.task]];
    return std::max(use.critical_us, use.busy_us / result_.chip.cube_cores);
  }

  LayerChange change_of(const LayerKernel& kernel, const Variant& variant) const {
    const KernelSource& source = kernel.subject.source;
    std::vector<std::string> steps;
    for (const Change& change : variant.changes) steps.push_back(described(change));
    const double gain = 1 - variant.time_us / kernel.advisor->bench().original().time_us;
    // What a bypass spares other kernels does not show in a launch of its own.
    constexpr double kLeastPromise = 0.02;
    return {.row = {.advice = {{.topic = steps.size() > 1 ? Topic::Several : variant.changes[0].topic,
                                .message =
                                    fmt::format("in {}, {}", source.kernel.name, fmt::join(steps, "; and ")),
                                .where = variant.changes[0].where}},
                    .path = source.path,
                    .kernels = {source.kernel.name},
                    .alone_gain = gain},
            .kernels = {{key_of(source), variant.task().compiled}},
            .promise_us = std::max(gain, kLeastPromise) * weight_us(kernel)};
  }

  /// Small gains in many kernels can add up to more than the noise.
  static LayerChange all_of(std::vector<LayerChange> parts) {
    std::ranges::stable_sort(parts, std::greater(), &LayerChange::promise_us);
    LayerChange all{.row = {.advice = {{.topic = Topic::Several, .where = parts[0].row.advice.change.where}},
                            .path = parts[0].row.path}};
    std::vector<std::string> steps;
    for (LayerChange& part : parts) {
      all.kernels.merge(part.kernels);
      all.row.kernels.push_back(part.row.kernels[0]);
      all.promise_us += part.promise_us;
      steps.push_back(part.row.advice.change.message);
    }
    all.row.advice.change.message = fmt::format("change {} kernels at once", parts.size());
    all.row.advice.change.steps = std::move(steps);
    return all;
  }

  std::vector<LayerChange> candidates() {
    std::vector<LayerChange> changes, bests, bypasses;
    for (auto& [key, kernel] : kernels_) {
      const std::optional<KernelAdvice> alone = advise_alone(kernel);
      if (!alone) continue;
      for (const std::string& note : alone->notes)
        result_.notes.push_back(fmt::format("in {}, {}", key.second, note));
      size_t taken = 0;
      bool has_bypass = false;
      for (const Advice& advice : alone->advice) {
        if (advice.change.is_conditional) continue;
        const bool is_first_bypass = advice.change.topic == Topic::Bypass && !std::exchange(has_bypass, true);
        if (taken++ >= kMostPerKernel && !is_first_bypass) continue;
        changes.push_back(change_of(kernel, kernel.advisor->following(advice)));
        if (is_first_bypass) bypasses.push_back(changes.back());
      }
      if (!alone->combined.changes.empty()) bests.push_back(change_of(kernel, alone->combined));
      if (alone->combined.changes.size() > 1) changes.push_back(bests.back());
    }
    for (const std::vector<LayerChange>* parts : {&bests, &bypasses})
      if (parts->size() > 1) changes.push_back(all_of(*parts));

    const KernelSource& heaviest = std::ranges::max_element(kernels_, {}, [&](const auto& entry) {
                                     return weight_us(entry.second);
                                   })->second.subject.source;
    const auto for_all = [&](Topic topic, const char* message, Words options) {
      const Location where = as_reported(heaviest.kernel.programs[0].function.location);
      changes.push_back({.row = {{{topic, message, where, std::move(options)}}, heaviest.path},
                         .promise_us = result_.time_us});
    };
    for_all(Topic::Sync, "let the compiler place every kernel's flags and barriers", {"--sync", "minimal"});
    for_all(Topic::Reorder, "let the compiler order every kernel's ops anew", {"--reorder"});
    for_all(Topic::Auto, "leave every kernel's addresses, buffers and flags to the compiler", {"--auto"});
    return changes;
  }

  /// A later change counts only for the kernels that no earlier one has replaced.
  LayerChange combine(std::vector<LayerChange>& gaining) {
    LayerChange best = as_written_;
    for (LayerChange& next : gaining) {
      LayerChange more = best;
      more.times_us.clear();
      more.kernels.insert(next.kernels.begin(), next.kernels.end());
      Words& options = more.row.advice.change.options;
      const Words& further = next.row.advice.change.options;
      options.insert(options.end(), further.begin(), further.end());
      if (more.kernels.size() == best.kernels.size() && further.empty()) continue;
      if (&next == &gaining.front())
        more.times_us = next.times_us;
      else if (!gains_over(more, best) || !is_safe(more))
        continue;
      best = std::move(more);
      next.row.advice.is_combined = true;
    }
    return best;
  }

  void conclude(const LayerChange& combined) {
    std::map<KernelKey, TaskGraph> built;
    const Replay done = replay_with(combined, 0, false, &built).value();
    for (auto& [key, graph] : built) result_.kernels.push_back(std::move(graph));
    result_.combined_us = done.run.timing.time_us;
    const std::vector<GraphAnalysis::Kernel>& uses = done.analysis->kernels;
    const auto worst = std::ranges::max_element(uses, {}, &GraphAnalysis::Kernel::critical_us);
    result_.limit = fmt::format(
        "{} is {:.0f}% of the critical path; the longest chain of dependent tasks takes {:.1f} us",
        done.run.kernels.names[worst - uses.begin()], 100 * worst->critical_us / result_.combined_us,
        done.analysis->dependence_bound_us);
  }

  const LayerSubject& subject_;
  std::map<KernelKey, LayerKernel> kernels_;
  Replay original_;
  LayerChange as_written_;
  LayerAdvice result_;
};

}  // namespace

LayerAdvice advise_layer(const LayerSubject& subject) { return LayerAdvisor(subject).advise(); }

}  // namespace ptolab::advice
