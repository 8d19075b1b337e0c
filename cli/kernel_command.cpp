#include "cli/kernel_command.h"

#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "cli/choice.h"
#include "compiler/text/literal.h"
#include "experiments/ci/check_files.h"
#include "experiments/tuning/report.h"
#include "experiments/tuning/table.h"
#include "hw/simulated/simulator.h"
#include "support/files.h"

namespace ptolab {

void KernelCommand::add_source_options() {
  Limits& limits = source_options_.limits;
  options.insert(
      options.end(),
      {{"--chip", "NAME|FILE.toml", &source_options_.chip,
        "The target; default: the one that a file was compiled for, else 910b2, or 950pr for an A5 file"},
       {"--chip-set", "KEY=VALUE", &source_options_.chip_overrides, "Change one parameter of the chip"},
       {"--dim", "NAME=N", &dimensions_, "Fix a symbolic dimension of an ONNX graph"},
       {"--cache", "FOLDER", &cache_, "Keep the outputs of a graph's stages here, for later commands"},
       {"--entry", "NAME", &source_options_.entry, "The function to take from a file with several kernels"},
       {"--max-text-bytes", "N", &limits.text_bytes, "Limit on a kernel's text; default 64 MiB"},
       {"--max-nesting", "N", &limits.nesting, "Limit on nested blocks and calls; default 256"},
       {"--max-steps", "N", &limits.steps, "Limit on executed steps; default 10^9"},
       {"--max-tensor-bytes", "N", &limits.tensor_bytes, "Limit on tensor data; default half of the memory"},
       {"--work-factor", "X", &work_factor_, "Multiply each compiler pass's bound on its work"},
       {"--max-blocks", "N", &limits.blocks, "Limit on --blocks; default 10^6"},
       {"--max-tasks", "N", &limits.tasks, "Limit on the tasks of a graph; default 10^6"}});
}

void KernelCommand::add_compile_options() {
  options.insert(
      options.end(),
      {{"--sync", "keep|barrier|pairwise|minimal|ideal", &sync_,
        "Flags as written; a full barrier after each op; a pair before each consumer; optimised; or the "
        "simulator's "
        "bound. Default: keep if the file has flags, else minimal"},
       {"--memory", "keep|compact|spread", &memory_,
        "Addresses as written; least space; or fewest false dependences and bank conflicts. Default: keep if "
        "the "
        "file has addresses, else spread"},
       {"--buffers", "N|auto", &buffers_, "Rotate streamed tiles through N slots; default 1, as written"},
       {"--auto", "", &automatic_,
        "Disregard the file's addresses and flags: --memory spread --buffers auto --sync minimal"},
       {"--set", "KNOB=VALUE", &settings_, "A schedule choice for an ONNX graph; `ptolab knobs` lists them"},
       {"--greedy", "", &greedy_, "Choose the open knobs with the fill-UB baseline, not by estimate"},
       {"--tuning-table", "TABLE.csv", &tuning_table_,
        "Take a graph's open knobs and choices from this table; `tune` enters its best there"},
       {"--event-ids", "N", &event_ids_, "Use at most N flag ids for each pair of pipes"}});
}

void KernelCommand::add_argument_options() {
  options.insert(
      options.end(),
      {{"--arg", "NAME=VALUE", &argument_specs_.assignments, "A scalar, or a .npy file for a pointer"},
       {"--args", "FILE.json", &argument_specs_.file,
        "Arguments from a JSON object of numbers and .npy paths"},
       {"--seed", "N", &argument_specs_.seed, "Make up the missing arguments so that the kernel does work"},
       {"--blocks", "N", &blocks_,
        "The launch size; default: the one that a file was compiled for, else 1, or the compiler's choice "
        "for a graph"}});
}

void KernelCommand::add_device_options() {
  options.insert(
      options.end(),
      {{"--device", "sim|cpu|ascend[:N]", &device_,
        "The simulator (default); PTO's CPU mode, for values alone; or an NPU"},
       {"--model", "NAME|FILE.so", &model_,
        "The timing model: detailed (default), analytic, roofline, or a plug-in"},
       {"--l2", "cold|warm", &l2_, "Start with an empty L2 (default), or as an identical launch leaves it"},
       {"--no-check", "", &no_check_,
        "Skip the checker, and the comparison of outputs in tune and on a card"},
       {"--repeats", "N", &measure_.repeats, "On a card: how many times to take; default 20"},
       {"--warmups", "N", &measure_.warmups, "On a card: launches before them; default 3"},
       {"--kernel-timeout", "SECONDS", &kernel_timeout_s_,
        "On a card: when a kernel counts as hung; default 10"},
       {"--tolerance", "SHARE", &measure_.tolerance,
        "How far a card's outputs may be from the simulator's, and tune's kernels' from each other"},
       {"--vendor-auto", "", &measure_.vendor_auto,
        "On a card: leave addresses and flags to the vendor's compiler; tune measures that too"}});
}

CompileOptions KernelCommand::compile_options() const {
  CompileOptions result{choice("--sync", sync_, kSyncModeNames),
                        choice("--memory", memory_, kMemoryModeNames),
                        {},
                        automatic_,
                        event_ids_};
  if (buffers_.empty()) return result;
  const std::optional<Word> count = parse_literal(buffers_, Element::I32);
  if (buffers_ != "auto" && (!count || *count < 1 || *count > kMostBuffers))
    fail("--buffers must be auto or from 1 to {}, but is '{}'", kMostBuffers, buffers_);
  result.buffers = static_cast<int>(count.value_or(kAutoBuffers));
  return result;
}

BuildOptions KernelCommand::build_options(bool table_is_output) const {
  BuildOptions result{.compile = compile_options(), .greedy = greedy_, .blocks = blocks_};
  for (const std::string& setting : settings_) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos) fail("--set needs KNOB=VALUE, but has '{}'", setting);
    if (!result.settings.emplace(setting.substr(0, equals), setting.substr(equals + 1)).second)
      fail("--set names '{}' twice", setting.substr(0, equals));
  }
  if (tuning_table_.empty()) return result;
  if (table_is_output && access(tuning_table_.c_str(), F_OK) != 0) {
    // Opened and dropped, so that a bad path costs no search.
    const UpdateLock lock(tuning_table_);
    const OutputFile trial(tuning_table_);
  } else {
    read_tuning_table(tuning_table_, result, source_options_);
  }
  return result;
}

