#include <fmt/format.h>

#include <deque>
#include <filesystem>
#include <fstream>

#include "hw/capture/capture.h"
#include "models/chip/core_ratio.h"
#include "sim/aicpu/profiling.h"
#include "sim/aicpu/task_trace.h"
#include "support/error.h"
#include "support/files.h"
#include "support/hash.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSwimlaneName = "chip_swimlane_records.json";
constexpr std::string_view kSwimlaneStart = R"({"chip_swimlane_level":4,"metadata":{"source":"simulated",)";
/// Their formats have no room for a mark of ours, so the first line of the swimlane records has their hashes.
constexpr std::array<std::string_view, 3> kVouchedNames{"deps.json", "name_map.json", "pmu.csv"};

std::string voucher_for(std::string_view name, std::string_view contents) {
  return fmt::format(R"("{}":"{}")", name, hash_of(contents));
}

/// Not through read_file, since these files are no inputs of the command.
std::string start_of(const fs::path& path, uintmax_t most_bytes) {
  std::error_code not_regular;
  const uintmax_t size = fs::file_size(path, not_regular);
  if (not_regular) return {};
  std::string bytes(std::min(size, most_bytes), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

/// An empty list is of a collector that was off, and so lost nothing.
bool kept(const std::vector<bool>& collected, size_t index) { return collected.empty() || collected[index]; }

/// Adds an item, on a line of its own, to the JSON list or object that is open at the end of `out`.
void add_item(std::string& out, std::string_view item) {
  out.append(out.ends_with('[') || out.ends_with('{') ? "\n" : ",\n").append(item);
}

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
  if (task.early_dispatch) text += R"("early_dispatch":true,)";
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

void write_deps(const GraphRun& run, std::string& out) {
  const RuntimeGraph& graph = run.graph;
  out.append(R"({"tasks":[)");
  for (size_t i = 0; i < graph.tasks.size(); ++i)
    if (kept(run.collected.dependences, i)) add_item(out, task_json(graph, graph.tasks[i]));
  out.append("],\n\"tensors\":[");
  for (const RuntimeTensor& tensor : graph.tensors)
    add_item(
        out,
        fmt::format(R"({{"tensor_id":"{}","buffer_addr":"{}","version":{},"dtype":{},"buffer_numel":"{}"}})",
                    tensor.id, tensor.address, tensor.version, json_string(tensor.type), tensor.elements));
  out.append("],\n\"edges\":[");
  for (const RuntimeEdge& edge : graph.edges)
    if (kept(run.collected.dependences, edge.to)) add_item(out, edge_json(graph, edge));
  out.append("]}\n");
}

void write_names(const RuntimeGraph& graph, std::string& out) {
  out.append(R"({"level":2,"orchestrator_name":null,"callable_id_to_name":{)");
  for (const auto& [id, name] : graph.kernel_names)
    add_item(out, fmt::format(R"("{}":{})", id, json_string(name)));
  out.append("}}\n");
}

void write_swimlane(const GraphRun& run, double counter_mhz, std::string_view vouchers, std::string& out) {
  const auto ticks = [&](double us) { return counter_ticks(us, counter_mhz); };
  const CollectedRecords& collected = run.collected;
  std::vector<std::string_view> types(run.thread_of_core.size(), R"("aiv")");
  std::fill_n(types.begin(), run.cube_cores, R"("aic")");
  out.append(fmt::format(R"({}"written_with":{{{}}},)", kSwimlaneStart, vouchers));
  out.append(fmt::format(R"("clock_freq_hz":{},"num_cores":{},"core_types":[{}],"core_to_thread":[{}]}},)",
                         ticks(1e6), types.size(), fmt::join(types, ","),
                         fmt::join(run.thread_of_core, ",")));

  out.append("\n\"aicore_tasks\":[");
  for (size_t i = 0; i < run.dispatches.size(); ++i)
    if (const CoreDispatch& row = run.dispatches[i]; kept(collected.core_tasks, i))
      add_item(out, fmt::format("[{},{},{},{},{},{}]", row.core, run.graph.tasks[row.task].id, row.number,
                                ticks(row.start), ticks(row.end), ticks(row.start) - ticks(row.received)));
  out.append("],\n\"aicpu_tasks\":[");
  for (size_t i = 0; i < run.dispatches.size(); ++i)
    if (const CoreDispatch& row = run.dispatches[i]; kept(collected.aicpu_tasks, i))
      add_item(out, fmt::format("[{},{},{},{}]", row.core, row.number, ticks(row.sent), ticks(row.seen)));

  for (int thread = 0; thread < run.threads; ++thread) {
    out.append(thread == 0 ? "],\n\"aicpu_scheduler_phases\":[[" : "],[");
    for (size_t i = 0; i < run.phases.size(); ++i) {
      const SchedulerPhase& phase = run.phases[i];
      if (phase.thread != thread || !kept(collected.phases, i)) continue;
      const std::string pops =
          phase.kind == PhaseKind::Dispatch ? fmt::format(R"(,"pop_hit":{},"pop_miss":0)", phase.pops) : "";
      add_item(
          out,
          fmt::format(
              R"({{"kind":"{}","start_cycles":{},"end_cycles":{},"loop_iter":{},"tasks_processed":{}{}}})",
              kPhaseKindNames[phase.kind], ticks(phase.start), ticks(phase.end), phase.loop, phase.items,
              pops));
    }
  }
  out.append("]],\n\"aicpu_orchestrator_phases\":[[");
  for (size_t i = 0; i < run.tasks.size(); ++i)
    if (kept(collected.submits, i))
      add_item(out, fmt::format(R"({{"submit_idx":{},"task_id":{},"start_cycles":{},"end_cycles":{}}})", i,
                                run.graph.tasks[i].id, ticks(run.tasks[i].submit_start),
                                ticks(run.tasks[i].submit_end)));
  out.append("]]}\n");
}

/// The default group of counters, which is the pipes'. Those of the instruction cache are 0.
void write_pmu(const GraphRun& run, Arch arch, std::string& out) {
  out.append("thread_id,core_id,task_id,func_id,core_type,pmu_total_cycles,");
  out.append(arch == Arch::A5 ? "pmu_idc_aic_vec_busy_o,cube_instr_busy,scalar_instr_busy,mte1_instr_busy,"
                                "mte2_instr_busy,mte3_instr_busy,icache_req,icache_miss,pmu_fix_instr_busy"
                              : "vec_busy_cycles,cube_busy_cycles,scalar_busy_cycles,mte1_busy_cycles,"
                                "mte2_busy_cycles,mte3_busy_cycles,icache_miss,icache_req");
  out.append(",event_type\n");
  for (int i = 0; i < std::ssize(run.dispatches); ++i) {
    if (!kept(run.collected.pmus, i)) continue;
    const PmuRecord record = pmu_record_of(run, i);
    const int core = run.dispatches[i].core;
    out.append(fmt::format("{},{},{:#018x},{},{},{},{},0,0{},2\n", run.thread_of_core[core], core,
                           record.task, record.kernel, record.core_type, record.cycles,
                           fmt::join(record.counters.begin(), record.counters.begin() + 6, ","),
                           arch == Arch::A5 ? fmt::format(",{}", record.counters[6]) : ""));
  }
}

}  // namespace

void require_capture_folder(const std::string& folder) {
  std::error_code absent;
  if (fs::exists(folder, absent) && !fs::is_directory(folder, absent))
    fail("--capture needs a folder, but {} is a file", folder);
  const auto holds = [&](std::string_view name) {
    return fs::exists(fs::symlink_status(fs::path(folder) / name, absent));
  };
  const auto refuse = [&](std::string_view name) {
    fail("{} holds a {} that no simulation wrote, or that was changed since; give --capture another folder",
         folder, name);
  };
  constexpr uintmax_t kVoucherBytes = 512;
  const std::string head = start_of(fs::path(folder) / kSwimlaneName, kVoucherBytes);
  const bool ours = head.starts_with(kSwimlaneStart);
  if (!ours && holds(kSwimlaneName)) refuse(kSwimlaneName);
  // Ours would be read in the place of these.
  if (holds("l2_swimlane_records.json")) refuse("l2_swimlane_records.json");
  for (const std::string_view name : kVouchedNames) {
    if (!holds(name)) continue;
    if (!ours || head.find(voucher_for(name, start_of(fs::path(folder) / name, half_of_memory()))) ==
                     std::string::npos)
      refuse(name);
  }
}

void write_capture(const GraphRun& run, const Chip& chip, const std::string& folder) {
  if (vector_cores_per_cube(chip) != kVectorCoresPerBlock)
    fail("a capture's format has {} vector cores to a cube core, but this chip has {}", kVectorCoresPerBlock,
         vector_cores_per_cube(chip));
  require_capture_folder(folder);
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder, error.message());
  std::array<std::string, kVouchedNames.size()> contents;
  write_deps(run, contents[0]);
  write_names(run.graph, contents[1]);
  write_pmu(run, chip.arch, contents[2]);
  std::deque<OutputFile> files;
  std::vector<std::string> vouchers;
  for (size_t i = 0; i < contents.size(); ++i) {
    files.emplace_back(fs::path(folder) / kVouchedNames[i]).write(contents[i]);
    vouchers.push_back(voucher_for(kVouchedNames[i], contents[i]));
  }
  std::string swimlane;
  write_swimlane(run, chip.aicpu.counter_mhz, fmt::to_string(fmt::join(vouchers, ",")), swimlane);
  files.emplace_back(fs::path(folder) / kSwimlaneName).write(swimlane);
  for (OutputFile& file : files) file.commit();
}

}  // namespace ptolab
