#include "experiments/tuning/report.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "experiments/tuning/shortlist.h"
#include "hw/device/built_code.h"
#include "support/csv_table.h"

namespace ptolab {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr int kResultsVersion = 1;
constexpr size_t kRowsShown = 10;
constexpr size_t kRejectionsShown = 3;
constexpr size_t kMacroRejectionsShown = 32;

OrderedJson candidate_json(const Candidate& candidate) {
  OrderedJson object{{"file", candidate.file},
                     {"choices", choices_json(candidate.choices, candidate.build.settings)}};
  if (!candidate.build.settings.empty()) object["settings"] = candidate.build.settings;
  if (candidate.rival > 0) object["rival"] = candidate.rival;
  if (candidate.build.blocks) object["blocks"] = *candidate.build.blocks;
  if (!candidate.label.empty()) object["label"] = candidate.label;
  if (candidate.as_written) object["as_written"] = *candidate.as_written;
  if (candidate.as_written && candidate.source != TimeSource::Simulated)
    object["built"] = built_name(*candidate.as_written);
  if (candidate.estimate_us) object["estimate_us"] = *candidate.estimate_us;
  if (!candidate.rejected_because.empty()) {
    object["reason"] = candidate.rejected_because;
    return object;
  }
  object.update({{"time_us", candidate.time_us},
                 {"source", kTimeSourceNames[candidate.source]},
                 {"checked", candidate.checked},
                 {"set_flag_sites", candidate.sites.sets},
                 {"barrier_sites", candidate.sites.barriers},
                 {"record_hash", candidate.record_hash}});
  return object;
}

OrderedJson search_json(const KernelSearch& search) {
  OrderedJson tried = OrderedJson::array();
  for (const Candidate& candidate : search.tried) {
    tried.push_back(
        {{"settings", candidate.schedule_of(search.kernel)},
         {"estimate_us", candidate.estimate_us ? OrderedJson(*candidate.estimate_us) : OrderedJson()},
         {"time_us", candidate.rejected_because.empty() ? OrderedJson(candidate.time_us) : OrderedJson()}});
  }
  return {{"kernel", search.kernel.name},
          {"prefix", search.kernel.prefix},
          {"key", search.kernel.key},
          {"schedules", search.schedules},
          {"considered", search.considered},
          {"fitting", search.fitting},
          {"tried", tried}};
}

std::string describe(const KernelSearch& search) {
  const std::string name = search.kernel.prefix + search.kernel.name;
  if (search.tried.empty()) return name + ": the same as an earlier kernel\n";
  if (search.kernel.key.empty())
    return fmt::format("{}: {:.0f} points, {} run\n", name, search.schedules, search.tried.size());
  return fmt::format("{}: {:.0f} schedules{}, {} fit, {} run\n", name, search.schedules,
                     static_cast<double>(search.considered) < search.schedules
                         ? fmt::format(", {} sampled", search.considered)
                         : "",
                     search.fitting, search.tried.size());
}

/// The settings in which a candidate differs from the first, which shows all of its own.
std::string differences(const Candidate& candidate, const Candidate& first) {
  KnobSettings settings = candidate.build.settings;
  if (&candidate != &first && candidate.rival == first.rival)
    std::erase_if(settings, [&](const auto& setting) {
      const auto found = first.build.settings.find(setting.first);
      return found != first.build.settings.end() && found->second == setting.second;
    });
  return settings.empty() ? "" : "  " + to_string(settings);
}

}  // namespace

OrderedJson choices_json(const Choices& choices, const KnobSettings& settings) {
  OrderedJson object{{"sync", kSyncModeNames[choices.sync]},
                     {"memory", kMemoryModeNames[choices.memory]},
                     {"buffers", choices.buffers}};
  if (choices.buffers == kAutoBuffers) object["buffers"] = "auto";
  if (choices.reorder) object["reorder"] = true;
  if (choices.lead != kAutoLead) object["lead"] = choices.lead;
  for (const auto& [knob, value] : settings) object.emplace(knob, value);
  return object;
}

