// The formats behind read_profile and read_results. Each reader gives nothing for a text that is not its own.
#pragma once

#include "hw/results/result_record.h"
#include "support/csv_table.h"

namespace ptolab {

inline constexpr int kRecordsVersion = 1;
/// How a top-N file begins. It holds no times, so the readers refuse it by name.
inline constexpr std::string_view kTopnMagicStart = "AUTOFUSE_PGO_TOPN_V";

/// op_summary, kernel_details and the tables of a single operator's folder.
std::optional<ResultSet> parse_profiler_table(const std::string& path, const std::string& text);
std::optional<ResultSet> parse_search_file(const std::string& path, const std::string& text);
std::optional<ResultSet> parse_results_json(const std::string& path, const std::string& text);
std::optional<ResultSet> parse_results_table(const std::string& path, const std::string& text,
                                             const std::vector<std::string>& key_columns);

/// Gives the times that ptolab took on a card, where they state no launch mode, their true conditions.
void restate_early_card_times(ResultSet& results, bool is_of_run_or_tune);

/// The task's duration, if the row has one. Throws InputError if it is negative.
std::optional<double> duration_us(const CsvTable& table, size_t row);
bool has_durations(const CsvTable& table);
/// Takes the cores' and pipes' times from columns that are named as the vendor's profiler names them. Those
/// that cannot be right are left out, with a note.
void take_profiler_figures(const CsvTable& table, const std::vector<ResultRecord*>& record_of_row,
                           std::vector<std::string>& notes);

/// The columns that say what was launched, under the profiler's headings or ours.
class LaunchColumns {
 public:
  explicit LaunchColumns(const CsvTable& table);
  void read(size_t row, ResultRecord& record) const;

 private:
  const CsvTable& table_;
  CsvTable::Column blocks_, launch_mode_;
  std::vector<std::pair<const char*, CsvTable::Column>> details_;
};

/// The inverse of to_string(KnobSettings). Throws InputError if the first word has no '='.
KnobSettings parse_choices(std::string_view words);

}  // namespace ptolab
