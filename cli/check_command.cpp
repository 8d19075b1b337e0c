#include <fmt/format.h>

#include <chrono>

#include "cli/kernel_command.h"
#include "experiments/ci/check_files.h"
#include "sim/finding_json.h"
#include "support/files.h"

namespace ptolab {
namespace {

std::vector<std::string> outcomes_of(const Decision& decision) {
  std::vector<std::string> names;
  for (int outcome = 0; outcome <= kManyTrips; ++outcome) {
    if ((decision.outcomes >> outcome & 1) == 0) continue;
    if (decision.is_loop)
      names.push_back(fmt::format("{}{}", outcome, outcome == kManyTrips ? "+" : ""));
    else
      names.emplace_back(outcome == 0 ? "else" : "then");
  }
  return names;
}

nlohmann::ordered_json coverage_json(const Exploration& exploration) {
  nlohmann::ordered_json decisions = nlohmann::ordered_json::array();
  for (const Decision& decision : exploration.decisions)
    decisions.push_back({{"line", decision.line},
                         {"kind", decision.is_loop ? "loop" : "branch"},
                         {"outcomes", outcomes_of(decision)}});
  return {{"blocks", exploration.block_counts.back()},
          {"launch_sizes", exploration.block_counts},
          {"paths", exploration.paths.size()},
          {"most_paths", exploration.most_paths},
          {"budget_spent", exploration.budget_spent},
          {"tile_ops", exploration.tile_ops},
          {"tile_ops_executed", exploration.tile_ops_executed},
          {"decisions", decisions}};
}

std::string coverage_text(const Exploration& exploration) {
  return fmt::format("covered {} of {} tile ops on {} path(s) of at most {}, with {} block(s){}",
                     exploration.tile_ops_executed, exploration.tile_ops, exploration.paths.size(),
                     exploration.most_paths, fmt::join(exploration.block_counts, ", "),
                     exploration.budget_spent ? "; the search stopped at its bound" : "");
}

void print_decisions(const Exploration& exploration) {
  constexpr size_t kMostListed = 12;
  const std::vector<Decision>& decisions = exploration.decisions;
  for (size_t i = 0; i < std::min(decisions.size(), kMostListed); ++i)
    fmt::print("  line {}: {} {}\n", decisions[i].line, decisions[i].is_loop ? "trips" : "sides",
               fmt::join(outcomes_of(decisions[i]), ", "));
  if (decisions.size() > kMostListed)
    fmt::print("  and {} more; see --json\n", decisions.size() - kMostListed);
  if (!exploration.not_blamed.empty())
    fmt::print(
        "{} fault(s) came from made-up values, since other values avoid them; see not_blamed in --json\n",
        exploration.not_blamed.size());
}

nlohmann::ordered_json findings_json(const Build& build, const std::vector<Exploration>& explorations,
                                     std::vector<Finding> Exploration::* which) {
  nlohmann::ordered_json all = nlohmann::ordered_json::array();
  for (size_t i = 0; i < explorations.size(); ++i) {
    for (nlohmann::ordered_json finding : to_json(explorations[i].*which)) {
      finding["file"] = build.graph.tasks[i].path;
      all.push_back(std::move(finding));
    }
  }
  return all;
}

class CheckCommand final : public KernelCommand {
 public:
  CheckCommand()
      : KernelCommand("check",
                      "Look for races, deadlocks and other faults, over many values of the missing arguments",
                      "check kernels/ --blocks 4 --junit check.xml") {
    options = {{"FILE", "", &paths_, ".pto kernels, ONNX graphs, or folders of them"},
               {"--junit", "OUT.xml", &junit_, "Write a JUnit report, with a test case for each file"},
               {"--sarif", "OUT.sarif", &sarif_, "Write the findings as SARIF 2.1.0"}};
    add_compile_options();
    add_argument_options();
    add_source_options();
  }

