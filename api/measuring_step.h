#pragma once

#include "api/option.h"
#include "api/report.h"
#include "experiments/tuning/measure.h"
#include "experiments/tuning/shortlist.h"
#include "support/files.h"
#include "support/new_folder.h"

namespace ptolab::api {

struct MeasuringOptions {
  ShortlistSize shortlist;
  std::string export_folder, import_folder, topn_path;
};
OptionTable options_of(MeasuringOptions& options);

/// What `tune` does with its ranking for a card: export, measure, import, and the top-N file.
class MeasuringStep {
 public:
  /// Checks the options and the machine before the search. `outputs` are the command's other files, or empty.
  MeasuringStep(const MeasuringOptions& options, const std::string& device, std::optional<int> top,
                std::vector<std::string> outputs);

  bool uses_card() const { return card_.has_value(); }
  bool has_shortlist() const { return card_ || measured_ || !options_.export_folder.empty(); }
  /// A folder that states no launch mode was measured under other conditions than it was exported with. If
  /// `timing` has the latter, it gets the former.
  void take_imported_conditions(TimingOptions& timing, Report& report) const;
  /// With a card, only what it has checked and timed stays in the ranking.
  void finish(Tuning& tuning, const Chip& chip, Report& report);

  void add_to_json(nlohmann::ordered_json& object) const;
  std::string text() const;

 private:
  void measure(Tuning& tuning, const Chip& chip, Report& report);

  const MeasuringOptions& options_;
  std::optional<int> card_, top_;

  ResultSet exported_;
  std::optional<MeasuredSearch> measured_;
  std::optional<NewFolder> new_folder_;  ///< Outputs may lie in the export's folder.
  std::optional<OutputFile> topn_file_;
};

}  // namespace ptolab::api
