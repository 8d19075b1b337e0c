// The measuring step of tune, and the command measure.
#include "cli/measuring_step.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "hw/ascend/card_chip.h"
#include "hw/pgo/own_files.h"
#include "hw/pgo/search_folder.h"
#include "support/process.h"

namespace ptolab {
namespace {

/// Autofuse's default.
constexpr int kUsualTopn = 5;

void require_topn(int count) {
  if (count < 1 || count > kMostTopn)
    fail("--topn must be from 1 to {} for a top-N file, but is {}", kMostTopn, count);
}

class MeasureCommand final : public Command {
 public:
  MeasureCommand()
      : Command("measure", "Measure an exported search on a card, and compare the times with the simulator's",
                "measure search/ --device ascend:0") {
    options = {
        {"FOLDER", "", &folder_, "From tune --export or compile --emit pgo; its code is compiled and run"},
        {"--device", "ascend[:N]", &device_, "The card; default 0"},
        {"--topn", "N", &top_, "The most records in the folder's topn.bin; default 5"}};
  }

  int run() override {
    const std::optional<int> card = ascend_card_of(device_);
    if (!card) fail("measure needs --device ascend[:N], but has '{}'", device_);
    require_topn(top_);
    try {
      const MeasuredSearch search = measure_search(folder_, *card, top_);
      const bool any_timed = std::ranges::any_of(
          search.measured.records, [](const ResultRecord& record) { return record.time_us.has_value(); });
      const std::string failure = "no candidate has a time on the card";
      nlohmann::ordered_json report = to_json(search);
      if (!any_timed) report["failure"] = failure;
      json ? print_json(report) : fmt::print("{}", to_text(search));
      print_warnings(search.measured.notes);
      if (!any_timed) print_diagnostic(fmt::format("ptolab: error: {}\n", failure));
      return any_timed ? kExitDone : kExitFaulty;
    } catch (const MeasuringFailed& failure) {
      if (json) print_json({{"records", nlohmann::ordered_json::array()}, {"failure", failure.what()}});
      print_diagnostic(fmt::format("ptolab: error: {}\n", failure.what()));
      return kExitFaulty;
    } catch (const WrongCard& wrong) {
      throw InputError(wrong.for_export());
    }
  }

 private:
  std::string folder_;
  std::string device_ = "ascend";
  int top_ = kUsualTopn;
};

}  // namespace

void MeasuringStep::add_to(std::vector<Option>& options) {
  options.insert(
      options.end(),
      {{"--shortlist", "N", &shortlist_,
        fmt::format("How many of the simulator's fastest go to a card; default {}", kUsualShortlist)},
       {"--export", "FOLDER", &export_folder_,
        "Write the shortlist here, for `ptolab measure`; with a card, keep its results too"},
       {"--import", "FOLDER", &import_folder_,
        "Rank by the times that `ptolab measure` left in an export of this search"},
       {"--topn-file", "OUT", &topn_path_, "Also write the fastest in Autofuse's top-N format"}});
}

void MeasuringStep::require_apart(const std::string& output) const {
  const std::string& folder = import_folder_.empty() ? export_folder_ : import_folder_;
  if (!folder.empty() && !output.empty() && is_search_file(folder, output))
    fail("the output {} would replace a file of the search in {}; name another output", output, folder);
}

std::string MeasuringStep::begin(const std::string& device, std::optional<int> top,
                                 std::vector<std::string> outputs) {
  card_ = ascend_card_of(device);
  top_ = top;
  if (shortlist_ < 1) fail("--shortlist must be at least 1, but is {}", shortlist_);
  if (!import_folder_.empty() && (card_ || !export_folder_.empty()))
    fail("--import takes times that exist, so it goes with neither --export nor --device ascend");
  if (!topn_path_.empty()) require_topn(top.value_or(1));
  // Until a search is measured, its top-N file may be the simulator's.
  if (card_ || !import_folder_.empty() || std::filesystem::path(topn_path_).filename() != kTopnName)
    outputs.push_back(topn_path_);
  for (const std::string& output : outputs) require_apart(output);
  if (card_) find_cann();
  if (!export_folder_.empty()) require_exportable(export_folder_);
  if (!export_folder_.empty() && card_) require_own_topn(std::filesystem::path(export_folder_) / kTopnName);
  if (!import_folder_.empty()) measured_ = read_measured_search(import_folder_);
  if (!export_folder_.empty()) new_folder_.emplace(export_folder_);
  if (!topn_path_.empty()) topn_file_.emplace(topn_path_);
  return card_ ? "sim" : device;
}

void MeasuringStep::measure(Tuning& tuning, const Chip& chip) {
  std::optional<ScratchFolder> scratch;
  const std::string folder = export_folder_.empty() ? scratch.emplace().path() : export_folder_;
  if (measured_) {
    require_measured_on(*measured_, chip);
  } else {
    exported_ = export_search(tuning, folder, shortlist_);
    print_warnings(exported_.notes);
    if (!card_) return;
    measured_ = measure_search(folder, *card_, std::min(top_.value_or(kUsualTopn), kMostTopn));
    print_warnings(measured_->measured.notes);
    if (scratch && measured_->agreement) {
      measured_->agreement->simulated_path = "the shortlist";
      measured_->agreement->measured_path = "the card";
    }
  }
  exported_ = measured_->simulated;
  adopt_measurements(*measured_, tuning);
}

void MeasuringStep::finish(Tuning& tuning, const Chip& chip) {
  if (tuning.ranked.empty()) return;
  try {
    if (card_ || measured_ || !export_folder_.empty()) measure(tuning, chip);
  } catch (const MeasuringFailed& error) {
    tuning.ranked.clear();
    tuning.rejected.clear();
    tuning.failure = fmt::format("measuring failed: {}", error.what());
  }
  if (!topn_file_ || tuning.ranked.empty()) return;
  topn_file_->write(to_topn_bytes(tuning, top_.value_or(kMostTopn), exported_));
  topn_file_->commit();
}

void MeasuringStep::add_to_json(nlohmann::ordered_json& report) const {
  if (!export_folder_.empty() && !exported_.records.empty())
    report["exported"] = {{"folder", export_folder_}, {"variants", exported_.records.size()}};
  if (measured_) report["measuring"] = to_json(*measured_);
  if (card_ || measured_) report["fell_back"] = false;
}

std::string MeasuringStep::text() const {
  std::string text = measured_ ? '\n' + to_text(*measured_) : "";
  if (!export_folder_.empty() && !exported_.records.empty())
    text += fmt::format("{} variant(s) are in {}\n", exported_.records.size(), export_folder_);
  return text;
}

std::unique_ptr<Command> make_measure_command() { return std::make_unique<MeasureCommand>(); }

}  // namespace ptolab
