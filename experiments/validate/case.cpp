#include "experiments/validate/case.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "compiler/cpp/cpp_files.h"
#include "compiler/emit/pto.h"
#include "compiler/text/printer.h"
#include "experiments/validate/kernels/kernels.h"
#include "hw/results/profiled_pipes.h"
#include "hw/results/readers.h"
#include "hw/simulated/simulator.h"
#include "hw/workload/binding.h"
#include "hw/workload/compiled_workload.h"
#include "models/chip/chip_file.h"
#include "sim/timing/interval.h"
#include "support/number_in.h"
#include "support/process.h"

namespace ptolab::validation {

namespace {

/// What the column `choices` says, as the options of `run` would.
struct RowOptions {
  WorkloadOptions loading;
  BuildOptions build;
  std::optional<uint64_t> seed;
  Input file;

  explicit RowOptions(const Measurement& row) : file(row.kernel, row.text) {
    loading.launch = row.conditions.launch;
    for (const auto& [name, value] : parse_choices(row.choices))
      if (!take(name, value))
        fail(
            "choices takes sync, memory, buffers, reorder, lead, entry and seed with the values of those "
            "options, a graph's knobs and dtype, and a C++ kernel's macros, include and other_half, but has "
            "'{}={}'",
            name, value);
    CompileOptions& compile = build.compile;
    if (!is_graph_file(row.kernel))
      compile.automatic = compile.memory.value_or(MemoryMode::Keep) != MemoryMode::Keep;
    // Of a graph, results state the blocks and the buffers of the first kernel, and the knobs of all.
    if (build.settings.empty()) build.blocks = row.blocks;
    if (std::ranges::any_of(build.settings, [](const auto& knob) { return knob.first.ends_with("buffers"); }))
      compile.buffers.reset();
  }

 private:
  bool take(const std::string& name, const std::string& value) {
    CompileOptions& compile = build.compile;
    if (name == "sync") return (compile.sync = kSyncModeNames.find(value)).has_value();
    if (name == "memory") return (compile.memory = kMemoryModeNames.find(value)).has_value();
    if (name == "seed") return (seed = number_in<uint64_t>(value)).has_value();
    if (name == "reorder") {
      compile.reorder = value == "true";
      return value == "true" || value == "false";
    }
    const int count = number_in<int>(value).value_or(-1);
    if (name == "buffers") {
      compile.buffers = value == "auto" ? kAutoBuffers : count;
      return value == "auto" || (count >= 1 && count <= kMostBuffers);
    }
    if (name == "lead") {
      compile.lead = value == "auto" ? kAutoLead : count;
      return value == "auto" || (count >= 0 && count <= kMostLead);
    }
    if (name == "dtype")
      return (value == "f16" || value == "bf16") && (loading.dtype = kElementNames.find(value));
    if (name == "entry")
      loading.source.entry = value;
    else if (is_graph_file(file.path))
      build.settings[name] = value;
    else if (is_cpp_file(file.path))
      take_for_cpp(name, value);
    else
      return false;
    return true;
  }

  void take_for_cpp(const std::string& name, const std::string& value) {
    const std::filesystem::path folder = std::filesystem::path(file.path).parent_path();
    CppSettings& cpp = loading.source.cpp;
    if (name == "other_half") return add_half(Input(folder / value), file);
    if (name == "include") {
      std::istringstream folders(value);
      for (std::string each; std::getline(folders, each, ':');) cpp.include_folders.push_back(folder / each);
      return;
    }
    constexpr std::string_view kMark = "define.";
    cpp.definitions.push_back(
        fmt::format("{}={}", name.substr(name.starts_with(kMark) ? kMark.size() : 0), value));
    require_definition(cpp.definitions.back());
  }
};

/// The chip is the one that was measured, whichever a compiled file names.
std::unique_ptr<Workload> workload_for(const Chip& chip, RowOptions options) {
  if (is_graph_file(options.file.path)) {
    const ScratchFolder folder;
    folder.write("chip.toml", to_toml(chip));
    options.loading.source.chip = folder.file("chip.toml");
    return load_workload(options.file, options.loading);
  }
  options.loading.source.chip = default_chip_name(chip.arch);
  ModuleSource source = load_module(options.file, options.loading.source);
  source.chip = chip;
  if (source.carries_graph() && options.loading.source.entry.empty())
    return make_compiled_workload(std::move(source), options.loading);
  return make_workload(kernel_of(std::move(source), options.loading.source), options.loading);
}

}  // namespace

struct Case::Ready {
  std::string text;
  TaskGraph graph;
  RunRequest request;
  bool from_file = false;

