#include "experiments/sweep/sweep.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "experiments/sweep/executors.h"
#include "experiments/sweep/row_cells.h"
#include "support/csv_table.h"
#include "support/hash.h"
#include "support/journal.h"
#include "support/json_input.h"
#include "support/number_in.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;
using Row = SweepRow;

constexpr int kSweepVersion = 1;
constexpr std::array kLeadingColumns{"format_version", "point", "file", "kernel", "chip", "model"};
constexpr std::array kTrailingColumns{"sync",   "memory",       "buffers",    "blocks",  "reorder",
                                      "lead",   "settings",     "status",     "time_us", "source",
                                      "cycles", "instructions", "record_hash"};
constexpr std::array kLastColumns{"extends", "given", "command", "message"};

bool is_own_column(const std::string& column) {
  return std::ranges::count(kLeadingColumns, column) + std::ranges::count(kTrailingColumns, column) +
             std::ranges::count(kFigureColumns, column) + std::ranges::count(kLastColumns, column) >
         0;
}

/// What was asked for stands before what it resolved to, so that rows can be grouped by it.
void add_factors(const SweepPoint& point, Row& row) {
  std::vector<std::string_view> given;
  for (const auto& [column, value] : point.values) {
    if (value.empty()) continue;
    row[column] = value;
    if (std::ranges::count(kTrailingColumns, column) > 0 || column == "launch" || column == "l2")
      given.push_back(column);
  }
  row["given"] = fmt::to_string(fmt::join(given, " "));
  if (const std::string name = point.value(kChipNameColumn); !name.empty()) {
    row["extends"] = point.value("chip");
    row["chip"] = name;
  }
}

std::string changed_message(const std::string& path) { return path + " changed while the sweep ran"; }

/// Runs the points with these numbers. A result reaches `on_row` only if it is of the inputs as they were
/// hashed.
void run_points(const Experiment& experiment, const std::vector<size_t>& numbers, SweepInputs& inputs,
                const SweepSettings& settings, const std::function<void(size_t, Row)>& on_row) {
  SweepJobs jobs{inputs.program(),
                 experiment.folder,
                 {},
                 {},
                 settings.timeout_s,
                 hash_of(std::filesystem::absolute(settings.journal).string())};
  const auto deliver = [&](size_t job, const ProcessResult& result) {
    on_row(numbers.at(job), cells_of(experiment, experiment.points[numbers[job]], result));
  };
  for (const size_t number : numbers) {
    jobs.commands.push_back(command_of(experiment, experiment.points[number]));
    jobs.inputs.merge(inputs.paths_of(experiment.points[number]));
  }
  if (!settings.scheduler.empty()) {
    const SweepInputs::Stamps before = inputs.stamps_of(jobs.inputs);
    jobs.inputs.erase(jobs.program);
    const auto on_copied = [&] {
      if (const auto changed = SweepInputs::changed_since(before))
        fail("{}; run it again", changed_message(*changed));
    };
    return run_on_dask(jobs, settings.scheduler, settings.patience_s,
                       {.on_copied = on_copied, .on_done = deliver, .on_warning = settings.on_warning});
  }

  std::map<size_t, SweepInputs::Stamps> running;
  const auto inputs_held = [&](size_t job, const SweepInputs::Stamps& stamps) {
    const std::optional<std::string> changed = SweepInputs::changed_since(stamps);
    if (changed) deliver(job, {.exit_status = -1, .errors = changed_message(*changed)});
    return !changed;
  };
  const auto may_start = [&](size_t job) {
    SweepInputs::Stamps stamps = inputs.stamps_of(inputs.paths_of(experiment.points[numbers[job]]));
    if (!inputs_held(job, stamps)) return false;
    running[job] = std::move(stamps);
    return true;
  };
  const auto on_done = [&](size_t job, const ProcessResult& result) {
    if (inputs_held(job, running.extract(job).mapped())) deliver(job, result);
  };
  run_locally(jobs, settings.workers, {.may_start = may_start, .on_done = on_done});
}

}  // namespace

