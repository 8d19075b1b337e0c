#include "experiments/validate/measurements.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "compiler/cpp/cpp_files.h"
#include "compiler/driver/kernel_source.h"
#include "hw/results/readers.h"
#include "support/csv_table.h"
#include "support/error.h"
#include "support/files.h"

namespace ptolab::validation {

extern const std::string_view kPublishedText;

namespace {

constexpr int kVersion = 1;
constexpr double kLongestUs = 1e12;

bool names_a_file(const std::string& kernel) {
  return kernel.ends_with(".pto") || is_cpp_file(kernel) || is_graph_file(kernel);
}

/// Whether a letter more, less or other, or two that changed places, makes one of the other.
bool one_slip_apart(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty() && a.front() == b.front()) a.remove_prefix(1), b.remove_prefix(1);
  while (!a.empty() && !b.empty() && a.back() == b.back()) a.remove_suffix(1), b.remove_suffix(1);
  return std::max(a.size(), b.size()) == 1 ||
         (a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0]);
}

/// Other columns are the user's own. But one that was meant as ours would leave a default in force unnoticed.
void refuse_misspelt_columns(const CsvTable& table) {
  std::vector<std::string> valid{"version", "name",     "chip",    "role",   "ladder",
                                 "kernel",  "settings", "blocks",  "launch", "l2",
                                 "timer",   "scale",    "time_us", "source", "choices"};
  for (const PipeColumn& column : kPipeColumns) valid.push_back(fmt::format("{}_us", column.name));
  std::set<std::string> known;
  for (const std::string& name : valid) known.insert(column_key(name));
  for (const std::string_view pipe : kRecordPipes) known.insert(column_key(pipe) + "us");
  for (const std::string& heading : table.headings()) {
    const std::string key = column_key(heading);
    if (known.contains(key)) continue;
    for (const std::string& name : valid) {
      const std::string ours = column_key(name);
      const bool other_word = (name == "blocks" && (key.starts_with("block") || key == "cores")) ||
                              (name == "settings" && (key == "arguments" || key == "args"));
      if ((other_word || one_slip_apart(key, ours) || key + "us" == ours) && !table.column({name}))
        fail(
            "unknown column '{}'; valid columns: {}. Call it '{}', or something less like that if it is your "
            "own",
            heading, fmt::join(valid, ", "), name);
    }
  }
}

class Row {
 public:
  Row(const CsvTable& table, size_t row) : table_(table), row_(row) {}

  std::string text(std::string_view column) const {
    return std::string(table_.text(row_, table_.column({column})));
  }

  std::string required(std::string_view column) const {
    if (text(column).empty()) table_.fail_in(row_, fmt::format("this row has no {}", column));
    return text(column);
  }

  double number(std::string_view column, double otherwise, double most) const {
    if (text(column).empty()) return otherwise;
    const double value = table_.number(row_, table_.column({column})).value_or(0);
    if (!(value > 0 && value <= most))
      table_.fail_in(row_, fmt::format("{} must be a number above 0 and at most {}, not '{}'", column, most,
                                       text(column)));
    return value;
  }

  std::optional<int> blocks() const {
    if (text("blocks").empty()) return std::nullopt;
    table_.whole_number(row_, table_.column({"blocks"}));
    return static_cast<int>(number("blocks", 1, 1e6));
  }

  /// Profilers give 0 or N/A for a pipe that did not run.
  double pipe_us(std::string_view pipe) const {
    const std::string column = fmt::format("{}_us", pipe);
    return table_.number(row_, table_.column({column})).value_or(0) == 0 ? 0 : number(column, 0, kLongestUs);
  }

  /// Which of `choices` the cell names; the first if it is empty.
  size_t choice(std::string_view column, const std::vector<std::string_view>& choices) const {
    if (text(column).empty()) return 0;
    const auto found = std::ranges::find(choices, column_key(text(column)));
    if (found == choices.end())
      table_.fail_in(row_, fmt::format("{} must be one of {}, not '{}'", column, fmt::join(choices, ", "),
                                       text(column)));
    return found - choices.begin();
  }

