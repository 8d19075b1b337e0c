#include <set>
#include <unordered_map>

#include "hw/capture/capture.h"
#include "support/json_input.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;

constexpr int kMostCores = 1 << 16;

/// A row of either table. For the AICPU's, `start` is the dispatch and `end` the time when it saw the end.
struct Row {
  int core = 0;
  uint32_t number = 0;
  uint64_t task = 0, start = 0, end = 0, pickup = 0, run = 0;

  uint64_t key() const { return static_cast<uint64_t>(core) << 32 | number; }
};

Row row_of(const Json& item, bool of_core) {
  const size_t least = of_core ? 5 : 4;
  if (json_list(item, "a row").size() < least) fail("a row needs {} numbers, but has {}", least, item.size());
  Row row{
      .core = static_cast<int>(json_integer(item[0], "the core", 0, kMostCores - 1)),
      .number = static_cast<uint32_t>(json_integer(item[least - 3], "the register number", 0, UINT32_MAX)),
      .start = json_unsigned(item[least - 2], "a time"),
      .end = json_unsigned(item[least - 1], "a time")};
  if (const size_t run_at = of_core ? 6 : 4; item.size() > run_at)
    row.run = json_unsigned(item.back(), "the run");
  if (!of_core) return row;
  if (row.end < row.start) fail("it ends at {}, before its start at {}", row.end, row.start);
  row.task = json_unsigned(item[1], "the task id");
  if (item.size() > least) row.pickup = json_unsigned(item[least], "the pickup time");
  return row;
}

void read_metadata(const Json& metadata, CapturedSwimlane& swimlane) {
  swimlane.counter_mhz = json_real(member(metadata, "clock_freq_hz"), "clock_freq_hz", 1, 1e12) / 1e6;
  if (const Json* types = find_member(metadata, "core_types")) {
    for (const Json& type : json_list(*types, "core_types")) {
      if (type != "aic" && type != "aiv")
        fail("a core type must be \"aic\" or \"aiv\", but is \"{}\"", json_text(type, "a core type"));
      swimlane.core_kinds.push_back(type == "aic" ? CoreKind::Cube : CoreKind::Vector);
    }
  }
  if (const Json* owners = find_member(metadata, "core_to_thread")) {
    std::set<int64_t> threads;
    for (const Json& thread : json_list(*owners, "core_to_thread"))
      threads.insert(json_integer(thread, "a thread", -1, 63));
    threads.erase(-1);
    if (!threads.empty()) swimlane.threads = static_cast<int>(threads.size());
  }
  if (const Json* runtime = find_member(metadata, "runtime"))
    swimlane.runtime = json_text(*runtime, "runtime");
  const Json* source = find_member(metadata, "source");
  swimlane.simulated = source != nullptr && *source == "simulated";
}

using TaskPlaces = std::unordered_map<uint64_t, int>;

/// The rows of each run by start, and the runs by their first start.
std::vector<std::vector<Row>> split_into_runs(std::vector<Row> rows, const std::string& path) {
  std::ranges::sort(rows, {}, [](const Row& row) { return std::tuple{row.start, row.run, row.key()}; });
  std::vector<std::vector<Row>> runs;
  std::unordered_map<uint64_t, size_t> places;
  std::set<std::tuple<uint64_t, uint64_t, uint64_t>> seen;
  for (const Row& row : rows) {
    if (!seen.emplace(row.run, row.key(), row.task).second)
      fail(
          "{}: dispatch {} of core {} has two records of task {}; if the file holds several runs, a seventh "
          "column must say which each row is of",
          path, row.number, row.core, row.task);
    const auto [place, fresh] = places.try_emplace(row.run, runs.size());
    if (fresh) runs.emplace_back();
    runs[place->second].push_back(row);
  }
  return runs;
}

/// The tasks that have just the records that their blocks need, less the records of unknown tasks.
int64_t fit_of(const std::vector<Row>& run, const RuntimeGraph& graph, const TaskPlaces& tasks) {
  std::unordered_map<int, int64_t> records;
  int64_t fit = 0;
  for (const Row& row : run) {
    if (const auto task = tasks.find(row.task); task != tasks.end())
      ++records[task->second];
    else
      --fit;
  }
  for (const auto& [task, count] : records) fit += graph.tasks[task].blocks_in(count) > 0 ? 1 : 0;
  return fit;
}