SweepTable run_sweep(const Experiment& experiment, SweepInputs& inputs, const SweepSettings& settings) {
  if (!(settings.timeout_s > 0)) fail("--timeout must be above 0, but is {}", settings.timeout_s);
  if (!settings.scheduler.empty()) inputs.require_movable();
  const std::vector<SweepPoint>& points = experiment.points;
  std::vector<std::string> keys;
  for (const SweepPoint& point : points) {
    std::string text = inputs.fingerprint(point);
    for (const std::string& word : command_of(experiment, point)) text += '\0' + word;
    keys.push_back(hash_of(text));
  }

  ChipCells chips(experiment);
  Journal journal(settings.journal, "-o");
  SweepTable table;
  std::vector<size_t> pending;
  std::map<std::string, Row> fresh;
  for (size_t i = 0; i < points.size(); ++i) {
    if (journal.find(keys[i]) != nullptr)
      ++table.resumed;
    else if (fresh.try_emplace(keys[i]).second)
      pending.push_back(i);
  }
  const auto on_row = [&](size_t point, Row row) {
    if (row.at("status") != kPointStatusNames[PointStatus::Failed])
      journal.add(keys[point], json_text_of(Json(row)));
    fresh[keys[point]] = std::move(row);
    ++table.ran;
    if (settings.on_progress) settings.on_progress(table.resumed + table.ran, table.resumed + pending.size());
  };
  if (!pending.empty()) run_points(experiment, pending, inputs, settings, on_row);

  table.columns.assign(kLeadingColumns.begin(), kLeadingColumns.end());
  for (const std::string& column : experiment.columns)
    if (!is_own_column(column) && column != kChipNameColumn) table.columns.push_back(column);
  // One of the two can follow from the other.
  const auto has = [&](const char* column) { return std::ranges::count(table.columns, column) > 0; };
  if (has("launch") != has("l2")) table.columns.emplace_back(has("l2") ? "launch" : "l2");
  table.columns.insert(table.columns.end(), kTrailingColumns.begin(), kTrailingColumns.end());
  table.columns.insert(table.columns.end(), kFigureColumns.begin(), kFigureColumns.end());
  table.columns.insert(table.columns.end(), chips.columns().begin(), chips.columns().end());
  table.columns.insert(table.columns.end(), kLastColumns.begin(), kLastColumns.end());
  for (size_t i = 0; i < points.size(); ++i) {
    const std::string* stored = journal.find(keys[i]);
    Row& row = table.rows.emplace_back(stored != nullptr ? parse_json(*stored, "the journal").get<Row>()
                                                         : fresh[keys[i]]);
    chips.add_to(row, points[i]);
    add_factors(points[i], row);
    row.insert({{"format_version", std::to_string(kSweepVersion)},
                {"point", std::to_string(i)},
                {"file", points[i].file}});
    ++table.counts[kPointStatusNames.find(row.at("status")).value()];
  }
  return table;
}

bool lacks_arguments(const Row& row) {
  // Each such refusal of `run` and `tune` offers that option.
  return row.at("status") == kPointStatusNames[PointStatus::Refused] &&
         row.at("message").find("--seed") != std::string::npos;
}

bool is_sweep_table(const std::string& path, const SweptOptions& options) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return false;
  // Not read_file, since it is no input.
  std::string header(size_t{1} << 20, '\0');
  std::ifstream(path).get(header.data(), std::ssize(header));
  header.resize(header.find('\0'));
  const auto is_ours = [&](const std::string& column) {
    return is_own_column(column) || options.contains(column.substr(0, column.find('.')));
  };
  return CsvTable::find(path, header,
                        [&](const CsvTable& table) {
                          const std::vector<std::string>& columns = table.headings();
                          return !std::ranges::search(columns, kLeadingColumns).empty() &&
                                 std::ranges::all_of(columns, is_ours);
                        })
      .has_value();
}

std::string to_csv(const SweepTable& table) {
  // Bare where that is safe, so that numbers stay numbers to every reader.
  const auto field = [](const std::string& text) {
    const bool is_number =
        text.find_first_not_of("0123456789.e", text.starts_with('-') ? 1 : 0) == std::string::npos ||
        (text.find("e-") != std::string::npos && number_in<double>(text));
    return is_number ? text : csv_quoted(text);
  };
  std::string csv;
  for (const std::string& column : table.columns)
    csv += (csv.empty() ? "" : ",") +
           (column.find_first_of(",\"\r\n") == std::string::npos ? column : csv_quoted(column));
  for (const Row& row : table.rows) {
    for (const std::string& column : table.columns) {
      csv += &column == table.columns.data() ? '\n' : ',';
      if (const auto cell = row.find(column); cell != row.end()) csv += field(cell->second);
    }
  }
  return csv + '\n';
}

}  // namespace ptolab
