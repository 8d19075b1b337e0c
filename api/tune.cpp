#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "api/kernel_commands.h"
#include "api/kernel_settings.h"
#include "api/stream_note.h"
#include "compiler/cpp/cpp_files.h"
#include "experiments/tuning/generator_command.h"
#include "experiments/tuning/report.h"
#include "experiments/tuning/table.h"
#include "experiments/tuning/tune_macros.h"
#include "hw/open_device.h"
#include "models/chip/chip_file.h"
#include "support/files.h"

namespace ptolab::api {
namespace {

class Tuner {
 public:
  Tuner(const TuneOptions& options, TuneReport& report)
      : options_(options),
        report_(report),

        measuring_(options.measuring, options.device, options.top,
                   {options.output, options.tuning_table, options.search.journal}) {
    measuring_.take_imported_conditions(options_.timing, report);
    loading_ = workload_options(options_, report);
  }

  void run() {
    const std::string device_name = measuring_.uses_card() ? "sim" : options_.device;
    const std::unique_ptr<Device> device = open_device(device_name);
    std::optional<OutputFile> table;
    if (!options_.output.empty()) table.emplace(options_.output);

    Tuning& tuning = report_.result = search(*device, device_name != "sim");
    report_.warn(tuning.warnings);
    measuring_.finish(tuning, chip_, report_);
    if (blocks_ && !tuning.ranked.empty() && tuning.ranked[0].build.blocks)
      blocks_ = tuning.ranked[0].build.blocks;
    if (table && !(tuning.ranked.empty() && tuning.rejected.empty())) {
      table->write(to_csv(tuning, chip_, options_.timing.model));
      table->commit();
    }
    if (!options_.tuning_table.empty())
      update_tuning_table(options_.tuning_table, tuning, chip_, options_.timing.launch);
    describe(tuning);
    tuning.rebuild = nullptr;  // It refers to our workloads.
    if (!tuning.ranked.empty()) return;
    const bool ran = !tuning.failure.empty();
    report_.reject(ran || tuning.any_faulty ? kExitFaulty : kExitBadInput, options_.kernels[0].path,
                   ran ? tuning.failure
                       : "every candidate was rejected; the first: " + tuning.rejected[0].rejected_because);
  }

 private:
  bool has_generator() const { return options_.generate || !options_.parameters.empty(); }

  Tuning search(Device& device, bool in_process) {
    ptolab::TuneOptions chosen = options_.search;
    chosen.fixed = build_options(options_, /*table_is_output=*/true);
    chosen.seed = options_.arguments.seed.value_or(0);
    chosen.work_factor = loading_.work_factor;
    chosen.check_best = options_.top.value_or(1);
    chosen.for_shortlist = measuring_.has_shortlist();
    chosen.in_process = in_process;
    chosen.resumable = !in_process;
    chosen.on_progress = [&](const TuneProgress& progress) {
      report_.audience.on_progress({static_cast<size_t>(progress.done), static_cast<size_t>(progress.total),
                                    progress.best_us ? fmt::format("best {:.3f} us", *progress.best_us) : "",
                                    options_.progress});
    };
    const bool generated = has_generator();
    const std::vector<Input> files = with_halves_joined(options_.kernels);
    const std::vector<Knob> macros = take_searched_macros(loading_.source.cpp.definitions);
    const bool has_points = generated || !macros.empty();
    if (!macros.empty() && (generated || files.size() > 1))
      fail("-D {} has several values, which goes with neither rival files nor --param", macros[0].name);
    if (!has_points)
      for (const Input& kernel : files) workloads_.push_back(load_workload(kernel, loading_));
    if (!options_.tuning_table.empty() && (has_points || workloads_[0]->kernel_source() != nullptr))
      fail("--tuning-table holds the schedules of ONNX graphs, but {} is none", options_.kernels[0].path);
    if (generated) return ptolab::tune(generator(), device, chosen);
    if (!macros.empty())
      return ptolab::tune(
          MacroSearch{files[0], loading_.source, macros, [this](Workload& first) { return bind(first); }},
          device, chosen);

    std::vector<Workload*> rivals;
    for (size_t i = 1; i < workloads_.size(); ++i) rivals.push_back(workloads_[i].get());
    const RunRequest request = bind(*workloads_[0]);
    return ptolab::tune(*workloads_[0], rivals, request, device, chosen);
  }

