#pragma once

#include "cli/command.h"
#include "experiments/pgo/measure.h"
#include "experiments/pgo/shortlist.h"

namespace ptolab {

/// What `tune` does with its ranking for a card: export, measure, import, and the top-N file.
class MeasuringStep {
 public:
  void add_to(std::vector<Option>& options);

  /// Checks the options and the machine before the search. Returns the device to search on.
  std::string begin(const std::string& device, std::optional<int> top);
  bool is_for_a_card() const { return card_ || measured_ || !export_folder_.empty(); }
  /// Leaves the ranking as it is if measuring fails, and says so.
  void finish(Tuning& tuning);

  void add_to_json(nlohmann::ordered_json& report) const;
  std::string text() const;

 private:
  void measure(Tuning& tuning);

  int shortlist_ = kUsualShortlist;
  std::string export_folder_, import_folder_, topn_file_;
  std::optional<int> card_, top_;

  ResultSet exported_;
  std::optional<MeasuredSearch> measured_;
  std::string failure_;
};

}  // namespace ptolab
