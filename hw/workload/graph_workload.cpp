#include "hw/workload/graph_workload.h"

#include <strings.h>

#include <algorithm>

#include "compiler/driver/target_cache.h"
#include "compiler/passes/compile.h"
#include "compiler/text/parser.h"
#include "compiler/tiling/kernel_stage.h"
#include "compiler/tiling/task_assembly.h"
#include "hw/device/graph_arguments.h"
#include "hw/workload/graph_front.h"
#include "hw/workload/graph_inputs.h"
#include "hw/workload/record_files.h"
#include "hw/workload/seeded_indices.h"
#include "models/chip/chip_file.h"

namespace ptolab {
namespace {

/// Without arguments, schedules are chosen for inputs of about four million elements.
constexpr int kHintBits = 22;

bool has_ending(const std::string& path, std::string_view ending) {
  return path.size() >= ending.size() &&
         strcasecmp(path.c_str() + path.size() - ending.size(), std::string(ending).c_str()) == 0;
}

graphs::OnnxFile read_onnx_file(const Input& file, const Limits& limits) {
  const bool is_text = has_ending(file.path, ".onnxtxt");
  return {is_text ? file.text(limits.text_bytes, "--max-text-bytes")
                  : file.bytes(limits.tensor_bytes, "--max-tensor-bytes"),
          is_text, file.path, file.contents.has_value()};
}

template <class Enum, size_t N>
void take_choice(const KnobSettings& settings, const std::string& name, const EnumNames<Enum, N>& names,
                 std::optional<Enum>& choice) {
  const auto found = settings.find(name);
  if (found == settings.end() || found->second.empty()) return;
  choice = names.find(found->second);
  if (!choice) fail("{} cannot be '{}'", name, found->second);
}

class GraphWorkload final : public Workload {
 public:
  GraphWorkload(const Input& file, const WorkloadOptions& options)
      : path_(file.path),
        options_(options),
        chip_(load_chip(options.source.chip.empty() ? default_chip_name(Arch::A2A3) : options.source.chip,
                        options.source.chip_overrides)),
        chip_options_(chip_options(chip_)),
        cache_(chip_, chip_options_.at("chip_profile"), options.cache_folder, options.work_factor,
               options.warn),
        front_(read_onnx_file(file, options.source.limits), options) {}

  const std::string& path() const override { return path_; }
  const Chip& chip() const override { return chip_; }
  const KernelSource* kernel_source() const override { return nullptr; }
  const std::vector<GraphParameter>& parameters() const override { return front_.parameters(); }

  Arguments complete(const RunRequest& given, std::optional<uint64_t> seed) override {
    Arguments arguments = front_.complete(given.arguments, seed);
    const DimensionValues all = dimensions_of(parameters(), arguments);
    DimensionValues open;
    for (const GraphParameter& parameter : front_.output()->contract.signature)
      if (parameter.role == ParameterRole::Dimension) open[parameter.name] = all.at(parameter.name);
    choose_for(std::move(open));
    if (!seed || std::ranges::none_of(lowered_->dispatch.kernels, &graphs::FusedKernel::is_indexed))
      return arguments;
    return with_indices_in_bounds(build({}).graph, chip_, arguments, given.limits);
  }

  std::vector<KernelKnobs> knobs() override { return prepared_stage().knobs(); }
  std::optional<double> estimate_us(int kernel, const KnobSettings& settings) override {
    return prepared_stage().estimate_us(kernel, settings);
  }

