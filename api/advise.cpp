#include <filesystem>
#include <nlohmann/json.hpp>

#include "api/advise_command.h"
#include "api/kernel_settings.h"
#include "compiler/cpp/cpp_files.h"
#include "compiler/cpp/lifted_pointers.h"
#include "experiments/advice/advice_report.h"
#include "experiments/advice/layer.h"
#include "hw/workload/carried_graph.h"
#include "support/files.h"
#include "support/new_folder.h"

namespace ptolab::api {
namespace {

/// As if the words followed on the command line.
KernelOptions with_words(KernelOptions options, const advice::Words& words) {
  const OptionTable table = joined({compile_options(options), argument_options(options)});
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto option = std::ranges::find(table, *word, &Option::name);
    if (option == table.end()) throw InternalError("advice names the unknown option " + *word);
    option->set(option->is_switch() ? "true" : *++word);
  }
  return options;
}

WorkloadOptions loading_of(const KernelOptions& options) {
  WorkloadOptions loading = options.loading;
  loading.launch = options.timing.launch;
  return loading;
}

bool names_capture(const Input& file) {
  std::error_code ignored;
  return !file.contents &&
         (file.path.ends_with(".json") || std::filesystem::is_directory(file.path, ignored));
}

[[noreturn]] void refuse_graph(const std::string& path) {
  fail("{} is a graph, whose kernels the compiler writes; ptolab tune searches their schedules", path);
}

/// Takes over the findings and the status of the command that advice starts from, and gives its JSON.
nlohmann::ordered_json start_from(const Report& first, Report& report) {
  report.diagnose(first.diagnostics);
  report.status = first.status;
  return nlohmann::ordered_json::parse(first.text);
}

/// Writes the kernel, and returns the time of what was written.
double write_improved(const advice::Bench& bench, const advice::Variant& improved, OutputFile& file,
                      const std::string& path) {
  const std::string text = emit_runnable_pto({&improved.build.graph, 1}, bench.chip());
  advice::Subject written = bench.subject();
  written.source = parse_kernel_for(bench.chip(), path, text, {.limits = written.request.limits});
  written.options_with = [](const advice::Words&) { return BuildOptions(); };
  // Printing may add a parameter at the front, which no user gives.
  Arguments& arguments = written.request.arguments;
  while (arguments.size() < written.source.kernel.parameters.size()) arguments.emplace(arguments.begin());
  const double time_us = advice::Bench(std::move(written)).original().time_us;
  file.write(text);
  file.commit();
  return time_us;
}

advice::Subject subject_of(const AdviseOptions& options, const KernelSettings& settings, Workload& workload,
                           const RunRequest& request) {
  if (workload.kernel_source() == nullptr) refuse_graph(workload.path());
  const auto settled = [&options, &settings](const advice::Words& words) {
    KernelOptions chosen = with_words(options, words);
    apply_settings(settings, chosen);
    return chosen;
  };
  advice::Subject subject{
      .source = *workload.kernel_source(),
      .request = {.arguments = request.arguments,
                  .blocks = request.blocks,
                  .timing = {request.timing.model, request.timing.l2, request.timing.launch},
                  .limits = request.limits},
      .options_with = [settled](const advice::Words& words) { return build_options(settled(words)); },
      .loading = loading_of(options)};
  if (request.aicpu) {
    const auto aicpu = std::make_shared<AicpuOptions>(*request.aicpu);
    aicpu->capture_folder.clear();
    subject.request.aicpu = aicpu;
  }
  // Made-up sizes may follow the launch's.
  if (std::ranges::any_of(request.arguments, &Argument::seeded))
    subject.arguments_with = [settled, &workload, given = request](const advice::Words& words) {
      const KernelOptions chosen = settled(words);
      RunRequest other = given;
      other.blocks = chosen.build.blocks.value_or(given.blocks);
      return workload.complete(other, chosen.arguments.seed);
    };
  return subject;
}

void advise_on_kernel(const AdviseOptions& options, Report& report) {
  const ptolab::ReplayOptions& capture = options.capture;
  if (!capture.measured.empty() || !capture.kernels.empty() || capture.task_us || capture.long_scopes)
    fail("--measured, --kernels, --task-us and --scopes are for a captured layer, but {} is no deps.json",
         options.kernel.path);
  if (is_graph_file(options.kernel.path)) refuse_graph(options.kernel.path);
  if (is_cpp_file(options.output))
    fail("--apply writes .pto, also for a kernel in C++, so -o cannot be {}", options.output);
  require_cpp_among({options.kernel}, options);
  std::optional<OutputFile> file;
  if (options.apply) file.emplace(options.output);

  Settings all_settings(options.settings);
  const KernelSettings settings = settings_of(options.kernel, all_settings);
  BaselineGate gate(options.baseline);
  std::optional<advice::Advisor> advisor;
  advice::KernelAdvice result;
  const auto after_run = [&](Workload& workload, const RunRequest& request) {
    advisor.emplace(subject_of(options, settings, workload, request));
    if (options.apply && advisor->bench().original().task().compiled.choices.sync == SyncMode::Ideal)
      fail("--sync ideal exists only in the simulator, so there is nothing for --apply to write");
    result = advisor->advise();
  };
  nlohmann::ordered_json object =
      start_from(run_with(options, settings, gate, {.wants_json = true}, after_run), report);
  gate.store();
  if (!advisor) {
    report.say("{}, so there is no advice\n",
               report.status == kExitDone ? "the run has no time" : "the kernel is faulty");
    return report.say_json(object);
  }

  const advice::Bench& bench = advisor->bench();
  const std::string limit =
      advice::limit_text(bench.explained(result.combined), object.value("bound_us", 0.0));
  advice::add_to_json(result, limit, object);
  const Task& task = bench.original().task();
  report.say("{} on {}, {} block(s), {}: {:.3f} us simulated\n", task.compiled.kernel.name, bench.chip().name,
             task.blocks, to_string(task.compiled.choices), result.time_us);
  if (const std::string assumed = object.value("assumed", ""); !assumed.empty()) report.say("{}\n", assumed);
  report.say("\n{}", advice::to_text(result, limit));
  if (file) {
    const double time_us = write_improved(bench, result.combined, *file, options.output);
    object["applied"] = {{"output", options.output}, {"format", "pto"}, {"time_us", time_us}};
    report.say("wrote {}{}{}: {:.3f} us\n", options.output,
               result.combined.changes.empty() ? ", with no change" : "",
               bench.subject().source.cpp
                   ? ", as .pto and not as C++; ptolab compile --emit cpp turns it into that"
                   : "",
               time_us);
  }
  report.say_json(object);
}

ReplayOptions replay_of(const AdviseOptions& options) {
  if (options.capture.kernels.empty())
    fail("advice on a captured layer needs its kernels; give --kernels DIR");
  if (!options.arguments.assignments.empty() || !options.arguments.arrays.empty() || options.arguments.seed ||
      options.build.blocks || !options.saves.empty() || !options.expected.empty() ||
      !options.settings.empty() || !options.loading.source.entry.empty() || !options.build.settings.empty() ||
      options.kernel.other_half)
    fail("{} is a captured layer, so it takes the options of replay, and not those that only run has",
         options.kernel.path);
  ReplayOptions chosen{options, options.baseline, options.capture, options.timeline, options.runtime};
  chosen.capture.deps = options.kernel.path;
  chosen.capture.arguments = options.arguments.file;
  chosen.timing.trace_path = options.trace;
  return chosen;
}

/// Writes every simulated kernel into the folder, and returns the time of a replay from there.
double write_layer(const advice::LayerAdvice& result, ptolab::ReplayOptions replayed,
                   const std::string& folder) {
  std::set<std::string> names;
  for (const TaskGraph& kernel : result.kernels) {
    const Task& task = kernel.tasks[0];
    if (is_lifted(task.compiled.kernel))
      fail("{} is C++, whose entry a replay cannot take from .pto, so --apply cannot write this layer",
           task.path);
    if (kernel.name.find('/') != std::string::npos || !names.insert(kernel.name).second)
      fail("--apply names each file after its kernel, but cannot do so for @{} of {}", kernel.name,
           task.path);
  }
  for (const TaskGraph& kernel : result.kernels)
    write_file(std::filesystem::path(folder) / (kernel.name + ".pto"),
               emit_runnable_pto({&kernel, 1}, result.chip));
  // The files that were just written are the inputs of this replay.
  const FileClaims of_replay;
  replayed.kernels = folder;
  replayed.compile = {};
  replayed.source.cpp = {};
  return ptolab::replay(replayed).run.timing.time_us;
}

void advise_on_layer(const AdviseOptions& options, Report& report) {
  ReplayOptions chosen = replay_of(options);
  std::optional<NewFolder> folder;
  if (options.apply) {
    const std::filesystem::path relative =
        resolved_path(options.output).lexically_relative(resolved_path(options.capture.kernels));
    if (relative.empty() || *relative.begin() != "..")
      fail("-o {} lies in the folder of --kernels, which is an input", options.output);
    if (std::error_code error;
        std::filesystem::exists(options.output, error) && !std::filesystem::is_empty(options.output, error))
      fail("--apply writes a layer's kernels into a new or empty folder, but {} is neither", options.output);
    folder.emplace(options.output);
  }
  nlohmann::ordered_json object = start_from(replay_as_part(chosen, {.wants_json = true}), report);
  if (!object.contains("time_us")) {
    report.say("the layer is faulty, so there is no advice\n");
    return report.say_json(object);
  }
  chosen.timing.trace_path.clear();
  chosen.runtime.capture.clear();
  const advice::LayerSubject subject{
      replay_options(chosen), [&](const advice::Words& words) { return with_words(options, words).build; },
      loading_of(options)};
  const advice::LayerAdvice result = advice::advise_layer(subject);
  advice::add_to_json(result, object);
  report.say("{} on {}: {:.3f} us simulated\n{}", options.kernel.path, result.chip.name, result.time_us,
             advice::to_text(result));
  if (folder) {
    const double time_us = write_layer(result, subject.replay, options.output);
    object["applied"] = {{"output", options.output}, {"format", "pto"}, {"time_us", time_us}};
    report.say("wrote {} kernels to {}, for replay --kernels: {:.3f} us\n", result.kernels.size(),
               options.output, time_us);
  }
  report.say_json(object);
}

}  // namespace

