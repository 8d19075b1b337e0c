#include "compiler/driver/tiled_compilation.h"

#include "compiler/cpp/written.h"
#include "compiler/driver/record_files.h"
#include "compiler/text/printer.h"
#include "support/hash.h"

namespace ptolab {
namespace {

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
  if (choices.reorder) all["reorder"] = "true";
  if (choices.lead != kAutoLead) all["lead"] = std::to_string(choices.lead);
  return all;
}

/// A generated kernel that reads the launch's size shares its work among any number of blocks.
bool suits_any_launch(const Kernel& kernel) {
  return any_op(kernel, [](const Op& op) { return op.info->name == "pto.get_block_num"; });
}

class KernelCompilation final : public Compilation {
 public:
  KernelCompilation(const KernelSource& source, double work_factor)
      : source_(source),
        work_factor_(work_factor),
        ir_hash_(hash_of(print_module(to_module(source.kernel)))) {}

  Build build(const BuildOptions& options) override {
    require_target_stage(source_.path, options);
    Compiled compiled = source_.locating_errors(
        [&] { return compile(source_.kernel, source_.chip, options.compile, work_factor_); });
    if (source_.cpp)
      compiled.cpp = std::make_shared<const WrittenCpp>(
          WrittenCpp{source_.cpp, !asks_for_passes(options.compile) || compiled.choices == Choices{}});
    const std::string printed = print_module(to_module(compiled.kernel));
    RecordedOptions effective = target_options(source_.chip, options.compile, compiled.choices);
    if (compiled.choices.memory != MemoryMode::Keep && has_assignments(source_.kernel))
      effective["disregards_tassign"] = "true";
    const StageRecord record = seal(Stage::Target, target_passes(), effective, ir_hash_, printed);
    const int blocks = options.blocks.value_or(source_.blocks.value_or(1));
    return {.graph = single_task_graph(std::move(compiled), blocks, source_.path, source_.text),
            .hash = record.hash,
            .records = {record},
            .dump = options.dump ? printed : "",
            .tasks_compiled = 1};
  }

 private:
  const KernelSource& source_;
  double work_factor_;
  std::string ir_hash_;  ///< Comments and line endings do not change it.
};

class TiledGraphCompilation final : public Compilation {
 public:
  TiledGraphCompilation(const TiledGraph& source, double work_factor)
      : source_(source), work_factor_(work_factor) {}

  Build build(const BuildOptions& options) override {
    require_target_stage(source_.path, options);
    CompileOptions choices = options.compile;
    // As for the graph itself, the slots are a part of the schedule, which --auto leaves alone.
    choices.buffers = choices.buffers.value_or(1);
    Build build{.graph = source_.graph, .tasks_compiled = static_cast<int>(source_.graph.tasks.size())};
    std::string printed;
    for (Task& task : build.graph.tasks) {
      if (options.blocks && suits_any_launch(task.compiled.kernel)) task.blocks = *options.blocks;
      task.compiled = locating_errors(task, [&] {
        return compile(std::move(task.compiled.kernel), source_.chip, choices, work_factor_);
      });
      printed += print_module(to_module(task.compiled.kernel));
    }
    const RecordedOptions effective =
        target_options(source_.chip, choices, build.graph.tasks[0].compiled.choices);
    build.records = {seal(Stage::Target, target_passes(), effective, source_.text_hash, printed)};
    build.hash = build.records[0].hash;
    if (options.dump) build.dump = std::move(printed);
    return build;
  }

 private:
  const TiledGraph& source_;
  double work_factor_;
};

}  // namespace

std::unique_ptr<Compilation> compilation_of(const KernelSource& source, double work_factor) {
  return std::make_unique<KernelCompilation>(source, work_factor);
}

std::unique_ptr<Compilation> compilation_of(const TiledGraph& source, double work_factor) {
  return std::make_unique<TiledGraphCompilation>(source, work_factor);
}

}  // namespace ptolab
