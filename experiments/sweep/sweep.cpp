#include "experiments/sweep/sweep.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "experiments/sweep/executors.h"
#include "hw/build_cache.h"
#include "hw/workload.h"
#include "support/csv_table.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/journal.h"
#include "support/read_log.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;
using Row = std::map<std::string, std::string>;

constexpr int kSweepVersion = 1;
constexpr std::array kLeadingColumns{"format_version", "point", "file", "kernel", "chip", "model"};
constexpr std::array kTrailingColumns{"sync",     "memory",       "buffers",     "blocks",
                                      "settings", "status",       "time_us",     "source",
                                      "cycles",   "instructions", "record_hash", "message"};

/// The files that points read, which a chip's parent and a graph's external data are among.
class SweepInputs {
 public:
  explicit SweepInputs(std::string folder) : folder_(std::move(folder)) {}

  /// Of their contents. Throws InputError for a chip that cannot be loaded.
  std::string fingerprint(const SweepPoint& point) {
    std::string all = hash_of_input("file", point.file);
    for (const auto& [column, value] : point.values) {
      if (names_file(column, value))
        all += hash_of_input(column, value);
      else if (column == "chip" && !value.empty() && known_.insert(value).second)
        load_chip(value);
    }
    return all;
  }

  std::set<std::string> paths;

 private:
  const std::string& hash_of_input(const std::string& column, const std::string& name) {
    const auto [entry, added] = hashes_.try_emplace(name);
    if (!added) return entry->second;
    const std::string path = folder_ + "/" + name;
    ReadLog log;
    log.paths.insert(path);
    if (column == "chip") load_chip(path);
    try {
      if (column == "file") load_workload(path);
    } catch (const InputError&) {
      // Each of its points will say so, unless an option such as --entry mends it.
    }
    for (const std::string& input : std::exchange(log.paths, {})) {
      paths.insert(std::filesystem::absolute(input).string());
      entry->second += hash_of(read_file(input, half_of_memory(), "half of the memory"));
    }
    return entry->second;
  }

  std::string folder_;
  std::map<std::string, std::string> hashes_;
  std::set<std::string> known_;
};

std::string cell_of(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

std::string first_error(std::string_view errors) {
  constexpr std::string_view kMark = "error: ", kOwn = "ptolab: error: ";
  const size_t mark = errors.find(kMark);
  if (mark != std::string_view::npos) errors.remove_prefix(errors.rfind('\n', mark) + 1);
  if (errors.starts_with(kOwn)) errors.remove_prefix(kOwn.size());
  return std::string(errors.substr(0, errors.find('\n')));
}

Row cells_of(const ProcessResult& result) {
  Json report = Json::parse(result.output, nullptr, false);
  if (!report.is_object()) report = Json::object();
  if (const Json best = report.value("candidates", Json::array()); !best.empty()) report.update(best[0]);
  Row row;
  for (const char* key :
       {"kernel", "chip", "model", "blocks", "time_us", "source", "cycles", "instructions", "record_hash"})
    if (report.contains(key)) row[key] = cell_of(report[key]);
  KnobSettings settings;
  const Json choices = report.value("choices", Json::object());
  for (const auto& [name, value] : choices.items())
    (name == "sync" || name == "memory" || name == "buffers" ? row : settings)[name] = cell_of(value);
  row["settings"] = to_string(settings);

  const bool ended_by_itself = !result.timed_out && result.exit_status >= 0 && result.exit_status <= 2;
  const bool has_report = result.exit_status == 2 || !report.empty();
  const PointStatus status =
      ended_by_itself && has_report ? static_cast<PointStatus>(result.exit_status) : PointStatus::Failed;
  row["status"] = kPointStatusNames[status];
  row["message"] = first_error(result.errors);
  if (status == PointStatus::Failed && row["message"].empty()) row["message"] = "ptolab " + result.ending();
  return row;
}

}  // namespace

SweepTable run_sweep(const Experiment& experiment, const SweepSettings& settings) {
  if (!(settings.timeout_s > 0)) fail("--timeout must be above 0, but is {}", settings.timeout_s);
  const std::vector<SweepPoint>& points = experiment.points;
  SweepInputs inputs(experiment.folder);
  const std::string program = stamp_of(settings.program);
  std::vector<std::string> keys;
  for (const SweepPoint& point : points) {
    std::string text = program + inputs.fingerprint(point);
    for (const std::string& word : command_of(experiment, point)) text += '\0' + word;
    keys.push_back(hash_of(text));
  }

  Journal journal(settings.journal);
  SweepTable table;
  SweepJobs jobs{settings.program,
                 experiment.folder,
                 {},
                 std::move(inputs.paths),
                 settings.timeout_s,
                 hash_of(std::filesystem::absolute(settings.journal).string())};
  std::vector<size_t> pending;
  std::map<std::string, Row> fresh;
  for (size_t i = 0; i < points.size(); ++i) {
    if (journal.find(keys[i]) != nullptr) {
      ++table.resumed;
    } else if (fresh.try_emplace(keys[i]).second) {
      pending.push_back(i);
      jobs.commands.push_back(command_of(experiment, points[i]));
    }
  }
  const auto on_done = [&](size_t job, const ProcessResult& result) {
    const std::string& key = keys[pending.at(job)];
    const Row& row = fresh[key] = cells_of(result);
    if (row.at("status") != kPointStatusNames[PointStatus::Failed])
      journal.add(key, Json(row).dump(-1, ' ', false, Json::error_handler_t::replace));
    ++table.ran;
    if (settings.on_progress) settings.on_progress(table.resumed + table.ran, table.resumed + pending.size());
  };
  if (settings.scheduler.empty())
    run_locally(jobs, settings.workers, on_done);
  else if (!pending.empty())
    run_on_dask(jobs, settings.scheduler, settings.patience_s, on_done);

  table.columns.assign(kLeadingColumns.begin(), kLeadingColumns.end());
  for (const std::string& column : experiment.columns)
    if (std::ranges::count(kLeadingColumns, column) + std::ranges::count(kTrailingColumns, column) == 0)
      table.columns.push_back(column);
  table.columns.insert(table.columns.end(), kTrailingColumns.begin(), kTrailingColumns.end());
  for (size_t i = 0; i < points.size(); ++i) {
    const std::string* stored = journal.find(keys[i]);
    Row& row = table.rows.emplace_back(stored != nullptr ? Json::parse(*stored).get<Row>() : fresh[keys[i]]);
    // What was asked for stands before what it resolved to, so that rows can be grouped by it.
    for (const auto& [column, value] : points[i].values)
      if (!value.empty()) row[column] = value;
    row.insert({{"format_version", std::to_string(kSweepVersion)},
                {"point", std::to_string(i)},
                {"file", points[i].file}});
    ++table.counts[kPointStatusNames.find(row.at("status")).value()];
  }
  return table;
}

std::string to_csv(const SweepTable& table) {
  // Bare where that is safe, so that numbers stay numbers to every reader.
  const auto field = [](const std::string& text) {
    const bool is_number =
        text.find_first_not_of("0123456789.e", text.starts_with('-') ? 1 : 0) == std::string::npos;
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