  RunConditions conditions() const {
    const auto launch =
        static_cast<LaunchMode>(choice("launch", {kLaunchModeNames.begin(), kLaunchModeNames.end()}));
    if (text("l2").empty()) return {launch, usual_l2(launch)};
    return {launch, static_cast<L2State>(choice("l2", {kL2StateNames.begin(), kL2StateNames.end()}))};
  }

 private:
  const CsvTable& table_;
  size_t row_;
};

Measurement measurement_of(const CsvTable& table, size_t index) {
  for (size_t field = 0; field < table.headings().size(); ++field)
    if (table.headings()[field].empty() && !table.text(index, field).empty())
      table.fail_in(index,
                    fmt::format("field {} ('{}') is under no heading", field + 1, table.text(index, field)));
  const Row row(table, index);
  Measurement measurement{
      .name = row.required("name"),
      .chip = row.text("chip"),
      .role = static_cast<Role>(row.choice("role", {kRoleNames.begin(), kRoleNames.end()})),
      .ladder = row.text("ladder"),
      .kernel = row.required("kernel"),
      .settings = row.text("settings"),
      .blocks = row.blocks(),
      .conditions = row.conditions(),
      .includes_launch = row.choice("timer", {"task", "kernel"}) == 0,
      .scale = row.number("scale", 1, 1e9),
      .source = row.text("source"),
      .place = fmt::format("{}:{}", table.path(), table.line(index)),
      .choices = row.text("choices")};
  if (measurement.has_file())
    measurement.kernel = std::filesystem::path(table.path()).parent_path() / measurement.kernel;
  // Earlier tables named a chip file from the working folder.
  const std::filesystem::path chip_file =
      std::filesystem::path(table.path()).parent_path() / measurement.chip;
  if (std::error_code ignored;
      measurement.chip.ends_with(".toml") && std::filesystem::exists(chip_file, ignored))
    measurement.chip = chip_file;
  row.required("time_us");
  measurement.measured.time_us = row.number("time_us", 0, kLongestUs);
  for (size_t i = 0; i < kPipeColumns.size(); ++i)
    measurement.measured.pipe_us[i] = row.pipe_us(kPipeColumns[i].name);
  return measurement;
}

std::vector<Measurement> parse_measurements(const std::string& text, const std::string& path) try {
  require_utf8(path, text);
  const std::optional<CsvTable> found = CsvTable::find(path, text, [](const CsvTable& header) {
    return header.column({"time_us"}) && header.column({"kernel"});
  });
  if (!found)
    fail("no header row; a table of measurements needs at least the columns name, kernel and time_us");
  const CsvTable& table = *found;
  if (table.size() == 0) fail("the table has no rows");
  // The version comes first, since a later one may have other columns.
  for (size_t i = 0; i < table.size(); ++i)
    if (const double version = Row(table, i).number("version", kVersion, 1e9); version != kVersion)
      table.fail_in(i,
                    fmt::format("measurement table version {} is not supported; this ptolab reads version {}",
                                version, kVersion));

  refuse_misspelt_columns(table);
  std::vector<Measurement> measurements;
  std::set<std::string> names;
  for (size_t i = 0; i < table.size(); ++i) {
    measurements.push_back(measurement_of(table, i));
    if (!names.insert(measurements.back().name).second)
      table.fail_in(i, fmt::format("the name '{}' appears twice", measurements.back().name));
  }
  return measurements;
} catch (InputError& error) {
  error.attach(path, text);
  throw;
}

}  // namespace

bool Measurement::has_file() const { return names_a_file(kernel); }

Recipe recipe_of(const ResultRecord& record) {
  const std::string kernel = record.detail("kernel"), file = record.detail("file");
  // Beside a file, a `kernel` is either what was compiled from it or, in a sweep, just its function's name.
  if (names_a_file(kernel) || !names_a_file(file)) return {kernel, "", names_a_file(kernel)};
  KnobSettings choices = record.choices;
  for (const auto& [name, value] : parse_choices(record.detail("options")))
    if (name.starts_with("define.") || name == "entry" || name == "dtype" || name == "seed")
      choices[name] = value;
  choices.merge(parse_choices(record.detail(kLoadedWith)));
  return {file, to_string(choices), true};
}

std::vector<Measurement> published_measurements() {
  return parse_measurements(std::string(kPublishedText), "published.csv");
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
