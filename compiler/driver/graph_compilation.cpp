#include "compiler/driver/graph_compilation.h"

#include <algorithm>

#include "compiler/driver/record_files.h"
#include "compiler/tiling/kernel_stage.h"
#include "compiler/tiling/task_assembly.h"
#include "support/progress_log.h"

namespace ptolab {
namespace {

/// Without arguments, schedules are chosen for inputs of about four million elements.
constexpr int kHintBits = 22;

DimensionValues sizes_to_schedule_for(const graphs::Contract& contract, const DimensionValues& known) {
  DimensionValues sizes = graphs::assumed_dimensions(contract, kHintBits);
  for (auto& [symbol, value] : sizes)
    if (known.contains(symbol)) value = known.at(symbol);
  return sizes;
}

/// Makes `all` the first parameters of the graph, which has some of them in other places.
void lead_with(std::vector<GraphParameter> all, TaskGraph& graph) {
  std::map<std::string, int> symbols;
  std::map<const std::string*, int> defaults;
  for (int i = 0; i < std::ssize(all); ++i) {
    if (all[i].role == ParameterRole::Dimension) symbols[all[i].name] = i;
    if (all[i].role == ParameterRole::Constant) defaults[all[i].contents.get()] = i;
  }
  std::vector<int> places;
  for (GraphParameter& parameter : graph.parameters) {
    if (parameter.role == ParameterRole::Input || parameter.role == ParameterRole::Output) {
      all[places.size()] = std::move(parameter);
      places.push_back(static_cast<int>(places.size()));
    } else if (parameter.role == ParameterRole::Dimension) {
      places.push_back(symbols.at(parameter.name));
    } else if (defaults.contains(parameter.contents.get())) {
      places.push_back(defaults.at(parameter.contents.get()));
    } else {
      places.push_back(static_cast<int>(all.size()));
      all.push_back(std::move(parameter));
    }
  }
  graph.parameters = std::move(all);
  for (Task& task : graph.tasks)
    for (std::vector<int>* list : {&task.parameters, &task.reads, &task.writes})
      for (int& parameter : *list) parameter = places[parameter];
}

constexpr EnumNames<bool, 2> kTruthNames{{{"false", "true"}}};

constexpr EnumNames<int, kMostLead + 1> kLeadNames{{{"0", "1", "2", "3", "4", "5", "6", "7", "8"}}};

template <class Enum, size_t N>
void take_choice(const KnobSettings& settings, const std::string& name, const EnumNames<Enum, N>& names,
                 std::optional<Enum>& choice) {
  const auto found = settings.find(name);
  if (found == settings.end() || found->second.empty()) return;
  choice = names.find(found->second);
  if (!choice) fail("{} cannot be '{}'", name, found->second);
}

class GraphCompilation final : public Compilation {
 public:
  GraphCompilation(const GraphSource& source, const std::optional<GraphCall>& call)
      : source_(source),
        is_for_call_(call.has_value()),
        lowered_(call ? source.lowered(call->given, call->tensors) : source.lowered({}, {})),
        name_(graphs::identifier_of(lowered_->contract.model.name.empty() ? "graph"
                                                                          : lowered_->contract.model.name)),
        stage_(lowered_->dispatch, name_, source.chip(),
               sizes_to_schedule_for(lowered_->contract, call ? call->sizes : source.options().expected),
               source.options().launch, source.options().work_factor),
        chip_options_(chip_options(source.chip())) {}

  std::vector<KernelKnobs> knobs() const override { return stage_.knobs(); }
  std::optional<double> estimate_us(int kernel, const KnobSettings& settings) override {
    return stage_.estimate_us(kernel, settings);
  }

