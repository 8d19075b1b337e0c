#include "experiments/sweep/row_cells.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>

#include "compiler/stages/knob.h"
#include "experiments/sweep/sweep.h"
#include "models/chip/chip_file.h"
#include "models/chip/chip_parameters.h"
#include "models/chip/core_ratio.h"
#include "models/chip/linked_parameters.h"
#include "support/csv_table.h"
#include "support/json_input.h"
#include "support/number_in.h"

namespace ptolab {
namespace {

using PointReport = nlohmann::json;

constexpr std::string_view kChipSet = "chip_set.", kOfChip = "chip.";

std::string cell_of(const PointReport& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string first_error(std::string_view errors) {
  constexpr std::string_view kMark = "error: ", kOwn = "ptolab: error: ";
  const size_t mark = errors.find(kMark);
  if (mark != std::string_view::npos) errors.remove_prefix(errors.rfind('\n', mark) + 1);
  if (errors.starts_with(kOwn)) errors.remove_prefix(kOwn.size());
  return std::string(errors.substr(0, errors.find('\n')));
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_=.,+-:/").find(static_cast<char>(c)) != std::string_view::npos;
  };
  return std::ranges::all_of(word, is_plain) ? word : "'" + boost::replace_all_copy(word, "'", "'\\''") + "'";
}

/// The point that runs, with no search, what `tune` found. `options` are those of its report.
SweepPoint winner_of(SweepPoint point, const PointReport& options) {
  std::erase_if(point.values, [](const auto& entry) {
    const std::string& column = entry.first;
    return column == "tune" || column == "tuning_table" || column == "greedy" || column == "no_reorder" ||
           column.starts_with("set.") || column.starts_with("define.");
  });
  for (const char* key : {"sync", "memory", "buffers", "lead", "blocks", "auto"})
    if (options.contains(key)) point.values[key] = options[key].is_null() ? "" : cell_of(options[key]);
  if (options.contains("reorder"))
    point.values[options["reorder"] == true ? "reorder" : "no_reorder"] = "true";
  const PointReport knobs = options.value("set", PointReport::object());
  for (const auto& [knob, value] : knobs.items()) point.values["set." + knob] = cell_of(value);
  for (const PointReport& definition : options.value("define", PointReport::array())) {
    const std::string text = cell_of(definition);
    const size_t equals = text.find('=');
    point.values["define." + text.substr(0, equals)] =
        equals == std::string::npos ? "1" : text.substr(equals + 1);
  }
  return point;
}

std::string shell_command(const Experiment& experiment, const SweepPoint& point) {
  std::string text = "ptolab";
  for (const std::string& word : command_of(experiment, point))
    if (word != "--json") text += " " + shell_word(word);
  return text;
}

void add_choices(const PointReport& report, SweepRow& row) {
  // Those of a graph are its first task's, and forced on the others they would change them.
  const bool is_of_first = report.value("tasks", 1) > 1;
  const PointReport choices = report.value("choices", PointReport::object());
  const bool is_graph = report.contains("nodes");
  KnobSettings settings = report.value("settings", PointReport()).is_object()
                              ? report["settings"].get<KnobSettings>()
                              : KnobSettings();
  for (const auto& [name, value] : choices.items()) {
    const bool is_order = name == "reorder" || name == "lead";
    if (is_of_first && (is_order || name == "buffers")) continue;
    (is_order || name == "sync" || name == "memory" || name == "buffers" ? row : settings)[name] =
        cell_of(value);
  }
  // A graph takes these as knobs too, so its settings are whole.
  const PointReport options = report.value("options", PointReport::object());
  for (const char* name : {"reorder", "lead"}) {
    if (options.contains(name)) row[name] = cell_of(options[name]);
    if (is_graph && row.contains(name)) settings.emplace(name, row[name]);
  }
  if (is_of_first) row.erase("blocks");
  row["settings"] = to_string(settings);
}

/// A share above 1 is of something that the time does not heed, as under a baseline model, and is left out.
void add_share(const std::string& column, double share, SweepRow& row) {
  if (share <= 1 + 1e-9) row[column] = fmt::format("{:.6g}", share);
}

/// Its time is one of two terms, whatever the pipes did.
std::string roofline_bottleneck(const PointReport& run) {
  const PointReport terms = run.value("roofline", PointReport::object());
  const double memory_us = terms.value("memory_us", 0.0), compute_us = terms.value("compute_us", 0.0);
  if (run.value("scheduling_us", 0.0) > std::max(memory_us, compute_us)) return "scheduling";
  if (memory_us >= compute_us) return "HBM";
  const auto busy_us = [&](const char* path) { return run.value(PointReport::json_pointer(path), 0.0); };
  return busy_us("/cores/cube/pipes/M/busy_us") > busy_us("/cores/vector/pipes/V/busy_us") ? "cube.M"
                                                                                           : "vector.V";
}

void add_figures(const PointReport& run, SweepRow& row) {
  const auto take = [&](const char* column, const char* path) {
    if (const PointReport::json_pointer at(path); run.contains(at) && run[at].is_number())
      row[column] = fmt::format("{}", run[at].get<double>());
  };
  take("interval_low_us", "/interval_us/0");
  take("interval_high_us", "/interval_us/1");
  take("bound_us", "/bound_us");
  take("launch_us", "/launch_us");
  take("scheduling_us", "/scheduling_us");
  take("bytes_read", "/memory/bytes_read");
  take("bytes_written", "/memory/bytes_written");
  take("hbm_bytes", "/memory/hbm_bytes");
  take("l2_hit_rate", "/memory/l2_hit_rate");
  const double time_us = run.value("time_us", 0.0), bound_us = run.value("bound_us", 0.0);
  if (time_us <= 0) return;
  if (bound_us > 0) {
    add_share("bound_share", bound_us / time_us, row);
    for (const char* unit : {"cube", "vector", "L2", "HBM"})
      if (run.at("bound").value(column_key(unit) + "_us", 0.0) == bound_us) row["bound_by"] = unit;
  }
  const PointReport cores = run.value("cores", PointReport::object());
  for (const auto& [kind, core] : cores.items()) row[kind + "_cores_used"] = cell_of(core.at("count"));
  if (run.value("model", "") == "roofline") {
    row["bottleneck"] = roofline_bottleneck(run);
    return;
  }
  double fetch_us = 0;
  for (const auto& [kind, core] : cores.items()) {
    for (const auto& [pipe, usage] : core.at("pipes").items())
      add_share(fmt::format("{}.{}", kind, pipe), usage.value("busy_us", 0.0) / time_us, row);
    const PointReport stalls =
        core.value(PointReport::json_pointer("/pipes/S/stalled_us"), PointReport::object());
    fetch_us = std::max(
        fetch_us, stalls.value("instruction fetch", 0.0) + stalls.value("cores starting together", 0.0));
  }
  if (!cores.empty()) row["fetch_us"] = fmt::format("{}", fetch_us);
}

double figure_in(const SweepRow& row, const std::string& column) {
  const auto cell = row.find(column);
  return cell == row.end() ? 0 : number_in<double>(cell->second).value_or(0);
}

/// Whatever takes the largest share of the time. A pipe that loads or stores counts as busy while it waits
/// for memory, so a memory that is busy for most of that time takes its place.
std::string bottleneck_of(const SweepRow& row) {
  constexpr double kSaturated = 0.8;
  std::string name = "launch";
  double most = 0;
  for (const std::string wait : {"launch", "scheduling", "fetch"})
    if (const double share = figure_in(row, wait + "_us") / figure_in(row, "time_us"); share > most)
      std::tie(most, name) = std::pair(share, wait);
  for (const std::string column : kFigureColumns)
    if (column.find('.') != std::string::npos && figure_in(row, column) > most)
      most = figure_in(row, name = column);
  const double hbm = figure_in(row, "hbm_use"), l2 = figure_in(row, "l2_use");
  const bool transfers = name.ends_with("MTE2") || name.ends_with("MTE3") || name.ends_with("FIX");
  if (std::max(hbm, l2) > most * (transfers ? kSaturated : 1)) return hbm >= l2 ? "HBM" : "L2";
  return name;
}

}  // namespace

SweepRow cells_of(const Experiment& experiment, const SweepPoint& point, const ProcessResult& result) {
  PointReport report = PointReport::parse(result.output, nullptr, false);
  if (!report.is_object()) report = PointReport::object();
  // Of a search, the winner's run explains the time.
  const PointReport run = report.value("run", report);
  report.insert(run.begin(), run.end());
  if (run.contains("kernel")) report["kernel"] = run["kernel"];
  if (const PointReport best = report.value("candidates", PointReport::array()); !best.empty())
    report.update(best[0]);
  SweepRow row;
  for (const char* key : {"kernel", "chip", "model", "launch", "l2", "blocks", "time_us", "source", "cycles",
                          "instructions", "record_hash"})
    if (report.contains(key)) row[key] = cell_of(report[key]);
  add_choices(report, row);
  row["command"] =
      shell_command(experiment, report.contains("options") ? winner_of(point, report["options"]) : point);

  const bool ended_by_itself = !result.timed_out && result.exit_status >= 0 && result.exit_status <= 2;
  const bool has_report = result.exit_status == 2 || !report.empty();
  const PointStatus status =
      ended_by_itself && has_report ? static_cast<PointStatus>(result.exit_status) : PointStatus::Failed;
  row["status"] = kPointStatusNames[status];
  if (status == PointStatus::Ok)
    add_figures(run, row);
  else
    for (const char* key : {"time_us", "cycles"}) row.erase(key);
  row["message"] = first_error(result.errors);
  if (status == PointStatus::Failed && row["message"].empty()) row["message"] = "ptolab " + result.ending();
  return row;
}

ChipCells::ChipCells(const Experiment& experiment) : experiment_(experiment) {
  const auto add = [&](std::string_view key) {
    if (std::string column = fmt::format("{}{}", kOfChip, key); std::ranges::count(columns_, column) == 0)
      columns_.push_back(std::move(column));
  };
  for (const char* key :
       {"cube_cores", "vector_cores", "clock_mhz", "capacity.ub", "capacity.l1", "capacity.l0a",
        "capacity.l0b", "capacity.l0c", "memory.l2_bytes", "memory.hbm_gb_s"})
    add(key);
  for (const std::string& column : experiment.columns)
    if (column.starts_with(kChipSet) && column != kChipNameColumn) add(column.substr(kChipSet.size()));
  // Now, since a chip file may be edited while the points run.
  for (const SweepPoint& point : experiment.points) known_of(point.value("chip"), point);
}

ChipCells::Known ChipCells::read(const std::string& name, const std::vector<std::string>& overrides) const
    try {
  Chip chip = load_chip(names_file(experiment_, "chip", name)
                            ? (std::filesystem::path(experiment_.folder) / name).string()
                            : name,
                        overrides);
  Known known{.hbm_bytes_per_us = chip.memory.hbm_gb_s * 1e3,
              .l2_bytes_per_us = chip.memory.l2_bytes_per_cycle_per_core * chip.cube_cores * chip.clock_mhz,
              .write_back_saving = std::max(0.0, 1 - chip.memory.write_back_cost),
              .shares_bandwidth = chip.effects[Effect::SharedBandwidth]};
  const auto add = [&](std::string_view key, double value) {
    if (const std::string column = fmt::format("{}{}", kOfChip, key);
        std::ranges::count(columns_, column) > 0)
      known.cells[column] = fmt::format("{}", value);
  };
  for (const Parameter& parameter : parameters_of(chip)) add(parameter.key, parameter.get());
  for (const auto& [key, value] : chip.plugin) add("plugin." + key, value);
  add(kCoreRatioKey, vector_cores_per_cube(chip));
  return known;
} catch (const InputError&) {
  // The row says why it is refused, or its kernel carries a chip that we cannot name.
  return {};
}

const ChipCells::Known& ChipCells::known_of(const std::string& name, const SweepPoint& point) {
  std::vector<std::string> overrides;
  for (const auto& [column, value] : point.values)
    if (column.starts_with(kChipSet) && !value.empty())
      overrides.push_back(fmt::format("{}={}", column.substr(kChipSet.size()), value));
  const auto [entry, added] = known_.try_emplace({name, overrides});
  if (added && !name.empty()) entry->second = read(name, overrides);
  return entry->second;
}

void ChipCells::add_to(SweepRow& row, const SweepPoint& point) {
  const Known& known = known_of(point.value("chip").empty() ? row["chip"] : point.value("chip"), point);
  row.insert(known.cells.begin(), known.cells.end());
  const double time_us = figure_in(row, "time_us");
  if (time_us <= 0 || !row.contains("hbm_bytes") || row.contains("bottleneck")) return;
  if (known.shares_bandwidth) {
    const double written = figure_in(row, "bytes_written"), hbm = figure_in(row, "hbm_bytes");
    const double saved = known.write_back_saving * std::min(written, hbm);
    add_share("hbm_use", (hbm - saved) / known.hbm_bytes_per_us / time_us, row);
    add_share("l2_use", (figure_in(row, "bytes_read") + written) / known.l2_bytes_per_us / time_us, row);
  }
  row["bottleneck"] = bottleneck_of(row);
}

}  // namespace ptolab
