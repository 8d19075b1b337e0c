#include "experiments/compare/join.h"

#include <algorithm>

#include "hw/results/launch_facts.h"
#include "hw/results/run_inputs.h"
#include "support/error.h"
#include "support/written_number.h"

namespace ptolab {
namespace {

/// Without the folders, which differ between machines.
std::string file_name(const std::string& path) { return path.substr(path.find_last_of("/\\") + 1); }

/// What tells unnamed rows of rival files apart: nothing, the files' names, or their paths.
enum class FileKey : uint8_t { None, Name, Path };

FileKey file_key_for(const ResultSet& results) {
  std::set<std::string> paths, names;
  for (const ResultRecord& record : results.records) {
    const std::string path = record.detail("file");
    if (!path.empty() && paths.insert(path).second) names.insert(file_name(path));
  }
  return paths.size() < 2 ? FileKey::None : names.size() == paths.size() ? FileKey::Name : FileKey::Path;
}

std::string plain_label(const ResultRecord& record) {
  if (!record.name.empty()) return record.plain_name.empty() ? plain_number(record.name) : record.plain_name;
  KnobSettings choices = record.choices;
  for (auto& [name, value] : choices) value = plain_number(value);
  return to_string(choices);
}

/// What the simulated file calls its rows.
class Names {
 public:
  Names(const ResultSet& simulated, FileKey file_key) : path_(simulated.path), file_key_(file_key) {
    for (const ResultRecord& record : simulated.records) {
      const std::string name = of_simulated(record);
      names_.insert(name);
      for (const std::string& alias : aliases_of(record))
        if (!alias.empty()) aliases_[alias].insert(name);
    }
  }

  std::string of_simulated(const ResultRecord& record) const { return with_file(record, record.label()); }

  /// A measured row may spell a number in another way, or go by its tiling or its kernel function.
  std::string of_measured(const ResultRecord& record) const {
    std::string name = of_simulated(record);
    // A profiler adds the core type to a mixed kernel's name.
    const auto [plain, tiling, symbol] = aliases_of(record);
    for (const std::string& alias : {name, name.substr(0, name.rfind("_mix_ai")), plain, tiling, symbol}) {
      if (names_.contains(alias)) return alias;
      const auto found = aliases_.find(alias);
      if (found == aliases_.end()) continue;
      if (found->second.size() > 1)
        fail("the measured '{}' could be '{}' or '{}' of {}; give each row a name of its own", name,
             *found->second.begin(), *found->second.rbegin(), path_);
      return *found->second.begin();
    }
    return name;
  }

 private:
  std::string with_file(const ResultRecord& record, const std::string& label) const {
    if (!record.name.empty() || file_key_ == FileKey::None) return label;
    const std::string path = record.detail("file");
    return fmt::format("{} {}", file_key_ == FileKey::Name ? file_name(path) : path, label);
  }

  std::array<std::string, 3> aliases_of(const ResultRecord& record) const {
    return {with_file(record, plain_label(record)), record.detail("tiling"), record.detail("symbol")};
  }

