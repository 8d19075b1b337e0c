#include "experiments/tuning/shortlist.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/op_timeline.h"
#include "compiler/emit/code.h"
#include "compiler/emit/pto.h"
#include "compiler/ir/across_cores.h"
#include "experiments/compare/choice_kinds.h"
#include "hw/ascend/plan_builder.h"
#include "hw/device/built_code.h"
#include "hw/device/graph_arguments.h"
#include "hw/pgo/search_folder.h"
#include "hw/results/profiled_pipes.h"
#include "support/hash.h"

namespace ptolab {
namespace {

/// One line that says which candidate a tiling stands for.
std::string tiling_text(const Candidate& candidate, KnobSettings choices) {
  if (candidate.rival > 0) choices["rival"] = std::to_string(candidate.rival);
  return as_comment(to_string(choices));
}

int64_t ub_bytes_of(const Program& program, const Chip& chip) {
  int64_t end = 0;
  for (const auto& [value, tile] : build_timeline(program, chip).allocations)
    if (tile.space == Space::UB && tile.placed)
      end = std::max(end, std::min(tile.address.high, chip.capacity[Space::UB]) + tile.bytes);
  return std::min(end, chip.capacity[Space::UB]);
}

autofuse::AutofuseTilingData tiling_for(const Runnable& runnable, size_t key) {
  const TaskGraph& graph = runnable.build.graph;
  autofuse::AutofuseTilingData tiling{.tiling_key = static_cast<uint32_t>(key)};
  for (const Task& task : graph.tasks) {
    const Kernel& kernel = task.compiled.kernel;
    const int64_t cores =
        int64_t{task.blocks} * (kernel.program_for(CoreKind::Cube) != nullptr ? kVectorCoresPerBlock : 1);
    tiling.block_dim = std::max<uint32_t>(tiling.block_dim, task.blocks);
    tiling.corenum = std::max<uint32_t>(tiling.corenum, std::min<int64_t>(cores, runnable.chip.vector_cores));
    if (const Program* program = kernel.program_for(CoreKind::Vector))
      tiling.ub_size = std::max<uint32_t>(tiling.ub_size, ub_bytes_of(*program, runnable.chip));
  }
  const DimensionValues dimensions = dimensions_of(graph.parameters, runnable.request.arguments);
  for (const GraphParameter& parameter : graph.parameters)
    if (parameter.role == ParameterRole::Workspace) tiling.workspace0 += stated_bytes(parameter, dimensions);
  return tiling;
}

std::string snake_case(std::string_view name) {
  std::string snake;
  for (size_t i = 0; i < name.size(); ++i) {
    const auto c = static_cast<unsigned char>(name[i]);
    if (i > 0 && std::isupper(c) != 0 && std::islower(static_cast<unsigned char>(name[i - 1])) != 0)
      snake += '_';
    snake += c < 0x80 && std::isalnum(c) != 0 ? static_cast<char>(std::tolower(c)) : '_';
  }
  constexpr size_t kLongest = 100;
  return snake.empty() ? "graph" : snake.substr(0, kLongest);
}

class Exporter {
 public:
  explicit Exporter(const Runnable& first)
      : builder_(first.chip, first.request),
        search_{snake_case(first.build.graph.name), first.chip.capacity[Space::UB]} {}

  size_t size() const { return search_.tilings.size(); }

