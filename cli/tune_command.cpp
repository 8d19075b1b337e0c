#include "cli/tune_command.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/kernel_command.h"
#include "cli/measuring_step.h"
#include "cli/progress_bar.h"
#include "experiments/tuning/generator_command.h"
#include "experiments/tuning/report.h"
#include "experiments/tuning/table.h"
#include "hw/open_device.h"
#include "models/chip/chip_file.h"
#include "support/files.h"

namespace ptolab {
namespace {

class TuneCommand final : public KernelCommand {
 public:
  explicit TuneCommand(std::function<std::string(const KnobSettings&)> generate)
      : KernelCommand(
            "tune", "Search the schedules and choices that are not fixed on the command line, and rank them",
            "tune softmax.onnxtxt --tuning-table tuned.csv"),
        generate_(std::move(generate)) {
    options = {
        {"FILE", "", &files_,
         "A .pto kernel or an ONNX graph, then any rival versions, which run as written. With --param: -- "
         "and "
         "a command that prints .pto"},
        {"--topn", "N", &top_, "Show only the N fastest"},
        {"-o,--output", "RESULTS.csv", &output_, "Also write every candidate to a table"},
        {"--budget", "N", &search_.budget,
         fmt::format("Run at most N schedules for each kernel; default {}", search_.budget)},
        {"--exhaustive", "", &search_.exhaustive, "Run every schedule that fits, with every choice"},
        {"--param", "NAME=A,B,...", &parameters_,
         "A generator's parameter and its values, or FROM..TO[:STEP]. The command gets it as {NAME}, or else "
         "as --NAME VALUE"},
        {"--scratch", "NAME", &search_.scratch,
         "A tensor that is workspace, so that rivals and generated kernels may differ in it"},
        {"--journal", "FILE", &search_.journal, "Keep every result here, and run nothing that it has"},
        {"--workers", "N", &search_.workers.count, "Worker processes; default one for each core"},
        {"--timeout", "SECONDS", &timeout_s_, "Reject a candidate that takes longer; default an hour"},
        {"--progress", "", &progress_, "Report progress even if standard error is no terminal"}};
    measuring_.add_to(options);
    add_compile_options();
    add_argument_options();
    add_device_options();
    add_source_options();
  }

  int run() override {
    if (top_ == 0) fail("--topn must be at least 1, but is 0");
    device_ = measuring_.begin(device_, top_, {output_, tuning_table_, search_.journal});
    const std::unique_ptr<Device> device = open_device(device_);
    std::optional<OutputFile> table;
    if (!output_.empty()) table.emplace(output_);

    Tuning tuning = search(*device);
    print_warnings(tuning.warnings);
    measuring_.finish(tuning, chip_);
    if (blocks_ && !tuning.ranked.empty() && tuning.ranked[0].build.blocks)
      blocks_ = tuning.ranked[0].build.blocks;
    if (table && !(tuning.ranked.empty() && tuning.rejected.empty())) {
      table->write(to_csv(tuning, chip_, model_));
      table->commit();
    }
    if (!tuning_table_.empty()) update_tuning_table(tuning_table_, tuning, chip_);
    report(tuning);
    if (!tuning.ranked.empty()) return kExitDone;
    const bool ran = !tuning.failure.empty();
    print_diagnostic(
        fmt::format("{}: error: {}\n", files_[0],
                    ran ? tuning.failure
                        : "every candidate was rejected; the first: " + tuning.rejected[0].rejected_because));
    return ran || tuning.any_faulty ? kExitFaulty : kExitBadInput;
  }

 private:
  Tuning search(Device& device) {
    ProgressBar bar(progress_);
    TuneOptions chosen = search_;
    chosen.fixed = build_options(/*table_is_output=*/true);
    chosen.seed = argument_specs_.seed.value_or(0);
    chosen.work_factor = workload_options().work_factor;
    chosen.check_best = top_.value_or(1);
    chosen.workers.timeout_s = timeout_s_.value_or(chosen.workers.timeout_s);
    chosen.in_process = device_ != "sim";
    chosen.resumable = !chosen.in_process;
    chosen.on_progress = [&](const TuneProgress& progress) {
      bar.show(progress.done, progress.total,
               progress.best_us ? fmt::format("best {:.3f} us", *progress.best_us) : "");
    };
    const bool generated = generate_ || !parameters_.empty();
    if (!generated)
      for (const std::string& file : files_) workloads_.push_back(load(file));
    if (!tuning_table_.empty() && (generated || workloads_[0]->kernel_source() != nullptr))
      fail("--tuning-table holds the schedules of ONNX graphs, but {} is none", files_[0]);
    if (generated) return tune(generator(chosen.workers.timeout_s), device, chosen);

    std::vector<Workload*> rivals;
    for (size_t i = 1; i < workloads_.size(); ++i) rivals.push_back(workloads_[i].get());
    const RunRequest request = bind(*workloads_[0]);
    return tune(*workloads_[0], rivals, request, device, chosen);
  }