  int run() override {
    const std::vector<std::string> paths = kernel_files_in(paths_);
    is_single_ = paths.size() == 1 && paths == paths_;
    const BuildOptions chosen = build_options();
    std::optional<OutputFile> junit, sarif;
    if (!junit_.empty()) junit.emplace(junit_);
    if (!sarif_.empty()) sarif.emplace(sarif_);

    std::vector<CheckedFile> files;
    for (const std::string& path : paths) {
      CheckedFile& file = files.emplace_back(CheckedFile{path});
      const auto start = std::chrono::steady_clock::now();
      try {
        check(file, chosen);
      } catch (const InputError& error) {
        refuse(file, error, reports_.emplace_back(nlohmann::ordered_json{{"file", path}}));
        if (!is_single_ && !json) fmt::print("{}: not checked\n", path);
      }
      file.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    if (junit) junit->write(to_junit(files));
    if (junit) junit->commit();
    if (sarif) sarif->write(to_sarif(files, PTOLAB_VERSION));
    if (sarif) sarif->commit();
    if (refusal_ && is_single_) throw InputError(*refusal_);
    return conclude(files);
  }

 private:
  void check(CheckedFile& file, const BuildOptions& chosen) {
    const std::unique_ptr<Workload> workload = load(file.path);
    const RunRequest request = request_for(*workload);
    const Build build = workload->compilation(request.arguments)->build(chosen);
    const std::vector<Task>& tasks = build.graph.tasks;
    const bool any_launch =
        !blocks_ && workload->kernel_source() != nullptr && !workload->kernel_source()->blocks;
    const std::vector<Exploration> explorations =
        check_graph(build.graph, workload->chip(), request, any_launch);
    const bool saw_nothing = (explorations[0].could_work || !is_bare_kernel(build.graph)) &&
                             std::ranges::none_of(explorations, &Exploration::worked);

    nlohmann::ordered_json report = heading(*workload, build);
    report["findings"] = findings_json(build, explorations, &Exploration::findings);
    report["warnings"] = findings_json(build, explorations, &Exploration::warnings);
    report["not_blamed"] = findings_json(build, explorations, &Exploration::not_blamed);
    report["coverage"] = coverage_json(explorations[0]);
    for (size_t i = 0; i < tasks.size(); ++i) {
      const Exploration& exploration = explorations[i];
      print_findings(tasks[i], exploration.findings, "error");
      print_findings(tasks[i], exploration.warnings, "warning");
      file.add(tasks[i], exploration);
      total_.add(exploration);
      if (tasks.size() > 1) report["task_coverage"].push_back(coverage_json(exploration));
      const std::string verdict =
          fmt::format("{} on {} ({}): {}", tasks[i].compiled.kernel.name, workload->chip().name,
                      to_string(tasks[i].compiled.choices),
                      !exploration.findings.empty() ? fmt::format("{} fault(s)", exploration.findings.size())
                      : saw_nothing                 ? "no verdict"
                                                    : "no faults found");
      file.summary += fmt::format("{}; {}\n", verdict, coverage_text(exploration));
      if (json) continue;
      if (is_single_) {
        fmt::print("{}\n{}\n", verdict, coverage_text(exploration));
        print_decisions(exploration);
      } else {
        fmt::print("{}: {}; {}\n", file.path, verdict, coverage_text(exploration));
      }
    }
    if (saw_nothing && file.problems.empty()) {
      const InputError error(
          fmt::format("the check reached no tile op of {}, so it proves nothing; give arguments that make it "
                      "work with --arg, "
                      "--dim or --blocks",
                      file.path));
      refuse(file, error, report);
    }
    reports_.push_back(std::move(report));
  }

  void refuse(CheckedFile& file, const InputError& error, nlohmann::ordered_json& report) {
    refusal_ = error;
    file.refuse(error);
    report["error"] = error.what();
    if (!is_single_) print_diagnostic(file.problems.back().rendered);
  }

  int conclude(const std::vector<CheckedFile>& files) const {
    const auto refused = std::ranges::count_if(files, &CheckedFile::refused);
    const auto clean =
        std::ranges::count_if(files, [](const CheckedFile& file) { return file.problems.empty(); });
    const auto faulty = std::ssize(files) - refused - clean;
    if (json && is_single_) {
      print_json(reports_[0]);
    } else if (json) {
      nlohmann::ordered_json findings = nlohmann::ordered_json::array();
      for (const nlohmann::ordered_json& report : reports_)
        if (report.contains("findings"))
          findings.insert(findings.end(), report["findings"].begin(), report["findings"].end());
      print_json(
          {{"clean", clean},
           {"faulty", faulty},
           {"refused", refused},
           {"coverage", {{"tile_ops", total_.tile_ops}, {"tile_ops_executed", total_.tile_ops_executed}}},
           {"findings", findings},
           {"files", reports_}});
    } else if (!is_single_) {
      fmt::print("{} file(s): {} clean, {} faulty, {} not checked; covered {} of {} tile ops\n", files.size(),
                 clean, faulty, refused, total_.tile_ops_executed, total_.tile_ops);
    }
    return refused > 0 ? kExitBadInput : faulty > 0 ? kExitFaulty : kExitDone;
  }

  std::vector<std::string> paths_;
  std::string junit_;
  std::string sarif_;
  bool is_single_ = true;
  Coverage total_;
  std::optional<InputError> refusal_;
  std::vector<nlohmann::ordered_json> reports_;
};

}  // namespace

std::unique_ptr<Command> make_check_command() { return std::make_unique<CheckCommand>(); }

}  // namespace ptolab