  void add(const Candidate& candidate, const Runnable& runnable, const std::string& identity,
           bool vendor_auto) {
    ResultRecord record{.choices = choices_of(candidate), .source = TimeSource::Simulated};
    if (vendor_auto) record.choices["sync"] = record.choices["memory"] = "vendor";
    const TaskGraph& graph = runnable.build.graph;
    RunResult result;
    try {
      result = builder_.add(graph, vendor_auto,
                            fmt::format("{} {} {}", tiling_text(candidate, record.choices),
                                        to_string(candidate.choices), graph.tasks[0].blocks));
      if (!result.findings.empty())
        fail("{}: {}", kFaultKindNames[result.findings[0].kind], result.findings[0].message);
    } catch (const InputError& error) {
      return notes.push_back(fmt::format("{} cannot go to a card: {}", record.label(), error.what()));
    }
    const size_t key = size();
    search_.tilings.push_back(topn_record(tiling_for(runnable, key), tiling_text(candidate, record.choices)));
    record.details = {{"file", candidate.file},
                      {"chip", runnable.chip.name},
                      {"model", runnable.request.timing.model},

                      {"tiling", tiling_words(search_.tilings[key].tiling)}};
    record.set_conditions(conditions_of(runnable.request.timing));
    if (const std::optional<BuiltCode> built = code_to_build(graph.tasks[0].compiled, vendor_auto))
      record.details["built"] = built_name(built->is_source);
    if (vendor_auto) {
      record.failure = "the simulator cannot time the vendor's auto mode";
    } else {
      record.time_us = candidate.time_us;
      record.details["hash"] = identity;
      if (graph.tasks.size() == 1)
        describe_launch(runnable, result.timing.value(), key, record);
      else
        record.details["arguments"] = job_arguments(runnable);
    }
    search_.simulated.push_back(std::move(record));
  }

  std::vector<ResultRecord> write(const std::string& folder) {
    search_.plan = builder_.finish();
    // A user's kernel keeps its name under all its macros, so a profile cannot tell those apart.
    std::multiset<std::string> symbols;
    for (const PlanVariant& variant : search_.plan.variants) symbols.insert(variant.launches[0].symbol);
    for (size_t key = 0; key < size(); ++key)
      if (const auto& launches = search_.plan.variants[key].launches;
          launches.size() == 1 && (!launches[0].code.user || symbols.count(launches[0].symbol) == 1))
        search_.simulated[key].details["symbol"] = launches[0].symbol;
    write_search_folder(folder, search_, pto_files_);
    return std::move(search_.simulated);
  }

  std::vector<std::string> notes;

 private:
  /// What calibrate needs to run it again, and what a profiler's pipe times are compared with.
  void describe_launch(const Runnable& runnable, const Timing& timing, size_t key, ResultRecord& record) {
    const std::string name = fmt::format("key{}.pto", key);
    pto_files_[name] = emit_pto(runnable.build.graph);
    record.details["kernel"] = "kernels/" + name;
    record.details["arguments"] = scalar_arguments(runnable);
    record.figures["blocks"] = runnable.build.graph.tasks[0].blocks;
    record.pipes_us = profiled_pipes_us(timing, runnable.build.graph.tasks[0].blocks);
  }

