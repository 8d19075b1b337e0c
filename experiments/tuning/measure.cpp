#include "experiments/tuning/measure.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "compiler/emit/pto.h"
#include "experiments/tuning/shortlist.h"
#include "hw/ascend/card_chip.h"
#include "hw/ascend/plan_builder.h"
#include "hw/pgo/own_files.h"
#include "hw/pgo/runner.h"
#include "hw/pgo/search_folder.h"
#include "hw/pgo/tiling_library.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/process.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

/// Autofuse's figure. It includes the wait for the card's lock.
constexpr std::chrono::seconds kRunnerTimeout{1800};

std::string find_runner() {
  const std::optional<std::string> named = environment_variable("PTOLAB_PGO_RUNNER");
  if (!named) return installed_file(kRunnerName);
  if (const std::optional<std::string> path = find_program(*named)) return *path;
  throw MissingError(fmt::format("cannot find {}, which PTOLAB_PGO_RUNNER names", *named));
}

/// So that the runner finds them in the cache, and holds the card only to measure.
void build_kernels(const LaunchPlan& plan) {
  const Cann cann = find_cann();
  for (const PlanVariant& variant : plan.variants) {
    try {
      for (const PlanLaunch& launch : variant.launches) build_kernel_library(cann, plan.arch, launch.code);
    } catch (const KernelBuildError&) {
      continue;  // The runner records it.
    }
  }
}

void check_result(const std::string& path, int topn, const std::vector<TopnRecord>& tilings) try {
  for (const TopnRecord& record : read_topn(path, {topn, sizeof(autofuse::AutofuseTilingData)}).records)
    if (std::ranges::count(tilings, record) == 0) fail("{} has a tiling that is not of this search", path);
} catch (const InputError& error) {
  throw MeasuringFailed(fmt::format("the runner's result is refused: {}", error.what()));
}

/// What a record says of its run that does not hold for this search, as far as that can be told.
std::vector<std::string> differences_of(const ResultRecord& record, const Runnable& ours) {
  std::vector<std::string> differences;
  const auto compare = [&](const char* key, std::string_view title, const std::string& own) {
    if (const std::string theirs = record.detail(key); !theirs.empty() && theirs != own)
      differences.push_back(fmt::format("{} '{}' there, but '{}' here", title, theirs, own));
  };
  compare("launch", "--launch is", std::string(kLaunchModeNames[ours.request.timing.launch]));
  compare("l2", "--l2 is", std::string(kL2StateNames[ours.request.timing.l2]));
  compare("arguments", "the arguments are",
          record.details.contains("kernel") ? scalar_arguments(ours) : job_arguments(ours));
  if (record.figures.contains("blocks") && is_bare_kernel(ours.build.graph) &&
      record.figures.at("blocks") != ours.build.graph.tasks[0].blocks)
    differences.push_back(fmt::format("the launch has {} block(s) there, but {} here",
                                      record.figures.at("blocks"), ours.build.graph.tasks[0].blocks));
  return differences;
}

[[noreturn]] void refuse_import(const MeasuredSearch& search, const ResultRecord& record,
                                const Tuning& tuning) {
  // Rivals and points have launches and names of their own.
  const auto is_alike = [&](const Candidate& each) {
    return each.file == record.detail("file") &&
           (!each.is_generated || std::ranges::includes(record.choices, each.build.settings));
  };
  const auto alike = std::ranges::find_if(tuning.ranked, is_alike);
  const std::vector<std::string> differences =
      differences_of(record, tuning.rebuild(alike != tuning.ranked.end() ? *alike : tuning.ranked.at(0)));
  if (!differences.empty())
    fail("{} is of another search: {}; give the options that it was exported with", search.measured.path,
         fmt::join(differences, "; "));
  fail(
      "{} is of another search: this one has no '{}' with the same kernel, chip and arguments; give the "
      "file and the options that it was exported with, or export and measure again if another version of "
      "ptolab compiled it",
      search.measured.path, record.label());
}

