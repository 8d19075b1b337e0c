// The formats behind read_profile and read_results. Each reader gives nothing for a text that is not its own.
#pragma once

#include "hw/results/records.h"
#include "support/csv_table.h"

namespace ptolab {

inline constexpr int kRecordsVersion = 1;

std::string read_results_text(const std::string& path);

/// op_summary, kernel_details and the tables of a single operator's folder.
std::optional<ResultSet> parse_profiler_table(const std::string& path, const std::string& text);
std::optional<ResultSet> parse_search_file(const std::string& path, const std::string& text);
std::optional<ResultSet> parse_results_json(const std::string& path, const std::string& text);
std::optional<ResultSet> parse_results_table(const std::string& path, const std::string& text,
                                             const std::vector<std::string>& key_columns);

/// The task's duration, if the row has one. Throws InputError if it is negative.
std::optional<double> duration_us(const CsvTable& table, size_t row);
bool has_durations(const CsvTable& table);
/// Takes the cores' and pipes' times from columns that are named as the vendor's profiler names them.
void take_profiler_figures(const CsvTable& table, const std::vector<ResultRecord*>& record_of_row);

/// The inverse of to_string(KnobSettings). Throws InputError if the first word has no '='.
KnobSettings parse_choices(std::string_view words);

}  // namespace ptolab
