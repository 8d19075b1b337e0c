#include "experiments/validate/measurements.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <set>

#include "experiments/validate/csv_records.h"
#include "support/error.h"
#include "support/files.h"

namespace ptolab::validation {

extern const std::string_view kPublishedText;

namespace {

constexpr int kVersion = 1;
constexpr double kLongestUs = 1e12;

using Columns = std::map<std::string, size_t>;

/// Lower case, with underscores between words.
std::string plain(std::string text) {
  for (char& c : text)
    c = c == ' ' || c == '-' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

Columns columns_of(const CsvRecord& header) {
  std::vector<std::string> valid{"version", "name", "chip",  "role",  "ladder",  "kernel", "settings",
                                 "blocks",  "l2",   "timer", "scale", "time_us", "source", "choices"};
  for (const PipeColumn& column : kPipeColumns) valid.push_back(fmt::format("{}_us", column.name));
  Columns columns;
  for (size_t i = 0; i < header.fields.size(); ++i) {
    const std::string name = plain(header.fields[i]);
    if (name.empty()) continue;
    if (std::ranges::find(valid, name) == valid.end())
      fail_at({header.line, 1}, "unknown column '{}'; valid columns: {}", header.fields[i],
              fmt::join(valid, ", "));
    if (!columns.emplace(name, i).second) fail_at({header.line, 1}, "the column '{}' appears twice", name);
  }
  return columns;
}

class Row {
 public:
  Row(const Columns& columns, const CsvRecord& record) : columns_(columns), record_(record) {}

  std::string text(const std::string& column) const {
    const auto found = columns_.find(column);
    return found != columns_.end() && found->second < record_.fields.size() ? record_.fields[found->second]
                                                                            : "";
  }

  std::string required(const std::string& column) const {
    if (text(column).empty()) fail_at(where(), "this row has no {}", column);
    return text(column);
  }

  double number(const std::string& column, double otherwise, double most) const {
    const std::string digits = text(column);
    if (digits.empty()) return otherwise;
    double value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size() || !(value > 0 && value <= most))
      fail_at(where(),
              "{} must be a number above 0 and at most {}, written with a decimal point and no unit or "
              "grouping, not '{}'",
              column, most, digits);
    return value;
  }

  /// Which of `choices` the cell names; the first if it is empty.
  size_t choice(const std::string& column, const std::vector<std::string_view>& choices) const {
    const std::string value = plain(text(column));
    const auto found = std::ranges::find(choices, value);
    if (!value.empty() && found == choices.end())
      fail_at(where(), "{} must be one of {}, not '{}'", column, fmt::join(choices, ", "), text(column));
    return value.empty() ? 0 : found - choices.begin();
  }

  Location where() const { return {record_.line, 1}; }

 private:
  const Columns& columns_;
  const CsvRecord& record_;
};

Measurement measurement_of(const Row& row, const std::string& path) {
  Measurement measurement{
      .name = row.required("name"),
      .chip = row.text("chip"),
      .role = static_cast<Role>(row.choice("role", {kRoleNames.begin(), kRoleNames.end()})),
      .ladder = row.text("ladder"),
      .kernel = row.required("kernel"),
      .settings = row.text("settings"),
      .blocks = static_cast<int>(row.number("blocks", 1, 1e6)),
      .warm_l2 = row.choice("l2", {"cold", "warm"}) == 1,
      .includes_launch = row.choice("timer", {"task", "kernel"}) == 0,
      .scale = row.number("scale", 1, 1e9),
      .source = row.text("source"),
      .place = fmt::format("{}:{}", path, row.where().line),
      .choices = row.text("choices")};
  if (measurement.blocks != row.number("blocks", 1, 1e6))
    fail_at(row.where(), "blocks must be a whole number, not '{}'", row.text("blocks"));
  if (measurement.kernel.ends_with(".pto"))
    measurement.kernel = std::filesystem::path(path).parent_path() / measurement.kernel;
  row.required("time_us");
  measurement.measured.time_us = row.number("time_us", 0, kLongestUs);
  for (size_t i = 0; i < kPipeColumns.size(); ++i) {
    // Profilers give 0 or N/A for a pipe that did not run.
    const std::string column = fmt::format("{}_us", kPipeColumns[i].name);
    const std::string cell = plain(row.text(column));
    if (cell != "n/a" && cell != "na" && cell.find_first_not_of("0.") != std::string::npos)
      measurement.measured.pipe_us[i] = row.number(column, 0, kLongestUs);
  }
  return measurement;
}

/// The records from the header on. Spreadsheets may put titles above it, and use another delimiter.
std::vector<CsvRecord> records_from_header(std::string_view text) {
  const std::string lower = plain(std::string(text));
  for (size_t at = 0; (at = lower.find("time_us", at)) != std::string::npos;) {
    const size_t begin = lower.find_last_of("\r\n", at) + 1;
    at = std::min(lower.find_first_of("\r\n", at), lower.size());
    const std::string_view line = std::string_view(lower).substr(begin, at - begin);
    const size_t delimiter = line.find_first_of(",;\t|");
    if (delimiter == std::string_view::npos || line.find("kernel") == std::string_view::npos) continue;
    const std::string blank_lines(std::count(text.begin(), text.begin() + begin, '\n'), '\n');
    return parse_csv(blank_lines + std::string(text.substr(begin)), line[delimiter]);
  }
  fail("no header row; a table of measurements needs at least the columns name, kernel and time_us");
}

std::vector<Measurement> parse_measurements(std::string_view text, const std::string& path) try {
  const std::vector<CsvRecord> records = records_from_header(text);
  if (records.size() < 2) fail("the table has no rows");
  // The version comes first, since a later one may have other columns.
  const std::vector<std::string>& header = records[0].fields;
  const size_t version = std::ranges::find(header, "version", plain) - header.begin();
  for (size_t i = 1; i < records.size() && version < header.size(); ++i)
    if (const Columns only{{"version", version}};
        Row(only, records[i]).number("version", kVersion, 1e9) != kVersion)
      fail_at({records[i].line, 1},
              "measurement table version {} is not supported; this ptolab reads version {}",
              records[i].fields[version], kVersion);

  const Columns columns = columns_of(records[0]);
  std::vector<Measurement> measurements;
  std::set<std::string> names;
  for (size_t i = 1; i < records.size(); ++i) {
    const Row row(columns, records[i]);
    for (size_t field = 0; field < records[i].fields.size(); ++field)
      if (!records[i].fields[field].empty() && (field >= header.size() || header[field].empty()))
        fail_at(row.where(), "field {} ('{}') is under no heading", field + 1, records[i].fields[field]);
    measurements.push_back(measurement_of(row, path));
    if (!names.insert(measurements.back().name).second)
      fail_at(row.where(), "the name '{}' appears twice", measurements.back().name);
  }
  return measurements;
} catch (InputError& error) {
  error.attach(path, text);
  throw;
}

}  // namespace

std::vector<Measurement> published_measurements() {
  return parse_measurements(kPublishedText, "published.csv");
}

std::vector<Measurement> read_measurements(const std::string& path) {
  return parse_measurements(read_text_file(path), path);
}

std::vector<Measurement> select_measurements(const std::string& path, std::string_view filter) {
  std::vector<Measurement> rows = path.empty() ? published_measurements() : read_measurements(path);
  const std::string example = rows.front().name;
  std::erase_if(rows, [&](const Measurement& row) { return row.name.find(filter) == std::string::npos; });
  if (rows.empty()) fail("no case has '{}' in its name; the first is called '{}'", filter, example);
  return rows;
}

}  // namespace ptolab::validation
