#include "hw/workload/compiled_workload.h"

#include <algorithm>

#include "compiler/passes/compile.h"
#include "compiler/text/printer.h"
#include "hw/workload/carried_graph.h"
#include "hw/workload/graph_inputs.h"
#include "hw/workload/record_files.h"
#include "hw/workload/seeded_indices.h"
#include "support/hash.h"

namespace ptolab {
namespace {

/// A generated kernel that reads the launch's size shares its work among any number of blocks.
bool suits_any_launch(const Kernel& kernel) {
  return any_op(kernel, [](const Op& op) { return op.info->name == "pto.get_block_num"; });
}

class CompiledWorkload final : public Workload {
 public:
  CompiledWorkload(ModuleSource source, const WorkloadOptions& options)
      : path_(source.path),
        chip_(source.chip),
        text_hash_(hash_of(source.text)),
        options_(options),
        graph_(read_carried_graph(std::move(source), options.source.limits)) {
    std::ranges::copy_if(graph_.parameters, std::back_inserter(contract_.signature), is_users);
    contract_.index_uses = *graph_.index_uses;
    for (const auto& [symbol, value] : graph_.fixed_dimensions) {
      const auto given = options_.dimensions.extract(symbol);
      if (given && given.mapped() != value)
        fail("{} was compiled with {} = {}, but --dim has {}", path_, symbol, value, given.mapped());
    }
    for (const auto& [symbol, value] : options_.dimensions) dimensions_[dimension_named(symbol)] = value;
  }

  const std::string& path() const override { return path_; }
  const Chip& chip() const override { return chip_; }
  const KernelSource* kernel_source() const override { return nullptr; }
  const std::vector<GraphParameter>& parameters() const override { return contract_.signature; }

  Arguments complete(const RunRequest& given, std::optional<uint64_t> seed) override {
    Arguments arguments = given.arguments;
    arguments.resize(parameters().size());
    for (const auto& [place, value] : dimensions_) {
      if (arguments[place].given && arguments[place].scalar != value)
        fail("{} is {} by --dim, but {} by its argument", parameters()[place].name, value,
             arguments[place].scalar);
      arguments[place] = {.given = true, .scalar = value};
    }
    arguments = complete_inputs(contract_, std::move(arguments), seed);
    if (!seed) return arguments;
    return with_indices_in_bounds(build({}).graph, chip_, arguments, given.limits);
  }

  std::vector<KernelKnobs> knobs() override { return {}; }
  std::optional<double> estimate_us(int, const KnobSettings&) override { return std::nullopt; }

  Build build(const BuildOptions& options) override {
    require_target_stage(path_, options);
    CompileOptions choices = options.compile;
    // As for the graph itself, the slots are a part of the schedule, which --auto leaves alone.
    choices.buffers = choices.buffers.value_or(1);
    Build build{.graph = graph_, .tasks_compiled = static_cast<int>(graph_.tasks.size())};
    std::string printed;
    for (Task& task : build.graph.tasks) {
      if (options.blocks && suits_any_launch(task.compiled.kernel)) task.blocks = *options.blocks;
      task.compiled = locating_errors(task, [&] {
        return compile(std::move(task.compiled.kernel), chip_, choices, options_.work_factor);
      });
      printed += print_module(to_module(task.compiled.kernel));
    }
    const RecordedOptions effective = target_options(chip_, choices, build.graph.tasks[0].compiled.choices);
    build.records = {seal(Stage::Target, target_passes(), effective, text_hash_, printed)};
    build.hash = build.records[0].hash;
    if (options.dump) build.dump = std::move(printed);
    return build;
  }

 private:
  size_t dimension_named(const std::string& symbol) const {
    for (size_t i = 0; i < parameters().size(); ++i)
      if (parameters()[i].role == ParameterRole::Dimension && parameters()[i].name == symbol) return i;
    fail("{} has no symbolic dimension '{}'", path_, symbol);
  }

  std::string path_;
  Chip chip_;
  std::string text_hash_;
  WorkloadOptions options_;
  TaskGraph graph_;
  graphs::Contract contract_;
  std::map<size_t, int64_t> dimensions_;  ///< What --dim gives, by the parameter's place.
};

}  // namespace

std::unique_ptr<Workload> make_compiled_workload(ModuleSource source, const WorkloadOptions& options) {
  return std::make_unique<CompiledWorkload>(std::move(source), options);
}

void require_target_stage(const std::string& path, const BuildOptions& options) {
  if (!options.settings.empty())
    fail("{} is tiled already, so it has no knob '{}' to set", path, options.settings.begin()->first);
  if (options.dump.value_or(Stage::Target) != Stage::Target)
    fail("{} is tiled already, so target is its only stage", path);
}

RecordedOptions target_options(const Chip& chip, const CompileOptions& options, const Choices& choices) {
  RecordedOptions all = chip_options(chip);
  all.insert({{"sync", std::string(kSyncModeNames[choices.sync])},
              {"memory", std::string(kMemoryModeNames[choices.memory])},
              {"buffers", buffers_name(choices.buffers)},
              {"event_ids", std::to_string(options.event_ids.value_or(chip.usable_event_ids))}});
  return all;
}

}  // namespace ptolab
