#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/progress_bar.h"
#include "experiments/sweep/sweep.h"
#include "support/error.h"
#include "support/files.h"
#include "support/installation.h"

namespace ptolab {
namespace {

std::string key_of(const Option& option) {
  std::string key = option.name.substr(option.name.find("--") + 2);
  std::ranges::replace(key, '-', '_');
  return key;
}

/// Those of `run` that say what to run. An experiment's `args` is the plural of `arg`, and no file.
bool can_be_swept(const Option& option) {
  constexpr std::array<std::string_view, 7> kOthers{
      "--args", "--cache", "--timeline", "--capture", "--baseline", "--max-slowdown", "--update-baseline"};
  return option.name.starts_with('-') && option.value_name.find("OUT") == std::string::npos &&
         std::ranges::count(kOthers, option.name) == 0;
}

class SweepCommand final : public Command {
 public:
  SweepCommand()
      : Command("sweep", "Run every combination that an experiment file describes, into one table",
                "sweep bandwidth.toml -o bandwidth.csv") {
    options = {{"EXPERIMENT", "", &file_, "A TOML file of kernels, and of values for the options of `run`"},
               {"-o,--output", "RESULTS.csv", &output_,
                "Default: the experiment's name with .csv. RESULTS.csv.journal keeps the finished points"},
               {"--workers", "N", &settings_.workers, "Local processes; default one for each core"},
               {"--scheduler", "ADDRESS", &settings_.scheduler, "Run on this Dask scheduler's workers"},
               {"--patience", "SECONDS", &patience_s_,
                "How long to wait for the scheduler, or while it has no worker; default 60"},
               {"--timeout", "SECONDS", &timeout_s_, "Limit on one point; default an hour"},
               {"--max-points", "N", &most_points_, "Limit on the number of points; default 10^6"},
               {"--progress", "", &progress_, "Report progress even if standard error is no terminal"}};
  }

  int run() override {
    const std::unique_ptr<Command> each = make_run_command();
    SweepOptions sweepable;
    for (const Option& option : each->options)
      if (can_be_swept(option))
        sweepable[key_of(option)] = std::holds_alternative<bool*>(option.target) ? OptionForm::Switch
                                    : option.value_name.find('=') != std::string::npos
                                        ? OptionForm::Assignments
                                        : OptionForm::Value;
    const Experiment experiment = read_experiment(file_, sweepable, most_points_);
    const bool is_named = !output_.empty();
    if (!is_named) output_ = file_.substr(0, file_.size() - (file_.ends_with(".toml") ? 5 : 0)) + ".csv";
    SweepInputs inputs(experiment, installed_file("ptolab"));
    if (!is_named) require_replaceable(experiment);
    // Opened after the inputs were read and before any point runs, so that it can be none of them.
    OutputFile file(output_);

    const SweepTable table = sweep(experiment, inputs);
    if (!is_named) require_replaceable(experiment);
    file.write(to_csv(table));
    file.commit();
    report(table);
    if (const auto row = std::ranges::find_if(table.rows, lacks_arguments); row != table.rows.end()) {
      print_diagnostic(fmt::format("{}: error: point {} needs args, shapes or a seed: {}\n", file_,
                                   row->at("point"), row->at("message")));
      return kExitBadInput;
    }
    const auto& counts = table.counts;
    if (counts[PointStatus::Faulty] + counts[PointStatus::Failed] > 0) return kExitFaulty;
    return counts[PointStatus::Ok] > 0 ? kExitDone : kExitBadInput;
  }

 private:
  void require_replaceable(const Experiment& experiment) const {
    if (std::error_code ignored;
        std::filesystem::exists(output_, ignored) && !is_sweep_table(output_, experiment.options))
      fail("{} is not a table as a sweep writes it, so it is left alone; move it, or name the output with -o",
           output_);
  }

  SweepTable sweep(const Experiment& experiment, SweepInputs& inputs) {
    ProgressBar bar(progress_);
    SweepSettings chosen = settings_;
    chosen.journal = output_ + ".journal";
    chosen.timeout_s = timeout_s_.value_or(chosen.timeout_s);
    chosen.patience_s = patience_s_.value_or(chosen.patience_s);
    chosen.on_progress = [&](size_t done, size_t total) { bar.show(done, total); };
    chosen.on_warning = [](const std::string& warning) { print_warnings({warning}); };
    return run_sweep(experiment, inputs, chosen);
  }

  void report(const SweepTable& table) const {
    nlohmann::ordered_json object{
        {"output", output_}, {"points", table.rows.size()}, {"ran", table.ran}, {"resumed", table.resumed}};
    std::string counts;
    for (const std::string_view status : kPointStatusNames) {
      const size_t count = table.counts[*kPointStatusNames.find(status)];
      object[std::string(status)] = count;
      if (count == 0) continue;
      counts += fmt::format(", {} {}", count, status);
      if (status == kPointStatusNames[PointStatus::Ok]) continue;
      const auto first =
          std::ranges::find_if(table.rows, [&](auto& row) { return row.at("status") == status; });
      print_diagnostic(fmt::format("{}: warning: {} point(s) {}; the first is point {}: {}\n", file_, count,
                                   status, first->at("point"), first->at("message")));
    }
    if (json) return print_json(object);
    fmt::print("{}: {} point(s){}; {} run now, {} from the journal\n", output_, table.rows.size(), counts,
               table.ran, table.resumed);
  }

  std::string file_;
  std::string output_;
  SweepSettings settings_;
  std::optional<double> timeout_s_;
  std::optional<double> patience_s_;
  int64_t most_points_ = 1'000'000;
  bool progress_ = false;
};

}  // namespace

std::unique_ptr<Command> make_sweep_command() { return std::make_unique<SweepCommand>(); }

}  // namespace ptolab
