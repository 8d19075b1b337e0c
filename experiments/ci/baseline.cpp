#include "experiments/ci/baseline.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>

#include "hw/device/graph_arguments.h"
#include "support/files.h"
#include "support/json_input.h"
#include "support/process.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int kBaselineVersion = 1;

struct Baselines {
  std::vector<BaselineEntry> entries;
  Json stored{{"format_version", kBaselineVersion}, {"baselines", Json::array()}};
  bool is_one_run = false;  ///< The output of `run --json`, which states no arguments.
  std::optional<RunConditions> conditions_of_run;
};

using Key = Baseline::Key;

Key key_of(const BaselineEntry& entry) {
  return {entry.file, entry.chip, entry.model, entry.source, entry.conditions};
}

std::string describe(const BaselineEntry& entry) {
  return fmt::format("{} ({}, {} model, {}{}{})", entry.file, entry.chip, entry.model, entry.source,
                     entry.conditions.empty() ? "" : ", ", entry.conditions);
}

/// One C++ file gives another kernel for each instance of a template, each set of macros, and each folder
/// that gives headers.
std::string kernel_name(const KernelSource& source) {
  if (!source.cpp) return source.kernel.name;
  std::map<std::string, std::string> macros;
  for (const std::string& definition : source.cpp->settings.definitions)
    macros[definition.substr(0, definition.find('='))] = definition;
  std::string name = source.cpp->kernel.entry.name;
  for (const auto& [macro, definition] : macros) name += " -D" + definition;
  // A header counts as the file's text does: an edit is judged, and makes no new entry.
  for (const std::string& folder : source.cpp->settings.include_folders) {
    const auto is_within = [start = absolute_path(folder + "/")](const auto& file) {
      return !file.second.empty() && absolute_path(file.first).starts_with(start);
    };
    if (std::ranges::any_of(source.cpp->files_read, is_within))
      name +=
          " -I" + fs::proximate(fs::absolute(folder) / "", fs::absolute(source.path).parent_path()).string();
  }
  return name;
}

/// With its file named from the baseline's folder, so that the working directory does not matter.
BaselineEntry seen_from(const std::string& path, BaselineEntry entry) {
  entry.file = fs::proximate(fs::absolute(entry.file), fs::absolute(path).parent_path()).string();
  return entry;
}

/// A card's time always names its launch mode, which tells it from those below.
std::string words_of(RunConditions conditions, bool is_of_card) {
  std::string words = fmt::format("l2={}", kL2StateNames[conditions.l2]);
  if (is_of_card || conditions.launch != LaunchMode::Single)
    words += fmt::format(" launch={}", kLaunchModeNames[conditions.launch]);
  return words;
}

void restate_early_card_time(BaselineEntry& entry) {
  std::string& text = entry.conditions;
  const auto has = [&](const char* words) { return text.find(words) != std::string::npos; };
  if (entry.source == kTimeSourceNames[TimeSource::Simulated] || has(" launch=single") ||
      has(" launch=stream"))
    return;
  const bool says_warm = has("l2=warm");
  boost::replace_last(text, says_warm ? "l2=warm" : "l2=cold",
                      words_of(conditions_of_early_card_time(says_warm), true));
}

Baselines read_baselines(const std::string& path) {
  Baselines baselines;
  try {
    const Json& stored = baselines.stored = parse_json<Json>(read_text_file(path), path);
    baselines.is_one_run = !stored.contains("baselines");
    if (!baselines.is_one_run && stored.at("format_version") != kBaselineVersion)
      fail("{} has format_version {}, but this ptolab reads only version {}", path,
           stored.at("format_version").dump(), kBaselineVersion);
    for (const Json& entry : baselines.is_one_run ? Json::array({stored}) : stored.at("baselines")) {
      if (const Json& time = entry.at("time_us"); !time.is_number() || time <= 0)
        fail("{}: time_us must be a number above 0, but is {}", path,
             time.is_primitive() ? time.dump() : time.type_name());
      baselines.entries.push_back({entry.at("file"), entry.at("chip"), entry.at("model"), entry.at("source"),
                                   entry.value("conditions", ""), entry.at("time_us")});
      restate_early_card_time(baselines.entries.back());
      if (!baselines.is_one_run || !entry.contains("launch")) continue;
      const std::optional<LaunchMode> launch = kLaunchModeNames.find(entry.at("launch").get<std::string>());
      const std::optional<L2State> l2 = kL2StateNames.find(entry.at("l2").get<std::string>());
      if (!launch || !l2)
        fail("{} names a launch mode or a state of L2 that this ptolab does not know", path);
      baselines.conditions_of_run = RunConditions{.launch = *launch, .l2 = *l2};
    }
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    fail("{} is neither a baseline nor the output of `run --json`: {}", path,
         what.substr(what.find("] ") + 2));
  }
  return baselines;
}