  KernelGenerator generator() {
    std::vector<std::string> words;
    for (const Input& word : options_.kernels) words.push_back(word.path);
    KernelGenerator result{.name = fmt::format("{}", fmt::join(words, " ")),
                           .generate = options_.generate
                                           ? options_.generate
                                           : command_generator(words, options_.search.workers.timeout_s),
                           .source = loading_.source,
                           .bind = [this](Workload& first) { return bind(first); }};
    for (const std::string& parameter : options_.parameters)
      result.parameters.push_back(parse_parameter(parameter));
    if (!options_.generate) claim_command_files(words, result.parameters);
    return result;
  }

  RunRequest bind(Workload& workload) {
    RunRequest request = request_for(workload, options_, report_);
    const KernelSource* source = workload.kernel_source();
    kernel_ = source != nullptr ? source->kernel.name : workload.path();
    chip_ = workload.chip();
    if (source != nullptr) blocks_ = request.blocks;
    assumed_ = assumptions(workload, request.arguments, options_);
    return request;
  }

  /// All that `run` needs besides the file and the given arguments to give the candidate's time.
  nlohmann::ordered_json run_options(const Candidate& candidate) const {
    nlohmann::ordered_json object = options_json(
        candidate, !candidate.is_generated && workloads_[candidate.rival]->kernel_source() == nullptr);
    const auto name_or_path = [](const std::string& text, bool is_name) {
      return is_name ? text : std::filesystem::absolute(text).string();
    };
    const SourceOptions& source = loading_.source;
    // Without --chip, the file has the say: it may carry a chip that has no name among ours.
    if (!source.chip.empty())
      object["chip"] = name_or_path(source.chip, std::ranges::count(shipped_chip_names(), source.chip) > 0);
    object.update({{"chip_set", source.chip_overrides},
                   {"dim", loading_.dimensions},
                   {"model", name_or_path(options_.timing.model, !options_.timing.model.ends_with(".so"))}});
    object.update(conditions_json(options_.timing));
    if (options_.arguments.seed) object["seed"] = *options_.arguments.seed;
    if (loading_.dtype) object["dtype"] = kElementNames[*loading_.dtype];
    if (!loading_.in_place.empty()) object["in_place"] = loading_.in_place;
    if (!source.entry.empty()) object["entry"] = source.entry;
    if (candidate.as_written.has_value()) {
      object["define"] =
          definitions_of(has_generator() ? KnobSettings() : candidate.build.settings, source.cpp.definitions);
      object["include"] = nlohmann::ordered_json::array();
      for (const std::string& folder : source.cpp.include_folders)
        object["include"].push_back(name_or_path(folder, false));
    }
    const auto if_changed = [&](const char* key, auto value, auto usual) {
      if (value != usual) object[key] = value;
    };
    const Limits usual;
    if_changed("work_factor", loading_.work_factor, 1.0);
    if_changed("max_text_bytes", source.limits.text_bytes, usual.text_bytes);
    if_changed("max_nesting", source.limits.nesting, usual.nesting);
    if_changed("max_steps", source.limits.steps, usual.steps);
    if_changed("max_tensor_bytes", source.limits.tensor_bytes, usual.tensor_bytes);
    if_changed("max_blocks", source.limits.blocks, usual.blocks);
    if_changed("max_cpp_seconds", source.limits.cpp_seconds, usual.cpp_seconds);
    if_changed("max_cpp_bytes", source.limits.cpp_bytes, usual.cpp_bytes);
    if_changed("max_tasks", source.limits.tasks, usual.tasks);
    return object;
  }

  /// How to run the winner of a C++ file, and the fastest candidate that is the file as written.
  void say_options(const Tuning& tuning) {
    for (const Candidate& candidate : tuning.ranked) {
      const bool won = &candidate == &tuning.ranked[0];
      if (!candidate.as_written || candidate.rival > 0 || (!won && candidate.label != kWrittenLabel))
        continue;
      report_.say(
          "to run {}, give `run` the same file and arguments, and: {}\n",
          won ? "the winner" : "the fastest as written",
          options_text(candidate, definitions_of(candidate.build.settings, loading_.source.cpp.definitions)));
    }
  }

  /// What `run` reports of a candidate that the search has checked already.
  std::string run_of(const Candidate& candidate) {
    RunOptions own;
    static_cast<KernelOptions&>(own) = options_;
    own.kernel = with_halves_joined(options_.kernels).at(candidate.rival);
    own.build = candidate.build;
    own.tuning_table.clear();
    own.no_check = true;
    if (workloads_.empty())
      own.loading.source.cpp.definitions =
          definitions_of(std::exchange(own.build.settings, {}), loading_.source.cpp.definitions);
    BaselineGate gate(own.baseline);
    return run_with(own, {}, gate, {.wants_json = report_.audience.wants_json}).text;
  }

