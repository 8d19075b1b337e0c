// compile, and knobs, which shows what it would choose.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "api/judged_plans.h"
#include "api/kernel_commands.h"
#include "compiler/driver/record_files.h"
#include "compiler/emit/cpp.h"
#include "experiments/tuning/shortlist.h"
#include "hw/device/built_code.h"
#include "hw/open_device.h"
#include "hw/packed/library.h"
#include "hw/pgo/search_folder.h"
#include "hw/workload/carried_graph.h"
#include "sim/interpreter/data_flow.h"
#include "support/files.h"
#include "support/progress_log.h"

namespace ptolab::api {
namespace {

constexpr EnumNames<Product, 5> kProductNames{{{"pto", "cpp", "cpp-auto", "lib", "pgo"}}};

void add_sync_sites(const TaskGraph& graph, nlohmann::ordered_json& object) {
  SyncSites all;
  for (const Task& task : graph.tasks) {
    const SyncSites sites = count_sync_sites(task.compiled.kernel);
    all.sets += sites.sets;
    all.barriers += sites.barriers;
  }
  object.update({{"set_flag_sites", all.sets}, {"barrier_sites", all.barriers}});
}

void add_parameters(const TaskGraph& graph, nlohmann::ordered_json& object) {
  const std::vector<bool> written = written_parameters(graph);
  nlohmann::ordered_json& list = object["parameters"] = nlohmann::ordered_json::array();
  for (size_t i = 0; i < written.size(); ++i) {
    const GraphParameter& parameter = graph.parameters[i];
    list.push_back({{"name", parameter.name},
                    {"role", kParameterRoleNames[parameter.role]},
                    {"element", kElementNames[parameter.type.element]},
                    {"written", written[i]}});
  }
}

Reproduction reproduced(const CompileOptions& options, Report& report) {
  const BuildOptions given = build_options(options);
  const ptolab::CompileOptions& compile = given.compile;
  if (!given.settings.empty() || !given.table_hash.empty() || given.greedy || compile.sync ||
      compile.memory || compile.buffers || compile.automatic || compile.event_ids || compile.reorder ||
      options.timing.launch != LaunchMode::Single || !options.record.empty())
    fail("--from-record takes every choice from the record, so it goes with no other choice and no --record");
  return reproduce(options.from_record, options.kernel, workload_options(options, report), given.dump);
}

/// As `tune --export`, which has the options of the search and of measuring.
void write_search(const CompileOptions& options, Workload& workload, const BuildOptions& fixed,
                  Report& report) {
  const std::string& folder = options.output;
  if (folder.empty()) fail("--emit pgo writes a folder, so it needs -o");
  if (fixed.dump || !options.record.empty() || !options.from_record.empty())
    fail("--emit pgo makes many builds, so it goes with no --dump, --record or --from-record");
  FileClaims::own_folder(folder);
  require_exportable(folder);
  const RunRequest request = request_for(workload, options, report);
  const Tuning tuning =
      ptolab::tune(workload, {}, request, *open_device("sim"), {.fixed = fixed, .for_shortlist = true});
  report.warn(tuning.warnings);
  const ResultSet variants = export_search(tuning, folder);
  report.warn(variants.notes);
  report.say_json(
      {{"file", options.kernel.path}, {"folder", folder}, {"variants", to_json(variants)["records"]}});
}

}  // namespace

OptionTable options_of(CompileOptions& options) {
  return joined(
      {{{"FILE", "", &options.kernel,
         "A kernel in .pto or C++, its two C++ halves, or an ONNX graph; a record names its own",
         kInput | kOptional | kHalves},
        {"--emit", "pto|cpp|cpp-auto|lib|pgo", choice(options.emit, kProductNames),
         "What to write: .pto (default); PTO C++; that for the vendor's auto mode; a library for TVM "
         "FFI; or a folder with a search for `ptolab measure`"},
        {"--no-check", "", &options.no_check, "A library's calls on the simulator skip the checker"},
        {"-o,--output", "OUT", &options.output, "Write here instead of to standard output", kOutput},
        {"--dump", "STAGE", choice(options.build.dump, kStageNames),
         "Write that stage's output instead: semantic, contract, tensor, dispatch, memory, kernel or target"},
        {"--record", "FILE.json", &options.record, "Store the chain of stage records", kOutput},
        {"--from-record", "FILE.json", &options.from_record, "Compile as recorded, or say what differs",
         kInput}},
       compile_options(options),
       argument_options(options),
       source_options(options)});
}

ReportOf<Build> compile(const CompileOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  ReportOf<Build> report(audience);
  const ProgressLog progress(audience.on_progress);
  const bool is_recorded = !options.from_record.empty();
  Reproduction made = is_recorded ? reproduced(options, report) : Reproduction();
  if (!options.emit) require_choice("--emit", made.emit, kProductNames);
  const Product product = options.emit.value_or(kProductNames.find(made.emit).value_or(Product::Pto));

  BuildOptions chosen = build_options(options);
  // The vendor's auto mode does not fully support rotating buffers.
  if (product == Product::CppAuto && !chosen.compile.buffers) chosen.compile.buffers = 1;
  // Our times say nothing about its addresses and flags.
  if (product == Product::CppAuto && !chosen.compile.reorder) chosen.compile.reorder = false;
  if (chosen.compile.sync == SyncMode::Ideal)
    fail("--sync ideal exists only in the simulator, so there is nothing to emit; use it with run");
  if (!is_recorded && options.kernel.path.empty()) fail("compile needs a FILE, or --from-record");
  require_cpp_among({is_recorded ? Input(made.workload->path()) : options.kernel}, options);
  const bool has_arguments = options.arguments.gives_any() || options.arguments.seed;
  if (product != Product::Pgo && has_arguments && !chosen.compile.automatic)
    fail("compile takes --arg, --args and --seed only with --emit pgo, or with --auto for a kernel");
  WorkloadOptions loading = workload_options(options, report);
  const Limits& limits = loading.source.limits;
  const bool whole_file = loading.source.entry.empty() && !is_recorded;
  if (product == Product::Lib) {
    if (!options.output.ends_with(".so"))
      fail("--emit lib needs -o NAME.so, since TVM FFI picks its loader by that ending");
    const std::string first = whole_file ? first_of_several_kernels(options.kernel, loading.source) : "";
    if (!first.empty() && !load_module(options.kernel, loading.source).carries_graph())
      loading.source.entry = first;
  }
  std::vector<std::unique_ptr<Workload>> workloads;
  // Only text can hold all kernels of a file.
  if (whole_file && product == Product::Pto && !chosen.dump && options.record.empty())
    workloads = load_workloads(options.kernel, loading);
  else
    workloads.push_back(is_recorded ? std::move(made.workload) : load_workload(options.kernel, loading));
  const std::unique_ptr<Workload>& workload = workloads[0];
  if (product == Product::Pgo) {
    write_search(options, *workload, chosen, report);
    return report;
  }
  if (has_arguments && (workloads.size() > 1 || workload->kernel_source() == nullptr))
    fail(
        "compile --auto takes --arg, --args and --seed only for one kernel; choose it with --entry, or give "
        "a graph's sizes with --dim");
  const Arguments judged_with =
      has_arguments ? request_for(*workload, options, report).arguments : Arguments();
  // A library cannot know whether a kernel has just written its inputs, so only --set may bypass L2.
  if (product == Product::Lib && !is_recorded)
    for (const KernelKnobs& kernel : workload->compilation(judged_with)->knobs())
      if (std::ranges::count(kernel.knobs, "l2_bypass", &Knob::name) > 0)
        chosen.settings.emplace("l2_bypass", "off");
  const Build& build = report.result =
      is_recorded ? std::move(made.build)
                  : build_for(*workload->compilation(judged_with), chosen, workload->chip(), options, report);
  // Without -o, standard output has the code.
  if (!options.output.empty()) report.say("{}", plans_text(build));
  require_valid_addresses(build.graph, workload->chip());
  if (chosen.blocks == 0) fail("--blocks must be from 1 on, but is 0");

  nlohmann::ordered_json object = heading(*workload, build);
  add_sync_sites(build.graph, object);
  add_parameters(build.graph, object);
  object["tasks_compiled"] = build.tasks_compiled;
  if (!options.record.empty())
    write_record_file(options.record, options.kernel, workload->chip(), loading.source, build,
                      std::string(kProductNames[product]));
  const auto write_text = [&](const char* key, const std::string& text) {
    if (!options.output.empty()) return write_file(options.output, text);
    object[key] = text;
    report.say("{}", text);
  };
  if (chosen.dump) {
    write_text("dump", build.dump);
  } else if (workloads.size() > 1) {
    std::vector<TaskGraph> kernels{build.graph};
    for (const std::unique_ptr<Workload>& further : std::span(workloads).subspan(1)) {
      kernels.push_back(further->compilation()->build(chosen).graph);
      require_valid_addresses(kernels.back(), workload->chip());
    }
    for (const TaskGraph& kernel : kernels) object["kernels"].push_back(kernel.name);
    write_text("pto", emit_runnable_pto(kernels, workload->chip()));
  } else if (product == Product::Pto) {
    std::vector<std::string> warnings;
    const Chip& carried = is_recorded ? made.named_chip : workload->chip();
    const std::string text = emit_runnable_pto(build.graph, carried, limits, warnings);
    report.warn(warnings);
    write_text("pto", text);
  } else if (product == Product::Lib) {
    for (const GraphParameter& parameter : build.graph.parameters)
      if (parameter.continues)
        fail(
            "a library cannot keep '{}' in place, since its caller gives each tensor a buffer of its own "
            "shape; "
            "compile the graph without --in-place",
            parameter.name);
    const PackedLibrary library =
        build_packed_library(*workload, build.graph, {chosen, limits, whole_file, !options.no_check});
    write_file(options.output, library.bytes);
    object["symbols"] = library.symbols;
    if (build.graph.tasks[0].compiled.cpp) {
      const BuiltCode built{false, "a library holds only the lifted kernel"};
      add_to_json(built, object);
      report.say("on a card, its calls are {}", to_text(built));
    }
  } else {
    write_text("cpp", emit_cpp(build.graph, workload->chip(), {product == Product::CppAuto}));
  }
  report.say_json(object);
  return report;
}

OptionTable options_of(KnobsOptions& options) {
  return joined({{{"FILE", "", &options.graph, "An ONNX graph", kInput}},
                 compile_options(options),
                 argument_options(options),
                 source_options(options)});
}

ReportOf<std::vector<KernelKnobs>> knobs(const KnobsOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  ReportOf<std::vector<KernelKnobs>> report(audience);
  const std::unique_ptr<Workload> workload = load_workload(options.graph, workload_options(options, report));
  if (workload->kernel_source() != nullptr)
    fail("{} is tiled already, so it has no knobs; they are for ONNX graphs", options.graph.path);
  require_cpp_among({options.graph}, options);
  const std::unique_ptr<Compilation> compilation = workload->compilation(
      options.arguments.gives_any() ? request_for(*workload, options, report).arguments : Arguments());
  const Build build = build_for(*compilation, build_options(options), workload->chip(), options, report);
  report.result = compilation->knobs();
  nlohmann::ordered_json object = heading(*workload, build);
  nlohmann::ordered_json& kernels = object["kernels"] = nlohmann::ordered_json::array();
  for (const KernelKnobs& kernel : report.result) {
    kernels.push_back({{"prefix", kernel.prefix}, {"operators", kernel.name}, {"key", kernel.key}});
    report.say("{}\n", kernel.name);
    for (const auto& [name, values, range, meaning] : kernel.knobs) {
      const std::string& value = build.settings.at(kernel.prefix + name);
      kernels.back()["knobs"].push_back(
          {{"name", name}, {"value", value}, {"range", range}, {"values", values}, {"meaning", meaning}});
      report.say("  {:<26}{} ({})\n", fmt::format("{}{}={}", kernel.prefix, name, value), meaning, range);
    }
  }
  report.say_json(object);
  return report;
}

}  // namespace ptolab::api
