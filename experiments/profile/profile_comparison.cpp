#include "experiments/profile/profile_comparison.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "experiments/profile/vendor_operators.h"
#include "models/chip/chip_text.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/new_folder.h"
#include "support/printable.h"

namespace ptolab::profiling {
namespace {

std::string operator_title(const ResultRecord& record) {
  if (record.detail("type").empty()) return record.label();
  std::string title = record.detail("type");
  for (const std::string& part : {record.detail("shapes"), record.detail("dtypes")})
    if (!part.empty()) title += ' ' + part;
  return title;
}

/// Operators of one title differ in their outputs, their formats or their core.
std::string unused_title(const ResultRecord& record, std::multiset<std::string>& titles) {
  const std::string title = printable(operator_title(record));
  titles.insert(title);
  if (titles.count(title) == 1) return title;
  return printable(fmt::format("{} -> {} {} #{}", title, record.detail("output_shapes"),
                               record.detail("output_dtypes"), titles.count(title)));
}

}  // namespace

ProfileComparison compare_profile(const ResultSet& profile, const ProfileSettings& settings,
                                  const CompareOptions& options) {
  ProfileComparison result{.chip = chip_for(profile, settings.source)};
  ResultSet chosen{profile.path};
  for (const ResultRecord& record : profile.records)
    if (record.time_us && (record.name.find(options.only) != std::string::npos ||
                           operator_title(record).find(options.only) != std::string::npos))
      chosen.records.push_back(record);
  if (chosen.records.empty())
    fail("{} has no launch{}", profile.path,
         options.only.empty() ? "" : fmt::format(" with '{}' in its name, type or shapes", options.only));
  ProfileSettings on_chip = settings;
  on_chip.source = result.chip.source;
  const SimulatedProfile simulation = simulate_profile(chosen, on_chip);
  if (simulation.simulated.empty()) {
    const ProfiledOperator& first = simulation.not_simulated.at(0);
    fail("no operator of {} can be simulated; the first, '{}': {}. To compare two files, give both",
         profile.path, printable(operator_title(chosen.records[first.first_record])), first.not_simulated);
  }

  ResultSet ours{"ptolab's default kernels", {}, result.chip.notes}, theirs{profile.path, {}, profile.notes};
  std::multiset<std::string> titles;
  for (const auto* operators : {&simulation.simulated, &simulation.not_simulated}) {
    for (const ProfiledOperator& op : *operators) {
      const ResultRecord& first = chosen.records[op.first_record];
      const std::string name = unused_title(first, titles);
      ResultRecord simulated{name, {}, op.simulated_us, TimeSource::Simulated, op.not_simulated};
      simulated.details = {{"type", first.detail("type")}, {"chip", result.chip.chip.name}};
      if (!op.assumption.empty()) simulated.details["assumption"] = op.assumption;
      simulated.set_conditions({op.launch, op.l2});
      ours.records.push_back(std::move(simulated));
      // The vendor's blocks and pipes are those of another kernel than ours.
      for (const double time_us : op.times_us) theirs.records.push_back({name, {}, time_us, first.source});
      if (op.simulated_us) result.graphs[name] = write_operator(first).onnx_text;
    }
  }
  CompareOptions all = options;
  all.only.clear();
  result.comparison = compare_results(ours, theirs, all);
  result.comparison.is_of_operators = true;
  return result;
}

std::string to_text(const ProfileComparison& compared) {
  std::set<std::string> conditions;
  std::string assumed;
  for (const ComparedRow& row : compared.comparison.rows) {
    conditions.insert(
        fmt::format("--launch {} --l2 {}", row.simulated.detail("launch"), row.simulated.detail("l2")));
    if (row.simulated.details.contains("assumption"))
      assumed += fmt::format("assumed for {}: {}\n", row.name, row.simulated.detail("assumption"));
  }
  return fmt::format(
      "{}simulated under {}\nThe profile's kernels are not ours, so an error is the model's and the kernels' "
      "difference "
      "together.\n{}\n{}",
      to_text(compared.chip), fmt::join(conditions, ", or "), assumed, to_text(compared.comparison));
}

void write_measurements(ProfileComparison compared, const std::string& path) {
  namespace fs = std::filesystem;
  if (std::error_code ignored; fs::exists(path, ignored) && !fs::is_regular_file(path, ignored))
    fail("the graphs of a profile go into a folder beside the table, so -o needs a file, but {} is none",
         path);
  const fs::path folder = fs::path(path).replace_extension().concat("_graphs");
  std::map<fs::path, std::string> files;
  // A name that follows from the contents replaces nothing that an earlier table needs.
  const auto keep = [&](const std::string& stem, const std::string& text, const char* ending) {
    return files.emplace(folder / fmt::format("{}_{:.8}{}", stem, hash_of(text), ending), text).first->first;
  };
  std::string chip = chip_text(compared.chip.chip);
  if (chip != compared.chip.chip.name) chip = fs::absolute(keep("chip", chip, ".toml"));
  for (ComparedRow& row : compared.comparison.rows) {
    std::string type = row.simulated.detail("type");
    std::erase_if(type, [](unsigned char c) { return std::isalnum(c) == 0; });
    row.simulated.details["file"] = keep(type, compared.graphs.at(row.name), ".onnxtxt");
    row.simulated.details[kLoadedWith] = "seed=0";  // For the indices of a gather.
    row.simulated.details["chip"] = chip;
  }
  const std::string table = to_measurement_table(compared.comparison, path);
  OutputFile output(path);
  const NewFolder made(folder);
  for (const auto& [file, text] : files) write_file(file, text);
  output.write(table);
  output.commit();
}

}  // namespace ptolab::profiling