  std::string path_;
  FileKey file_key_;
  std::set<std::string> names_;
  std::map<std::string, std::set<std::string>> aliases_;
};

/// The records of one name: the simulated ones, and the measured ones.
using Namesakes = std::array<std::vector<const ResultRecord*>, 2>;

bool is_timed(const ResultRecord& record) { return record.time_us > 0.0 && record.failure.empty(); }

std::set<std::string> facts_of_both_sides(const Namesakes& records) {
  std::array<std::set<std::string>, 2> stated;
  for (const size_t side : {0, 1})
    for (const ResultRecord* record : records[side])
      for (const auto& [name, value] : launch_facts(*record)) stated[side].insert(name);
  std::erase_if(stated[0], [&](const std::string& name) { return !stated[1].contains(name); });
  return stated[0];
}

/// Our simulator's `cold` without a launch mode went with a card's flush by writing, and still does.
bool is_early_pair(const Namesakes& records) {
  const auto is_early = [](const ResultRecord* each) {
    return each->details.contains("model") && !each->details.contains("launch") &&
           each->detail("l2") == "cold";
  };
  const auto is_flushed = [](const ResultRecord* each) {
    return each->detail("launch") == "single" && each->detail("l2") == "dirty";
  };
  return std::ranges::all_of(records[0], is_early) && std::ranges::all_of(records[1], is_flushed);
}

void require_alike(const std::string& name, const Launches& launches, const std::string& path) {
  const auto facts_of = [](const ResultRecord* record) {
    LaunchFacts facts = all_facts(*record);
    facts["name"] = plain_label(*record);
    return facts;
  };
  const LaunchFacts first = facts_of(launches.timed.at(0));
  for (const ResultRecord* record : launches.timed) {
    const LaunchFacts other = facts_of(record);
    if (other == first) continue;
    const std::set<std::string> names = differing_facts({&first, &other});
    fail(
        "the rows for '{}' in {} are of unlike launches, one with {} and one with {}; keep only one kind, or "
        "say in a column of the other file which it has",
        name, path, describe_facts(first, names), describe_facts(other, names));
  }
}

/// The record of a run, which is the only one in its file.
const ResultRecord* run_among(const Namesakes& records) {
  for (const auto& side : records)
    if (!side.empty() && !side[0]->inputs.empty()) return side[0];
  return nullptr;
}

/// Each row comes with the first record that it has.
using PlacedRows = std::vector<std::pair<const ResultRecord*, JoinedRow>>;

void add_rows(const std::string& name, const Namesakes& records, PlacedRows& simulated,
              PlacedRows& only_measured) {
  std::set<std::string> shared = facts_of_both_sides(records);
  if (is_early_pair(records)) shared.erase("l2");
  const ResultRecord* run = run_among(records);
  std::map<LaunchFacts, PlacedRows::value_type> rows;
  for (const size_t side : {0, 1}) {
    for (const ResultRecord* record : records[side]) {
      LaunchFacts facts = launch_facts(*record);
      std::erase_if(facts, [&](const auto& fact) { return !shared.contains(fact.first); });
      if (run != nullptr) facts["inputs"] = describe_inputs(has_other_inputs(*run, *record) ? *record : *run);
      JoinedRow& row = rows.try_emplace(std::move(facts), record, JoinedRow{name}).first->second.second;
      Launches& launches = side == 0 ? row.simulated : row.measured;
      if (is_timed(*record))
        launches.timed.push_back(record);
      else
        launches.failure = record->failure.empty() ? "it has no time" : record->failure;
    }
  }

  std::vector<const LaunchFacts*> all;
  const LaunchFacts* lone_measured = nullptr;
  for (const auto& [facts, placed] : rows) {
    all.push_back(&facts);
    if (placed.second.simulated.empty() && !placed.second.measured.timed.empty()) lone_measured = &facts;
  }
  const std::set<std::string> telling = differing_facts(all);
  for (auto& [facts, placed] : rows) {
    JoinedRow& row = placed.second;
    if (!telling.empty()) row.name += fmt::format(" ({})", describe_facts(facts, telling));
    if (lone_measured != nullptr && row.measured.empty() && !row.simulated.timed.empty()) {
      const std::set<std::string> names = differing_facts({&facts, lone_measured});
      row.unlike = fmt::format("'{}' is simulated with {}, but measured with {}", name,
                               describe_facts(facts, names), describe_facts(*lone_measured, names));
    }
    (row.simulated.empty() ? only_measured : simulated).push_back(std::move(placed));
  }
}

}  // namespace

std::vector<JoinedRow> join_results(const ResultSet& simulated, const ResultSet& measured,
                                    const std::string& only) {
  const Names names(simulated, std::max(file_key_for(simulated), file_key_for(measured)));
  std::map<std::string, Namesakes> by_name;
  for (const ResultRecord& record : simulated.records)
    by_name[names.of_simulated(record)][0].push_back(&record);
  for (const ResultRecord& record : measured.records)
    by_name[names.of_measured(record)][1].push_back(&record);
  PlacedRows ours, only_theirs;
  for (const auto& [name, records] : by_name)
    if (name.find(only) != std::string::npos) add_rows(name, records, ours, only_theirs);

  std::vector<JoinedRow> rows;
  for (PlacedRows* part : {&ours, &only_theirs}) {
    std::ranges::sort(*part, {}, &PlacedRows::value_type::first);
    for (auto& [first, row] : *part) {
      if (!row.simulated.timed.empty()) require_alike(row.name, row.simulated, simulated.path);
      if (!row.simulated.timed.empty() && !row.measured.timed.empty())
        require_alike(row.name, row.measured, measured.path);
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

}  // namespace ptolab