OrderedJson options_json(const Candidate& candidate, bool is_graph) {
  const BuildOptions& build = candidate.build;
  const CompileOptions& compile = build.compile;
  // A graph's `choices` are those of its first task, and its buffers and blocks are knobs of each kernel.
  OrderedJson object = choices_json(
      is_graph
          ? Choices{compile.sync.value_or(SyncMode::Minimal), compile.memory.value_or(MemoryMode::Spread),
                    compile.buffers.value_or(1), compile.reorder.value_or(false), compile.lead}
          : candidate.choices);
  if (is_graph && compile.reorder) object["reorder"] = *compile.reorder;
  if (is_graph && !compile.buffers) object["buffers"] = nullptr;
  // Named, these would ask a card for our C++ in place of the user's.
  if (candidate.as_written.value_or(false))
    for (const char* choice : {"sync", "memory", "buffers"}) object[choice] = nullptr;
  object["set"] = is_graph ? build.settings : KnobSettings{};
  if (!is_graph) object.update({{"blocks", build.blocks.value_or(1)}, {"auto", compile.automatic}});
  if (compile.event_ids) object["event_ids"] = *compile.event_ids;
  return object;
}

std::string options_text(const Candidate& candidate, const std::vector<std::string>& definitions) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_=.+-:/").find(static_cast<char>(c)) != std::string_view::npos;
  };
  std::string text;
  for (const std::string& definition : definitions)
    text += std::ranges::all_of(definition, is_plain)
                ? fmt::format("-D {} ", definition)
                : fmt::format("-D '{}' ", boost::replace_all_copy(definition, "'", "'\\''"));
  const auto& [sync, memory, buffers, reorder, lead] = candidate.choices;
  if (!candidate.as_written.value_or(false))
    text += fmt::format("{}--sync {} --memory {} --buffers {} ",
                        candidate.build.compile.automatic ? "--auto " : "", kSyncModeNames[sync],
                        kMemoryModeNames[memory], buffers_name(buffers));
  if (reorder) text += "--reorder ";
  if (lead != kAutoLead) text += fmt::format("--lead {} ", lead);
  return text + fmt::format("--blocks {}", candidate.build.blocks.value_or(1));
}

void add_to_json(const Tuning& tuning, std::optional<int> top, OrderedJson& object) {
  OrderedJson ranked = OrderedJson::array(), rejected = ranked, searches = ranked,
              baselines = OrderedJson::object();
  for (const Candidate& candidate : tuning.ranked) {
    if (!top || std::cmp_less(ranked.size(), *top)) ranked.push_back(candidate_json(candidate));
    for (const char* label : {"default", "greedy", "table", kWrittenLabel})
      if (candidate.label.find(label) != std::string::npos) baselines[label] = candidate.time_us;
  }
  for (const Candidate& candidate : tuning.rejected) rejected.push_back(candidate_json(candidate));
  for (const KernelSearch& search : tuning.searches) searches.push_back(search_json(search));
  object["candidates"] = std::move(ranked);
  object["rejected"] = std::move(rejected);
  object["baselines"] = std::move(baselines);
  object["searches"] = std::move(searches);
  if (!tuning.failure.empty()) object["failure"] = tuning.failure;
  object["runs"] = tuning.runs;
  object["resumed"] = tuning.resumed;
}