Baselines baselines_to_update(const std::string& path) {
  Baselines baselines = fs::exists(path) ? read_baselines(path) : Baselines{};
  if (baselines.is_one_run)
    fail("{} holds the output of a run, so it is left alone; name another file", path);
  return baselines;
}

}  // namespace

BaselineEntry baseline_entry(const Workload& workload, const RunRequest& request, const RunResult& result) {
  if (!result.timing)
    fail("--baseline needs a time, but {}",
         result.worked ? "this device gives none" : "no tile op did any work");
  std::string conditions = words_of(conditions_of(request.timing), result.source != TimeSource::Simulated);
  if (const KernelSource* source = workload.kernel_source())
    conditions = fmt::format("@{} blocks={} {}", kernel_name(*source), request.blocks, conditions);
  const DimensionValues dimensions = dimensions_of(workload.parameters(), request.arguments);
  for (size_t i = 0; i < workload.parameters().size(); ++i) {
    const GraphParameter& parameter = workload.parameters()[i];
    if (parameter.type.kind == TypeKind::Scalar && !is_float(parameter.type.element))
      conditions += fmt::format(" {}={}", parameter.name, request.arguments[i].scalar);
    if (parameter.role == ParameterRole::Input && parameter.shape)
      conditions += fmt::format(" {}={}", parameter.name, fmt::join(shape_of(parameter, dimensions), "x"));
  }
  return {workload.path(),
          workload.chip().name,
          request.timing.model,
          std::string(kTimeSourceNames[result.source]),
          conditions,
          result.timing->time_us,
          conditions_of(request.timing)};
}

Baseline::Baseline(std::string path) : path_(std::move(path)) {
  const Baselines baselines = read_baselines(path_);
  is_one_run_ = baselines.is_one_run;
  conditions_of_run_ = baselines.conditions_of_run;
  for (const BaselineEntry& entry : baselines.entries) entries_.emplace(key_of(entry), entry);
}

double Baseline::time_us(const BaselineEntry& entry) const {
  BaselineEntry wanted = seen_from(path_, entry);
  if (is_one_run_) {
    if (conditions_of_run_ && entry.timed_under && entry.timed_under != conditions_of_run_)
      fail("{} was timed with a {}, but this run with a {}", path_, to_string(*conditions_of_run_),
           to_string(*entry.timed_under));
    wanted.file = entries_.begin()->second.file;
    wanted.conditions.clear();
  }
  if (const auto found = entries_.find(key_of(wanted)); found != entries_.end()) return found->second.time_us;
  std::string others;
  for (auto at = entries_.lower_bound({wanted.file}); at != entries_.end() && at->second.file == wanted.file;
       ++at)
    others += "; it has " + describe(at->second);
  fail("{} has no time for {}{}; add one with --update-baseline", path_, describe(wanted), others);
}

void require_updatable_baseline(const std::string& path) { baselines_to_update(path); }

void store_baseline(const std::string& path, const std::vector<BaselineEntry>& entries) {
  const UpdateLock lock(path);
  Baselines baselines = baselines_to_update(path);
  // The stored objects are kept, since users may have added keys to them.
  std::map<Key, Json> objects;
  auto stored = baselines.stored["baselines"].begin();
  for (const BaselineEntry& old : baselines.entries) objects.emplace(key_of(old), *stored++);
  for (const BaselineEntry& entry : entries) {
    const BaselineEntry added = seen_from(path, entry);
    objects[key_of(added)].update({{"file", added.file},
                                   {"chip", added.chip},
                                   {"model", added.model},
                                   {"source", added.source},
                                   {"conditions", added.conditions},
                                   {"time_us", added.time_us}});
  }
  Json& list = baselines.stored["baselines"] = Json::array();
  for (auto& [key, object] : objects) list.push_back(std::move(object));
  write_file(path, json_text_of(baselines.stored, 2) + "\n");
}

}  // namespace ptolab