  /// A user's file is built and run as under `run`, which refuses a time that rests on an argument that was
  /// left out.
  static Ready of_file(const Measurement& row, const Settings& settings, const Chip& chip) {
    RowOptions options(row);
    ArgumentSpecs specs;
    for (const auto& [name, value] : settings.all()) {
      if (const auto size = number_in<int64_t>(value); size >= 0 && is_graph_file(row.kernel))
        options.loading.dimensions[name] = *size;
      else
        specs.assignments.push_back(fmt::format("{}={}", name, value));
    }
    const std::unique_ptr<Workload> workload = workload_for(chip, options);
    const KernelSource* kernel = workload->kernel_source();
    Ready ready{.from_file = true};
    ready.request.blocks = row.blocks.value_or(kernel != nullptr ? kernel->blocks.value_or(1) : 1);
    ready.request.arguments = bind_arguments(
        workload->parameters(), kernel != nullptr ? "@" + kernel->kernel.name : row.kernel, specs, {});
    ready.request.arguments = workload->complete(ready.request, options.seed);
    ready.graph = workload->compilation(ready.request.arguments)->build(options.build).graph;
    ready.text = is_graph_file(row.kernel) ? emit_pto(ready.graph) : ready.graph.tasks[0].text;
    return ready;
  }

  /// A built-in kernel has its sizes in its text. Some have no flags on purpose.
  static Ready of_generator(const Measurement& row, const Settings& settings, const Chip& chip) {
    const int blocks = row.blocks.value_or(1);
    Module module = generate_kernel(row.kernel, chip.arch, blocks, settings);
    std::string text = print_and_locate(module);
    const KernelSource source = kernel_of({row.kernel, std::move(text), chip, std::move(module)});
    Compiled compiled =
        source.locating_errors([&] { return compile(source.kernel, chip, {.sync = SyncMode::Keep}); });
    return {source.text,
            single_task_graph(std::move(compiled), blocks, source.path, source.text),
            {.arguments = bind_arguments(source.kernel, {}, {})}};
  }

  RunResult run(const Chip& chip, const RunRequest& how) const {
    if (from_file) return Simulator().run_graph(graph, chip, how);
    return locating_errors(graph.tasks[0],
                           [&] { return Simulator().run(graph.tasks[0].compiled, chip, how); });
  }
};

InputError in_case(const Measurement& row, const InputError& error) {
  InputError located(fmt::format("{}, in the case '{}' at {}", error.what(), row.name, row.place),
                     error.location);
  located.file = error.file;
  located.source_line = error.source_line;
  return located;
}

Case::Case(Measurement row, Chip chip) : row_(std::move(row)), chip_(std::move(chip)) {
  const Settings settings(row_.settings);
  // A published kernel for the 950 also uses the top of UB, which the vendor's compilers keep for themselves.
  if (!row_.has_file()) chip_.capacity[Space::UB] += settings.number_or("extra_ub", 0);
  // Some were timed as bare instructions in a loop that had run before.
  if (!row_.has_file() && settings.number_or("bare", 0) != 0)
    chip_.effects[Effect::LibraryCode] = chip_.effects[Effect::InstructionCache] = false;
  Ready ready =
      row_.has_file() ? Ready::of_file(row_, settings, chip_) : Ready::of_generator(row_, settings, chip_);
  require_valid_addresses(ready.graph, chip_);
  if (ready.graph.tasks.size() > 1 && std::ranges::max(row_.measured.pipe_us) > 0)
    fail("a profiler's pipe times are of one launch, but {} has {}; leave them empty", row_.kernel,
         ready.graph.tasks.size());
  ready.request.blocks = ready.graph.tasks[0].blocks;
  ready.request.check = false;
  ready.request.timing.launch = row_.conditions.launch;
  ready.request.timing.l2 = row_.conditions.l2;
  ready_ = std::make_shared<Ready>(std::move(ready));
}

const std::string& Case::text() const { return ready_->text; }

const TaskGraph& Case::graph() const { return ready_->graph; }

int Case::blocks() const { return ready_->request.blocks; }

Times Case::predict(const Chip& chip, const std::string& model) const try {
  RunRequest request = ready_->request;
  request.timing.model = model;
  const RunResult result = ready_->run(chip, request);
  if (!result.timing) fail("the kernel has no time: {}", result.findings.at(0).message);
  if (result.instructions == 0)
    fail("the kernel executes no tile op; give its arguments in the column settings");

  const Timing& timing = *result.timing;
  // A kernel that repeats this one's work still starts only once.
  const double fetch = fetch_us(timing);
  Times times{(timing.time_us - timing.launch_us - fetch) * row_.scale + fetch +
              (row_.includes_launch ? timing.launch_us : 0)};
  if (timing.scheduled) {
    times.interval_us = interval_us(chip, timing);
    for (double& end : times.interval_us) end *= times.time_us / timing.time_us;
  }
  if (ready_->graph.tasks.size() > 1) return times;
  std::map<std::string, double> pipes_us = profiled_pipes_us(timing, blocks());
  for (size_t i = 0; i < kPipeColumns.size(); ++i)
    times.pipe_us[i] = row_.scale * pipes_us[std::string(kPipeColumns[i].name)];
  return times;
} catch (const InputError& error) {
  throw in_case(row_, error);
}

CaseFaults Case::faults() const try {
  RunRequest request = ready_->request;
  request.check = true;
  RunResult result = ready_->run(chip_, request);
  return {ready_->graph.tasks[result.faulty_task], std::move(result.findings)};
} catch (const InputError& error) {
  throw in_case(row_, error);
}

}  // namespace ptolab::validation
