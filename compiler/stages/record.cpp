#include "compiler/stages/record.h"

#include <fmt/format.h>

#include "support/error.h"
#include "support/hash.h"
#include "support/json_input.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFormat = "ptolab stage records";

/// A name from a graph or a path can hold any bytes, and JSON only UTF-8.
std::string escaped(std::string_view bytes) {
  std::string text;
  for (const char c : bytes)
    text += c == '%' || static_cast<signed char>(c) < 0
                ? fmt::format("%{:02X}", static_cast<unsigned char>(c))
                : std::string(1, c);
  return text;
}

std::string unescaped(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool is_code = text[at] == '%' && at + 2 < text.size() && kDigits.find(text[at + 1]) < 16 &&
                         kDigits.find(text[at + 2]) < 16;
    bytes +=
        is_code ? static_cast<char>(kDigits.find(text[at + 1]) * 16 + kDigits.find(text[at + 2])) : text[at];
    at += is_code ? 2 : 0;
  }
  return bytes;
}

Json json_of(const RecordedOptions& options) {
  Json object = Json::object();
  for (const auto& [name, value] : options) object[escaped(name)] = escaped(value);
  return object;
}

const Json& member(const Json& object, const char* key, Json::value_t type) {
  const auto found = object.find(key);
  if (found == object.end() || found->type() != type)
    fail("this is not a whole record file: it needs '{}' as {} {}", key,
         type == Json::value_t::string || type == Json::value_t::number_unsigned ? "a" : "an",
         Json(type).type_name());
  return *found;
}

std::string text_in(const Json& object, const char* key) {
  return unescaped(member(object, key, Json::value_t::string).get<std::string>());
}

std::vector<std::string> texts_in(const Json& object, const char* key) {
  std::vector<std::string> texts;
  for (const Json& item : member(object, key, Json::value_t::array))
    texts.push_back(text_in({{key, item}}, key));
  return texts;
}

int64_t count_in(const Json& object, const char* key) {
  return static_cast<int64_t>(
      std::min<uint64_t>(member(object, key, Json::value_t::number_unsigned).get<uint64_t>(), INT64_MAX));
}

RecordedOptions options_in(const Json& object, const char* key) {
  RecordedOptions options;
  const Json& all = member(object, key, Json::value_t::object);
  for (const auto& [name, value] : all.items()) options[unescaped(name)] = text_in(all, name.c_str());
  return options;
}

/// All but the hash. Keys are sorted, so equal records give equal text.
Json json_of(const StageRecord& record) {
  Json passes = Json::array();
  for (const auto& [name, version, fixed_work, work_per_part] : record.passes)
    passes.push_back({{"name", escaped(name)},
                      {"version", version},
                      {"fixed_work", fixed_work},
                      {"work_per_part", work_per_part}});
  return {{"stage", kStageNames[record.stage]},
          {"passes", passes},
          {"options", json_of(record.options)},
          {"parent", escaped(record.parent)},
          {"output", escaped(record.output)}};
}

StageRecord record_in(const Json& object) {
  const std::string name = text_in(object, "stage");
  const std::optional<Stage> stage = kStageNames.find(name);
  if (!stage) fail("the record file has an unknown stage '{}'", name);
  StageRecord record{
      *stage, {}, options_in(object, "options"), text_in(object, "parent"), text_in(object, "output")};
  for (const Json& pass : member(object, "passes", Json::value_t::array))
    record.passes.push_back({text_in(pass, "name"), count_in(pass, "version"), count_in(pass, "fixed_work"),
                             count_in(pass, "work_per_part")});
  return record;
}

/// Adds a phrase for each name of `listed` that has two values.
void add_differences(const RecordedOptions& listed, const RecordedOptions& before, const RecordedOptions& now,
                     std::string_view prefix, std::vector<std::string>& found) {
  for (const auto& [name, value] : listed) {
    const auto in = [&, &key = name](const RecordedOptions& options) {
      return options.contains(key) ? "'" + options.at(key) + "'" : "absent";
    };
    // The profile also covers parameters that a record does not list.
    if (name != kChipProfile && in(before) != in(now))
      found.push_back(fmt::format("{}{} was {} and is {}", prefix, name, in(before), in(now)));
  }
}

RecordedOptions versions_in(const StageRecord& record) {
  RecordedOptions versions;
  for (const RecordedPass& pass : record.passes) versions[pass.name] = std::to_string(pass.version);
  return versions;
}

/// What may be the cause if the stage has another output from the same input.
void add_changes(const StageRecord& before, const StageRecord& now, std::vector<std::string>& found) {
  const auto add_all = [&](const RecordedOptions& old, const RecordedOptions& current,
                           std::string_view prefix) {
    RecordedOptions all = old;
    all.insert(current.begin(), current.end());
    add_differences(all, old, current, prefix, found);
  };
  add_all(versions_in(before), versions_in(now), "the version of ");
  add_all(before.options, now.options, "");
}

}  // namespace

std::string hash_of(const StageRecord& record) { return hash_of(json_of(record).dump()); }

