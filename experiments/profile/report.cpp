#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "experiments/profile/simulated_profile.h"
#include "support/csv_table.h"
#include "support/printable.h"

namespace ptolab::profiling {
namespace {

constexpr size_t kMostLines = 100;

/// The launches of one type that were left out for one reason.
struct LeftOut {
  std::string type, reason;
  int64_t launches = 0;
  double total_us = 0;
};

/// Longest first.
std::vector<LeftOut> left_out_of(const SimulatedProfile& simulated, const ResultSet& profile) {
  std::vector<LeftOut> groups;
  std::map<std::pair<std::string, std::string>, size_t> places;
  for (const ProfiledOperator& op : simulated.not_simulated) {
    const std::string type = profile.records[op.first_record].detail("type");
    const auto [place, is_new] = places.try_emplace({type, op.not_simulated}, groups.size());
    if (is_new) groups.push_back({type, op.not_simulated});
    groups[place->second].launches += op.launches;
    groups[place->second].total_us += op.total_us;
  }
  std::ranges::stable_sort(groups, std::greater(), &LeftOut::total_us);
  return groups;
}

std::string shortened(const std::string& text, size_t most) {
  return text.size() <= most ? text : text.substr(0, most) + "...";
}

std::string first_operand(const std::string& list) { return list.substr(0, list.find(';')); }

std::string and_more(size_t count) {
  return count > kMostLines ? fmt::format("and {} more, which --json and -o list\n", count - kMostLines) : "";
}

std::string setting_text(const SimulatedProfile& simulated) {
  std::string text = to_text(simulated.chip);
  for (const std::string& note : simulated.chip.notes) text += note + '\n';
  std::set<std::string> conditions;
  for (const ProfiledOperator& op : simulated.simulated)
    conditions.insert(fmt::format("--launch {} --l2 {}", kLaunchModeNames[op.launch], kL2StateNames[op.l2]));
  return conditions.empty() ? text
                            : text + fmt::format("simulated under {}\n", fmt::join(conditions, ", or "));
}

std::string ranking_text(const SimulatedProfile& simulated, const ResultSet& profile) {
  std::string text =
      "This compares a simulation with a measurement: ptolab's default kernels have not run on an NPU, so "
      "each\n"
      "saving is an estimate. It is the launches times the measured mean less the simulated time.\n\n"
      "   saving_us launches  measured_us simulated_us     bound_us  operator\n";
  std::vector<std::string> assumptions;
  bool any_below_bound = false;
  for (const ProfiledOperator& op :
       std::span(simulated.simulated).first(std::min(simulated.simulated.size(), kMostLines))) {
    const ResultRecord& record = profile.records[op.first_record];
    const bool is_below_bound = op.mean_us() < op.bound_us;
    any_below_bound = any_below_bound || is_below_bound;
    std::string line =
        fmt::format("{:>12.1f} {:>8} {:>12.2f} {:>12.2f} {:>12.2f}{} {}  {}  {}", op.saving_us(), op.launches,
                    op.mean_us(), op.simulated_us.value_or(0), op.bound_us.value_or(0),
                    is_below_bound ? '*' : ' ', record.detail("type"), shortened(record.detail("shapes"), 80),
                    shortened(record.detail("dtypes"), 60));
    const char* separator = " -> ";
    for (const std::string key : {"shapes", "dtypes"})
      if (const std::string own = record.detail("output_" + key);
          !own.empty() && first_operand(own) != first_operand(record.detail(key)))
        line += std::exchange(separator, " ") + shortened(own, 60);
    if (column_key(record.detail("core")) == "aicpu") line += "  (ran on the AICPU)";
    if (!op.assumption.empty()) {
      const auto number = std::ranges::find(assumptions, op.assumption) - assumptions.begin();
      if (number == std::ssize(assumptions)) assumptions.push_back(op.assumption);
      line += fmt::format("  [{}]", number + 1);
    }
    text += printable(line) + '\n';
  }
  text += and_more(simulated.simulated.size());
  for (size_t i = 0; i < assumptions.size(); ++i)
    text += fmt::format("[{}] assumed: {}\n", i + 1, assumptions[i]);
  if (any_below_bound)
    text +=
        "* measured below the bound: its inputs may have been in L2 (try --l2 warm), or the chip is "
        "another\n";
  return text;
}

}  // namespace

std::string to_text(const ProfiledChip& profiled) {
  const Chip& chip = profiled.chip;
  std::string text = fmt::format("chip: {}, with {} cube and {} vector cores at {} MHz", chip.name,
                                 chip.cube_cores, chip.vector_cores, chip.clock_mhz);
  if (!profiled.from_file.empty())
    text += fmt::format("; {} from the file", fmt::join(profiled.from_file, " and "));
  return text + '\n';
}

nlohmann::ordered_json to_json(const ProfiledChip& profiled) {
  const Chip& chip = profiled.chip;
  return {{"chip", chip.name},
          {"cube_cores", chip.cube_cores},
          {"vector_cores", chip.vector_cores},
          {"clock_mhz", chip.clock_mhz},
          {"from_file", profiled.from_file}};
}

std::string to_text(const SimulatedProfile& simulated, const ResultSet& profile) {
  int64_t launches = 0;
  double covered_us = 0, other_us = 0, saving_us = 0;
  for (const ProfiledOperator& op : simulated.simulated) {
    launches += op.launches;
    covered_us += op.total_us;
    saving_us += std::max(0.0, op.saving_us());
  }
  for (const ProfiledOperator& op : simulated.not_simulated) other_us += op.total_us;
  std::string text =
      fmt::format("{} record(s) in {}\n{}", profile.records.size(), profile.path, setting_text(simulated));
  text +=
      fmt::format("{} operator(s) simulated, for {} launch(es) that took {:.1f} of the {:.1f} us measured\n",
                  simulated.simulated.size(), launches, covered_us, covered_us + other_us);
  if (!simulated.simulated.empty())
    text += fmt::format("where ours is the faster, it would save {:.1f} us\n\n{}", saving_us,
                        ranking_text(simulated, profile));
  const std::vector<LeftOut> left_out = left_out_of(simulated, profile);
  if (!left_out.empty()) text += "\nnot simulated:\n    total_us launches  type and reason\n";
  for (const LeftOut& group : std::span(left_out).first(std::min(left_out.size(), kMostLines)))
    text += printable(fmt::format("{:>12.1f} {:>8}  {:.80}{}{}", group.total_us, group.launches, group.type,
                                  group.type.empty() ? "" : ": ", group.reason)) +
            '\n';
  return text + and_more(left_out.size());
}

void add_to_json(const SimulatedProfile& simulated, const ResultSet& profile,
                 nlohmann::ordered_json& object) {
  using Json = nlohmann::ordered_json;
  // An ordered object copies its values whenever it grows, and the records are many.
  Json records = std::move(object["records"]);
  object["simulation"] = to_json(simulated.chip);
  Json ranked = Json::array(), left_out = Json::array();
  for (const ProfiledOperator& op : simulated.simulated) {
    Json& entry = ranked.emplace_back();
    for (const char* key : {"type", "shapes", "dtypes", "formats", "output_shapes", "output_dtypes"})
      entry[key] = profile.records[op.first_record].detail(key);
    entry.update({{"launches", op.launches},
                  {"measured_us", op.mean_us()},
                  {"simulated_us", op.simulated_us.value_or(0)},
                  {"bound_us", op.bound_us.value_or(0)},
                  {"saving_us", op.saving_us()},
                  {"launch", kLaunchModeNames[op.launch]},
                  {"l2", kL2StateNames[op.l2]},
                  {"assumption", op.assumption}});
  }
  for (const LeftOut& group : left_out_of(simulated, profile))
    left_out.push_back({{"type", group.type},
                        {"reason", group.reason},
                        {"launches", group.launches},
                        {"total_us", group.total_us}});
  object["operators"] = std::move(ranked);
  object["left_out"] = std::move(left_out);
  object["records"] = std::move(records);
}

}  // namespace ptolab::profiling