std::unique_ptr<Workload> KernelCommand::load(const std::string& path) const {
  return load_workload(path, workload_options());
}

WorkloadOptions KernelCommand::workload_options() const {
  WorkloadOptions chosen{source_options_, {}, cache_, work_factor_.value_or(1)};
  chosen.warn = [](const std::string& text) { print_warnings({text}); };
  if (!(chosen.work_factor > 0)) fail("--work-factor must be above 0, but is {}", chosen.work_factor);
  for (const std::string& dimension : dimensions_) {
    // The name may hold '=' too.
    const size_t equals = dimension.rfind('=');
    if (equals == std::string::npos) fail("--dim needs NAME=N, but has '{}'", dimension);
    const std::string symbol = dimension.substr(0, equals), text = dimension.substr(equals + 1);
    const std::optional<Word> value = parse_literal(text, Element::I64);
    if (!value || *value < 0) fail("--dim {} must be a whole number from 0 on, but is '{}'", symbol, text);
    if (!chosen.dimensions.emplace(symbol, *value).second) fail("--dim names '{}' twice", symbol);
  }
  return chosen;
}

std::string KernelCommand::owner_name(const Workload& workload) {
  return workload.kernel_source() != nullptr ? "@" + workload.kernel_source()->kernel.name : workload.path();
}

RunRequest KernelCommand::unseeded_request(Arguments arguments) const {
  if (l2_ != "cold" && l2_ != "warm") fail("--l2 must be cold or warm, but is '{}'", l2_);
  MeasureOptions measure = measure_;
  measure.timeout_s = kernel_timeout_s_.value_or(measure.timeout_s);
  require_valid(measure);
  if (measure.vendor_auto && device_ == "sim" && name == "run")
    fail("the simulator cannot run --vendor-auto; it needs --device ascend or cpu");
  return {.arguments = std::move(arguments),
          .blocks = blocks_.value_or(1),
          .check = !no_check_,
          .timing = {.model = model_, .warm_l2 = l2_ == "warm"},
          .limits = source_options_.limits,
          .measure = measure};
}

RunRequest KernelCommand::request_for(Workload& workload) const {
  std::vector<std::string> warnings;
  RunRequest request = unseeded_request(bind_arguments(workload.parameters(), owner_name(workload),
                                                       argument_specs_, source_options_.limits, &warnings));
  print_warnings(warnings);
  if (const KernelSource* source = workload.kernel_source(); source != nullptr && !blocks_)
    request.blocks = source->blocks.value_or(request.blocks);
  request.arguments = workload.complete(request, argument_specs_.seed);
  return request;
}

nlohmann::ordered_json KernelCommand::heading(const Workload& workload, const Build& build) {
  nlohmann::ordered_json object{{"file", workload.path()},
                                {"kernel", build.graph.name},
                                {"chip", workload.chip().name},
                                {"choices", json_of(build.graph.tasks[0].compiled.choices)},
                                {"record_hash", build.hash}};
  for (const auto& [knob, value] : build.settings) object["choices"][knob] = value;
  return object;
}

nlohmann::ordered_json KernelCommand::json_of(const Choices& choices) { return choices_json(choices); }

void KernelCommand::print_findings(const Task& source, const std::vector<Finding>& findings,
                                   std::string_view severity) {
  for (const Finding& finding : findings) print_diagnostic(diagnostic_of(source, finding).render(severity));
}

std::string KernelCommand::assumptions(const Workload& workload, const Arguments& arguments) const {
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
  return text.empty() ? text : (argument_specs_.seed ? "made up: " : "not given, and not needed: ") + text;
}

}  // namespace ptolab
