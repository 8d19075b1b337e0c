#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "hw/capture/capture.h"
#include "sim/aicpu/profiling.h"
#include "sim/aicpu/timeline.h"
#include "support/error.h"
#include "support/files.h"

namespace ptolab {
namespace {

constexpr std::string_view kSwimlaneStart = R"({"chip_swimlane_level":4,"metadata":{"source":"simulated",)";

/// A device's capture cannot be made again, so only our own is replaced.
void require_no_other_capture(const std::string& folder) {
  std::string start(kSwimlaneStart.size(), ' ');
  std::ifstream(folder + "/chip_swimlane_records.json").read(start.data(), std::ssize(start));
  if (start == kSwimlaneStart) return;
  for (const char* name : {"deps.json", "name_map.json", "chip_swimlane_records.json", "pmu.csv"})
    if (std::filesystem::exists(folder + "/" + name))
      fail("{} holds a {} that no simulation wrote; give --capture another folder", folder, name);
}

/// An empty list is of a collector that was off, and so lost nothing.
bool kept(const std::vector<bool>& collected, size_t index) { return collected.empty() || collected[index]; }

/// Streams one JSON list, an item to a line.
class ListWriter {
 public:
  ListWriter(OutputFile& file, std::string_view before) : file_(file) { file_.write(before); }

  void add(const std::string& item) {
    file_.write(std::exchange(separator_, ",\n"));
    file_.write(item);
  }

