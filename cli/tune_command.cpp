#include "cli/tune_command.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/kernel_command.h"
#include "cli/measuring_step.h"
#include "cli/progress_bar.h"
#include "experiments/tuning/report.h"
#include "experiments/tuning/table.h"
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
    device_ = measuring_.begin(device_, top_);
    const std::unique_ptr<Device> device = open_device(device_);
    std::optional<OutputFile> table;
    if (!output_.empty()) table.emplace(output_);

    Tuning tuning = search(*device);
    measuring_.finish(tuning);
    if (table) {
      table->write(to_csv(tuning, chip_, model_));
      table->commit();
    }
    if (!tuning_table_.empty()) update_tuning_table(tuning_table_, tuning, chip_);
    if (!tuning.ranked.empty() && !tuning.does_work) warn_of_empty_run();
    report(tuning);
    if (!tuning.ranked.empty()) return kExitDone;
    print_diagnostic(fmt::format("{}: error: every candidate was rejected; the first: {}\n", files_[0],
                                 tuning.rejected[0].rejected_because));
    return tuning.any_faulty ? kExitFaulty : kExitBadInput;
  }

 private:
  Tuning search(Device& device) {
    ProgressBar bar(progress_);
    TuneOptions chosen = search_;
    chosen.fixed = build_options(/*table_is_output=*/true);
    chosen.seed = argument_specs_.seed.value_or(0);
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
    if (measuring_.is_for_a_card()) keep_to_emittable(*workloads_[0], chosen.fixed.settings);
    return tune(*workloads_[0], rivals, request, device, chosen);
  }

  KernelGenerator generator(double timeout_s) {
    KernelGenerator result{.name = fmt::format("{}", fmt::join(files_, " ")),
                           .generate = generate_ ? generate_ : command_generator(files_, timeout_s),
                           .source = source_options_,
                           .bind = [this](Workload& first) { return bind(first); }};
    for (const std::string& parameter : parameters_) result.parameters.push_back(parse_parameter(parameter));
    return result;
  }

  RunRequest bind(Workload& workload) {
    RunRequest request = request_for(workload);
    const KernelSource* source = workload.kernel_source();
    kernel_ = source != nullptr ? source->kernel.name : workload.path();
    chip_ = workload.chip();
    if (source != nullptr) blocks_ = request.blocks;
    assumed_ = assumptions(workload, request.arguments);
    return request;
  }

  void report(const Tuning& tuning) const {
    if (json) {
      nlohmann::ordered_json object{
          {"kernel", kernel_}, {"chip", chip_.name}, {"model", model_}, {"assumed", assumed_}};
      if (blocks_) object["blocks"] = *blocks_;
      add_to_json(tuning, top_, object);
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
  std::optional<int> blocks_;  ///< A graph's tasks have their own.
  std::string assumed_;
};

}  // namespace

std::unique_ptr<Command> make_tune_command_with(std::function<std::string(const KnobSettings&)> generate) {
  return std::make_unique<TuneCommand>(std::move(generate));
}

std::unique_ptr<Command> make_tune_command() { return make_tune_command_with({}); }

}  // namespace ptolab