OptionTable options_of(AdviseOptions& options) {
  ptolab::ReplayOptions& capture = options.capture;
  return joined(
      {{{"FILE", "", &options.kernel,
         "A kernel in .pto or C++, or the two C++ halves of a mixed one; or the deps.json of a captured "
         "layer",
         kInput | kHalves},
        {"--apply", "", &options.apply,
         "Write the kernel as .pto, with the changes that still gain together"},
        {"-o,--output", "OUT", &options.output, "Where --apply writes; for a layer, a new folder", kOutput},
        {"--kernels", "DIR", &capture.kernels, "For a layer: the folder of its kernels"},
        {"--measured", "SWIMLANE.json", &capture.measured, "For a layer: its swimlane records", kInput},
        {"--task-us", "US", &capture.task_us,
         "For a layer: the duration of each block that gets none from elsewhere"},
        {"--scopes", "short|long", either(capture.long_scopes, "short", "long"),
         "For a layer: as for replay"}},
       without(options_of(static_cast<RunOptions&>(options)), {"FILE"})});
}

Report advise(const AdviseOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  if (options.apply == options.output.empty()) fail("--apply and -o OUT go together");
  if (options.device != "sim")
    fail("advise ranks by simulated time, so it needs --device sim, but has {}", options.device);
  Report report(audience);
  names_capture(options.kernel) ? advise_on_layer(options, report) : advise_on_kernel(options, report);
  return report;
}

}  // namespace ptolab::api