std::string to_text(const Tuning& tuning, std::optional<int> top) {
  std::string text;
  for (const KernelSearch& search : tuning.searches) text += describe(search);
  if (tuning.resumed > 0) text += fmt::format("resumed: {} results came from the journal\n", tuning.resumed);
  const auto is_rival = [](const Candidate& candidate) { return candidate.rival > 0; };
  const bool has_rivals =
      std::ranges::any_of(tuning.ranked, is_rival) || std::ranges::any_of(tuning.rejected, is_rival);
  const auto file_of = [&](const Candidate& candidate) { return has_rivals ? "  " + candidate.file : ""; };
  const auto blocks_of = [](const Candidate& candidate) { return candidate.build.blocks; };
  const bool launches_differ =
      std::ranges::adjacent_find(tuning.ranked, std::not_equal_to(), blocks_of) != tuning.ranked.end();
  const auto launch_of = [&](const Candidate& candidate) {
    return launches_differ && candidate.build.blocks && !candidate.build.settings.contains("blocks")
               ? fmt::format("  on {} block(s)", *candidate.build.blocks)
               : "";
  };
  const bool abridged = !tuning.searches.empty();
  const auto settings_of = [&](const Candidate& candidate) {
    return differences(candidate,
                       tuning.ranked.empty() || tuning.is_of_macros ? candidate : tuning.ranked[0]);
  };

  text += "rank     time_us  vs best  sync      memory   buffers  reorder  flags  barriers  source\n";
  for (size_t i = 0; i < tuning.ranked.size(); ++i) {
    const Candidate& candidate = tuning.ranked[i];
    const bool is_baseline = is_rival(candidate) || !candidate.label.empty();
    if (top ? std::cmp_greater_equal(i, *top) && candidate.label.empty()
            : abridged && i >= kRowsShown && !is_baseline)
      continue;
    const Choices& choices = candidate.choices;
    text += fmt::format("{:>4}  {:>10.3f}  {:>6.2f}x  {:<8}  {:<7}  {:<7}  {:<7}  {:>5}  {:>8}  {}{}{}{}{}\n",
                        i + 1, candidate.time_us, candidate.time_us / tuning.ranked[0].time_us,
                        kSyncModeNames[choices.sync], kMemoryModeNames[choices.memory],
                        buffers_name(choices.buffers), choices.reorder ? "yes" : "no", candidate.sites.sets,
                        candidate.sites.barriers, kTimeSourceNames[candidate.source], file_of(candidate),
                        candidate.label.empty() ? "" : "  (" + candidate.label + ")", settings_of(candidate),
                        launch_of(candidate));
  }

  const size_t shown = tuning.is_of_macros ? kMacroRejectionsShown : kRejectionsShown;
  size_t hidden = 0;
  for (const Candidate& candidate : tuning.rejected) {
    if (abridged && !is_rival(candidate) &&
        &candidate >= tuning.rejected.data() + std::min(shown, tuning.rejected.size())) {
      ++hidden;
      continue;
    }
    text += fmt::format("rejected  {}{}{}: {}\n", to_string(candidate.choices), file_of(candidate),
                        settings_of(candidate),
                        candidate.rejected_because.substr(0, candidate.rejected_because.find(';')));
  }
  if (hidden > 0) text += fmt::format("and {} more rejected; see --json or -o\n", hidden);
  return text;
}

std::string to_csv(const Tuning& tuning, const Chip& chip, std::string_view model) {
  std::string csv =
      "format_version,rank,file,chip,model,sync,memory,buffers,set_flag_sites,barrier_sites,time_us,source,"
      "rejected_because,settings,label,estimate_us,checked,record_hash,blocks,l2,arguments,launch,reorder,"
      "lead\n";
  // With the blocks, this is what calibrate needs to launch a .pto kernel again.
  std::string setting = ",,";
  if (!tuning.ranked.empty() && tuning.rebuild) {
    const Runnable first = tuning.rebuild(tuning.ranked[0]);
    setting = fmt::format("{},{},{}", kL2StateNames[first.request.timing.l2],
                          csv_quoted(job_arguments(first)), kLaunchModeNames[first.request.timing.launch]);
  }
  size_t rank = 0;
  for (const std::vector<Candidate>* list : {&tuning.ranked, &tuning.rejected}) {
    for (const Candidate& candidate : *list) {
      const bool timed = candidate.rejected_because.empty();
      const Choices& choices = candidate.choices;
      csv += fmt::format(
          "{},{},{},{},{},{},{},{},{},{},{},{},{}", kResultsVersion, timed ? std::to_string(++rank) : "",
          csv_quoted(candidate.file), csv_quoted(chip.name), csv_quoted(model), kSyncModeNames[choices.sync],
          kMemoryModeNames[choices.memory], buffers_name(choices.buffers), candidate.sites.sets,
          candidate.sites.barriers, timed ? fmt::format("{}", candidate.time_us) : "",
          kTimeSourceNames[candidate.source], csv_quoted(candidate.rejected_because));
      csv += fmt::format(
          ",{},{},{},{},{},{},{},{},{}\n", csv_quoted(to_string(candidate.build.settings)), candidate.label,
          candidate.estimate_us ? fmt::format("{:.6g}", *candidate.estimate_us) : "", candidate.checked,
          candidate.record_hash, candidate.build.blocks ? std::to_string(*candidate.build.blocks) : "",
          setting, choices.reorder ? "true" : "",
          choices.lead == kAutoLead ? "" : std::to_string(choices.lead));
    }
  }
  return csv;
}

}  // namespace ptolab