 private:
  OutputFile& file_;
  const char* separator_ = "\n";
};

std::string view_fields(const TaskArgument& view, std::string_view prefix) {
  return fmt::format(R"("{0}shape":[{1}],"{0}start_offset":"{2}","{0}strides":[{3}])", prefix,
                     fmt::join(view.shape.begin(), view.shape.begin() + view.rank, ","), view.start,
                     fmt::join(view.strides.begin(), view.strides.begin() + view.rank, ","));
}

std::string task_json(const RuntimeGraph& graph, const RuntimeTask& task) {
  std::string text =
      fmt::format(R"({{"task_id":"{}","scope":"{}","kernel_ids":[{}],"block_num":{},)", task.id,
                  task.manual ? "manual" : "auto", fmt::join(task.kernels, ","), task.blocks);
  if (task.scope >= 0) text += fmt::format(R"("scope_id":{},)", task.scope);
  if (task.sync_start) text += R"("sync_start":true,)";
  text += R"("args":[)";
  for (size_t i = 0; i < task.arguments.size(); ++i) {
    const TaskArgument& view = task.arguments[i];
    text += fmt::format(R"({}{{"idx":{},"type":"{}",)", i > 0 ? "," : "", i, kArgumentTagNames[view.tag]);
    if (view.tensor >= 0) text += fmt::format(R"("tensor_id":"{}",)", graph.tensors[view.tensor].id);
    text += fmt::format(R"("dtype":{},{}}})", json_string(view.type), view_fields(view, ""));
  }
  return text + "]}";
}

std::string edge_json(const RuntimeGraph& graph, const RuntimeEdge& edge) {
  const RuntimeTask& producer = graph.tasks[edge.from];
  const RuntimeTask& consumer = graph.tasks[edge.to];
  std::string text =
      fmt::format(R"({{"pred":"{}","succ":"{}","arg":{},"source":"{}","flags":["wait","retain"])",
                  producer.id, consumer.id, edge.argument, kEdgeSourceNames[edge.source]);
  if (edge.source == EdgeSource::Explicit ||
      static_cast<size_t>(edge.argument) >= consumer.arguments.size() ||
      consumer.arguments[edge.argument].tensor < 0)
    return text + "}";
  const TaskArgument& view = consumer.arguments[edge.argument];
  text += fmt::format(R"(,"tensor_id":"{}","consumer_dtype":{},{})", graph.tensors[view.tensor].id,
                      json_string(view.type), view_fields(view, "consumer_"));
  if (edge.source == EdgeSource::Creator) return text + "}";
  text += fmt::format(R"(,"overlap":"{}")", edge.covered ? "covered" : "other");
  const auto written = edge.producer_argument >= 0
                           ? producer.arguments.begin() + edge.producer_argument
                           : std::ranges::find_if(producer.arguments, [&](const TaskArgument& argument) {
                               return argument.tensor == view.tensor && argument.tag != ArgumentTag::Input;
                             });
  if (written != producer.arguments.end()) text += "," + view_fields(*written, "producer_");
  return text + "}";
}

void write_deps(const GraphRun& run, OutputFile& file) {
  const RuntimeGraph& graph = run.graph;
  ListWriter tasks(file, R"({"tasks":[)");
  for (size_t i = 0; i < graph.tasks.size(); ++i)
    if (kept(run.collected.dependences, i)) tasks.add(task_json(graph, graph.tasks[i]));
  ListWriter tensors(file, "],\n\"tensors\":[");
  for (const RuntimeTensor& tensor : graph.tensors)
    tensors.add(
        fmt::format(R"({{"tensor_id":"{}","buffer_addr":"{}","version":{},"dtype":{},"buffer_numel":"{}"}})",
                    tensor.id, tensor.address, tensor.version, json_string(tensor.type), tensor.elements));
  ListWriter edges(file, "],\n\"edges\":[");
  for (const RuntimeEdge& edge : graph.edges)
    if (kept(run.collected.dependences, edge.to)) edges.add(edge_json(graph, edge));
  file.write("]}\n");
}

void write_names(const RuntimeGraph& graph, OutputFile& file) {
  ListWriter names(file, R"({"level":2,"orchestrator_name":null,"callable_id_to_name":{)");
  for (const auto& [id, name] : graph.kernel_names)
    names.add(fmt::format(R"("{}":{})", id, json_string(name)));
  file.write("}}\n");
}

void write_swimlane(const GraphRun& run, double counter_mhz, OutputFile& file) {
  const auto ticks = [&](double us) { return counter_ticks(us, counter_mhz); };
  const CollectedRecords& collected = run.collected;
  std::vector<std::string_view> types(run.thread_of_core.size(), R"("aiv")");
  std::fill_n(types.begin(), run.cube_cores, R"("aic")");
  file.write(kSwimlaneStart);
  file.write(fmt::format(R"("clock_freq_hz":{},"num_cores":{},"core_types":[{}],"core_to_thread":[{}]}},)",
                         ticks(1e6), types.size(), fmt::join(types, ","),
                         fmt::join(run.thread_of_core, ",")));

  ListWriter core_rows(file, "\n\"aicore_tasks\":[");
  for (size_t i = 0; i < run.dispatches.size(); ++i)
    if (const CoreDispatch& row = run.dispatches[i]; kept(collected.core_tasks, i))
      core_rows.add(fmt::format("[{},{},{},{},{},{}]", row.core, run.graph.tasks[row.task].id, row.number,
                                ticks(row.start), ticks(row.end), ticks(row.start) - ticks(row.received)));
  ListWriter aicpu_rows(file, "],\n\"aicpu_tasks\":[");
  for (size_t i = 0; i < run.dispatches.size(); ++i)
    if (const CoreDispatch& row = run.dispatches[i]; kept(collected.aicpu_tasks, i))
      aicpu_rows.add(fmt::format("[{},{},{},{}]", row.core, row.number, ticks(row.sent), ticks(row.seen)));

  for (int thread = 0; thread < run.threads; ++thread) {
    ListWriter phases(file, thread == 0 ? "],\n\"aicpu_scheduler_phases\":[[" : "],[");
    for (size_t i = 0; i < run.phases.size(); ++i) {
      const SchedulerPhase& phase = run.phases[i];
      if (phase.thread != thread || !kept(collected.phases, i)) continue;
      phases.add(fmt::format(
          R"({{"kind":"{}","start_cycles":{},"end_cycles":{},"loop_iter":{},"tasks_processed":{}{}}})",
          kPhaseKindNames[phase.kind], ticks(phase.start), ticks(phase.end), phase.loop, phase.items,
          phase.kind == PhaseKind::Dispatch ? fmt::format(R"(,"pop_hit":{},"pop_miss":0)", phase.pops) : ""));
    }
  }
  ListWriter submits(file, "]],\n\"aicpu_orchestrator_phases\":[[");
  for (size_t i = 0; i < run.tasks.size(); ++i)
    if (kept(collected.submits, i))
      submits.add(fmt::format(R"({{"submit_idx":{},"task_id":{},"start_cycles":{},"end_cycles":{}}})", i,
                              run.graph.tasks[i].id, ticks(run.tasks[i].submit_start),
                              ticks(run.tasks[i].submit_end)));
  file.write("]]}\n");
}

/// The default group of counters, which is the pipes'. Those of the instruction cache are 0.
void write_pmu(const GraphRun& run, Arch arch, OutputFile& file) {
  file.write("thread_id,core_id,task_id,func_id,core_type,pmu_total_cycles,");
  file.write(arch == Arch::A5 ? "pmu_idc_aic_vec_busy_o,cube_instr_busy,scalar_instr_busy,mte1_instr_busy,"
                                "mte2_instr_busy,mte3_instr_busy,icache_req,icache_miss,pmu_fix_instr_busy"
                              : "vec_busy_cycles,cube_busy_cycles,scalar_busy_cycles,mte1_busy_cycles,"
                                "mte2_busy_cycles,mte3_busy_cycles,icache_miss,icache_req");
  file.write(",event_type\n");
  for (int i = 0; i < std::ssize(run.dispatches); ++i) {
    if (!kept(run.collected.pmus, i)) continue;
    const PmuRecord record = pmu_record_of(run, i);
    const int core = run.dispatches[i].core;
    file.write(fmt::format("{},{},{:#018x},{},{},{},{},0,0{},2\n", run.thread_of_core[core], core,
                           record.task, record.kernel, record.core_type, record.cycles,
                           fmt::join(record.counters.begin(), record.counters.begin() + 6, ","),
                           arch == Arch::A5 ? fmt::format(",{}", record.counters[6]) : ""));
  }
}

}  // namespace

void write_capture(const GraphRun& run, const Chip& chip, const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder, error.message());
  require_no_other_capture(folder);
  OutputFile deps(folder + "/deps.json");
  OutputFile names(folder + "/name_map.json");
  OutputFile swimlane(folder + "/chip_swimlane_records.json");
  OutputFile pmu(folder + "/pmu.csv");
  write_deps(run, deps);
  write_names(run.graph, names);
  write_swimlane(run, chip.aicpu.counter_mhz, swimlane);
  write_pmu(run, chip.arch, pmu);
  for (OutputFile* file : {&deps, &names, &swimlane, &pmu}) file->commit();
}

}  // namespace ptolab
