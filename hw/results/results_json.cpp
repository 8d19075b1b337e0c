#include <filesystem>

#include "hw/results/profiled_pipes.h"
#include "hw/results/readers.h"
#include "support/json_input.h"
#include "support/json_or_null.h"

namespace ptolab {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

/// `run` gives them by core and pipe, in capitals, as means over the cores.
void take_simulated_pipes(const Json& cores, ResultRecord& record) {
  const auto count = [&](const char* kind) {
    return cores.contains(kind) ? cores[kind].value("count", 0) : 0;
  };
  double factor = 1;
  if (const auto blocks = record.figures.find("blocks");
      blocks != record.figures.end() && blocks->second > 0) {
    const Waves waves(blocks->second, count("cube"), count("vector"));
    record.figures["waves"] = waves.count;
    factor = waves.per_core_mean;
  }
  for (const auto& [kind, core] : cores.items()) {
    for (const auto& [name, pipe] : core.at("pipes").items())
      record.pipes_us[kind + "_" + column_key(name)] = factor * pipe.at("busy_us").get<double>();
  }
}

std::vector<RunInput> inputs_of(const Json& list) {
  std::vector<RunInput> inputs;
  for (const Json& entry : list) {
    inputs.push_back({.dtype = entry.at("dtype"), .is_pointer = entry.at("role") == "pointer"});
    if (entry.contains("shape")) inputs.back().shape = entry["shape"].get<std::vector<int64_t>>();
  }
  return inputs;
}

/// As the columns of a sweep's table name them.
std::string options_of_macros(const Json& definitions) {
  KnobSettings macros;
  for (const Json& each : definitions) {
    const std::string definition = text_of(each);
    const size_t equals = definition.find('=');
    macros["define." + definition.substr(0, equals)] =
        equals == std::string::npos ? "1" : definition.substr(equals + 1);
  }
  return to_string(macros);
}

/// `run` states these itself, and `tune` in its `options`.
std::string loading_words(const Json& whole, const std::string& file) {
  const Json& stated = whole.contains("options") ? whole["options"] : whole;
  const auto from_file = [&](const Json& path) {
    return std::filesystem::proximate(text_of(path), std::filesystem::absolute(file).parent_path()).string();
  };
  KnobSettings words;
  for (const char* key : {"entry", "dtype", "seed"})
    if (stated.contains(key)) words[key] = text_of(stated[key]);
  if (stated.contains("other_half")) words["other_half"] = from_file(stated["other_half"]);
  if (stated.contains("include"))
    for (const Json& folder : stated["include"])
      words["include"] += (words["include"].empty() ? "" : ":") + from_file(folder);
  return to_string(words);
}

/// What `entry` does not say, it may have in common with its neighbours in `whole`.
ResultRecord record_of(const Json& entry, const Json& whole) {
  const auto find = [&](std::string_view name) -> const Json* {
    for (const Json* object : {&entry, &whole})
      if (const auto found = object->find(std::string(name)); found != object->end() && !found->is_null())
        return &*found;
    return nullptr;
  };
  ResultRecord record{.name = entry.value("name", ""),
                      .failure = entry.value("failure", entry.value("reason", ""))};
  for (const char* key : {"choices", "settings"})
    if (entry.contains(key) && entry[key].is_object())
      for (const auto& [choice, value] : entry[key].items()) record.choices[choice] = text_of(value);
  if (entry.contains("time_us") && !entry["time_us"].is_null())
    record.time_us = entry["time_us"].get<double>();
  if (record.time_us.value_or(0) < 0) fail("time_us must not be negative, but is {}", *record.time_us);
  if (const Json* source = find("source")) record.source = kTimeSourceNames.find(text_of(*source));
  if (entry.contains("pipes_us")) record.pipes_us = entry["pipes_us"].get<std::map<std::string, double>>();
  record.pipe_ratios = entry.value("pipe_ratios", record.pipe_ratios);
  for (const std::string_view key : kRecordFigures)
    if (const Json* value = find(key); value != nullptr && value->is_number())
      record.figures[std::string(key)] = *value;
  if (const Json* spread = find("spread"); spread != nullptr && spread->is_object())
    for (const char* key : {"samples", "q1_us", "q3_us"})
      if (spread->contains(key)) record.figures[key] = spread->at(key).get<double>();
  for (const std::string_view key : kRecordDetails)
    if (const Json* value = find(key); value != nullptr && value->is_string())
      record.details[std::string(key)] = *value;
  if (const Json* macros = find("define"); macros != nullptr && macros->is_array() && !macros->empty())
    record.details["options"] = options_of_macros(*macros);
  if (!record.detail("file").empty())
    if (std::string words = loading_words(whole, record.detail("file")); !words.empty())
      record.details[kLoadedWith] = std::move(words);
  // Of several tasks, `run` gives the first one's blocks.
  if (const Json* tasks = find("tasks"); tasks != nullptr && *tasks != 1) record.figures.erase("blocks");
  if (entry.contains("cores") && entry["cores"].is_object()) take_simulated_pipes(entry["cores"], record);
  // In the reports of run and tune, that is the kernel's name and not its file.
  if (whole.contains("kernel")) record.details.erase("kernel");
  return record;
}

ResultRecord record_of_case(const Json& entry) {
  const Json& models = entry.at("simulated");
  if (models.empty()) fail("a case has no simulated time");
  ResultRecord record = record_of(models.front(), entry);
  record.name = entry.at("name");
  record.source = TimeSource::Simulated;
  return record;
}

std::vector<ResultRecord> records_of(const Json& whole) {
  if (const int version = whole.value("version", kRecordsVersion); version != kRecordsVersion)
    fail("results version {} is not supported; this ptolab reads version {}", version, kRecordsVersion);
  std::vector<ResultRecord> records;
  if (whole.contains("cases")) {
    for (const Json& entry : whole["cases"]) records.push_back(record_of_case(entry));
  } else if (whole.contains("records") || whole.contains("candidates")) {
    for (const char* list : {"records", "candidates", "rejected"})
      for (const Json& entry : whole.value(list, Json::array())) records.push_back(record_of(entry, whole));
  } else if (whole.contains("time_us")) {
    records.push_back(record_of(whole, whole));
    records[0].name = whole.value("kernel", whole.value("name", "run"));
    if (whole.contains("record_hash")) records[0].inputs = inputs_of(whole.value("inputs", Json::array()));
  } else {
    fail("it has none of the keys records, candidates, cases and time_us");
  }
  for (const ResultRecord& record : records)
    if (record.label().empty()) fail("an entry has neither a name nor choices");
  return records;
}

}  // namespace