StageRecord seal(Stage stage, const std::vector<PassInfo>& passes, RecordedOptions options,
                 std::string parent, std::string_view output) {
  StageRecord record{stage, {}, std::move(options), std::move(parent), hash_of(output)};
  for (const auto& [name, version, fixed_work, work_per_part] : passes)
    record.passes.push_back({std::string(name), version, fixed_work, work_per_part});
  const std::string encoded = json_of(record).dump();
  if (record_in(Json::parse(encoded)) != record)
    throw InternalError("a stage record does not decode to itself: " + encoded);
  record.hash = hash_of(encoded);
  return record;
}

std::string profile_of(const RecordedOptions& chip_parameters) {
  std::string text;
  for (const auto& [key, value] : chip_parameters) text += fmt::format("{}={}\n", key, value);
  return hash_of(text);
}

std::string encode_records(const RecordFile& file) {
  Json object{{"format", kFormat},
              {"version", kRecordVersion},
              {"source", escaped(file.source)},
              {"entry", escaped(file.entry)},
              {"chip", escaped(file.chip)},
              {"chip_overrides", Json::array()},
              {"chip_parameters", json_of(file.chip_parameters)},
              {"emit", escaped(file.emit)},
              {"stages", Json::array()}};
  for (const std::string& change : file.chip_overrides) object["chip_overrides"].push_back(escaped(change));
  for (const std::string& folder : file.include_folders) object["include"].push_back(escaped(folder));
  for (const std::string& definition : file.definitions) object["define"].push_back(escaped(definition));
  if (!file.other_half.empty()) object["other_half"] = escaped(file.other_half);
  for (const StageRecord& record : file.stages) {
    object["stages"].push_back(json_of(record));
    object["stages"].back()["hash"] = record.hash;
  }
  std::string text = object.dump(1) + "\n";
  if (decode_records(text) != file) throw InternalError("a record file does not decode to itself");
  return text;
}

RecordFile decode_records(std::string_view text) {
  const Json object = parse_json(text, "the record file");
  if (text_in(object, "format") != kFormat) fail("this is no record file: its format is not '{}'", kFormat);
  if (const int64_t version = count_in(object, "version"); version != kRecordVersion)
    fail("the record file has version {}, but this ptolab reads version {}", version, kRecordVersion);
  RecordFile file{{},
                  text_in(object, "source"),
                  text_in(object, "entry"),
                  text_in(object, "chip"),
                  texts_in(object, "chip_overrides"),
                  options_in(object, "chip_parameters"),
                  text_in(object, "emit")};
  if (object.contains("include")) file.include_folders = texts_in(object, "include");
  if (object.contains("define")) file.definitions = texts_in(object, "define");
  if (object.contains("other_half")) file.other_half = text_in(object, "other_half");
  for (const Json& written : member(object, "stages", Json::value_t::array)) {
    StageRecord record = record_in(written);
    record.hash = hash_of(record);
    if (record.hash != text_in(written, "hash"))
      fail("the record of the {} stage was changed after it was sealed: it does not have its hash",
           kStageNames[record.stage]);
    if (!file.stages.empty() &&
        (record.parent != file.stages.back().hash || record.stage <= file.stages.back().stage))
      fail("the record of the {} stage does not follow from the one before it", kStageNames[record.stage]);
    file.stages.push_back(std::move(record));
  }
  if (file.stages.empty() || file.stages.back().stage != Stage::Target)
    fail("the records do not end in the target stage");
  const RecordedOptions& options = file.stages.back().options;
  if (!options.contains(kChipProfile) || options.at(kChipProfile) != profile_of(file.chip_parameters))
    fail("the chip's parameters were changed after the record was sealed: they do not have their hash");
  return file;
}

std::string first_difference(const RecordFile& recorded, const RecordFile& now) {
  const bool ends_alike = recorded.stages.back().output == now.stages.back().output;
  for (const StageRecord& before : recorded.stages) {
    const auto after = std::ranges::find(now.stages, before.stage, &StageRecord::stage);
    const bool is_first = &before == &recorded.stages[0];
    if (after == now.stages.end() || is_first != (after == now.stages.begin()))
      return "the source is of another kind than the recorded one";
    std::vector<std::string> found;
    add_differences(before.options, before.options, after->options, "", found);
    if (before.options.contains(kChipProfile))
      add_differences(recorded.chip_parameters, recorded.chip_parameters, now.chip_parameters, "the chip's ",
                      found);
    if (before.stage == Stage::Semantic ? before.output != after->output
                                        : is_first && before.parent != after->parent)
      found.emplace_back("the source is not the one that was recorded");
    if (found.empty() && !ends_alike && before.output != after->output) {
      add_changes(before, *after, found);
      found.emplace_back(
          found.empty() ? "the same passes and options give another output, so this ptolab is another version"
                        : "its output is not the recorded one, so record it again");
    }
    if (!found.empty())
      return fmt::format("the {} stage differs: {}", kStageNames[before.stage], fmt::join(found, "; "));
  }
  return {};
}

}  // namespace ptolab