/// The hash of a record changes with the passes' versions and the chip's parameters. So a candidate that has
/// the very launch and code of a stored kernel takes that one's hash. False if there is none.
bool identify_by_code(const MeasuredSearch& search, const ResultRecord& record, const Tuning& tuning,
                      std::vector<std::string>& identities) {
  if (std::error_code ignored; !fs::is_regular_file(record.detail("kernel"), ignored)) return false;
  const std::string code = read_text_file(record.detail("kernel"));
  for (size_t i = 0; i < identities.size(); ++i) {
    const auto is_its = [&](const ResultRecord& each) { return each.detail("hash") == identities[i]; };
    if (std::ranges::any_of(search.measured.records, is_its)) continue;
    const Runnable ours = tuning.rebuild(tuning.ranked[i]);
    if (emit_pto(ours.build.graph) != code || !differences_of(record, ours).empty()) continue;
    identities[i] = record.detail("hash");
    return true;
  }
  return false;
}

std::vector<const ResultRecord*> fastest_first(const ResultSet& results) {
  std::vector<const ResultRecord*> records;
  for (const ResultRecord& record : results.records) records.push_back(&record);
  std::ranges::stable_sort(records, {},
                           [](const ResultRecord* record) { return record->time_us.value_or(HUGE_VAL); });
  return records;
}

}  // namespace

MeasuredSearch measure_search(const std::string& folder, int card, int topn) {
  const std::string manifest = fs::path(folder) / kManifestName, result = fs::path(folder) / kTopnName;
  ExportedSearch search = read_search(manifest);
  require_own_measurements(folder, search.name);
  require_own_topn(result);
  build_kernels(search.plan);
  // Our kernels leave no part of UB to the search, so the part that it keeps back is added.
  const std::vector<std::string> command{
      find_runner(), std::to_string(card), std::to_string(search.plan.vector_cores),
      std::to_string(search.ub_bytes + autofuse::kReservedUbBytes), search.name,
      // The folder's own library may be for another processor.
      build_tiling_library(search.tilings), manifest, result, std::to_string(topn)};
  search.plan = {};
  const ProcessResult runner = run_process(command, {.timeout = kRunnerTimeout});
  std::vector<std::string> said;
  for (int line = 1; !line_of(runner.errors, line).empty(); ++line)
    said.emplace_back(line_of(runner.errors, line));
  const std::string text = runner.errors.substr(0, runner.errors.find_last_not_of('\n') + 1);
  const auto after = [&](const char* mark) -> std::optional<std::string> {
    const std::string start = std::string(kRunnerName) + mark;
    const size_t at = text.find(start);
    return at == std::string::npos ? std::nullopt : std::optional(text.substr(at + start.size()));
  };
  if (runner.succeeded())
    check_result(result, topn, search.tilings);
  else if (const std::optional<std::string> missing = after(kRunnerMissingMark))
    throw MissingError(*missing);
  else if (const std::optional<std::string> difference = after(kRunnerWrongCardMark))
    throw WrongCard(*difference);
  else if (after(kRunnerNoResultMark))
    std::erase_if(said, [](const std::string& line) { return line.starts_with(kRunnerName); });
  else
    throw MeasuringFailed(
        fmt::format("{} {}{}{}", kRunnerName, runner.ending(), text.empty() ? "" : ":\n", text));
  MeasuredSearch measured = read_measured_search(folder);
  measured.measured.notes = std::move(said);
  return measured;
}

MeasuredSearch read_measured_search(const std::string& folder) {
  const fs::path measured = fs::path(folder) / kMeasuredName;
  MeasuredSearch search{read_results(fs::path(folder) / kSimulatedName)};
  if (std::error_code ignored; !fs::exists(measured, ignored))
    fail("{} has not been measured; run 'ptolab measure' on it where there is a card", folder);
  search.measured = read_results(measured);
  for (const ResultRecord& record : search.measured.records)
    if (record.source != TimeSource::Measured && record.source != TimeSource::StandIn)
      fail("the source of '{}' in {} must be measured, but is {}", record.label(), measured.string(),
           source_name(record.source));
  if (std::ranges::any_of(search.measured.records, [](const ResultRecord& each) {
        return each.time_us && each.details.contains("hash");
      }))
    search.agreement = compare_results(search.simulated, search.measured);
  return search;
}

