#include <fmt/format.h>

#include <chrono>

#include "api/kernel_commands.h"
#include "api/kernel_settings.h"
#include "compiler/cpp/cpp_files.h"
#include "sim/finding_json.h"
#include "support/files.h"
#include "support/progress_log.h"

namespace ptolab::api {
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
  for (const Decision& decision : exploration.decisions) {
    decisions.push_back({{"line", decision.where.line},
                         {"kind", decision.is_loop ? "loop" : "branch"},
                         {"outcomes", outcomes_of(decision)}});
    add_origin(decision.where, decisions.back());
  }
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

void list_decisions(const Exploration& exploration, Report& report) {
  constexpr size_t kMostListed = 12;
  const std::vector<Decision>& decisions = exploration.decisions;
  for (size_t i = 0; i < std::min(decisions.size(), kMostListed); ++i)
    report.say("  {}: {} {}\n", line_name(decisions[i].where), decisions[i].is_loop ? "trips" : "sides",
               fmt::join(outcomes_of(decisions[i]), ", "));
  if (decisions.size() > kMostListed)
    report.say("  and {} more; see --json\n", decisions.size() - kMostListed);
  if (!exploration.not_blamed.empty())
    report.say(
        "{} fault(s) came from made-up values, since other values avoid them; see not_blamed in --json\n",
        exploration.not_blamed.size());
}

void append(const nlohmann::ordered_json& more, nlohmann::ordered_json& list) {
  if (list.is_null()) list = nlohmann::ordered_json::array();
  list.insert(list.end(), more.begin(), more.end());
}

/// The report of a file, from those of its kernels.
nlohmann::ordered_json merged(const std::vector<nlohmann::ordered_json>& kernels) {
  if (kernels.size() == 1) return kernels[0];
  const auto checked =
      std::ranges::find_if(kernels, [](const auto& each) { return each.contains("coverage"); });
  nlohmann::ordered_json all = checked == kernels.end() ? kernels[0] : *checked;
  for (const char* list : {"findings", "warnings", "not_blamed", "waived"}) {
    all[list] = nlohmann::ordered_json::array();
    for (const nlohmann::ordered_json& kernel : kernels)
      if (kernel.contains(list)) append(kernel[list], all[list]);
  }
  for (const nlohmann::ordered_json& kernel : kernels) {
    nlohmann::ordered_json& listed = all["kernels"].emplace_back();
    for (const char* key : {"kernel", "entry", "coverage", "findings", "error"})
      if (kernel.contains(key)) listed[key] = kernel[key];
    if (kernel.contains("error")) all["error"] = kernel["error"];
  }
  return all;
}

/// A C++ kernel goes by the name that --entry takes.
std::string name_of(const Workload& workload, const Task& task) {
  const KernelSource* source = workload.kernel_source();
  return source != nullptr && source->cpp ? source->cpp->kernel.entry.name : task.compiled.kernel.name;
}

class FileChecker {
 public:
  FileChecker(const CheckOptions& options, CheckReport& report)
      : options_(options), report_(report), settings_(options.settings) {}

