// Tables with a time on each row: ours, tables of measurements, and those that people type.
#include <fmt/format.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <filesystem>

#include "compiler/cpp/cpp_files.h"
#include "hw/results/readers.h"

namespace ptolab {
namespace {

using Column = CsvTable::Column;

class RowReader {
 public:
  RowReader(const CsvTable& table, const std::vector<std::string>& key_columns) : table_(table) {
    for (const std::string& key : key_columns) {
      keys_.push_back(table.column({key}));
      if (!keys_.back())
        fail("{} has no column '{}'; it has: {}", table.path(), key, fmt::join(table.headings(), ", "));
    }
    if (const Column name = table.column({"name", "candidate", "Op Name"}); name && keys_.empty())
      keys_.push_back(name);
    if (const Column kernel = table.column({"kernel"}); kernel && keys_.empty() && !sync_)
      keys_.push_back(kernel);
    if (keys_.empty() && !sync_ && !choices_)
      fail(
          "{} has no column 'name' or 'Op Name' to tell its rows apart; add one, or give --key to compare "
          "with some of: {}",
          table.path(), fmt::join(table.headings(), ", "));
    for (const std::string_view pipe : kRecordPipes) {
      add(pipes_, pipe, fmt::format("{}_us", pipe));
      add(ratios_, pipe, fmt::format("{}_ratio", pipe));
    }
    for (const std::string_view figure : kRecordFigures) add(figures_, figure, figure);
    for (const std::string_view detail : kRecordDetails)
      if (detail != "launch") add(details_, detail, detail);
    // In tune's table the settings are knobs, and in one of measurements they are arguments.
    if (!sync_ && !table.column({"arguments"})) add(details_, "arguments", "settings");
    if (table.column({"point"}) && table.column({"status"})) find_factors();
  }

  ResultRecord read(size_t row) const {
    if (const int64_t version = table_.whole_number(row, version_).value_or(kRecordsVersion);
        version != kRecordsVersion)
      table_.fail_in(row, fmt::format("results version {} is not supported; this ptolab reads version {}",
                                      version, kRecordsVersion));
    ResultRecord record{.choices = choices(row),
                        .time_us = duration_us(table_, row),
                        .failure = std::string(table_.text(row, failure_))};
    for (const Column key : keys_) {
      const char* mark = record.name.empty() ? "" : "/";
      record.name.append(mark).append(table_.text(row, key));
      record.plain_name.append(mark).append(table_.plain_text(row, key));
    }
    if (record.label().empty()) table_.fail_in(row, "this row has no name");
    for (const auto& [key, column] : pipes_)
      if (const auto value = table_.number(row, column)) record.pipes_us[key] = *value;
    for (const auto& [key, column] : ratios_)
      if (const auto value = table_.number(row, column)) record.pipe_ratios[key] = *value;
    for (const auto& [key, column] : figures_)
      if (const auto value = table_.number(row, column)) record.figures[key] = *value;
    for (const auto& [key, column] : details_)
      if (!table_.is_missing(row, column)) record.details[key] = table_.text(row, column);
    launch_.read(row, record);
    take_factors(row, arguments_, "arguments", record);
    take_factors(row, options_, "options", record);
    if (record.detail("kernel").ends_with(".pto") || is_cpp_file(record.detail("kernel")))
      record.details["kernel"] = std::filesystem::path(table_.path()).parent_path() / record.detail("kernel");
    take_source(table_.text(row, source_), record);
    return record;
  }

 private:
  using Columns = std::vector<std::pair<std::string, Column>>;

  void add(Columns& columns, std::string_view key, std::string_view heading) const {
    if (const Column column = table_.column({heading})) columns.emplace_back(key, column);
  }

  /// A sweep has a column for each of its factors, between its leading and its trailing columns.
  void find_factors() {
    const Column last_leading = table_.column({"model"});
    for (size_t column = 0; column < table_.headings().size(); ++column) {
      const std::string& heading = table_.headings()[column];
      const bool is_between = last_leading && column > last_leading && column < sync_;
      if (heading.starts_with("arg.") || heading.starts_with("dim."))
        arguments_.emplace_back(heading.substr(4), column);
      else if (is_between || heading.starts_with("chip_set."))
        options_.emplace_back(heading, column);
    }
  }

  void take_factors(size_t row, const Columns& columns, const char* detail, ResultRecord& record) const {
    KnobSettings values;
    for (const auto& [name, column] : columns)
      if (!table_.text(row, column).empty()) values[name] = table_.plain_text(row, column);
    if (!values.empty()) record.details[detail] = to_string(values);
  }

  KnobSettings choices(size_t row) const {
    KnobSettings result;
    try {
      result = parse_choices(table_.text(row, choices_));
    } catch (const InputError& error) {
      table_.fail_in(row, error.what());
    }
    if (!sync_) return result;
    for (const char* choice : {"sync", "memory", "buffers", "reorder", "lead"})
      if (const std::string value = table_.plain_text(row, table_.column({choice})); !value.empty())
        result[choice] = boost::to_lower_copy(value);
    return result;
  }

  /// A table of measurements says there who published the time.
  static void take_source(std::string_view text, ResultRecord& record) {
    const std::string key = column_key(text);
    if (key.empty() || key == source_name(std::nullopt)) return;
    for (const std::string_view name : kTimeSourceNames)
      if (key.starts_with(column_key(name))) record.source = kTimeSourceNames.find(name);
    if (record.source) return;
    record.details["citation"] = text;
    if (record.details.contains("kernel")) record.source = TimeSource::Measured;
  }

  const CsvTable& table_;
  const Column version_ = table_.column({"format_version", "version"});
  const Column sync_ = table_.column({"sync"});
  const Column choices_ = sync_ ? table_.column({"settings"}) : table_.column({"choices"});
  const Column source_ = table_.column({"source"});
  const Column failure_ = table_.column({"failure", "rejected_because"});
  std::vector<Column> keys_;
  const LaunchColumns launch_{table_};
  Columns pipes_, ratios_, figures_, details_, arguments_, options_;
};

}  // namespace

std::optional<ResultSet> parse_results_table(const std::string& path, const std::string& text,
                                             const std::vector<std::string>& key_columns) {
  const std::optional<CsvTable> table = CsvTable::find(path, text, has_durations);
  if (!table) return std::nullopt;
  const RowReader reader(*table, key_columns);
  ResultSet results{path};
  for (size_t row = 0; row < table->size(); ++row) results.records.push_back(reader.read(row));
  std::vector<ResultRecord*> record_of_row;
  for (ResultRecord& record : results.records) record_of_row.push_back(&record);
  take_profiler_figures(*table, record_of_row, results.notes);
  restate_early_card_times(results, table->column({"record_hash"}).has_value());
  return results;
}

}  // namespace ptolab
