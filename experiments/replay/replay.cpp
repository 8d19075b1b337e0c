#include "experiments/replay/replay.h"

#include <set>
#include <unordered_map>

#include "experiments/replay/buffer_sizes.h"
#include "experiments/replay/kernel_folder.h"
#include "experiments/replay/side_file.h"
#include "experiments/replay/verdict.h"
#include "hw/capture/capture.h"
#include "models/chip/chip_file.h"
#include "sim/aicpu/task_trace.h"
#include "sim/explore/explore.h"

namespace ptolab {
namespace {

constexpr std::string_view kModelledRuntime = "tensormap_and_ringbuffer";

/// Lets each scope last until a task goes into a shallower ring, or its own ring changes between
/// automatic and manual.
void open_long_scopes(RuntimeGraph& graph) {
  std::array<const RuntimeTask*, kTaskRings> latest{};
  int scopes = 0;
  for (RuntimeTask& task : graph.tasks) {
    const RuntimeTask* before = std::exchange(latest[task.ring()], &task);
    std::fill(latest.begin() + task.ring() + 1, latest.end(), nullptr);
    task.scope = before != nullptr && before->manual == task.manual ? before->scope : scopes++;
  }
}

class Replayer {
 public:
  explicit Replayer(const ReplayOptions& options) : options_(options), limits_(options.source.limits) {}

  Replay run() {
    if (options_.kernels.empty() && !options_.arguments.empty())
      fail("--args has no effect without --kernels");
    if (options_.task_us.value_or(0) > kLongestRunUs) fail("--task-us must be at most {}", kLongestRunUs);
    read_capture();
    choose_chip();
    groups_ = KernelGroups(graph_);
    result_.kernels.resize(groups_.names.size());
    result_.sources.assign(graph_.tasks.size(), DurationSource::Given);
    if (swimlane_) take_measured_durations();
    if (folder_) bind_kernels();
    if (!findings_.empty()) {
      result_.run = {
          .graph = std::move(graph_), .kernels = std::move(groups_), .findings = std::move(findings_)};
      return std::move(result_);
    }
    require_durations();
    if (first_idle_ && !any_worked_)
      fail("no simulated kernel did any work, so there is no time; check the sizes{} of {} and the rest",
           options_.arguments.empty() ? "" : " in " + options_.arguments, graph_.describe(*first_idle_));
    if (options_.long_scopes) open_long_scopes(graph_);
    if (const int64_t added = add_overlap_edges(graph_, chip_.aicpu.ring_tasks, limits_); added > 0)
      note("{} edges that the file lacks follow from overlapping tensors, and were added", added);

    result_.run = run_on_aicpu(chip_, std::move(graph_), kernels_,
                               {aicpu_options(), options_.timing, options_.check, false, limits_});
    if (!result_.run.findings.empty()) return std::move(result_);
    result_.analysis = analyse(result_.run);
    if (!options_.aicpu.capture_folder.empty())
      write_capture(result_.run, chip_, options_.aicpu.capture_folder);
    return std::move(result_);
  }