  void describe(const Tuning& tuning) {
    if (report_.audience.wants_json) {
      nlohmann::ordered_json object{
          {"kernel", kernel_}, {"chip", chip_.name}, {"model", options_.timing.model}, {"assumed", assumed_}};
      if (blocks_) object["blocks"] = *blocks_;
      object.update(conditions_json(options_.timing));
      if (!tuning.ranked.empty()) object["arguments"] = job_arguments(tuning.rebuild(tuning.ranked[0]));
      add_to_json(tuning, options_.top, object);
      if (!tuning.ranked.empty()) object["options"] = run_options(tuning.ranked[0]);
      if (options_.run_best && !tuning.ranked.empty())
        object["run"] = nlohmann::ordered_json::parse(run_of(tuning.ranked[0]));
      measuring_.add_to_json(object);
      return report_.say_json(object);
    }
    report_.say("{} on {}, {}{} model, {}\n", kernel_, chip_.name,
                blocks_ ? fmt::format("{} block(s), ", *blocks_) : "", options_.timing.model,
                to_string(conditions_of(options_.timing)));
    if (!assumed_.empty()) report_.say("{}\n", assumed_);
    if (!tuning.ranked.empty() && tuning.ranked[0].source != TimeSource::Simulated)
      report_.say("{}", stream_note(tuning.rebuild(tuning.ranked[0]).build.graph, options_.timing.launch));
    report_.say("{}{}", to_text(tuning, options_.top), measuring_.text());
    if (!has_generator()) say_options(tuning);
    if (options_.run_best && !tuning.ranked.empty()) report_.say("\n{}", run_of(tuning.ranked[0]));
  }

  TuneOptions options_;
  TuneReport& report_;
  WorkloadOptions loading_;  ///< Without the macros that are searched.
  MeasuringStep measuring_;

  std::vector<std::unique_ptr<Workload>> workloads_;
  std::string kernel_;
  Chip chip_;
  std::optional<int> blocks_;  ///< The winner's. A graph's tasks have their own.
  std::string assumed_;
};

}  // namespace

OptionTable options_of(TuneOptions& options) {
  ptolab::TuneOptions& search = options.search;
  return joined(
      {{{"FILE", "", &options.kernels,
         "A kernel in .pto or C++, or an ONNX graph, then any rival versions, which run as written. With "
         "--param: -- "
         "and a command that prints .pto or C++",
         kInput},
        {"--topn", "N", &options.top, "Show only the N fastest"},
        {"-o,--output", "RESULTS.csv", &options.output, "Also write every candidate to a table", kOutput},
        {"--budget", "N", &search.budget,
         fmt::format("Run at most N schedules for each kernel; default {}", search.budget)},
        {"--run-best", "", &options.run_best, "Run the winner once more, and add what `run` reports of it"},
        {"--exhaustive", "", &search.exhaustive, "Run every schedule that fits, with every choice"},
        {"--param", "NAME=A,B,...", &options.parameters,
         "A generator's parameter and its values, or FROM..TO[:STEP]. The command gets it as {NAME}, or "
         "else as --NAME VALUE"},
        {"--scratch", "NAME", &search.scratch,
         "A tensor that is workspace, so that rivals and generated kernels may differ in it"},
        {"--journal", "FILE", &search.journal, "Keep every result here, and run nothing that it has",
         kOutput},
        {"--workers", "N", &search.workers.count, "Worker processes; default one for each core"},
        {"--timeout", "SECONDS", &search.workers.timeout_s,
         "Reject a candidate that takes longer; default an hour"},
        {"--progress", "", &options.progress, "Report progress even if standard error is no terminal"}},
       options_of(options.measuring),
       compile_options(options),
       argument_options(options),
       device_options(options),
       source_options(options)});
}

TuneReport tune(const TuneOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  if (options.kernels.empty()) fail("tune needs a FILE");
  if (!options.generate && options.parameters.empty()) require_cpp_among(options.kernels, options);
  if (options.run_best && (options.generate || !options.parameters.empty()))
    fail("--run-best needs a file to run, so it does not go with --param");
  if (options.top == 0) fail("--topn must be at least 1, but is 0");
  TuneReport report(audience);
  Tuner(options, report).run();
  return report;
}

}  // namespace ptolab::api
