#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "models/hardware.h"

namespace ptolab {

/// Where a parameter's value comes from.
enum class Basis : uint8_t { Documented, Fitted, Assumed };
inline constexpr EnumNames<Basis, 3> kBasisNames{{{"documented", "fitted", "assumed"}}};

struct Provenance {
  Basis basis = Basis::Assumed;
  std::string source;
};

// Times below are core cycles unless a name says otherwise. chip_parameters.cpp explains each field.

struct ScalarParameters {
  double issue_cycles = 0, operation_cycles = 0, float_cycles = 0, access_cycles = 0, miss_cycles = 0;
  int64_t cache_bytes = 0, cube_cache_bytes = 0, cache_line_bytes = 0;
  double outstanding_misses = 0, data_miss_cycles = 0, store_miss_cycles = 0;
  double vector_call_cycles = 0, transfer_call_cycles = 0, cube_call_cycles = 0, signal_call_cycles = 0;
};

/// How a core gets its instructions.
struct FetchParameters {
  int64_t cube_cache_bytes = 0, vector_cache_bytes = 0, line_bytes = 0, block_bytes = 0;
  int64_t instruction_bytes = 0, call_bytes = 0, entry_bytes = 0;
  double first_miss_cycles = 0, miss_cycles = 0, cold_core_cycles = 0;
  double cube_turn_cycles = 0, vector_turn_cycles = 0;
};

/// The vector instructions that differ in cost.
enum class VectorOp : uint8_t { Add, Mul, Max, Div, Exp, Log, Sqrt, Copy, Reduce, BlockReduce, Gather };
inline constexpr EnumNames<VectorOp, 11> kVectorOpNames{
    {{"add", "mul", "max", "div", "exp", "log", "sqrt", "copy", "reduce", "block_reduce", "gather"}}};

struct VectorParameters {
  struct Rate {
    double cycles_32bit = 0, cycles_16bit = 0, latency = 0;
    double result_cycles = 0, dependent_cycles = 0;
  };
  EnumArray<VectorOp, Rate, 11> ops{};
  int64_t block_bytes = 0, repeat_blocks = 0, max_repeats = 0;
  double min_cycles = 0, scalar_round_trip = 0;
  int64_t bank_bytes = 0, banks_per_group = 0, reads_per_group = 0, accesses_per_group = 0;
  double read_write_cycles = 0;
  int compute_ports = 0, load_ports = 0, store_ports = 0, in_flight_per_port = 0, waiting_instructions = 0;
};

struct CubeParameters {
  int64_t box_side = 0, box_depth_bytes = 0;
  double f32_cycles = 0, overhead_cycles = 0, accumulate_cycles = 0, latency = 0;
};

enum class Route : uint8_t {
  GmToUb,
  GmToL1,
  NdToNz,
  UbToGm,
  L0cToGm,
  L1ToL0a,
  L1ToL0b,
  L1ToTable,
  L0cToL1,
  L0cToUb,
  UbToL1,
};
inline constexpr EnumNames<Route, 11> kRouteNames{
    {{"gm_to_ub", "gm_to_l1", "nd_to_nz", "ub_to_gm", "l0c_to_gm", "l1_to_l0a", "l1_to_l0b", "l1_to_table",
      "l0c_to_l1", "l0c_to_ub", "ub_to_l1"}}};

struct DmaParameters {
  struct Link {
    double bytes_per_cycle = 0, latency = 0;
  };
  EnumArray<Route, Link, 11> routes{};
  double min_cycles = 0, move_overhead_cycles = 0, outstanding_requests = 0, l1_conflict_share = 0;
  double l1_read_conflict_share = 0, scattered_latency = 0, ub_row_cycles = 0;
  int64_t request_bytes = 0, sector_bytes = 0, misaligned_bytes = 0;
};

struct MemoryParameters {
  int64_t l2_bytes = 0, l2_line_bytes = 0;
  double l2_usable_share = 0, l2_bytes_per_cycle_per_core = 0;
  double hbm_peak_gb_s = 0, hbm_gb_s = 0, hbm_latency = 0, hbm_row_bytes = 0, write_back_cost = 0;
  double same_address_cycles = 0, bypass_same_address_cube = 0, bypass_same_address_vector = 0;
  double l2_write_bytes_per_cycle_per_core = 0, hbm_scattered_latency = 0;
  double turnaround_cost = 0, dirty_share = 0;
  double hbm_queue_share = 0, l2_queue_share = 0, hit_queue_share = 0, store_queue_share = 0,
         scattered_queue_share = 0;
};

struct LaunchParameters {
  double fixed_us = 0, per_core_us = 0, stagger_us = 0, block_us = 0;
  double stream_us = 0, stream_per_core_us = 0, mixed_us = 0;
};

/// How far silicon has been from the model, for each part of a time.
struct IntervalParameters {
  double compute_share = 0, memory_share = 0, write_back_share = 0, start_share = 0, mixed_share = 0;
  double assumed_share = 0, slow_side = 0;
};

/// The constants of the `analytic` baseline.
struct AnalyticParameters {
  struct Copy {
    double cycles = 0, bytes_per_cycle = 0, shared_bytes_per_cycle = 0;
  };
  Copy load, store;
  double small_load_startup = 0, small_load_startup_per_core = 0, large_load_bytes = 0;
  double large_load_startup = 0, large_load_startup_per_core = 0, store_startup = 0, vector_startup = 0;
  double binary_cycles_per_repeat = 0, unary_cycles_per_repeat = 0, vector_cycles = 0, fixed_cycles = 0;
};

/// The AICPU runtime, which hands the tasks of a graph to the cores.
struct AicpuParameters {
  int scheduler_threads = 0;
  double counter_mhz = 0;
  int64_t ring_tasks = 0, ring_heap_bytes = 0, ring_dependences = 0;
  double orchestrate_us = 0, submit_us = 0, lookup_us = 0;
  int wire_batch = 0, kept_ready_tasks = 0;
  double wire_us = 0, wire_backoff_us = 0;
  double loop_us = 0, register_read_us = 0, poll_us = 0;
  double complete_phase_us = 0, complete_us = 0, resolve_us = 0, release_us = 0;
  double write_barrier_us = 0, pop_us = 0, payload_us = 0, publish_us = 0;
  double to_core_us = 0, pickup_us = 0, first_task_us = 0, turnaround_us = 0, to_aicpu_us = 0;
  double link_us = 0, complete_task_us = 0, ready_us = 0, argument_us = 0;
  double register_write_us = 0, to_core_load_us = 0;
  double after_batch_us = 0, first_payload_us = 0, first_write_us = 0;
  double fill_arguments_us = 0, gate_us = 0;
};

/// What the device profiler costs, and how fast the host takes its buffers.
struct ProfilerParameters {
  double record_us = 0, core_record_us = 0, switch_us = 0, device_gb_s = 0;
  double first_record_us = 0, first_core_record_us = 0;
  double wait_budget_us = 0, block_budget_us = 0;
  double host_poll_us = 0, host_buffer_us = 0, host_gb_s = 0;
};

/// What the detailed model can be told to leave out.
enum class Effect : uint8_t {
  BankConflicts,
  ComputeLatency,
  UnitFlagOverlap,
  DmaLatency,
  RequestLimit,
  Alignment,
  L1Conflicts,
  L2,
  WriteBack,
  SharedBandwidth,
  SameAddress,
  ScalarIssue,
  QueueLimit,
  SyncLatency,
  Launch,
  InstructionCache,
  StartTogether,
  ScalarCache,
  MissOverlap,
  LibraryCode,
  HbmPattern,
  LoadedLatency,
  ScatteredRows,
  Signals,
  VectorPorts,
  EarlyDispatch,
};
inline constexpr int kEffectCount = 26;
inline constexpr EnumNames<Effect, kEffectCount> kEffectNames{{{"bank_conflicts",
                                                                "compute_latency",
                                                                "unit_flag_overlap",
                                                                "dma_latency",
                                                                "request_limit",
                                                                "alignment",
                                                                "l1_conflicts",
                                                                "l2",
                                                                "write_back",
                                                                "shared_bandwidth",
                                                                "same_address",
                                                                "scalar_issue",
                                                                "queue_limit",
                                                                "sync_latency",
                                                                "launch",
                                                                "instruction_cache",
                                                                "start_together",
                                                                "scalar_cache",
                                                                "miss_overlap",
                                                                "library_code",
                                                                "hbm_pattern",
                                                                "loaded_latency",
                                                                "scattered_rows",
                                                                "signals",
                                                                "vector_ports",
                                                                "early_dispatch"}}};

/// One chip, as its TOML file describes it.
struct Chip {
  std::string name;
  std::string description;
  std::vector<std::string> ancestors;  ///< The names of the chips that it extends, nearest first.
  Arch arch = Arch::A2A3;
  double clock_mhz = 0;
  int cube_cores = 0;
  int vector_cores = 0;

