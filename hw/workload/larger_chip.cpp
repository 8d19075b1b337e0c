#include "hw/workload/larger_chip.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/tiling/kernel_stage.h"
#include "hw/device/graph_arguments.h"
#include "hw/simulated/simulator.h"
#include "models/chip/chip_file.h"
#include "models/chip/core_ratio.h"

namespace ptolab {
namespace {

/// A kernel that takes more keeps the estimate's choice.
constexpr int64_t kMostTrialSteps = 20'000'000;
/// A schedule whose estimate is so much higher is not tried, and nor are those for still fewer cores.
constexpr double kHopeless = 1.3;

Chip real_chip_of(const Chip& chip) {
  const std::string shipped = shipped_name_of(chip);
  return load_chip(shipped.empty() ? default_chip_name(chip.arch) : shipped);
}

/// With fewer vector cores to a cube core, and then with fewer cube cores; each list descends. The counts are
/// the same whatever chip they start from, so a chip tries all that a smaller one does.
std::array<std::vector<Chip>, 2> smaller_chips(const Chip& chip) {
  std::array<std::vector<Chip>, 2> lists;
  const auto add = [&](std::vector<Chip>& list, int cubes, int ratio) {
    Chip& smaller = list.emplace_back(chip);
    smaller.cube_cores = cubes;
    smaller.vector_cores = cubes * ratio;
  };
  const int ratio = vector_cores_per_cube(chip);
  for (int fewer = ratio - 1; fewer >= kVectorCoresPerBlock; --fewer) add(lists[0], chip.cube_cores, fewer);
  for (int fewer = chip.cube_cores - 1; fewer >= 1; --fewer)
    if (fewer % std::max(std::bit_floor<unsigned>(fewer) / 8, 1U) == 0) add(lists[1], fewer, ratio);
  return lists;
}

class LargerChipCompilation final : public Compilation {
 public:
  LargerChipCompilation(std::unique_ptr<Compilation> plain, std::unique_ptr<Compilation> trial,
                        Arguments arguments, const GraphSource& source)
      : plain_(std::move(plain)),
        trial_(std::move(trial)),
        arguments_(std::move(arguments)),
        source_(source) {}

  std::vector<KernelKnobs> knobs() const override { return plain_->knobs(); }
  std::optional<double> estimate_us(int kernel, const KnobSettings& settings) override {
    return plain_->estimate_us(kernel, settings);
  }

  Build build(const BuildOptions& options) override {
    BuildOptions chosen = options;
    for (int index = 0; index < std::ssize(kernels_); ++index) {
      const KernelKnobs& kernel = kernels_[index];
      if (options.only_kernel.value_or(index) != index || !is_open(kernel, options)) continue;
      const auto [entry, added] = fastest_.try_emplace(kernel.key);
      if (added) entry->second = fastest_schedule(index);
      for (const auto& [knob, value] : entry->second) chosen.settings[kernel.prefix + knob] = value;
    }
    return plain_->build(chosen);
  }

 private:
  static bool is_open(const KernelKnobs& kernel, const BuildOptions& options) {
    const auto is_set = [&](const Knob& knob) {
      return options.settings.contains(knob.name) || options.settings.contains(kernel.prefix + knob.name);
    };
    return !options.greedy && !options.blocks && !options.compile.buffers &&
           !options.tuned.contains(kernel.key) && std::ranges::none_of(kernel.knobs, is_set);
  }

  Build alone(int kernel, const KnobSettings& schedule) {
    BuildOptions options{.only_kernel = kernel};
    for (const auto& [knob, value] : schedule) options.settings[kernels_[kernel].prefix + knob] = value;
    return trial_->build(options);
  }

  double time_us(const Build& build) const {
    const LaunchMode launch = source_.options().launch;
    RunRequest request{.arguments = arguments_, .check = false, .limits = source_.options().source.limits};
    request.timing.launch = launch;
    request.timing.l2 = usual_l2(launch);
    request.limits.steps = std::min(request.limits.steps, kMostTrialSteps);
    request.arguments = without_idle_weights(build.graph, request);
    const RunResult result = Simulator().run_graph(build.graph, source_.chip(), request);
    return result.timing ? result.timing->time_us : HUGE_VAL;
  }

  /// The estimate's other choices for the smaller chips, where they might win.
  std::vector<KnobSettings> rivals_of(const Build& usual, int kernel) {
    DimensionValues hints;
    for (const StageRecord& record : usual.records)
      for (const auto& [name, value] : record.options)
        if (record.stage == Stage::Kernel && name.starts_with("for."))
          hints[name.substr(4)] = std::stoll(value);
    KnobSettings own;
    for (const Knob& knob : kernels_[kernel].knobs)
      own[knob.name] = usual.settings.at(kernels_[kernel].prefix + knob.name);
    const double most_us = kHopeless * trial_->estimate_us(kernel, own).value_or(HUGE_VAL);
    const bool is_on_cubes = usual.graph.tasks[0].compiled.kernel.program_for(CoreKind::Cube) != nullptr;

    std::vector<KnobSettings> rivals;
    for (const std::vector<Chip>& chips : smaller_) {
      int64_t used = usual.graph.tasks[0].blocks;
      for (const Chip& chip : chips) {
        // A product has many schedules to price, and one that fits a smaller chip is mostly its choice too.
        if (is_on_cubes && used <= chip.cube_cores) continue;
        graphs::KernelStage stage(usual.lowered->dispatch, "trial", chip, hints, source_.options().launch,
                                  source_.options().work_factor);
        const std::optional<graphs::ScheduledKernel> found = stage.schedule(kernel, {}, false, 0);
        if (!found || trial_->estimate_us(kernel, found->settings).value_or(0) > most_us) break;
        used = found->tiled.tasks[0].blocks;
        if (found->settings != own && std::ranges::count(rivals, found->settings) == 0)
          rivals.push_back(found->settings);
      }
    }
    return rivals;
  }

  /// Empty for the estimate's own choice.
  KnobSettings fastest_schedule(int kernel) try {
    const Build usual = alone(kernel, {});
    const std::vector<KnobSettings> rivals = rivals_of(usual, kernel);
    if (rivals.empty()) return {};
    KnobSettings fastest;
    double least_us = time_us(usual);
    for (const KnobSettings& rival : rivals) {
      try {
        if (const double us = time_us(alone(kernel, rival)); us < least_us)
          std::tie(least_us, fastest) = std::pair(us, rival);
      } catch (const InputError&) {
        continue;  // Placement has no room for it.
      }
    }
    return fastest;
  } catch (const InputError&) {
    // It cannot be timed by itself. If it cannot be built either, the real build says so.
    return {};
  }

  std::unique_ptr<Compilation> plain_, trial_;
  Arguments arguments_;
  const GraphSource& source_;
  std::vector<KernelKnobs> kernels_ = plain_->knobs();
  std::array<std::vector<Chip>, 2> smaller_ = smaller_chips(source_.chip());
  std::map<std::string, KnobSettings> fastest_;  ///< By KernelKnobs::key.
};

}  // namespace

bool has_other_cores_than_real(const Chip& chip) {
  const Chip real = real_chip_of(chip);
  return chip.cube_cores != real.cube_cores || chip.vector_cores != real.vector_cores;
}

std::unique_ptr<Compilation> trying_smaller_chips(std::unique_ptr<Compilation> plain,
                                                  std::unique_ptr<Compilation> trial, Arguments arguments,
                                                  const GraphSource& source) {
  return std::make_unique<LargerChipCompilation>(std::move(plain), std::move(trial), std::move(arguments),
                                                 source);
}

}  // namespace ptolab