 private:
  template <class... Args>
  void note(fmt::format_string<Args...> format, Args&&... args) {
    result_.notes.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  void read_capture() {
    CapturedGraph captured = read_deps(options_.deps, limits_);
    graph_ = std::move(captured.graph);
    if (captured.dangling_edges > 0)
      note("{} edges name a task that the file lacks, and were left out", captured.dangling_edges);
    if (!options_.kernels.empty()) folder_.emplace(options_.kernels, options_.source);
    if (!options_.measured.empty()) read_records();
    for (const std::string& runtime : std::set{captured.runtime, swimlane_ ? swimlane_->runtime : ""})
      if (!runtime.empty() && runtime != kModelledRuntime)
        note("the capture's runtime, {}, is not modelled; the simulated time is that of its graph on {}",
             json_string(runtime), kModelledRuntime);
  }

  void read_records() {
    swimlane_ = read_swimlane(options_.measured, graph_, limits_);
    result_.measured_runs_us = swimlane_->runs_us;
    result_.measured = figures_of(swimlane_->dispatches);
    if (result_.measured->early > 0 && std::ranges::none_of(graph_.tasks, &RuntimeTask::early_dispatch))
      note(
          "the records show {} early dispatches, but no task has \"early_dispatch\": true, so the replay has "
          "none",
          result_.measured->early);
    result_.measured_is_synthetic = swimlane_->simulated;
    if (swimlane_->simulated)
      note("the swimlane records are synthetic: a simulation wrote them, not a device");
    if (const std::vector<double>& runs = swimlane_->runs_us; runs.size() > 1)
      note("the records hold {} runs, of {:.2f} to {:.2f} us; run {} is replayed", runs.size(),
           std::ranges::min(runs), std::ranges::max(runs), swimlane_->run + 1);
    const auto strangers = std::ranges::count(swimlane_->dispatches, -1, &CoreDispatch::task);
    if (strangers == std::ssize(swimlane_->dispatches))
      fail("no record in {} is of a task in {}; are they of one run?", options_.measured, options_.deps);
    if (strangers > 0) note("{} records are of tasks that deps.json lacks, and were left out", strangers);
  }

  void choose_chip() {
    const SourceOptions& source = options_.source;
    const int cubes =
        swimlane_ ? static_cast<int>(std::ranges::count(swimlane_->core_kinds, CoreKind::Cube)) : 0;
    std::string name = source.chip;
    std::vector<std::string> overrides;
    if (name.empty()) {
      const bool a5 = swimlane_ ? swimlane_->counter_mhz == load_chip("950pr").aicpu.counter_mhz
                                : folder_ && folder_->is_for_a5();
      name = a5 ? "950pr" : "910b2";
      if (!a5 && cubes == load_chip("910b3").cube_cores) name = "910b3";
      if (cubes > 0 && cubes != load_chip(name).cube_cores) {
        overrides = {fmt::format("cube_cores={}", cubes),
                     fmt::format("vector_cores={}", cubes * kVectorCoresPerBlock)};
        note("the capture's device had {} cube cores, so {} is given as many", cubes, name);
      }
    }
    overrides.insert(overrides.end(), source.chip_overrides.begin(), source.chip_overrides.end());
    chip_ = load_chip(name, overrides);
    result_.chip = chip_.name;
    if (cubes > 0 && cubes != chip_.cube_cores)
      note("the capture's device had {} cube cores, and {} has {}", cubes, chip_.name, chip_.cube_cores);
  }

  /// A capture was made with the swimlane collector on, and perhaps by an older runtime.
  AicpuOptions aicpu_options() const {
    AicpuOptions options = options_.aicpu;
    if (!swimlane_) return options;
    const bool chip_decides = !options_.source.chip.empty() ||
                              std::ranges::any_of(options_.source.chip_overrides, [](const auto& text) {
                                return text.starts_with("aicpu.scheduler_threads");
                              });
    if (!options.threads && !chip_decides) options.threads = swimlane_->threads;
    if (!options.version) options.version = swimlane_->version;
    if (!options.profiler) options.profiler.emplace().collectors[CollectorKind::Swimlane] = true;
    return options;
  }

  /// Puts the records of a mixed task in the order of its blocks and their cores.
  void order_by_block(const RuntimeTask& task, std::vector<const CoreDispatch*>& rows) const {
    const int cubes = static_cast<int>(std::ranges::count(swimlane_->core_kinds, CoreKind::Cube));
    if (task.shape() != TaskShape::Mixed || cubes == 0) return;
    std::map<int, int> turns;
    std::map<std::array<int, 3>, const CoreDispatch*> sorted;
    for (const CoreDispatch* row : rows) {
      const int cluster = row->core < cubes ? row->core : (row->core - cubes) / kVectorCoresPerBlock;
      sorted[{turns[row->core]++, cluster, row->core}] = row;
    }
    rows.clear();
    for (const auto& [key, row] : sorted) rows.push_back(row);
  }

  void take_measured_durations() {
    std::vector<std::vector<const CoreDispatch*>> rows(graph_.tasks.size());
    std::vector<std::pair<double, int64_t>> sums(groups_.names.size());
    for (const CoreDispatch& row : swimlane_->dispatches) {
      if (row.task < 0) continue;
      rows[row.task].push_back(&row);
      sums[groups_.of_task[row.task]].first += row.end - row.start;
      ++sums[groups_.of_task[row.task]].second;
    }
    for (size_t i = 0; i < sums.size(); ++i)
      if (sums[i].second > 0)
        result_.kernels[i].measured_us = sums[i].first / static_cast<double>(sums[i].second);
    for (int i = 0; i < std::ssize(rows); ++i) {
      RuntimeTask& task = graph_.tasks[i];
      if (rows[i].empty() || task.shape() == TaskShape::Dummy) continue;
      const int64_t blocks = task.blocks_in(std::ssize(rows[i]));
      if (blocks == 0) {
        unusable_records_[i] = std::ssize(rows[i]);
        continue;
      }
      task.blocks = static_cast<int>(blocks);
      order_by_block(task, rows[i]);
      task.durations_us.clear();
      for (const CoreDispatch* row : rows[i]) task.durations_us.push_back(row->end - row->start);
      result_.sources[i] = DurationSource::Measured;
    }
    if (!unusable_records_.empty())
      note("{} tasks have more or fewer records than their blocks need, so those give them no duration",
           unusable_records_.size());
  }

  void bind_kernels() {
    SideFile side_file(options_.arguments, graph_, limits_);
    const BufferSizes sizes(graph_);
    kernels_.resize(graph_.tasks.size());
    loaded_.resize(groups_.names.size());
    std::vector<bool> tried(loaded_.size());
    for (int number = 0; number < std::ssize(graph_.tasks); ++number) {
      const RuntimeTask& task = graph_.tasks[number];
      const int group = groups_.of_task[number];
      if (task.shape() == TaskShape::Dummy) continue;
      if (!tried[group]) load_kernel_of(task, group);
      tried[group] = true;
      if (loaded_[group]) bind_task(number, *loaded_[group], side_file, sizes);
    }
    if (std::ranges::none_of(loaded_, [](const auto& loaded) { return loaded != nullptr; }) && first_failure_)
      throw InputError(*first_failure_);
  }

  void load_kernel_of(const RuntimeTask& task, int group) {
    ReplayedKernel& report = result_.kernels[group];
    try {
      loaded_[group] = folder_->load(graph_, task, chip_, options_.compile);
      if (const Compiled* other =
              options_.replacement ? options_.replacement(loaded_[group]->source) : nullptr)
        loaded_[group] = std::make_unique<FolderKernel>(std::move(loaded_[group]->source), *other);
      report.path = loaded_[group]->source.path;
      report.text = loaded_[group]->source.text;
    } catch (const InputError& error) {
      if (task.durations_us.empty() && !options_.task_us) throw;
      if (!first_failure_) first_failure_ = error;
      report.note = error.file.empty()
                        ? error.what()
                        : fmt::format("{}:{}: {}", error.file, error.location.line, error.what());
    }
  }

  void bind_task(int number, const FolderKernel& loaded, SideFile& side_file, const BufferSizes& sizes) {
    RuntimeTask& task = graph_.tasks[number];
    const int group = groups_.of_task[number];
    const Kernel& kernel = loaded.compiled.kernel;
    TaskKernel bound{.executable = &loaded.executable,
                     .ideal = loaded.compiled.choices.sync == SyncMode::Ideal,
                     .isolates_guesses = true,
                     .path = loaded.source.path,
                     .text = loaded.source.text};
    const auto [views, sizes_of_views, matched] = loaded.views_in(task);
    for (size_t i = 0; i < views.size(); ++i) {
      const TaskArgument* view = views[i];
      TaskKernel::Place& place = bound.places.emplace_back();
      if (view == nullptr || view->tensor < 0) continue;
      const auto [buffer, fresh] = buffers_.try_emplace(graph_.tensors[view->tensor].address);
      if (fresh || view->tag == ArgumentTag::Output) buffer->second = buffer_count_++;
      const auto& [name, type] = kernel.parameters[i];
      place = {buffer->second, view->start * (loaded.untyped.contains(name) ? element_bytes_of(view->type)
                                                                            : size_of(type.element))};
    }
    bound.arguments = side_file.bind(task, kernel, views, sizes_of_views);
    for (size_t i = 0; i < views.size(); ++i)
      if (Argument& argument = bound.arguments[i]; views[i] != nullptr)
        argument.room = sizes.room_of(*views[i], kernel.parameters[i].type.element, argument.given);

    std::vector<int64_t> key{group, task.blocks};
    for (const Argument& argument : bound.arguments)
      key.insert(key.end(), {argument.given, argument.scalar, argument.room.value_or(-1),
                             reinterpret_cast<intptr_t>(argument.tensor.get())});
    const auto [entry, fresh] = verdicts_.try_emplace(std::move(key));
    if (fresh) entry->second = judge(loaded, bound.arguments, task.blocks, options_.check, limits_);
    const Verdict& verdict = entry->second;
    std::string& note = result_.kernels[group].note;
    if (note.empty() || !verdict.can_be_timed) note = verdict.note;
    if (note.empty() && !matched)
      note = "no L2 hits across tasks, since its pointers and tensors differ in number";
    for (const Finding& finding : verdict.findings)
      if (reported_.emplace(group, finding.kind, finding.where, finding.other).second)
        findings_.push_back({number, finding});
    if (!verdict.can_be_timed) return;

    any_worked_ = any_worked_ || verdict.worked;
    if (!first_idle_ && !verdict.worked && has_work(loaded.executable)) first_idle_ = number;
    result_.sources[number] = DurationSource::Simulated;
    task.sync_start = task.sync_start || loaded.executable.couples_blocks;
    task.durations_us.clear();
    if (options_.on_task) options_.on_task(graph_, number, loaded, bound.arguments);
    kernels_[number] = std::move(bound);
  }

  /// Each task must have a kernel that is simulated, its own records, or a duration from the user.
  void require_durations() {
    std::vector<int> lacking;
    int64_t single_blocks = 0;
    for (int i = 0; i < std::ssize(graph_.tasks); ++i) {
      RuntimeTask& task = graph_.tasks[i];
      const bool states_blocks = std::exchange(task.blocks, std::max(task.blocks, 1)) > 0;
      if (!task.durations_us.empty() || task.shape() == TaskShape::Dummy ||
          result_.sources[i] == DurationSource::Simulated)
        continue;
      if (options_.task_us)
        task.durations_us = {*options_.task_us};
      else
        lacking.push_back(i);
      single_blocks += states_blocks ? 0 : 1;
    }
    if (!lacking.empty())
      fail("{} has no duration{}: {}", graph_.describe(lacking[0]),
           lacking.size() > 1 ? fmt::format(", nor have {} more", lacking.size() - 1) : "",
           what_is_missing(lacking[0]));
    if (single_blocks > 0)
      note("{} tasks have no block_num, so --task-us is the time of their one block", single_blocks);
  }

  std::string what_is_missing(int task) const {
    std::string text;
    if (folder_)
      text = fmt::format("it is not simulated, since {}; ", result_.kernels[groups_.of_task[task]].note);
    if (const auto records = unusable_records_.find(task); records != unusable_records_.end())
      text += fmt::format("{} has {} record(s) of it, which is not one for each core of each block; ",
                          options_.measured, records->second);
    else if (swimlane_)
      text += fmt::format("{} has no record of it; ", options_.measured);
    return fmt::format("{}give {}{}, a duration_us in deps.json, or --task-us", text,
                       swimlane_ ? "" : "--measured, ",
                       folder_ ? "what its kernel lacks (--args)" : "--kernels");
  }

  const ReplayOptions& options_;
  const Limits& limits_;
  RuntimeGraph graph_;
  KernelGroups groups_;
  std::optional<CapturedSwimlane> swimlane_;
  std::optional<KernelFolder> folder_;
  Chip chip_;

  std::vector<std::unique_ptr<FolderKernel>> loaded_;  ///< By group.
  std::optional<InputError> first_failure_;
  std::unordered_map<uint64_t, int> buffers_;  ///< By address. The runtime's allocating one starts it afresh.
  int buffer_count_ = 0;
  std::map<std::vector<int64_t>, Verdict> verdicts_;
  bool any_worked_ = false;
  std::optional<int> first_idle_;            ///< A simulated task whose kernel has work, and did none.
  std::map<int, int64_t> unusable_records_;  ///< By task: how many it has.
  std::vector<TaskFinding> findings_;
  std::set<std::tuple<int, FaultKind, Location, Location>> reported_;  ///< By group, kind and places.
  std::vector<TaskKernel> kernels_;
  Replay result_;
};

}  // namespace

Replay replay(const ReplayOptions& options) { return Replayer(options).run(); }

}  // namespace ptolab