  Build build(const BuildOptions& options) override {
    prepared_stage();
    const int misses = cache_.misses();
    const std::vector<KnobSettings> by_kernel = settings_by_kernel(options);
    graphs::TaskAssembly assembly(name_, lowered_->dispatch.buffers);
    Build build{.records = lowered_->records};
    Trail trail{chip_options_, chip_options_};
    for (int kernel = 0; kernel < std::ssize(by_kernel); ++kernel)
      if (options.only_kernel.value_or(kernel) == kernel)
        build_kernel(kernel, by_kernel[kernel], options, assembly, build, trail);
    if (by_kernel.empty()) {
      graphs::TaskText nothing =
          graphs::TaskWriter(lowered_->contract.signature).finish(name_, CoreKind::Vector);
      Kernel parsed = extract_kernel(parse_module(nothing.text), chip_.arch);
      add_tasks({{}, {{}, {std::move(nothing)}}, {std::move(parsed)}}, options.compile, assembly, trail);
    }
    build.graph = assembly.finish(options_.source.limits);
    build.graph.index_uses = std::make_shared<std::vector<graphs::IndexUse>>(lowered_->contract.index_uses);
    build.graph.fixed_dimensions = options_.dimensions;
    front_.lead_with_parameters(build.graph);

    for (const auto& [symbol, value] : stage_->hints())
      trail.kernel_options["for." + symbol] = std::to_string(value);
    trail.kernel_options.insert(build.settings.begin(), build.settings.end());
    if (!options.table_hash.empty()) trail.kernel_options["tuning_table"] = options.table_hash;
    trail.target_options["event_ids"] =
        std::to_string(options.compile.event_ids.value_or(chip_.usable_event_ids));
    build.records.push_back(seal(Stage::Kernel, graphs::KernelStage::passes(), trail.kernel_options,
                                 build.records.back().hash, trail.tiled));
    build.records.push_back(seal(Stage::Target, target_passes(), trail.target_options,
                                 build.records.back().hash, trail.compiled));
    build.hash = build.records.back().hash;
    build.tasks_compiled = cache_.misses() - misses;
    if (options.dump)
      build.dump = options.dump == Stage::Target   ? trail.compiled
                   : options.dump == Stage::Kernel ? trail.tiled
                                                   : lowered_->dumps[static_cast<size_t>(*options.dump)];
    return build;
  }

 private:
  /// What the last two stages record.
  struct Trail {
    RecordedOptions kernel_options;
    RecordedOptions target_options;
    std::string tiled;
    std::string compiled;
  };

  void choose_for(DimensionValues hints) {
    const std::shared_ptr<const graphs::FrontOutput>& output = front_.output();
    if (stage_ && lowered_ == output && stage_->hints() == hints) return;
    stage_.reset();
    lowered_ = output;
    const std::string& name = lowered_->contract.model.name;
    name_ = graphs::identifier_of(name.empty() ? "graph" : name);
    stage_ = std::make_unique<graphs::KernelStage>(lowered_->dispatch, name_, chip_, std::move(hints),
                                                   options_.work_factor);
  }

  /// Makes the kernel stage, unless complete() has.
  graphs::KernelStage& prepared_stage() {
    if (stage_) return *stage_;
    DimensionValues hints = assumed_dimensions(front_.output()->contract, kHintBits);
    for (auto& [symbol, value] : hints)
      if (options_.expected.contains(symbol)) value = options_.expected.at(symbol);
    choose_for(std::move(hints));
    return *stage_;
  }

  static bool is_target_choice(const KnobSettings::value_type& setting) {
    const std::string name = setting.first.substr(setting.first.find('.') + 1);
    return name == "sync" || name == "memory";
  }

  KnobSettings tuned_for(int kernel, const BuildOptions& options) const {
    const auto entry = options.tuned.find(stage_->knobs()[kernel].key);
    return entry == options.tuned.end() || options.greedy ? KnobSettings{} : entry->second;
  }

  /// Each kernel's knobs: the table's, under the settings, under --blocks and --buffers.
  std::vector<KnobSettings> settings_by_kernel(const BuildOptions& options) const {
    KnobSettings settings = options.settings;
    std::erase_if(settings, [&](const auto& setting) {
      const std::string prefix = setting.first.substr(0, setting.first.find('.') + 1);
      return is_target_choice(setting) &&
             (prefix.empty() || std::ranges::count(stage_->knobs(), prefix, &KernelKnobs::prefix) > 0);
    });
    std::vector<KnobSettings> by_kernel = stage_->settings_by_kernel(settings);
    for (int kernel = 0; kernel < std::ssize(by_kernel); ++kernel) {
      for (const auto& setting : tuned_for(kernel, options))
        if (!is_target_choice(setting)) by_kernel[kernel].insert(setting);
      if (options.blocks) by_kernel[kernel]["cores"] = std::to_string(*options.blocks);
      if (options.compile.buffers) by_kernel[kernel]["buffers"] = buffers_name(*options.compile.buffers);
    }
    return by_kernel;
  }

