// The tables that msprof and torch_npu's profiler write.
#include <algorithm>

#include "hw/results/readers.h"

namespace ptolab {
namespace {

using Column = CsvTable::Column;

/// A core's time is its cycles at the rated clock, and for uneven blocks an estimate, so it may be a little
/// over.
constexpr double kMostCoreShare = 1.05;
constexpr size_t kMostRowsNoted = 20;

struct DurationColumn {
  Column column;
  double to_us = 1;
};

DurationColumn duration_column(const CsvTable& table) {
  if (const Column us = table.column({"time_us", "Task Duration(us)", "Duration(us)"})) return {us, 1};
  if (const Column ms = table.column({"Task Duration(ms)", "Duration(ms)"})) return {ms, 1e3};
  return {table.column({"Task Duration(ns)", "Duration(ns)"}), 1e-3};
}

Column name_column(const CsvTable& table) { return table.column({"Op Name", "Name", "kernel_name"}); }

/// Where one kind of core has its figures.
struct CoreColumns {
  std::string kind;
  Column time, cycles;
  struct PipeColumns {
    std::string name;
    Column time, ratio;
  };
  std::vector<PipeColumns> pipes;
};

std::vector<CoreColumns> core_columns(const CsvTable& table) {
  const auto of = [&](const std::string& kind, const std::string& prefix, Column time) {
    CoreColumns columns{kind, time, table.column({prefix + "total_cycles"})};
    for (const auto& [theirs, ours] : {std::pair{"mac", "m"},
                                       {"cube", "m"},
                                       {"vec", "v"},
                                       {"scalar", "s"},
                                       {"mte1", "mte1"},
                                       {"mte2", "mte2"},
                                       {"mte3", "mte3"},
                                       {"fixpipe", "fix"}}) {
      const std::string pipe = kind + "_" + ours;
      const Column busy = table.column({prefix + theirs + "_time(us)"});
      const Column ratio = table.column({prefix + theirs + "_ratio"});
      if ((busy || ratio) && std::ranges::count(kRecordPipes, pipe) > 0)
        columns.pipes.push_back({pipe, busy, ratio});
    }
    return columns;
  };
  const Column aicore = table.column({"aic_time(us)", "aicore_time(us)"});
  if (table.column({"total_cycles"})) return {of("core", "", aicore)};
  return {of("cube", "aic_", aicore), of("vector", "aiv_", table.column({"aiv_time(us)"}))};
}

/// The first of a core's times that does not fit into its task.
std::optional<double> impossible_time(const CsvTable& table, size_t row, const CoreColumns& core,
                                      double task_us) {
  const auto impossible = [&](Column column) {
    const std::optional<double> time = table.number(row, column);
    return time && (*time < 0 || *time > kMostCoreShare * task_us) ? time : std::nullopt;
  };
  std::optional<double> found = impossible(core.time);
  for (const auto& pipe : core.pipes)
    if (!found) found = impossible(pipe.time);
  return found;
}

/// Adds the `seen`th core of a record to its means. Returns whether a pipe has only a ratio.
bool add_core(const CsvTable& table, size_t row, const CoreColumns& core, int seen, ResultRecord& record) {
  const auto add_to_mean = [&](double& mean, double value) { mean += (value - mean) / seen; };
  const std::optional<double> time = table.number(row, core.time);
  if (time > 0.0) add_to_mean(record.figures[core.kind + "_us"], *time);
  if (const auto cycles = table.number(row, core.cycles)) record.figures[core.kind + "_cycles"] += *cycles;
  bool lacks_times = false;
  for (const auto& pipe : core.pipes) {
    if (const auto busy = table.number(row, pipe.time); busy && time != 0.0) {
      add_to_mean(record.pipes_us[pipe.name], *busy);
    } else if (const auto ratio = table.number(row, pipe.ratio)) {
      add_to_mean(record.pipe_ratios[pipe.name], *ratio);
      lacks_times = true;
    }
  }
  return lacks_times;
}

/// The profiler writes N/A where it has no figure, so an empty metric means that the row lost a field.
std::vector<size_t> metric_columns(const CsvTable& table) {
  std::vector<size_t> columns;
  for (size_t i = 0; i < table.headings().size(); ++i) {
    const std::string key = column_key(table.headings()[i]);
    if (!key.starts_with("aic") && !key.starts_with("aiv")) continue;
    size_t empty = 0;
    for (size_t row = 0; row < table.size(); ++row) empty += table.text(row, i).empty() ? 1 : 0;
    // More than a few: a program that saved the table again took N/A for empty.
    if (empty == 1 && table.size() > 2) columns.push_back(i);
  }
  return columns;
}

bool lost_a_field(const CsvTable& table, size_t row, const std::vector<size_t>& metrics) {
  return std::ranges::count_if(metrics, [&](size_t column) { return table.text(row, column).empty(); }) == 1;
}

ResultSet tasks_of(const CsvTable& table) {
  ResultSet results{table.path()};
  results.records.reserve(table.size());
  std::vector<ResultRecord*> record_of_row(table.size());
  const Column name = name_column(table);
  const LaunchColumns launch(table);
  const std::vector<size_t> metrics = metric_columns(table);
  const DurationColumn duration = duration_column(table);
  for (size_t row = 0; row < table.size(); ++row) {
    if (table.is_missing(row, duration.column)) continue;
    ResultRecord& record =
        results.records.emplace_back(ResultRecord{.name = std::string(table.text(row, name)),
                                                  .time_us = duration_us(table, row),
                                                  .source = TimeSource::Measured,
                                                  .plain_name = table.plain_text(row, name)});
    if (lost_a_field(table, row, metrics)) {
      record.failure = "its row lacks a field";
      results.notes.push_back(
          fmt::format("{}:{}: this row lacks a field, so its cells may be under the wrong headings; check "
                      "its duration of {} us",
                      table.path(), table.line(row), *record.time_us));
      continue;
    }
    record_of_row[row] = &record;
    launch.read(row, record);
  }
  take_profiler_figures(table, record_of_row, results.notes);
  if (const size_t left_out = table.size() - results.records.size(); left_out > 0)
    results.notes.push_back(fmt::format("{}: {} row(s) have no duration", table.path(), left_out));
  return results;
}

}  // namespace

bool has_durations(const CsvTable& table) { return duration_column(table).column.has_value(); }

std::optional<double> duration_us(const CsvTable& table, size_t row) {
  const auto [column, to_us] = duration_column(table);
  const std::optional<double> value = table.number(row, column);
  if (value && (*value < 0 || *value > 1e15))
    table.fail_in(row,
                  fmt::format("{} must be from 0 to 1e15, but is {}", table.headings()[*column], *value));
  return value ? std::optional(*value * to_us) : std::nullopt;
}

LaunchColumns::LaunchColumns(const CsvTable& table)
    : table_(table),
      blocks_(table.column({"blocks", "Block Dim", "Block Num"})),
      launch_mode_(table.column({"launch"})),
      details_{{"type", table.column({"OP Type", "Type"})},
               {"core", table.column({"Task Type", "Accelerator Core", "core"})},
               {"shapes", table.column({"Input Shapes", "shapes", "shape"})},
               {"dtypes", table.column({"Input Data Types", "dtypes", "dtype"})},
               {"formats", table.column({"Input Formats", "formats"})},
               {"output_shapes", table.column({"Output Shapes"})},
               {"output_dtypes", table.column({"Output Data Types", "output_dtypes"})},
               {"output_formats", table.column({"Output Formats"})},
               {"chip", table.column({"chip"})},
               {"l2", table.column({"l2"})},
               {"arguments", table.column({"arguments"})}} {}

void LaunchColumns::read(size_t row, ResultRecord& record) const {
  if (const int64_t count = table_.whole_number(row, blocks_).value_or(0); count > 0)
    record.figures["blocks"] = static_cast<double>(count);
  // A user's column of that name may number the launches, or give their times.
  if (const std::string_view mode = table_.text(row, launch_mode_);
      !table_.is_missing(row, launch_mode_) && mode.find_first_of("0123456789") == std::string_view::npos)
    record.details["launch"] = mode;
  for (const auto& [key, column] : details_) {
    std::string text(table_.is_missing(row, column) ? "" : table_.text(row, column));
    std::erase(text, '"');
    if (!text.empty()) record.details[key] = text;
  }
}

void take_profiler_figures(const CsvTable& table, const std::vector<ResultRecord*>& record_of_row,
                           std::vector<std::string>& notes) {
  // A single operator's tables have a row for each core of each block, and all belong to one record.
  const bool lists_cores = table.column({"sub_block_id"}).has_value();
  size_t impossible = 0;
  bool lacks_times = false;
  for (const CoreColumns& core : core_columns(table)) {
    std::map<const ResultRecord*, int> cores_seen;
    for (size_t row = 0; row < table.size(); ++row) {
      ResultRecord* record = record_of_row[row];
      if (record == nullptr || !record->time_us) continue;
      const std::optional<double> time = table.number(row, core.time);
      // With --task-time=l0 the times are 0 even for a core that ran.
      const bool has_cycles = table.number(row, core.cycles) > 0.0;
      if (!has_cycles && (time == 0.0 || (!time && lists_cores))) continue;
      if (const std::optional<double> wrong = impossible_time(table, row, core, *record->time_us)) {
        if (++impossible <= kMostRowsNoted)
          notes.push_back(
              fmt::format("{}:{}: a {} time of {} us does not fit into a task of {} us, so that core's "
                          "figures are left out",
                          table.path(), table.line(row), core.kind, *wrong, *record->time_us));
        continue;
      }
      lacks_times = add_core(table, row, core, ++cores_seen[record], *record) || lacks_times;
    }
  }
  if (impossible > kMostRowsNoted)
    notes.push_back(
        fmt::format("{}: so are those of {} more cores", table.path(), impossible - kMostRowsNoted));
  if (lacks_times)
    notes.push_back(fmt::format(
        "{}: some pipes have a ratio but no time, so they are not compared; profile with --task-time=l1",
        table.path()));
}

std::optional<ResultSet> parse_profiler_table(const std::string& path, const std::string& text) {
  const auto of_tasks = [](const CsvTable& header) {
    return has_durations(header) && name_column(header) && !header.column({"time_us"});
  };
  const auto of_cores = [](const CsvTable& header) { return header.column({"sub_block_id"}).has_value(); };
  const auto of_instructions = [](const CsvTable& header) {
    return header.column({"call_count"}) && header.column({"cycles"});
  };
  const std::optional<CsvTable> table = CsvTable::find(path, text, [&](const CsvTable& header) {
    return of_tasks(header) || of_cores(header) || of_instructions(header);
  });
  if (!table) return std::nullopt;
  if (of_tasks(*table)) return tasks_of(*table);
  return ResultSet{
      path,
      {},
      {fmt::format("{} has no task durations: {}", path,
                   of_cores(*table) ? "it lists the cores of one operator; name its folder instead"
                                    : "it lists instructions from the vendor's simulator")}};
}

}  // namespace ptolab