  PerSpace<int64_t> capacity{};
  PerSpace<int64_t> alignment{};
  /// The bytes at the top of UB that some library calls overwrite without naming them.
  int64_t library_scratch_bytes = 0;
  /// UB addresses this far apart fall in the same bank group.
  int64_t ub_bank_period = 0;

  /// How many flag ids of one pipe pair a compiler may use.
  int usable_event_ids = 0;
  /// Instructions that can wait in a pipe's queue before the scalar unit stalls.
  PerPipe<int> queue_depth{};
  /// The same for MTE2 and MTE3 of a vector core, or 0 if they are as deep as a cube core's.
  int vector_transfer_queue_depth = 0;
  /// Whether hardware orders dependent vector instructions, so that they need no barrier.
  bool vector_in_order = false;
  /// Multiplies with at least this many 16 x 16 output boxes need no barrier between them.
  int matmul_in_order_boxes = 0;

  double flag_latency = 0;
  double signal_latency = 0;
  ScalarParameters scalar;
  FetchParameters fetch;
  VectorParameters vector;
  CubeParameters cube;
  DmaParameters dma;
  MemoryParameters memory;
  LaunchParameters launch;
  IntervalParameters interval;
  AicpuParameters aicpu;
  ProfilerParameters profiler;
  AnalyticParameters analytic;
  EnumArray<Effect, bool, kEffectCount> effects{};

  /// The numbers in the file's `[plugin]` table, which only plug-ins read.
  std::map<std::string, double> plugin;
  std::map<std::string, Provenance> provenance;  ///< By parameter key.

  /// `value`, or 0 if the effect is switched off.
  double when(Effect effect, double value) const { return effects[effect] ? value : 0; }
  int depth_of_queue(CoreKind core, Pipe pipe) const {
    const bool differs = core == CoreKind::Vector && (pipe == Pipe::MTE2 || pipe == Pipe::MTE3) &&
                         vector_transfer_queue_depth > 0;
    return differs ? vector_transfer_queue_depth : queue_depth[pipe];
  }
};

}  // namespace ptolab
