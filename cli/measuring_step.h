#pragma once

#include "cli/command.h"
#include "experiments/tuning/measure.h"
#include "experiments/tuning/shortlist.h"
#include "support/files.h"
#include "support/new_folder.h"

namespace ptolab {

/// What `tune` does with its ranking for a card: export, measure, import, and the top-N file.
class MeasuringStep {
 public:
  void add_to(std::vector<Option>& options);

  /// Checks the options and the machine before the search. `outputs` are the command's other files, or empty.
  /// Returns the device to search on.
  std::string begin(const std::string& device, std::optional<int> top, std::vector<std::string> outputs);
  /// With a card, only what it has checked and timed stays in the ranking.
  void finish(Tuning& tuning, const Chip& chip);

  void add_to_json(nlohmann::ordered_json& report) const;
  std::string text() const;

 private:
  void require_apart(const std::string& output) const;
  void measure(Tuning& tuning, const Chip& chip);

  int shortlist_ = kUsualShortlist;
  std::string export_folder_, import_folder_, topn_path_;
  std::optional<int> card_, top_;

  ResultSet exported_;
  std::optional<MeasuredSearch> measured_;
  std::optional<NewFolder> new_folder_;  ///< Outputs may lie in the export's folder.
  std::optional<OutputFile> topn_file_;
};

}  // namespace ptolab