void require_measured_on(const MeasuredSearch& search, const Chip& chip) {
  const LaunchPlan plan = PlanBuilder(chip, {}).finish();
  for (const ResultRecord& record : search.measured.records) {
    if (record.details.contains("chip") && record.detail("chip") != chip.name)
      fail(
          "{} is of another search: the chip is '{}' there, but '{}' here; give the --chip that it was "
          "exported with",
          search.measured.path, record.detail("chip"), chip.name);
    if (record.details.contains("card")) require_card_is_chip({record.detail("card")}, plan);
  }
}

void adopt_measurements(const MeasuredSearch& search, Tuning& tuning) {
  std::vector<std::string> identities = identities_of(tuning);
  const std::vector<ResultRecord>& records = search.measured.records;
  for (const ResultRecord& record : records)
    if (record.details.contains("hash") && std::ranges::count(identities, record.detail("hash")) == 0 &&
        !identify_by_code(search, record, tuning, identities))
      refuse_import(search, record, tuning);

  std::vector<Candidate> ranked, failed;
  for (size_t i = 0; i < identities.size(); ++i) {
    const auto found = std::ranges::find(records, identities[i],
                                         [](const ResultRecord& each) { return each.detail("hash"); });
    if (found == records.end()) continue;
    Candidate& candidate = (found->time_us ? ranked : failed).emplace_back(tuning.ranked[i]);
    candidate.source = found->source.value();
    candidate.time_us = found->time_us.value_or(0);
    if (!found->time_us)
      candidate.rejected_because = found->failure.empty() ? "it has no measured time" : found->failure;
  }
  std::ranges::stable_sort(ranked, {}, &Candidate::time_us);
  tuning.ranked = std::move(ranked);
  tuning.rejected.insert(tuning.rejected.begin(), failed.begin(), failed.end());
  if (tuning.ranked.empty())
    tuning.failure = "no candidate has a time on the card" +
                     (failed.empty() ? "" : "; the first: " + failed[0].rejected_because);
}

std::string to_text(const MeasuredSearch& search) {
  const std::vector<const ResultRecord*> records = fastest_first(search.measured);
  if (records.empty()) return {};
  const bool has_rivals = std::ranges::any_of(
      records, [&](const ResultRecord* each) { return each->detail("file") != records[0]->detail("file"); });
  std::string text =
      fmt::format("On {} ({}), {} launch, {} L2:\n   median_us       q1_us       q3_us  candidate\n",
                  records[0]->detail("card"), source_name(records[0]->source), records[0]->detail("launch"),
                  records[0]->detail("l2"));
  for (const ResultRecord* record : records) {
    const auto figure = [&](const char* key) {
      return record->figures.contains(key) ? record->figures.at(key) : 0;
    };

    const std::string label =
        record->label() + (has_rivals ? "  " + record->detail("file") : "") +
        (record->details.contains("built") ? fmt::format("  (built: {})", record->detail("built")) : "");
    text += record->time_us
                ? fmt::format("{:>12.3f}{:>12.3f}{:>12.3f}  {}\n", *record->time_us, figure("q1_us"),
                              figure("q3_us"), label)
                : fmt::format("{:>36}  {}\n", record->failure.substr(0, record->failure.find(':')), label);
  }
  return search.agreement ? text + '\n' + to_text(*search.agreement) : text;
}

nlohmann::ordered_json to_json(const MeasuredSearch& search) {
  return {{"records", to_json(search.measured)["records"]},
          {"agreement", search.agreement ? to_json(*search.agreement) : nlohmann::ordered_json()}};
}

}  // namespace ptolab
