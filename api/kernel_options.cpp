#include "api/kernel_options.h"

#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "api/judged_plans.h"
#include "compiler/cpp/cpp_files.h"
#include "compiler/cpp/lifted_pointers.h"
#include "compiler/text/literal.h"
#include "experiments/ci/check_files.h"
#include "experiments/tuning/report.h"
#include "experiments/tuning/table.h"
#include "hw/simulated/simulator.h"
#include "support/files.h"

namespace ptolab::api {

OptionTable source_options(KernelOptions& options) {
  SourceOptions& source = options.loading.source;
  Limits& limits = source.limits;
  const auto add_dimension = [&](const Option&, const std::string& dimension) {
    // The name may hold '=' too.
    const size_t equals = dimension.rfind('=');
    if (equals == std::string::npos) fail("--dim needs NAME=N, but has '{}'", dimension);
    const std::string symbol = dimension.substr(0, equals), text = dimension.substr(equals + 1);
    const std::optional<Word> value = parse_literal(text, Element::I64);
    if (!value || *value < 0) fail("--dim {} must be a whole number from 0 on, but is '{}'", symbol, text);
    if (!options.loading.dimensions.emplace(symbol, *value).second) fail("--dim names '{}' twice", symbol);
  };
  const auto parse_dtype = [&](const Option&, const std::string& text) {
    if (text.empty()) return;
    if (text != "f16" && text != "bf16") fail("--dtype must be f16 or bf16, but is '{}'", text);
    options.loading.dtype = options.arguments.rounded_to = text == "f16" ? Element::F16 : Element::BF16;
  };
  const auto add_in_place = [&](const Option&, const std::string& pair) {
    const auto [output, input] = split_assignment("--in-place", pair);
    if (!options.loading.in_place.emplace(output, input).second) fail("--in-place names '{}' twice", output);
  };
  return {{"--chip", "NAME|FILE.toml", &source.chip,
           "The target; default: the one that a file was compiled for, else 910b2, or 950pr for an A5 file",
           kSwept},
          {"--chip-set", "KEY=VALUE", &source.chip_overrides, "Change one parameter of the chip", kSwept},
          {"--dim", "NAME=N", Option::Parser{add_dimension, true},
           "Fix a symbolic dimension of an ONNX graph", kSwept},
          {"--dtype", "f16|bf16", Option::Parser{parse_dtype},
           "Run an f32 ONNX graph in this type, with f32 sums", kSwept},
          {"--in-place", "OUT=IN", Option::Parser{add_in_place, true},
           "Keep a graph's cache where it lies: this output shares that input's buffer; both may hold a *",
           kSwept},
          {"--cache", "FOLDER", &options.loading.cache_folder,
           "Keep the outputs of a graph's stages here, for later commands", kOwnFolder},
          {"--entry", "NAME", &source.entry,
           "The function to take from a file with several kernels; in C++ also a template instance, or its "
           "number",
           kSwept},
          {"-I,--include", "FOLDER", &source.cpp.include_folders, "Look for a C++ kernel's headers here too",
           kSwept},
          {"-D,--define", "NAME[=VALUE]", &source.cpp.definitions, "Define a macro for a C++ kernel", kSwept},
          {"--max-cpp-seconds", "SECONDS", &limits.cpp_seconds,
           "Limit on the time to read a C++ file; default 60", kSwept},
          {"--max-cpp-bytes", "N", &limits.cpp_bytes, "Limit on the memory for that; default 4 GiB", kSwept},
          {"--max-text-bytes", "N", &limits.text_bytes, "Limit on a kernel's text; default 64 MiB", kSwept},
          {"--max-nesting", "N", &limits.nesting, "Limit on nested blocks and calls; default 256", kSwept},
          {"--max-steps", "N", &limits.steps, "Limit on executed steps; default 10^9", kSwept},
          {"--max-tensor-bytes", "N", &limits.tensor_bytes,
           "Limit on tensor data; default half of the memory", kSwept},
          {"--work-factor", "X", &options.loading.work_factor,
           "Multiply each compiler pass's bound on its work", kSwept},
          {"--max-blocks", "N", &limits.blocks, "Limit on --blocks; default 10^6", kSwept},
          {"--max-tasks", "N", &limits.tasks, "Limit on the tasks of a graph; default 10^6", kSwept}};
}

OptionTable compile_options(KernelOptions& options) {
  ptolab::CompileOptions& compile = options.build.compile;
  const auto parse_buffers = [&](const Option&, const std::string& text) {
    if (text.empty()) return;
    const std::optional<Word> count = parse_literal(text, Element::I32);
    if (text != "auto" && (!count || *count < 1 || *count > kMostBuffers))
      fail("--buffers must be auto or from 1 to {}, but is '{}'", kMostBuffers, text);
    compile.buffers = static_cast<int>(count.value_or(kAutoBuffers));
  };
  // Several may come as one word, as a table's `settings` has them.
  const auto add_setting = [&](const Option&, const std::string& settings) {
    std::istringstream words(settings);
    for (std::string setting; words >> setting;) {
      const size_t equals = setting.find('=');
      if (equals == std::string::npos) fail("--set needs KNOB=VALUE, but has '{}'", setting);
      if (!options.build.settings.emplace(setting.substr(0, equals), setting.substr(equals + 1)).second)
        fail("--set names '{}' twice", setting.substr(0, equals));
    }
  };
  // Each of the two switches can also be false, in Python and in a sweep.
  const auto set_reorder = [&](const Option& option, const std::string& text) {
    bool is_on = false;
    Option{option.name, "", &is_on}.set(text);
    const bool is_negated = option.name == "--no-reorder";
    if (is_negated && !is_on) return;
    if (compile.reorder == (is_on == is_negated))
      fail("{} and --no-reorder exclude each other", compile.lead == kAutoLead ? "--reorder" : "--lead");
    compile.reorder = is_on != is_negated;
  };
  const auto parse_lead = [&](const Option&, const std::string& text) {
    if (text.empty() || text == "auto") return;
    const std::optional<Word> lead = parse_literal(text, Element::I32);
    if (!lead || *lead < 0 || *lead > kMostLead)
      fail("--lead must be auto or from 0 to {}, but is '{}'", kMostLead, text);
    if (compile.reorder == false) fail("--lead and --no-reorder exclude each other");
    compile.lead = static_cast<int>(*lead);
    compile.reorder = true;
  };
  const auto parse_launch = [&](const Option& option, const std::string& text) {
    require_choice(option.name, text, kLaunchModeNames);
    options.timing.launch = kLaunchModeNames.find(text).value_or(LaunchMode::Single);
    if (!options.l2_is_named) options.timing.l2 = usual_l2(options.timing.launch);
  };
  return {{"--sync", "keep|barrier|pairwise|minimal|ideal", choice(compile.sync, kSyncModeNames),
           "Flags as written; a full barrier after each op; a pair before each consumer; optimised; or the "
           "simulator's bound. Default: keep if the file has flags, else minimal",
           kSwept},
          {"--memory", "keep|compact|spread", choice(compile.memory, kMemoryModeNames),
           "Addresses as written; least space; or fewest false dependences and bank conflicts. Default: keep "
           "if the file has addresses, else spread",
           kSwept},
          {"--buffers", "N|auto", Option::Parser{parse_buffers},
           "Rotate streamed tiles through N slots; default 1, as written", kSwept},
          {"--auto", "", &compile.automatic,
           "Choose addresses, buffers, order and flags: simulate a few plans, the file as written among "
           "them, and take the fastest",
           kSwept},
          {"--reorder", "", Option::Parser{set_reorder},
           "Schedule ops anew, pipeline loops and drop repeated loads; the values stay the same. Default: "
           "under --auto and "
           "in a graph, where it pays",
           kSwept},
          {"--no-reorder", "", Option::Parser{set_reorder},
           "Keep ops in the order as written, even under --auto or in a graph", kSwept},
          {"--lead", "N|auto", Option::Parser{parse_lead},
           "Reorder, with each stage of a pipelined loop N iterations ahead of the next; 0 pipelines none",
           kSwept},
          {"--set", "KNOB=VALUE", Option::Parser{add_setting, true},
           "A schedule choice for an ONNX graph; `ptolab knobs` lists them", kSwept},
          {"--greedy", "", &options.build.greedy,
           "Choose the open knobs with the fill-UB baseline, not by estimate", kSwept},
          {"--tuning-table", "TABLE.csv", &options.tuning_table,
           "Take a graph's open knobs and choices from this table; `tune` enters its best there",
           kSwept | kInput},
          {"--launch", "single|stream", Option::Parser{parse_launch},
           "One launch by itself (default), or one among many, back to back. A graph is tiled for that, and "
           "in a stream it runs without the AICPU",
           kSwept},
          {"--event-ids", "N", &compile.event_ids, "Use at most N flag ids for each pair of pipes", kSwept}};
}

OptionTable argument_options(KernelOptions& options) {
  ArgumentSpecs& specs = options.arguments;
  return {
      {"--arg", "NAME=VALUE", &specs.assignments, "A scalar, or a .npy file for a pointer", kSwept},
      {"--args", "FILE.json", &specs.file, "Arguments from a JSON object of numbers and .npy paths", kInput},
      {"--seed", "N", &specs.seed, "Make up the missing arguments so that the kernel does work", kSwept},
      {"--blocks", "N", &options.build.blocks,
       "The launch size; default: the one that a file was compiled for, else 1, or the compiler's choice "
       "for a graph",
       kSwept}};
}

OptionTable device_options(KernelOptions& options) {
  ptolab::MeasureOptions& measure = options.measure;
  const auto parse_l2 = [&](const Option& option, const std::string& text) {
    require_choice(option.name, text, kL2StateNames);
    options.l2_is_named = !text.empty();
    options.timing.l2 = kL2StateNames.find(text).value_or(usual_l2(options.timing.launch));
  };
  return {
      {"--device", "sim|cpu|ascend[:N]", &options.device,
       "The simulator (default); PTO's CPU mode, for values alone; or an NPU", kSwept},
      {"--model", "NAME|FILE.so", &options.timing.model,
       "The timing model: detailed (default), analytic, roofline, or a plug-in", kSwept | kPlugin},
      {"--l2", "cold|warm|dirty", Option::Parser{parse_l2},
       "L2 starts empty, as an identical launch leaves it, or full of other data that was written. Default: "
       "cold, or dirty with --launch stream",
       kSwept},
      {"--no-check", "", &options.no_check,
       "Skip the checker, and the comparison of outputs in tune and on a card", kSwept},
      {"--repeats", "N", &measure.repeats, "On a card: how many times to take; default 20", kSwept},
      {"--warmups", "N", &measure.warmups, "On a card: launches before them; default 3", kSwept},
      {"--kernel-timeout", "SECONDS", &measure.timeout_s,
       "On a card: when a kernel counts as hung; default 10", kSwept},
      {"--tolerance", "SHARE", &measure.tolerance,
       "How far outputs may be from --expect's, a card's from the simulator's, and tune's kernels' from each "
       "other",
       kSwept},
      {"--vendor-auto", "", &measure.vendor_auto,
       "On a card: leave addresses and flags to the vendor's compiler; tune measures that too", kSwept}};
}

void require_cpp_among(const std::vector<Input>& files, const KernelOptions& options) {
  const CppSettings& cpp = options.loading.source.cpp;
  if (!has_options(cpp) || std::ranges::any_of(files, is_cpp_file, &Input::path)) return;
  fail("{} is for C++ kernels, whose names end in {}, but {}", cpp.definitions.empty() ? "-I" : "-D",
       kCppEndingsText, files.size() == 1 ? files[0].path + " is none" : "there is none here");
}

BuildOptions build_options(const KernelOptions& options, bool table_is_output) {
  BuildOptions result = options.build;
  const std::string& table = options.tuning_table;
  if (table.empty()) return result;
  if (table_is_output && access(table.c_str(), F_OK) != 0) {
    // Opened and dropped, so that a bad path costs no search.
    const UpdateLock lock(table);
    const OutputFile trial(table);
  } else {
    read_tuning_table(table, result, options.loading.source);
  }
  return result;
}

Build build_for(Compilation& compilation, const BuildOptions& chosen, const Chip& chip,
                const KernelOptions& options, Report& report) {
  constexpr size_t kMostNamed = 5;
  const std::vector<KernelKnobs> kernels =
      options.tuning_table.empty() ? std::vector<KernelKnobs>() : compilation.knobs();
  // A table may serve many graphs, so its other rows matter only if a kernel goes without one.
  const auto lacking = std::ranges::count_if(
      kernels, [&](const KernelKnobs& kernel) { return !chosen.tuned.contains(kernel.key); });
  const std::vector<std::string> rows =
      lacking > 0 ? unmatched_rows(options.tuning_table, kernels, chip, options.timing.launch)
                  : std::vector<std::string>();
  if (!rows.empty())
    report.warn(
        {fmt::format("{} has no row for {} of the {} kernel(s), and {} of its rows match none of them: {}{}",
                     options.tuning_table, lacking, kernels.size(), rows.size(),
                     fmt::join(std::span(rows).first(std::min(rows.size(), kMostNamed)), ", "),
                     rows.size() > kMostNamed ? ", and more" : "")});
  return compilation.build(chosen);
}

WorkloadOptions workload_options(const KernelOptions& options, Report& report) {
  WorkloadOptions chosen = options.loading;
  chosen.launch = options.timing.launch;
  chosen.warn = [&](const std::string& text) { report.warn({text}); };
  if (!(chosen.work_factor > 0)) fail("--work-factor must be above 0, but is {}", chosen.work_factor);
  return chosen;
}

std::string owner_name(const Workload& workload) {
  return workload.kernel_source() != nullptr ? "@" + workload.kernel_source()->kernel.name : workload.path();
}

RunRequest request_for(Workload& workload, const KernelOptions& options, Report& report) {
  require_valid(options.measure);
  const Limits& limits = options.loading.source.limits;
  const KernelSource* source = workload.kernel_source();
  std::vector<std::string> warnings;
  RunRequest request{
      .arguments =
          bind_arguments(workload.parameters(), owner_name(workload), options.arguments, limits, &warnings,
                         source != nullptr ? untyped_pointers(source->kernel) : std::set<std::string>()),
      .blocks = options.build.blocks.value_or(source != nullptr ? source->blocks.value_or(1) : 1),
      .check = !options.no_check,
      .timing = options.timing,
      .limits = limits,
      .measure = options.measure};
  report.warn(warnings);
  request.arguments = workload.complete(request, options.arguments.seed);
  return request;
}

nlohmann::ordered_json heading(const Workload& workload, const Build& build) {
  nlohmann::ordered_json object{{"file", workload.path()},
                                {"kernel", build.graph.name},
                                {"chip", workload.chip().name},
                                {"choices", choices_json(build.graph.tasks[0].compiled.choices)},
                                {"record_hash", build.hash}};
  for (const auto& [knob, value] : build.settings) object["choices"][knob] = value;
  add_plans_to_json(build, object);
  if (const KernelSource* source = workload.kernel_source(); source != nullptr && source->cpp) {
    const CppSource& cpp = *source->cpp;
    object.update({{"entry", cpp.kernel.entry.name},
                   {"include", cpp.settings.include_folders},
                   {"define", cpp.settings.definitions}});
    if (cpp.files.size() > 1) object["other_half"] = cpp.files[1].path;
  }
  return object;
}

nlohmann::ordered_json conditions_json(const TimingOptions& timing) {
  return {{"launch", kLaunchModeNames[timing.launch]}, {"l2", kL2StateNames[timing.l2]}};
}

void add_findings(const Task& task, const std::vector<Finding>& findings, std::string_view severity,
                  Report& report) {
  for (const Finding& finding : findings) report.diagnose(diagnostic_of(task, finding).render(severity));
}

std::string assumptions(const Workload& workload, const Arguments& arguments, const KernelOptions& options) {
  Taint steering = 0;
  std::vector<std::string> made_up;
  for (size_t i = 0; i < workload.parameters().size(); ++i) {
    const GraphParameter& parameter = workload.parameters()[i];
    if (arguments[i].given) continue;
    if (parameter.type.kind == TypeKind::Scalar || (arguments[i].seeded && !is_float(parameter.type.element)))
      steering |= taint_of(i);
    if (parameter.role == ParameterRole::Input) made_up.push_back(parameter.name);
    if (parameter.role == ParameterRole::Dimension)
      made_up.push_back(fmt::format("{} = {}", parameter.name, arguments[i].scalar));
  }
  const KernelSource* source = workload.kernel_source();
  const std::string text = source != nullptr ? describe_made_up(source->kernel, arguments, steering)
                                             : fmt::format("{}", fmt::join(made_up, ", "));
  return text.empty() ? text : (options.arguments.seed ? "made up: " : "not given, and not needed: ") + text;
}

}  // namespace ptolab::api