/// No record says so, but only an early dispatch is sent before the end of each producer has been seen.
void mark_early(std::vector<CoreDispatch>& dispatches, const RuntimeGraph& graph) {
  std::vector<double> seen(graph.tasks.size(), -kNever), unblocked = seen;
  for (const CoreDispatch& dispatch : dispatches)
    if (dispatch.task >= 0 && dispatch.seen != kNever)
      seen[dispatch.task] = std::max(seen[dispatch.task], dispatch.seen);
  for (const RuntimeEdge& edge : graph.edges)
    unblocked[edge.to] = std::max(unblocked[edge.to], seen[edge.from]);
  for (CoreDispatch& dispatch : dispatches)
    dispatch.early = dispatch.task >= 0 && dispatch.sent < unblocked[dispatch.task] &&
                     unblocked[dispatch.task] <= dispatch.start;
}

}  // namespace

CapturedSwimlane read_swimlane(const std::string& file_or_folder, const RuntimeGraph& graph,
                               const Limits& limits) {
  const std::string path = find_capture_file(
      file_or_folder,
      std::array<std::string_view, 2>{"chip_swimlane_records.json", "l2_swimlane_records.json"});
  CapturedSwimlane swimlane;
  std::vector<Row> rows;
  std::map<std::pair<uint64_t, uint64_t>, Row> aicpu_rows;  // By run and key.
  const auto add_aicpu_row = [&](const Json& item) {
    const Row row = row_of(item, false);
    aicpu_rows.try_emplace({row.run, row.key()}, row);
  };
  const auto add_phase = [&](const Json& phase) {
    const Json* kind = phase.is_object() ? find_member(phase, "kind") : nullptr;
    if (kind != nullptr && *kind == "wire") swimlane.version = RuntimeVersion::June;
    if (!swimlane.version) swimlane.version = RuntimeVersion::August;
  };
  const std::vector<std::string> keys = read_json_items(
      path, limits,
      {{"metadata", {0, [&](const Json& metadata) { read_metadata(metadata, swimlane); }}},
       {"aicore_tasks", {1, [&](const Json& item) { rows.push_back(row_of(item, true)); }}},
       {"aicpu_tasks", {1, add_aicpu_row}},
       {"scheduler_tasks",
        {0,
         [&](const Json& table) {
           std::ranges::for_each(json_list(member(table, "records"), "records"), add_aicpu_row);
         }}},
       {"aicpu_scheduler_phases", {2, add_phase}}});
  if (std::ranges::count(keys, "traceEvents") > 0)
    fail("{} is a timeline for a viewer; --measured needs the *_swimlane_records.json that it was made from",
         path);
  if (rows.empty()) fail("{} has no rows in \"aicore_tasks\"", path);
  if (swimlane.counter_mhz == 0) fail("{} has no \"metadata\" with the \"clock_freq_hz\" of its times", path);

  TaskPlaces tasks;
  for (int task = 0; task < std::ssize(graph.tasks); ++task) tasks[graph.tasks[task].id] = task;
  std::vector<std::vector<Row>> runs = split_into_runs(std::move(rows), path);
  std::vector<int64_t> fits;
  for (const std::vector<Row>& run : runs) {
    const uint64_t ticks = std::ranges::max(run, {}, &Row::end).end - run.front().start;
    swimlane.runs_us.push_back(static_cast<double>(ticks) / swimlane.counter_mhz);
    fits.push_back(fit_of(run, graph, tasks));
  }
  swimlane.run = std::ranges::max_element(fits) - fits.begin();
  rows = std::move(runs[swimlane.run]);
  const auto microseconds = [&](uint64_t ticks) {
    return static_cast<double>(static_cast<int64_t>(ticks - rows.front().start)) / swimlane.counter_mhz;
  };
  std::unordered_map<int, int> latest;
  for (const Row& row : rows) {
    const auto task = tasks.find(row.task);
    const int number = static_cast<int>(swimlane.dispatches.size());
    CoreDispatch dispatch{.task = task != tasks.end() ? task->second : -1,
                          .core = row.core,
                          .number = row.number,
                          .previous = std::exchange(latest.try_emplace(row.core, -1).first->second, number),
                          .received = microseconds(row.start - row.pickup),
                          .start = microseconds(row.start),
                          .end = microseconds(row.end)};
    if (static_cast<double>(row.end - rows.front().start) / swimlane.counter_mhz > kLongestRunUs)
      fail("{}: a record of task {} ends at tick {}, days after the first starts at tick {}", path, row.task,
           row.end, rows.front().start);
    if (const auto found = aicpu_rows.find({row.run, row.key()});
        found != aicpu_rows.end() && found->second.start <= row.start && found->second.end >= row.start) {
      dispatch.sent = microseconds(found->second.start);
      dispatch.seen = microseconds(found->second.end);
    }
    swimlane.dispatches.push_back(dispatch);
  }
  mark_early(swimlane.dispatches, graph);
  return swimlane;
}

}  // namespace ptolab