  Build build(const BuildOptions& options) override {
    // Semantic, contract, tensor, dispatch and memory: no option of a build has a say, so they have run.
    Build build{.records = lowered_->records};

    // Kernel and target go together for each fused kernel, since placement may turn a schedule down.
    const int misses = source_.cache().misses();
    const std::vector<KnobSettings> by_kernel = settings_by_kernel(options);
    Progress made{{name_, lowered_->dispatch.buffers}, chip_options_};
    for (int kernel = 0; kernel < std::ssize(by_kernel); ++kernel)
      if (options.only_kernel.value_or(kernel) == kernel)
        add_kernel(kernel, by_kernel[kernel], options, made);
    if (by_kernel.empty()) add_idle_task(options, made);
    build.settings = made.settings;
    build.lowered = lowered_;
    build.kernel_of_task = std::move(made.kernel_of_task);
    build.tasks_compiled = source_.cache().misses() - misses;

    // The tasks become one graph.
    build.graph = made.assembly.finish(source_.options().source.limits);
    build.graph.index_uses = std::make_shared<std::vector<graphs::IndexUse>>(lowered_->contract.index_uses);
    build.graph.fixed_dimensions = source_.options().dimensions;
    if (is_for_call_) lead_with(lowered_->parameters, build.graph);

    made.target_options["event_ids"] =
        std::to_string(options.compile.event_ids.value_or(source_.chip().usable_event_ids));
    build.records.push_back(seal(Stage::Kernel, graphs::KernelStage::passes(),
                                 kernel_options(options, made.settings), build.records.back().hash,
                                 made.tiled));
    build.records.push_back(
        seal(Stage::Target, target_passes(), made.target_options, build.records.back().hash, made.compiled));
    build.hash = build.records.back().hash;
    if (options.dump)
      build.dump = options.dump == Stage::Target   ? made.compiled
                   : options.dump == Stage::Kernel ? made.tiled
                                                   : lowered_->dumps[static_cast<size_t>(*options.dump)];
    return build;
  }

 private:
  /// What the last two stages have made of the kernels so far.
  struct Progress {
    graphs::TaskAssembly assembly;
    RecordedOptions target_options;
    KnobSettings settings;
    std::string tiled;
    std::string compiled;
    std::vector<int> kernel_of_task;
  };

  RecordedOptions kernel_options(const BuildOptions& options, const KnobSettings& settings) const {
    RecordedOptions all = chip_options_;
    for (const auto& [symbol, value] : stage_.hints()) all["for." + symbol] = std::to_string(value);
    all.insert(settings.begin(), settings.end());
    if (const LaunchMode launch = source_.options().launch; launch != LaunchMode::Single)
      all["launch"] = kLaunchModeNames[launch];
    if (!options.table_hash.empty()) all["tuning_table"] = options.table_hash;
    return all;
  }

  static bool is_target_choice(const KnobSettings::value_type& setting) {
    const std::string name = setting.first.substr(setting.first.find('.') + 1);
    return name == "sync" || name == "memory" || name == "reorder" || name == "lead";
  }

  KnobSettings tuned_for(int kernel, const BuildOptions& options) const {
    const auto entry = options.tuned.find(stage_.knobs()[kernel].key);
    return entry == options.tuned.end() || options.greedy ? KnobSettings{} : entry->second;
  }

  /// Each kernel's knobs: the table's, under the settings, under --blocks and --buffers.
  std::vector<KnobSettings> settings_by_kernel(const BuildOptions& options) const {
    KnobSettings settings = options.settings;
    std::erase_if(settings, [&](const auto& setting) {
      const std::string prefix = setting.first.substr(0, setting.first.find('.') + 1);
      return is_target_choice(setting) &&
             (prefix.empty() || std::ranges::count(stage_.knobs(), prefix, &KernelKnobs::prefix) > 0);
    });
    std::vector<KnobSettings> by_kernel = stage_.settings_by_kernel(settings);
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
    std::optional<int> lead;
    const auto apply = [&](const KnobSettings& settings, const std::string& prefix) {
      take_choice(settings, prefix + "sync", kSyncModeNames, choices.sync);
      take_choice(settings, prefix + "memory", kMemoryModeNames, choices.memory);
      take_choice(settings, prefix + "reorder", kTruthNames, choices.reorder);
      take_choice(settings, prefix + "lead", kLeadNames, lead);
    };
    apply(tuned_for(kernel, options), "");
    if (options.compile.sync) choices.sync = options.compile.sync;
    if (options.compile.memory) choices.memory = options.compile.memory;
    if (options.compile.reorder) choices.reorder = options.compile.reorder;
    if (options.compile.lead != kAutoLead) lead = options.compile.lead;
    apply(options.settings, "");
    apply(options.settings, stage_.knobs()[kernel].prefix);
    choices.lead = lead.value_or(kAutoLead);
    if (lead && !choices.reorder) choices.reorder = true;
    if (choices.sync == SyncMode::Keep || choices.memory == MemoryMode::Keep)
      fail("{} is a graph, so it has no flags or addresses to keep", source_.path());
    return choices;
  }