  KernelGenerator generator(double timeout_s) {
    KernelGenerator result{.name = fmt::format("{}", fmt::join(files_, " ")),
                           .generate = generate_ ? generate_ : command_generator(files_, timeout_s),
                           .source = source_options_,
                           .bind = [this](Workload& first) { return bind(first); }};
    for (const std::string& parameter : parameters_) result.parameters.push_back(parse_parameter(parameter));
    if (!generate_) claim_command_files(files_, result.parameters);
    return result;
  }

  RunRequest bind(Workload& workload) {
    RunRequest request = request_for(workload);
    const KernelSource* source = workload.kernel_source();
    kernel_ = source != nullptr ? source->kernel.name : workload.path();
    chip_ = workload.chip();
    if (source != nullptr) blocks_ = request.blocks;
    assumed_ = assumptions(workload, request.arguments);
    warm_l2_ = request.timing.warm_l2;
    return request;
  }

  /// All that `run` needs besides the file and the given arguments to give the candidate's time.
  nlohmann::ordered_json options_of(const Candidate& candidate) const {
    nlohmann::ordered_json object = options_json(
        candidate, !candidate.is_generated && workloads_[candidate.rival]->kernel_source() == nullptr);
    const auto name_or_path = [](const std::string& text, bool is_name) {
      return is_name ? text : std::filesystem::absolute(text).string();
    };
    const WorkloadOptions loading = workload_options();
    const SourceOptions& source = loading.source;
    // Without --chip, the file has the say: it may carry a chip that has no name among ours.
    if (!source.chip.empty())
      object["chip"] = name_or_path(source.chip, std::ranges::count(shipped_chip_names(), source.chip) > 0);
    object.update({{"chip_set", source.chip_overrides},
                   {"dim", loading.dimensions},
                   {"model", name_or_path(model_, !model_.ends_with(".so"))},
                   {"l2", warm_l2_ ? "warm" : "cold"}});
    if (argument_specs_.seed) object["seed"] = *argument_specs_.seed;
    if (!source.entry.empty()) object["entry"] = source.entry;
    const auto if_changed = [&](const char* key, auto value, auto usual) {
      if (value != usual) object[key] = value;
    };
    const Limits usual;
    if_changed("work_factor", loading.work_factor, 1.0);
    if_changed("max_text_bytes", source.limits.text_bytes, usual.text_bytes);
    if_changed("max_nesting", source.limits.nesting, usual.nesting);
    if_changed("max_steps", source.limits.steps, usual.steps);
    if_changed("max_tensor_bytes", source.limits.tensor_bytes, usual.tensor_bytes);
    if_changed("max_blocks", source.limits.blocks, usual.blocks);
    if_changed("max_tasks", source.limits.tasks, usual.tasks);
    return object;
  }

  void report(const Tuning& tuning) const {
    if (json) {
      nlohmann::ordered_json object{
          {"kernel", kernel_}, {"chip", chip_.name}, {"model", model_}, {"assumed", assumed_}};
      if (blocks_) object["blocks"] = *blocks_;
      object["l2"] = warm_l2_ ? "warm" : "cold";
      if (!tuning.ranked.empty()) object["arguments"] = job_arguments(tuning.rebuild(tuning.ranked[0]));
      add_to_json(tuning, top_, object);
      if (!tuning.ranked.empty()) object["options"] = options_of(tuning.ranked[0]);
      measuring_.add_to_json(object);
      return print_json(object);
    }
    fmt::print("{} on {}, {}{} model\n", kernel_, chip_.name,
               blocks_ ? fmt::format("{} block(s), ", *blocks_) : "", model_);
    if (!assumed_.empty()) fmt::print("{}\n", assumed_);
    fmt::print("{}{}", to_text(tuning, top_), measuring_.text());
  }

  std::function<std::string(const KnobSettings&)> generate_;
  std::vector<std::string> files_;
  std::vector<std::string> parameters_;
  std::optional<int> top_;
  std::string output_;
  std::optional<double> timeout_s_;
  bool progress_ = false;
  TuneOptions search_;
  MeasuringStep measuring_;

  std::vector<std::unique_ptr<Workload>> workloads_;
  std::string kernel_;
  Chip chip_;
  std::optional<int> blocks_;  ///< The winner's. A graph's tasks have their own.
  std::string assumed_;
  bool warm_l2_ = false;
};

}  // namespace

std::unique_ptr<Command> make_tune_command_with(std::function<std::string(const KnobSettings&)> generate) {
  return std::make_unique<TuneCommand>(std::move(generate));
}

std::unique_ptr<Command> make_tune_command() { return make_tune_command_with({}); }

}  // namespace ptolab
