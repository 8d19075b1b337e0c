// The measuring step of tune, and the command measure.
#include "api/measuring_step.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "api/study_commands.h"
#include "experiments/calibrate/suite_folder.h"
#include "hw/ascend/card_chip.h"
#include "hw/pgo/own_files.h"
#include "hw/pgo/search_folder.h"
#include "support/process.h"

namespace ptolab::api {
namespace {

void require_topn(int count) {
  if (count < 1 || count > kMostTopn)
    fail("--topn must be from 1 to {} for a top-N file, but is {}", kMostTopn, count);
}

std::string suite_summary(const std::string& folder, const ResultSet& times) {
  std::string text;
  for (const ResultRecord& record : times.records)
    if (!record.time_us) text += fmt::format("{} has no time. {}\n", record.name, record.failure);
  const ResultRecord& first = times.records.at(0);
  return text + fmt::format("wrote {} for {} probes on {} ({}); fit with 'ptolab calibrate --import {}'\n",
                            times.path, times.records.size(), first.detail("card"), source_name(first.source),
                            folder);
}

MeasuredSearch measured_suite(const std::string& folder, int card) {
  validation::measure_suite_folder(folder, card);
  return read_measured_search(folder);
}

}  // namespace

OptionTable options_of(MeasureOptions& options) {
  return {{"FOLDER", "", &options.folder,
           "From tune --export or compile --emit pgo; its code is compiled and run", kOwnFolder},
          {"--device", "ascend[:N]", &options.device, "The card; default 0"},
          {"--topn", "N", &options.top, "The most records in the folder's topn.bin; default 5"}};
}

ReportOf<MeasuredSearch> measure(const MeasureOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  ReportOf<MeasuredSearch> report(audience);
  const std::optional<int> card = ascend_card_of(options.device);
  if (!card) fail("measure needs --device ascend[:N], but has '{}'", options.device);
  require_topn(options.top);
  try {
    const bool is_suite = validation::is_suite_folder(options.folder);
    const MeasuredSearch& search = report.result =
        is_suite ? measured_suite(options.folder, *card) : measure_search(options.folder, *card, options.top);
    const bool any_timed = std::ranges::any_of(
        search.measured.records, [](const ResultRecord& record) { return record.time_us.has_value(); });
    const std::string failure = "no candidate has a time on the card";
    nlohmann::ordered_json object = to_json(search);
    if (!any_timed) object["failure"] = failure;
    report.say_json(object);
    // A suite's probes are no rivals, and have conditions of their own.
    report.say("{}", is_suite ? suite_summary(options.folder, search.measured) : to_text(search));
    report.warn(search.measured.notes);
    if (!any_timed) report.reject(kExitFaulty, "ptolab", failure);
  } catch (const MeasuringFailed& failure) {
    report.say_json({{"records", nlohmann::ordered_json::array()}, {"failure", failure.what()}});
    report.reject(kExitFaulty, "ptolab", failure.what());
  } catch (const WrongCard& wrong) {
    throw InputError(wrong.for_export());
  }
  return report;
}

OptionTable options_of(MeasuringOptions& options) {
  return {{"--shortlist", "N", &options.shortlist.count,
           fmt::format("How many candidates go to a card: the fastest, and others that vary each kind of "
                       "choice; default {}",
                       kUsualShortlist)},
          {"--shortlist-fastest", "N", &options.shortlist.fastest,
           "How many of them are simply the fastest; default a third"},
          {"--export", "FOLDER", &options.export_folder,
           "Write the shortlist here, for `ptolab measure`; with a card, keep its results too", kOwnFolder},
          {"--import", "FOLDER", &options.import_folder,
           "Rank by the times that `ptolab measure` left in an export of this search"},
          {"--topn-file", "OUT", &options.topn_path, "Also write the fastest in Autofuse's top-N format",
           kOutput}};
}

MeasuringStep::MeasuringStep(const MeasuringOptions& options, const std::string& device,
                             std::optional<int> top, std::vector<std::string> outputs)
    : options_(options), card_(ascend_card_of(device)), top_(top) {
  const auto& [shortlist, export_folder, import_folder, topn_path] = options;
  if (shortlist.count < 1) fail("--shortlist must be at least 1, but is {}", shortlist.count);
  if (shortlist.fastest && (shortlist.fastest < 1 || shortlist.fastest > shortlist.count))
    fail("--shortlist-fastest must be from 1 to the {} of --shortlist, but is {}", shortlist.count,
         *shortlist.fastest);
  if (!import_folder.empty() && (card_ || !export_folder.empty()))
    fail("--import takes times that exist, so it goes with neither --export nor --device ascend");
  if (!topn_path.empty()) require_topn(top.value_or(1));
  // Until a search is measured, its top-N file may be the simulator's.
  if (card_ || !import_folder.empty() || std::filesystem::path(topn_path).filename() != kTopnName)
    outputs.push_back(topn_path);
  const std::string& folder = import_folder.empty() ? export_folder : import_folder;
  for (const std::string& output : outputs)
    if (!folder.empty() && !output.empty() && is_search_file(folder, output))
      fail("the output {} would replace a file of the search in {}; name another output", output, folder);
  if (card_) find_cann();
  if (!export_folder.empty()) require_exportable(export_folder);
  if (!export_folder.empty() && card_) require_own_topn(std::filesystem::path(export_folder) / kTopnName);
  if (!import_folder.empty()) measured_ = read_measured_search(import_folder);
  if (!export_folder.empty()) new_folder_.emplace(export_folder);
  if (!topn_path.empty()) topn_file_.emplace(topn_path);
}

void MeasuringStep::take_imported_conditions(TimingOptions& timing, Report& report) const {
  if (!measured_ || measured_->simulated.records.empty()) return;
  const ResultRecord& exported = measured_->simulated.records[0];
  if (exported.details.contains("launch") || timing.launch != LaunchMode::Single ||
      exported.detail("l2") != kL2StateNames[timing.l2])
    return;
  const RunConditions taken = conditions_of_early_card_time(timing.l2 == L2State::Warm);
  timing.launch = taken.launch;
  timing.l2 = taken.l2;
  report.warn({fmt::format("{} says --l2 {}, but its times are of --launch {} --l2 {}, so this search is too",
                           options_.import_folder, exported.detail("l2"), kLaunchModeNames[taken.launch],
                           kL2StateNames[taken.l2])});
}

void MeasuringStep::measure(Tuning& tuning, const Chip& chip, Report& report) {
  std::optional<ScratchFolder> scratch;
  const std::string folder =
      options_.export_folder.empty() ? scratch.emplace().path() : options_.export_folder;
  if (measured_) {
    require_measured_on(*measured_, chip);
  } else {
    exported_ = export_search(tuning, folder, options_.shortlist);
    report.warn(exported_.notes);
    if (!card_) return;
    measured_ = measure_search(folder, *card_, std::min(top_.value_or(kUsualTopn), kMostTopn));
    report.warn(measured_->measured.notes);
    if (scratch && measured_->agreement) {
      measured_->agreement->simulated_path = "the shortlist";
      measured_->agreement->measured_path = "the card";
    }
  }
  exported_ = measured_->simulated;
  adopt_measurements(*measured_, tuning);
}

void MeasuringStep::finish(Tuning& tuning, const Chip& chip, Report& report) {
  if (tuning.ranked.empty()) return;
  try {
    if (has_shortlist()) measure(tuning, chip, report);
  } catch (const MeasuringFailed& error) {
    tuning.ranked.clear();
    tuning.rejected.clear();
    tuning.failure = fmt::format("measuring failed: {}", error.what());
  }
  if (!topn_file_ || tuning.ranked.empty()) return;
  topn_file_->write(to_topn_bytes(tuning, top_.value_or(kMostTopn), exported_));
  topn_file_->commit();
}

void MeasuringStep::add_to_json(nlohmann::ordered_json& object) const {
  if (!options_.export_folder.empty() && !exported_.records.empty()) {
    const ShortlistSpan span = span_of(exported_);
    object["exported"] = {{"folder", options_.export_folder},
                          {"variants", exported_.records.size()},
                          {"span_percent", span.percent},
                          {"values", span.values}};
  }
  if (measured_) object["measuring"] = to_json(*measured_);
  if (card_ || measured_) object["fell_back"] = false;
}

std::string MeasuringStep::text() const {
  std::string text = measured_ ? '\n' + to_text(*measured_) : "";
  if (options_.export_folder.empty() || exported_.records.empty()) return text;
  text += fmt::format("{} variant(s) are in {}\n", exported_.records.size(), options_.export_folder);
  const ShortlistSpan span = span_of(exported_);
  if (span.values.empty()) return text;
  std::vector<std::string> kinds;
  for (const auto& [kind, count] : span.values) kinds.push_back(fmt::format("{} ({})", kind, count));
  text += fmt::format("they span {:.1f}% in simulated time, and differ in {}\n", span.percent,
                      fmt::join(kinds, ", "));
  if (span.percent < 100 * kTellingSpan) text += "a card will need many launches of each to rank them\n";
  return text;
}

}  // namespace ptolab::api