  PlanBuilder builder_;
  ExportedSearch search_;
  std::map<std::string, std::string> pto_files_;
};

}  // namespace

std::string scalar_arguments(const Runnable& runnable) {
  const Task& task = runnable.build.graph.tasks[0];
  KnobSettings values;
  for (size_t i = 0; i < task.parameters.size(); ++i) {
    const auto& [name, type] = task.compiled.kernel.parameters[i];
    if (type.kind != TypeKind::Scalar) continue;
    const Argument& argument = runnable.request.arguments.at(task.parameters[i]);
    if (!argument.given && launch_parameter(name, type)) continue;
    values[name] = is_float(type.element) ? fmt::format("{}", as_real(argument.scalar))
                                          : std::to_string(argument.scalar);
  }
  return to_string(values);
}

std::string job_arguments(const Runnable& runnable) {
  const TaskGraph& graph = runnable.build.graph;
  if (is_bare_kernel(graph)) return scalar_arguments(runnable);
  KnobSettings values;
  for (const DimensionValues& some :
       {graph.fixed_dimensions, dimensions_of(graph.parameters, runnable.request.arguments)})
    for (const auto& [symbol, value] : some) {
      std::string name = symbol;
      std::ranges::replace_if(name, [](char c) { return c == ' ' || c == '='; }, '_');
      values[name] = std::to_string(value);
    }
  return to_string(values);
}

std::vector<std::string> identities_of(const Tuning& tuning) {
  if (tuning.ranked.empty()) return {};
  const Runnable first = tuning.rebuild(tuning.ranked[0]);
  std::string common = fmt::format("{} {}", first.chip.name, to_string(conditions_of(first.request.timing)));
  for (const Argument& argument : first.request.arguments)
    common += fmt::format(" {}/{}", argument.scalar, argument.tensor ? argument.tensor->bytes.size() : 0);
  std::vector<std::string> identities;
  for (const Candidate& candidate : tuning.ranked)
    // The letter keeps a spreadsheet from taking it for a number.
    identities.push_back("h" + hash_of(fmt::format("{} {} {}", common, candidate.record_hash,
                                                   candidate.build.blocks.value_or(0))));
  return identities;
}

ResultSet export_search(const Tuning& tuning, const std::string& folder, const ShortlistSize& size) {
  if (tuning.ranked.empty())
    fail("every candidate was rejected; the first: {}", tuning.rejected.at(0).rejected_because);
  const std::vector<std::string> identities = identities_of(tuning);
  const Runnable first = tuning.rebuild(tuning.ranked[0]);
  Exporter exporter(first);
  // Another candidate stands in for one that no card can run.
  std::set<size_t> tried, unusable;
  for (size_t failures = SIZE_MAX; std::exchange(failures, unusable.size()) != unusable.size();) {
    for (const size_t i : choose_shortlist(tuning.ranked, size, unusable)) {
      const size_t before = exporter.size();
      if (std::cmp_greater_equal(before, size.count) || !tried.insert(i).second) continue;
      exporter.add(tuning.ranked[i], tuning.rebuild(tuning.ranked[i]), identities[i], false);
      if (exporter.size() == before) unusable.insert(i);
    }
  }
  if (exporter.size() == 0) fail("{}", exporter.notes.at(0));
  if (first.request.measure.vendor_auto) {
    // The vendor's auto mode does not fully support rotating buffers.
    const auto plain =
        std::ranges::find(tuning.ranked, 1, [](const Candidate& each) { return each.choices.buffers; });
    const Candidate& chosen = plain != tuning.ranked.end() ? *plain : tuning.ranked[0];
    exporter.add(chosen, tuning.rebuild(chosen), {}, true);
  }
  return {folder + "/" + kSimulatedName, exporter.write(folder), exporter.notes};
}

ShortlistSpan span_of(const ResultSet& exported) {
  std::vector<double> times;
  std::map<std::string, std::set<KnobSettings>> values;
  std::vector<std::map<std::string, KnobSettings>> variants;
  for (const ResultRecord& record : exported.records) {
    if (!record.time_us) continue;
    times.push_back(*record.time_us);
    for (const auto& entry : variants.emplace_back(by_kind(record.choices))) values[entry.first];
  }
  ShortlistSpan span;
  if (!times.empty()) span.percent = 100 * (std::ranges::max(times) / std::ranges::min(times) - 1);
  for (auto& [kind, seen] : values) {
    for (auto& variant : variants) seen.insert(variant[kind]);
    if (seen.size() > 1) span.values[kind] = seen.size();
  }
  return span;
}

std::string to_topn_bytes(const Tuning& tuning, int count, const ResultSet& exported) {
  const std::vector<std::string> identities = identities_of(tuning);
  std::vector<TopnRecord> records;
  size_t next_key = exported.records.size();
  for (size_t i = 0; i < tuning.ranked.size() && std::cmp_less(i, count); ++i) {
    const Candidate& candidate = tuning.ranked[i];
    const auto found = std::ranges::find(exported.records, identities[i],
                                         [](const ResultRecord& each) { return each.detail("hash"); });
    const size_t key = found != exported.records.end() ? found - exported.records.begin() : next_key++;
    records.push_back(topn_record(tiling_for(tuning.rebuild(candidate), key),
                                  tiling_text(candidate, choices_of(candidate))));
  }
  return to_topn_bytes(records);
}

}  // namespace ptolab
