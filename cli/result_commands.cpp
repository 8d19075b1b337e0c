// profile and compare, which work on files of results.
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "experiments/compare/compare.h"
#include "support/error.h"
#include "support/files.h"

namespace ptolab {
namespace {

class ProfileCommand final : public Command {
 public:
  ProfileCommand()
      : Command("profile", "Read a profiler's file or folder into result records",
                "profile PROF_000001/ -o measured.csv") {
    options = {{"PATH", "", &path_,
                "op_summary or kernel_details CSV, a _search.txt, or a folder of a profiler's output"},
               {"-o,--output", "RESULTS.csv", &output_, "Also write every record to a table"}};
  }

  int run() override {
    const ResultSet results = read_profile(path_);
    if (!output_.empty()) write_file(output_, to_csv(results));
    json ? print_json(to_json(results)) : fmt::print("{}", to_text(results));
    print_warnings(results.notes);
    return kExitDone;
  }

 private:
  std::string path_;
  std::string output_;
};

class CompareCommand final : public Command {
 public:
  CompareCommand()
      : Command("compare",
                "Give the error, rank agreement and regret of simulated times against measured ones",
                "compare search/simulated.csv search/measured.csv --max-regret 5") {
    options = {
        {"SIMULATED", "", &simulated_, "A table with time_us, or the JSON of run, tune or validate"},
        {"MEASURED", "", &measured_, "The same, or anything that profile reads"},
        {"--only", "TEXT", &settings_.only, "Only the rows with this in their name"},
        {"--key", "COLUMN", &keys_,
         "Join two tables on this column, not on name or choices; repeat it for more"},
        {"--topn", "N", &settings_.topn, "The N of top-N recall; default 3"},
        {"--max-mean-error", "PERCENT", &thresholds_.max_mean_error,
         "Exit 1 if the mean absolute error is above this"},
        {"--max-error", "PERCENT", &thresholds_.max_error, "The same for the worst row"},
        {"--max-regret", "PERCENT", &thresholds_.max_regret,
         "The same for how much slower the simulator's pick is than the best"},
        {"--max-unmatched", "N", &thresholds_.max_unmatched,
         "The same for the rows that have a time on one side only"},
        {"--min-kendall", "TAU", &thresholds_.min_kendall, "Exit 1 if Kendall's tau is below this"},
        {"--min-spearman", "RHO", &thresholds_.min_spearman, "The same for Spearman's rho"},
        {"--min-recall", "SHARE", &thresholds_.min_recall, "The same for top-N recall, from 0 to 1"},
        {"-o,--output", "TABLE.csv", &output_, "Write the matched rows as measurements for calibrate"}};
  }

  int run() override {
    const ResultSet simulated = read_results(simulated_, keys_);
    const ResultSet measured = read_results(measured_, keys_);
    std::optional<OutputFile> file;
    if (!output_.empty()) file.emplace(output_);
    const ResultComparison comparison = compare_results(simulated, measured, settings_);
    const std::vector<std::string> missed = missed_thresholds(comparison, thresholds_);
    if (file) {
      file->write(to_measurement_table(comparison, output_));
      file->commit();
    }
    nlohmann::ordered_json object = to_json(comparison);
    object["missed"] = missed;
    json ? print_json(object) : fmt::print("{}", to_text(comparison));
    print_warnings(comparison.notes);
    for (const std::string& miss : missed) print_diagnostic(fmt::format("ptolab: missed: {}\n", miss));
    return missed.empty() ? kExitDone : kExitFaulty;
  }

 private:
  std::string simulated_;
  std::string measured_;
  std::vector<std::string> keys_;
  CompareOptions settings_;
  CompareThresholds thresholds_;
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> make_profile_command() { return std::make_unique<ProfileCommand>(); }
std::unique_ptr<Command> make_compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace ptolab