  void run() {
    std::vector<Input> kernels;
    for (const Input& given : options_.kernels) {
      if (given.contents)
        kernels.push_back(given);
      else
        std::ranges::move(kernel_files_in(given.path), std::back_inserter(kernels));
    }
    kernels = with_halves_joined(std::move(kernels));
    require_cpp_among(kernels, options_);
    is_single_ = kernels.size() == 1 && kernels[0].path == options_.kernels[0].path;
    reports_refusals_ = !is_single_;
    // What is wrong for every file is said once.
    KernelOptions shared = options_;
    shared.build = build_options(options_);
    for (const Input& kernel : kernels) settings_of(kernel, settings_);
    std::optional<OutputFile> junit, sarif;
    if (!options_.junit.empty()) junit.emplace(options_.junit);
    if (!options_.sarif.empty()) sarif.emplace(options_.sarif);

    std::vector<CheckedFile>& files = report_.result;
    for (const Input& kernel : kernels) {
      CheckedFile& file = files.emplace_back(CheckedFile{kernel.path});
      const auto start = std::chrono::steady_clock::now();
      try {
        check(kernel, shared, file);
      } catch (const InputError& error) {
        refuse_whole(file, error);
      } catch (const MissingError& error) {
        if (is_single_) throw;
        lacks_lifter_ = true;
        refuse_whole(file, InputError(error.what()));
      }
      file.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    const std::vector<InputError> unused = settings_.unused_waivers();
    if (junit) junit->write(to_junit(files, unused));
    if (junit) junit->commit();
    if (sarif) sarif->write(to_sarif(files, unused, PTOLAB_VERSION));
    if (sarif) sarif->commit();
    if (refusal_ && !reports_refusals_) throw InputError(*refusal_);
    conclude(files, unused);
  }

 private:
  void check(const Input& kernel, KernelOptions options, CheckedFile& file) {
    const KernelSettings settings = settings_of(kernel, settings_);
    apply_settings(settings, options);
    std::vector<nlohmann::ordered_json> objects;
    if (is_cpp_file(kernel.path))
      objects = check_cpp(kernel, options, settings, file);
    else
      for (const std::unique_ptr<Workload>& workload :
           load_workloads(kernel, workload_options(options, report_)))
        objects.push_back(check_kernel(kernel, *workload, options, settings, file));
    objects_.push_back(merged(objects));
  }

  /// Of several kernels, one that is refused does not keep the others from their verdicts.
  std::vector<nlohmann::ordered_json> check_cpp(const Input& kernel, const KernelOptions& options,
                                                const KernelSettings& settings, CheckedFile& file) {
    const WorkloadOptions loading = workload_options(options, report_);
    std::vector<CppKernel> kernels = load_cpp_kernels(kernel, loading.source);
    if (kernels.size() > 1) reports_refusals_ = true;
    std::vector<nlohmann::ordered_json> objects;
    for (CppKernel& each : kernels) {
      try {
        if (each.refusal) throw InputError(*each.refusal);
        const auto workload = make_workload(kernel_of(std::move(each.source), loading.source), loading);
        objects.push_back(check_kernel(kernel, *workload, options, settings, file));
      } catch (const InputError& error) {
        if (kernels.size() == 1) throw;
        objects.push_back({{"file", file.path}, {"kernel", each.name}, {"entry", each.name}});
        refuse(file, error, objects.back());
        report_.say("{}{}: not checked\n", is_single_ ? "" : file.path + ": ", each.name);
      }
    }
    return objects;
  }

  nlohmann::ordered_json check_kernel(const Input& kernel, Workload& workload, const KernelOptions& options,
                                      const KernelSettings& settings, CheckedFile& file) {
    const BuildOptions& chosen = options.build;
    const RunRequest request = request_for(workload, options, report_);
    const Build build = workload.compilation(request.arguments)->build(chosen);
    const std::vector<Task>& tasks = build.graph.tasks;
    const bool any_launch =
        !chosen.blocks && workload.kernel_source() != nullptr && !workload.kernel_source()->blocks;
    const std::vector<TaskVerdict> explorations =
        check_graph(build.graph, workload.chip(), request, any_launch, settings);
    const bool saw_nothing = (explorations[0].could_work || !is_bare_kernel(build.graph)) &&
                             std::ranges::none_of(explorations, &Exploration::worked);

    nlohmann::ordered_json object = heading(workload, build);
    if (!settings.file.empty()) object["settings"] = settings.file;
    if (!settings.file.empty() && is_single_) report_.say("settings from {}\n", settings.file);
    for (size_t i = 0; i < tasks.size(); ++i) {
      append(to_json(explorations[i].findings, tasks[i].path), object["findings"]);
      append(to_json(explorations[i].warnings, tasks[i].path), object["warnings"]);
      append(to_json(explorations[i].not_blamed, tasks[i].path), object["not_blamed"]);
      append(waived_json(tasks[i], explorations[i].waived), object["waived"]);
    }
    object["coverage"] = coverage_json(explorations[0]);
    for (size_t i = 0; i < tasks.size(); ++i) {
      const TaskVerdict& exploration = explorations[i];
      if (!saw_nothing && !kernel.contents) settings_.note_verdict(kernel.path, exploration.waived);
      say_waived(tasks[i], exploration.waived, report_);
      add_findings(tasks[i], exploration.findings, "error", report_);
      add_findings(tasks[i], exploration.warnings, "warning", report_);
      file.add(tasks[i], exploration);
      total_.add(exploration);
      if (tasks.size() > 1) object["task_coverage"].push_back(coverage_json(exploration));
      const std::string verdict = fmt::format(
          "{} on {} ({}): {}", name_of(workload, tasks[i]), workload.chip().name,
          to_string(tasks[i].compiled.choices),
          !exploration.findings.empty() ? fmt::format("{} fault(s)", exploration.findings.size())
          : saw_nothing                 ? "no verdict"
          : !exploration.waived.empty() ? fmt::format("no faults but {} waived", exploration.waived.size())
                                        : "no faults found");
      file.summary += fmt::format("{}; {}\n", verdict, coverage_text(exploration));
      if (is_single_) {
        report_.say("{}\n{}\n", verdict, coverage_text(exploration));
        list_decisions(exploration, report_);
      } else {
        report_.say("{}: {}; {}\n", file.path, verdict, coverage_text(exploration));
      }
    }
    if (saw_nothing && (file.problems.empty() || (is_cpp_file(file.path) && object["findings"].empty()))) {
      const InputError error(
          fmt::format("the check reached no tile op of {}, so it proves nothing; give arguments that make it "
                      "work with --arg, "
                      "--dim or --blocks",
                      file.path));
      refuse(file, error, object);
    }
    return object;
  }

  void refuse(CheckedFile& file, const InputError& error, nlohmann::ordered_json& object) {
    refusal_ = error;
    file.refuse(error);
    object["error"] = error.what();
    if (reports_refusals_) report_.diagnose(file.problems.back().rendered);
  }

  void refuse_whole(CheckedFile& file, const InputError& error) {
    refuse(file, error, objects_.emplace_back(nlohmann::ordered_json{{"file", file.path}}));
    if (!is_single_) report_.say("{}: not checked\n", file.path);
  }

  void conclude(const std::vector<CheckedFile>& files, const std::vector<InputError>& unused_waivers) {
    nlohmann::ordered_json unused = nlohmann::ordered_json::array();
    for (const InputError& waiver : unused_waivers) {
      report_.diagnose(waiver.render("warning"));
      unused.push_back({{"file", waiver.file}, {"line", waiver.location.line}, {"message", waiver.what()}});
    }
    const auto refused = std::ranges::count_if(files, &CheckedFile::refused);
    const auto clean =
        std::ranges::count_if(files, [](const CheckedFile& file) { return file.problems.empty(); });
    const auto faulty = std::ssize(files) - refused - clean;
    if (is_single_) {
      objects_[0]["unused_waivers"] = unused;
      report_.say_json(objects_[0]);
    } else {
      nlohmann::ordered_json findings = nlohmann::ordered_json::array();
      for (const nlohmann::ordered_json& object : objects_)
        if (object.contains("findings")) append(object["findings"], findings);
      report_.say_json(
          {{"clean", clean},
           {"faulty", faulty},
           {"refused", refused},
           {"coverage", {{"tile_ops", total_.tile_ops}, {"tile_ops_executed", total_.tile_ops_executed}}},
           {"findings", findings},
           {"unused_waivers", unused},
           {"files", objects_}});
      report_.say("{} file(s): {} clean, {} faulty, {} not checked; covered {} of {} tile ops\n",
                  files.size(), clean, faulty, refused, total_.tile_ops_executed, total_.tile_ops);
    }
    report_.status = lacks_lifter_ ? kExitMissing
                     : refused > 0 ? kExitBadInput
                     : faulty > 0  ? kExitFaulty
                                   : kExitDone;
  }

  const CheckOptions& options_;
  CheckReport& report_;
  Settings settings_;
  bool is_single_ = true;
  bool reports_refusals_ = false;  ///< And goes on, since there are other kernels to check.
  bool lacks_lifter_ = false;
  Coverage total_;
  std::optional<InputError> refusal_;
  std::vector<nlohmann::ordered_json> objects_;
};

}  // namespace

OptionTable options_of(CheckOptions& options) {
  return joined(
      {{{"FILE", "", &options.kernels, "Kernels in .pto or C++, ONNX graphs, or folders of them", kInput},
        {"--junit", "OUT.xml", &options.junit, "Write a JUnit report, with a test case for each file",
         kOutput},
        {"--sarif", "OUT.sarif", &options.sarif, "Write the findings as SARIF 2.1.0", kOutput},
        settings_option(options.settings)},
       compile_options(options),
       argument_options(options),
       source_options(options)});
}

CheckReport check(const CheckOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  CheckReport report(audience);
  const ProgressLog progress(audience.on_progress);
  FileChecker(options, report).run();
  return report;
}

}  // namespace ptolab::api