  void add_kernel(int kernel, const KnobSettings& own, const BuildOptions& options, Progress& made) {
    ProgressLog::note(kernel, stage_.knobs().size(), "compiling");
    const std::string& prefix = stage_.knobs()[kernel].prefix;
    const CompileOptions choices = choices_for(kernel, options);
    made.target_options[prefix + "sync"] = kSyncModeNames[choices.sync.value()];
    made.target_options[prefix + "memory"] = kMemoryModeNames[choices.memory.value()];
    if (choices.lead != kAutoLead && choices.reorder == true)
      made.target_options[prefix + "lead"] = std::to_string(choices.lead);
    // The estimate counts bytes, but placement must also find a way to pack them.
    std::string problem;
    for (size_t rank = 0;; ++rank) {
      std::optional<graphs::ScheduledKernel> scheduled = stage_.schedule(kernel, own, options.greedy, rank);
      if (!scheduled) throw InputError(problem);
      const KnobSettings settings = scheduled->settings;
      try {
        const size_t tasks = scheduled->tiled.tasks.size();
        CompileOptions settled = choices;
        if (!choices.reorder)
          settled.reorder =
              choices.sync == SyncMode::Minimal && stage_.gains_by_reordering(kernel, *scheduled);
        add_tasks(std::move(*scheduled), settled, made);
        if (settled.reorder == true) made.target_options[prefix + "reorder"] = "true";
        made.kernel_of_task.insert(made.kernel_of_task.end(), tasks, kernel);
        for (const auto& [knob, value] : settings) made.settings[prefix + knob] = value;
        return;
      } catch (const InputError& error) {
        if (problem.empty())
          problem =
              fmt::format("cannot compile k{} ({}) of {} with {}: {}", kernel, stage_.knobs()[kernel].name,
                          source_.path(), to_string(settings), error.what());
      }
    }
  }

  /// A graph has at least one task, even if all its outputs are empty.
  void add_idle_task(const BuildOptions& options, Progress& made) {
    graphs::TaskBuilder nothing(lowered_->contract.signature, source_.chip().arch);
    add_tasks({{}, {{}, {nothing.task(name_, CoreKind::Vector)}}}, options.compile, made);
  }

  /// Changes nothing if it throws.
  void add_tasks(graphs::ScheduledKernel scheduled, const CompileOptions& choices, Progress& made) {
    std::vector<Task> tasks;
    std::string tiled;
    std::string compiled;
    for (graphs::TiledTask& task : scheduled.tiled.tasks) {
      // A library kernel has its own addresses and flags, and states no buffers.
      CompileOptions options = task.buffers ? choices : CompileOptions{};
      options.buffers = task.buffers;
      if (options.lead == kAutoLead) options.lead = task.lead.value_or(kAutoLead);
      const std::string path = fmt::format("{} ({})", source_.path(), task.kernel.name);
      const TargetCache::Entry& entry = source_.cache().compiled(std::move(task.kernel), task.text, options);
      tasks.push_back({entry.compiled,
                       task.blocks,
                       task.parameters,
                       task.reads,
                       task.writes,
                       {},
                       path,
                       entry.is_from_disk ? entry.printed : task.text});
      tiled += fmt::format("// On {} block(s)\n{}", task.blocks, task.text);
      compiled += entry.printed;
    }
    made.assembly.add(std::move(tasks), scheduled.tiled.scratch);
    made.tiled += tiled;
    made.compiled += compiled;
  }

  const GraphSource& source_;
  bool is_for_call_;
  std::shared_ptr<const LoweredGraph> lowered_;
  std::string name_;
  graphs::KernelStage stage_;
  RecordedOptions chip_options_;
};

}  // namespace

std::unique_ptr<Compilation> compilation_of(const GraphSource& source, const std::optional<GraphCall>& call) {
  return std::make_unique<GraphCompilation>(source, call);
}

}  // namespace ptolab