std::optional<ResultSet> parse_results_json(const std::string& path, const std::string& text) try {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string::npos || text[first] != '{') return std::nullopt;
  const Json whole = parse_json<Json>(text, "it");
  ResultSet results{path, records_of(whole)};
  restate_early_card_times(results, whole.contains("record_hash") || whole.contains("measuring"));
  return results;
} catch (const Json::exception& error) {
  fail("{} is not a JSON file of results: {}", path, error.what());
} catch (const InputError& error) {
  fail("{}: {}", path, error.what());
}

void add_to_json(const CardReport& report, Json& object) {
  const TimeSpread& spread = report.spread;
  object.update({{"card", report.card},
                 {"simulated_us", report.simulated_us},
                 {"spread",
                  {{"samples", spread.samples},
                   {"min_us", spread.min_us},
                   {"q1_us", spread.q1_us},
                   {"q3_us", spread.q3_us},
                   {"max_us", spread.max_us}}}});
}

Json to_json(const ResultSet& results) {
  Json records = Json::array();
  for (const ResultRecord& record : results.records) {
    Json entry{
        {"name", record.name}, {"time_us", or_null(record.time_us)}, {"source", source_name(record.source)}};
    if (!record.choices.empty()) entry["choices"] = record.choices;
    if (!record.failure.empty()) entry["failure"] = record.failure;
    entry["pipes_us"] = record.pipes_us;
    if (!record.pipe_ratios.empty()) entry["pipe_ratios"] = record.pipe_ratios;
    for (const auto& [key, value] : record.figures) {
      const bool whole = !key.ends_with("_us") && std::abs(value) < 0x1p53 && value == std::floor(value);
      entry[key] = whole ? Json(static_cast<int64_t>(value)) : Json(value);
    }
    for (const auto& [key, value] : record.details) entry[key] = value;
    records.push_back(std::move(entry));
  }
  return {
      {"version", kRecordsVersion}, {"path", results.path}, {"records", records}, {"notes", results.notes}};
}

}  // namespace ptolab