  /// The table's, under the options, under the settings for all kernels, under those for this one.
  CompileOptions choices_for(int kernel, const BuildOptions& options) const {
    CompileOptions choices{SyncMode::Minimal, MemoryMode::Spread, {}, false, options.compile.event_ids};
    const auto apply = [&](const KnobSettings& settings, const std::string& prefix) {
      take_choice(settings, prefix + "sync", kSyncModeNames, choices.sync);
      take_choice(settings, prefix + "memory", kMemoryModeNames, choices.memory);
    };
    apply(tuned_for(kernel, options), "");
    if (options.compile.sync) choices.sync = options.compile.sync;
    if (options.compile.memory) choices.memory = options.compile.memory;
    apply(options.settings, "");
    apply(options.settings, stage_->knobs()[kernel].prefix);
    if (choices.sync == SyncMode::Keep || choices.memory == MemoryMode::Keep)
      fail("{} is a graph, so it has no flags or addresses to keep", path_);
    return choices;
  }

  void build_kernel(int kernel, const KnobSettings& own, const BuildOptions& options,
                    graphs::TaskAssembly& assembly, Build& build, Trail& trail) {
    const std::string& prefix = stage_->knobs()[kernel].prefix;
    const CompileOptions choices = choices_for(kernel, options);
    trail.target_options[prefix + "sync"] = kSyncModeNames[choices.sync.value()];
    trail.target_options[prefix + "memory"] = kMemoryModeNames[choices.memory.value()];
    // The model counts bytes, but placement must also find a way to pack them.
    std::string problem;
    for (size_t rank = 0;; ++rank) {
      std::optional<graphs::ScheduledKernel> scheduled = stage_->schedule(kernel, own, options.greedy, rank);
      if (!scheduled) throw InputError(problem);
      const KnobSettings settings = scheduled->settings;
      try {
        add_tasks(std::move(*scheduled), choices, assembly, trail);
        for (const auto& [knob, value] : settings) build.settings[prefix + knob] = value;
        return;
      } catch (const InputError& error) {
        if (problem.empty())
          problem = fmt::format("cannot compile k{} ({}) of {} with {}: {}", kernel,
                                stage_->knobs()[kernel].name, path_, to_string(settings), error.what());
      }
    }
  }

  /// Changes nothing if it throws.
  void add_tasks(graphs::ScheduledKernel scheduled, const CompileOptions& choices,
                 graphs::TaskAssembly& assembly, Trail& trail) {
    std::vector<Task> tasks;
    std::string tiled;
    std::string compiled;
    for (size_t i = 0; i < scheduled.kernels.size(); ++i) {
      const graphs::TaskText& task = scheduled.tiled.tasks[i];
      // A library kernel has its own addresses and flags, and states no buffers.
      CompileOptions options = task.buffers ? choices : CompileOptions{};
      options.buffers = task.buffers;
      const TargetCache::Entry& entry = cache_.compiled(std::move(scheduled.kernels[i]), task.text, options);
      tasks.push_back({entry.compiled,
                       task.blocks,
                       task.parameters,
                       task.reads,
                       task.writes,
                       {},
                       fmt::format("{} ({})", path_, task.name),
                       entry.is_from_disk ? entry.printed : task.text});
      tiled += fmt::format("// On {} block(s)\n{}", task.blocks, task.text);
      compiled += entry.printed;
    }
    assembly.add(std::move(tasks), scheduled.tiled.scratch);
    trail.tiled += tiled;
    trail.compiled += compiled;
  }

  std::string path_;
  WorkloadOptions options_;
  Chip chip_;
  RecordedOptions chip_options_;
  TargetCache cache_;
  GraphFront front_;
  std::shared_ptr<const graphs::FrontOutput> lowered_;  ///< What `stage_` was made from.
  std::string name_;
  std::unique_ptr<graphs::KernelStage> stage_;
};

}  // namespace

bool is_graph_file(const std::string& path) {
  return has_ending(path, ".onnx") || has_ending(path, ".onnxtxt");
}

std::unique_ptr<Workload> load_graph_workload(const Input& file, const WorkloadOptions& options) {
  if (!options.source.entry.empty()) fail("--entry is for .pto files, but {} is a graph", file.path);
  return std::make_unique<GraphWorkload>(file, options);
}

}  // namespace ptolab
