#include "models/chip/chip_parameters.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "models/chip/core_ratio.h"
#include "support/error.h"

namespace ptolab {
namespace {

constexpr double kMostCycles = 1e6;
constexpr double kMostMicroseconds = 1e6;
constexpr double kMostBytes = 1 << 30;
constexpr double kLeastRate = 0.01;
constexpr double kMostRate = 1e7;

class Table {
 public:
  std::vector<Parameter> rows;

  void section(std::string_view name) { prefix_ = fmt::format("{}.", name); }
  Parameter& add(std::string_view name, auto& field, double least, double most, std::string_view meaning) {
    return rows.emplace_back(Parameter{prefix_ + std::string(name), &field, least, most, meaning});
  }
  Parameter& cycles(std::string_view name, double& field, std::string_view meaning) {
    return add(name, field, 0, kMostCycles, meaning);
  }
  Parameter& time(std::string_view name, double& field, std::string_view meaning) {
    return add(name, field, 0, kMostMicroseconds, meaning);
  }
  Parameter& rate(std::string_view name, double& field, std::string_view meaning) {
    return add(name, field, kLeastRate, kMostRate, meaning);
  }
  Parameter& power_of_two(std::string_view name, int64_t& field, double most, std::string_view meaning) {
    Parameter& row = add(name, field, 1, most, meaning);
    row.power_of_two = true;
    return row;
  }

 private:
  std::string prefix_;
};

void add_structure(Table& table, Chip& chip) {
  table.add("clock_mhz", chip.clock_mhz, 1, 1e5, "Core clock.");
  table.add("cube_cores", chip.cube_cores, 1, 1024, "Cube cores.");
  table.add("vector_cores", chip.vector_cores, 1, 2048, "Vector cores: a multiple of the cube cores.");

  constexpr EnumNames<Space, 7> kSpaceKeys{{{"ub", "l1", "l0a", "l0b", "l0c", "bias", "scaling"}}};
  table.section("capacity");
  for (Space space : kSpaces)
    if (!holds_scales(space)) table.add(kSpaceKeys[space], chip.capacity[space], 1, kMostBytes, "Bytes.");
  table.add("library_scratch", chip.library_scratch_bytes, 0, kMostBytes,
            "Bytes at the top of UB that some library calls overwrite.");
  table.section("alignment");
  for (Space space : kSpaces)
    if (!holds_scales(space)) table.power_of_two(kSpaceKeys[space], chip.alignment[space], 65536, "Bytes.");

  constexpr PerPipe<std::string_view> kPipeKeys{{"s", "v", "m", "mte1", "mte2", "mte3", "fix"}};
  table.section("queue_depth");
  for (Pipe pipe : kPipes)
    if (pipe != Pipe::S) table.add(kPipeKeys[pipe], chip.queue_depth[pipe], 1, 4096, "Instructions.");
  table
      .add("vector_transfer", chip.vector_transfer_queue_depth, 0, 4096,
           "MTE2 and MTE3 of a vector core; 0 if they are as above.")
      .if_absent = 0;

  table.section("sync");
  table.add("usable_event_ids", chip.usable_event_ids, 1, kEventIds, "Flag ids per pipe pair for compilers.");
  table.add("vector_in_order", chip.vector_in_order, 0, 1, "Hardware orders dependent vector instructions.");
  table.add("matmul_in_order_boxes", chip.matmul_in_order_boxes, 0, 1e6,
            "Multiplies with this many output boxes need no barrier between them.");
  table.cycles("flag_latency", chip.flag_latency, "From a set to the release of its wait.");
  table.cycles("signal_latency", chip.signal_latency, "The same between cores.");

  table.section("launch");
  table.add("fixed_us", chip.launch.fixed_us, 0, 1e6, "Dispatch and completion of a task.");
  table.add("per_core_us", chip.launch.per_core_us, 0, 1e6,
            "More for each group of a cube core and its vector cores after the first.");
  table.add("stagger_us", chip.launch.stagger_us, 0, 1e6,
            "Each of those starts this much after the one before.");
  table.add("block_us", chip.launch.block_us, 0, 1e6, "A core's start-up for each block.");
  table.time("mixed_us", chip.launch.mixed_us, "More for a launch whose blocks have both kinds of core.")
      .if_absent = 0;
  // No time of a single launch depends on these two, so a file without them gets the 910B's.
  table
      .time("stream_us", chip.launch.stream_us,
            "In a stream of launches: in place of fixed_us and the first block_us.")
      .if_absent = 0.55;
  table.time("stream_per_core_us", chip.launch.stream_per_core_us, "There, in place of per_core_us.")
      .if_absent = 0.03;
}

void add_fetch(Table& table, FetchParameters& fetch) {
  table.section("fetch");
  table.power_of_two("cube_cache_bytes", fetch.cube_cache_bytes, 1 << 20, "A cube core's instruction cache.")
      .if_absent = 32768;
  table.power_of_two("vector_cache_bytes", fetch.vector_cache_bytes, 1 << 20, "A vector core's.").if_absent =
      16384;
  table.power_of_two("line_bytes", fetch.line_bytes, 4096, "One line of either.").if_absent = 128;
  table.power_of_two("block_bytes", fetch.block_bytes, 1 << 20, "Code is loaded so much at a time.")
      .if_absent = 2048;
  table
      .add("instruction_bytes", fetch.instruction_bytes, 1, 64,
           "Code for a scalar step, a flag or a barrier.")
      .if_absent = 4;
  table.add("call_bytes", fetch.call_bytes, 0, 4096, "Code for a tile op, with the library's inlined.")
      .if_absent = 0;
  table.add("entry_bytes", fetch.entry_bytes, 0, 65536, "Code before a kernel's first op.").if_absent = 0;
  table.cycles("first_miss_cycles", fetch.first_miss_cycles, "Until a kernel's code begins to arrive.")
      .if_absent = 0;
  table.cycles("miss_cycles", fetch.miss_cycles, "For each line that the cache lacks.").if_absent = 0;
  table
      .cycles("cold_core_cycles", fetch.cold_core_cycles,
              "More for a core's first task from the AICPU, whose addresses are not yet translated.")
      .if_absent = 0;
  table
      .cycles("cube_turn_cycles", fetch.cube_turn_cycles,
              "For which a cube core keeps others from a line that they all need.")
      .if_absent = 0;
  table.cycles("vector_turn_cycles", fetch.vector_turn_cycles, "The same for a vector core.").if_absent = 0;
}

// These change no time, so a file without them gets the 910B's.
void add_interval(Table& table, IntervalParameters& interval) {
  table.section("interval");
  table.add("compute_share", interval.compute_share, 0, 10, "The error of time spent on chip.").if_absent =
      0.09;
  table.add("memory_share", interval.memory_share, 0, 10, "Of time spent on transfers to and from GM.")
      .if_absent = 0.14;
  table
      .add("write_back_share", interval.write_back_share, 0, 10,
           "Of time for write-backs, made or left undone.")
      .if_absent = 0.5;
  table.add("start_share", interval.start_share, 0, 10, "Of the launch and the first fetch of code.")
      .if_absent = 0.6;
  table
      .add("mixed_share", interval.mixed_share, 0, 10,
           "Upwards only: of the time that cores wait for signals.")
      .if_absent = 0.33;
  table.add("assumed_share", interval.assumed_share, 0, 10, "Of time in ops whose cost is assumed.")
      .if_absent = 0.5;
  table.add("slow_side", interval.slow_side, 0.1, 10, "How much further the interval reaches up than down.")
      .if_absent = 1.4;
}

void add_scalar_and_cube(Table& table, ScalarParameters& scalar, CubeParameters& cube) {
  table.section("scalar");
  table.cycles("issue_cycles", scalar.issue_cycles, "To put one instruction in a queue.");
  table.cycles("operation_cycles", scalar.operation_cycles, "One integer, address or loop step.");
  table.cycles("float_cycles", scalar.float_cycles, "More if the step is floating-point arithmetic.");
  table.cycles("access_cycles", scalar.access_cycles, "A load or store of UB or of the data cache.");
  table.cycles("miss_cycles", scalar.miss_cycles, "More for a load that misses the data cache.");
  table.power_of_two("cache_bytes", scalar.cache_bytes, 1 << 20, "The data cache.");
  table.power_of_two("cache_line_bytes", scalar.cache_line_bytes, 4096, "One line of it.");
  table.add("cube_cache_bytes", scalar.cube_cache_bytes, 0, 1 << 20, "A cube core's; 0 if it is the same.")
      .if_absent = 0;
  table.add("outstanding_misses", scalar.outstanding_misses, 1, 1024, "Independent misses under way at once.")
      .if_absent = 1;
  table
      .cycles("data_miss_cycles", scalar.data_miss_cycles,
              "More if it misses on a tensor, which may be in HBM, than on an argument.")
      .if_absent = 0;
  table.cycles("store_miss_cycles", scalar.store_miss_cycles, "For a store that has to fetch its line.")
      .if_absent = 0;
  table.cycles("vector_call_cycles", scalar.vector_call_cycles, "The library's code for a tile op on V.")
      .if_absent = 0;
  table.cycles("transfer_call_cycles", scalar.transfer_call_cycles, "For a load or a store.").if_absent = 0;
  table.cycles("cube_call_cycles", scalar.cube_call_cycles, "For a multiply or a move on a cube core.")
      .if_absent = 0;
  table.cycles("signal_call_cycles", scalar.signal_call_cycles, "For sending or taking a cross-core signal.")
      .if_absent = 0;

  table.section("cube");
  table.power_of_two("box_side", cube.box_side, 1024, "Rows and columns of the product of one step.");
  table.power_of_two("box_depth_bytes", cube.box_depth_bytes, 4096, "Bytes along K of one step.");
  table.rate("f32_cycles", cube.f32_cycles, "Cycles of a step on f32; other types take one.");
  table.cycles("overhead_cycles", cube.overhead_cycles, "Between back-to-back multiplies.");
  table.cycles("accumulate_cycles", cube.accumulate_cycles, "More if the multiply adds to L0C or a bias.");
  table.cycles("latency", cube.latency, "From the last step until the result is complete.");
}

void add_vector(Table& table, Chip& chip) {
  VectorParameters& vector = chip.vector;
  table.section("vector");
  table.power_of_two("block_bytes", vector.block_bytes, 1024, "One row of a UB bank.");
  table.power_of_two("repeat_blocks", vector.repeat_blocks, 64, "Blocks that one repeat covers.");
  table.add("max_repeats", vector.max_repeats, 1, 1e9, "The most repeats, and the longest repeat stride.");
  table.cycles("min_cycles", vector.min_cycles, "Between back-to-back instructions, at least.");
  table.cycles("scalar_round_trip", vector.scalar_round_trip, "Handing a value to S and back.");
  table.power_of_two("bank_period", chip.ub_bank_period, 65536, "Addresses this far apart share a group.");
  table.power_of_two("bank_bytes", vector.bank_bytes, kMostBytes, "Addresses this far apart change bank.");
  table.add("banks_per_group", vector.banks_per_group, 1, 64, "Banks in a group.");
  table.add("reads_per_group", vector.reads_per_group, 1, 64, "Reads that a group serves in a cycle.");
  table.add("accesses_per_group", vector.accesses_per_group, 1, 64, "Reads and writes together.");
  table.cycles("read_write_cycles", vector.read_write_cycles, "Lost when a read meets a write in one bank.");
  table
      .add("compute_ports", vector.compute_ports, 0, 64,
           "Of a vector function; 0 leaves its ports unmodelled.")
      .if_absent = 0;
  table.add("load_ports", vector.load_ports, 1, 64, "Registers that it can load in a cycle.").if_absent = 2;
  table.add("store_ports", vector.store_ports, 1, 64, "And store.").if_absent = 1;
  table.add("in_flight_per_port", vector.in_flight_per_port, 1, 1024, "Results under way in a compute port.")
      .if_absent = 1024;
  table
      .add("waiting_instructions", vector.waiting_instructions, 1, 65536, "Those that can wait for operands.")
      .if_absent = 65536;
  for (size_t i = 0; i < kVectorOpNames.size(); ++i) {
    const auto op = static_cast<VectorOp>(i);
    table.section(fmt::format("vector.{}", kVectorOpNames[op]));
    table.rate("cycles_32bit", vector.ops[op].cycles_32bit, "Per repeat, without conflicts.");
    table.rate("cycles_16bit", vector.ops[op].cycles_16bit, "The same for narrower elements.");
    table.cycles("latency", vector.ops[op].latency, "Start-up and drain.");
    // A copy is only a load and a store, and no function reduces by blocks or computes while it gathers.
    if (op == VectorOp::Copy || op > VectorOp::Reduce) continue;
    table.cycles("result_cycles", vector.ops[op].result_cycles, "It is under way in its port for so long.")
        .if_absent = 0;
    if (op == VectorOp::Reduce) continue;
    table
        .cycles("dependent_cycles", vector.ops[op].dependent_cycles,
                "Until a dependent instruction can start.")
        .if_absent = 0;
  }
}

void add_dma_and_memory(Table& table, DmaParameters& dma, MemoryParameters& memory) {
  table.section("dma");
  table.cycles("min_cycles", dma.min_cycles, "Between back-to-back GM transfers, at least.");
  table.cycles("move_overhead_cycles", dma.move_overhead_cycles, "Between back-to-back on-chip moves.");
  table.rate("outstanding_requests", dma.outstanding_requests, "GM requests that a pipe keeps in flight.");
  table.power_of_two("request_bytes", dma.request_bytes, 65536, "A request stays inside one such span.");
  table.power_of_two("sector_bytes", dma.sector_bytes, 65536, "An aligned row is rounded up to this.");
  table.power_of_two("misaligned_bytes", dma.misaligned_bytes, 65536,
                     "A row that starts inside a sector moves every such span that it touches.");
  table.add("l1_conflict_share", dma.l1_conflict_share, 0, 0.95,
            "Share of a load's L1 write cycles lost while MTE1 reads L1.");
  table
      .add("l1_read_conflict_share", dma.l1_read_conflict_share, 0, 10,
           "How much longer MTE1 takes while a load writes L1.")
      .if_absent = 0;
  table.cycles("ub_row_cycles", dma.ub_row_cycles, "For each further separate row of a load into UB.")
      .if_absent = 0;
  table
      .cycles("scattered_latency", dma.scattered_latency,
              "More for a load into UB of many separate rows, which ends with its slowest.")
      .if_absent = 0;
  for (size_t i = 0; i < kRouteNames.size(); ++i) {
    const auto route = static_cast<Route>(i);
    table.section(fmt::format("dma.{}", kRouteNames[route]));
    table.rate("bytes_per_cycle", dma.routes[route].bytes_per_cycle, "One core's limit.");
    table.cycles("latency", dma.routes[route].latency, "Until complete; for GM, with an L2 hit.");
  }

  table.section("memory");
  table.add("l2_bytes", memory.l2_bytes, 0, 1e12, "L2 capacity.");
  table.power_of_two("l2_line_bytes", memory.l2_line_bytes, 65536,
                     "A shorter row that misses fetches this much.");
  table.add("l2_usable_share", memory.l2_usable_share, 0.01, 1, "Share that fills before eviction begins.");
  table.rate("l2_bytes_per_cycle_per_core", memory.l2_bytes_per_cycle_per_core,
             "L2 bandwidth of the chip, divided by its cube cores.");
  table.rate("hbm_peak_gb_s", memory.hbm_peak_gb_s, "Nominal HBM bandwidth, for the roofline.");
  table.rate("hbm_gb_s", memory.hbm_gb_s, "HBM bandwidth reached by long reads.");
  table.cycles("hbm_latency", memory.hbm_latency, "More latency for an L2 miss.");
  table.add("hbm_row_bytes", memory.hbm_row_bytes, 0, 65536, "HBM time lost per separate row, in bytes.");
  table.add("write_back_cost", memory.write_back_cost, 0, 100, "HBM time of a written byte, in read bytes.");
  table.cycles("same_address_cycles", memory.same_address_cycles,
               "For which a request keeps other cores from its address in L2.");
  table.cycles("bypass_same_address_cube", memory.bypass_same_address_cube,
               "The same for a cube core's request that bypasses L2.");
  table.cycles("bypass_same_address_vector", memory.bypass_same_address_vector, "And for a vector core's.");
  table
      .add("l2_write_bytes_per_cycle_per_core", memory.l2_write_bytes_per_cycle_per_core, 0, kMostRate,
           "How much of it stores can take; 0 for all.")
      .if_absent = 0;
  table
      .cycles("hbm_scattered_latency", memory.hbm_scattered_latency,
              "More for any load of many separate rows that miss.")
      .if_absent = 0;
  table
      .add("turnaround_cost", memory.turnaround_cost, 0, 100,
           "More than write_back_cost if all the other traffic reads.")
      .if_absent = 0;
  // Only --l2 dirty depends on it, so a file without it gets the 910B's.
  table
      .add("dirty_share", memory.dirty_share, 0, 1,
           "Of the lines that earlier launches left in L2, those not yet written back.")
      .if_absent = 0.33;
  table
      .add("hbm_queue_share", memory.hbm_queue_share, 0, 10,
           "Of the bytes in flight from HBM, those that a miss waits behind.")
      .if_absent = 0;
  table.add("hit_queue_share", memory.hit_queue_share, 0, 10, "Those that a hit or a store waits behind.")
      .if_absent = 0;
  table
      .add("store_queue_share", memory.store_queue_share, 0, 10,
           "More for a store whose core has a load under way that bypasses L2.")
      .if_absent = 0;
  table
      .add("scattered_queue_share", memory.scattered_queue_share, 0, 10,
           "More for the slowest of a load's many rows.")
      .if_absent = 0;
  table
      .add("l2_queue_share", memory.l2_queue_share, 0, 10,
           "Of the bytes in flight at L2, those that a request waits behind.")
      .if_absent = 0;
}

void add_analytic(Table& table, AnalyticParameters& analytic) {
  table.section("analytic");
  table.cycles("fixed_cycles", analytic.fixed_cycles, "Per task.");
  table.cycles("small_load_startup", analytic.small_load_startup, "Once, for MTE2.");
  table.cycles("small_load_startup_per_core", analytic.small_load_startup_per_core, "More per core.");
  table.add("large_load_bytes", analytic.large_load_bytes, 0, kMostBytes, "A load this long is large.");
  table.cycles("large_load_startup", analytic.large_load_startup, "Once, for MTE2 with a large load.");
  table.cycles("large_load_startup_per_core", analytic.large_load_startup_per_core, "More per core.");
  table.cycles("store_startup", analytic.store_startup, "Once, for a pipe that stores.");
  table.cycles("vector_startup", analytic.vector_startup, "Once, for V.");
  table.cycles("vector_cycles", analytic.vector_cycles, "Per vector op.");
  table.cycles("binary_cycles_per_repeat", analytic.binary_cycles_per_repeat, "With two sources.");
  table.cycles("unary_cycles_per_repeat", analytic.unary_cycles_per_repeat, "With one.");
  for (auto [name, copy] :
       {std::pair{"analytic.load", &analytic.load}, {"analytic.store", &analytic.store}}) {
    table.section(name);
    table.cycles("cycles", copy->cycles, "Per transfer.");
    table.rate("bytes_per_cycle", copy->bytes_per_cycle, "Per core.");
    table.rate("shared_bytes_per_cycle", copy->shared_bytes_per_cycle, "More, divided among the cores.");
  }
}

void add_aicpu(Table& table, AicpuParameters& aicpu) {
  table.section("aicpu");
  table.add("scheduler_threads", aicpu.scheduler_threads, 1, 64, "Beside the orchestrator's thread.");
  table.add("counter_mhz", aicpu.counter_mhz, 1, 1e5, "The system counter, which stamps records.");
  table.power_of_two("ring_tasks", aicpu.ring_tasks, kMostBytes, "Slots of a task ring; one stays free.")
      .least = 2;
  table.add("ring_heap_bytes", aicpu.ring_heap_bytes, 1, 0x1p50, "A ring's heap for outputs.");
  table.add("ring_dependences", aicpu.ring_dependences, 1, kMostBytes, "A ring's pool of links.");
  table.time("orchestrate_us", aicpu.orchestrate_us, "The graph-building function, between two submits.");
  table.time("submit_us", aicpu.submit_us, "Taking a slot, copying arguments and linking.");
  table.time("lookup_us", aicpu.lookup_us, "More for the tensor map, outside manual scopes.");
  table.add("wire_batch", aicpu.wire_batch, 1, 1e6, "Tasks linked at once, where a scheduler does that.");
  table.add("kept_ready_tasks", aicpu.kept_ready_tasks, 0, 1e6, "Of a shape, in a 2026-06 scheduler.")
      .if_absent = 0;
  table.time("wire_us", aicpu.wire_us, "For each of those.");
  table.time("wire_backoff_us", aicpu.wire_backoff_us, "How long it waits for a batch to fill.");
  table.add("loop_us", aicpu.loop_us, 0.001, kMostMicroseconds, "A scheduler's pass with nothing to do.");
  table.time("register_read_us", aicpu.register_read_us, "Reading one register of a core.");
  table.time("poll_us", aicpu.poll_us, "More for each busy core that is polled.");
  table.time("complete_phase_us", aicpu.complete_phase_us, "Once for a pass that finds finished work.");
  table.time("complete_us", aicpu.complete_us, "For each kernel that it finds finished.");
  table.time("resolve_us", aicpu.resolve_us, "For each consumer of a finished task.");
  table.time("release_us", aicpu.release_us, "Releasing a finished task's producers.");
  table.time("write_barrier_us", aicpu.write_barrier_us,
             "Between a batch's payloads and its register writes.");
  table.time("pop_us", aicpu.pop_us, "For each task taken from a ready queue.");
  table.time("payload_us", aicpu.payload_us, "Writing the payload of one core.");
  table.time("publish_us", aicpu.publish_us, "From the dispatch's time stamp to its register write.");
  table.time("to_core_us", aicpu.to_core_us, "From a register write until the core sees it.");
  table.time("pickup_us", aicpu.pickup_us, "From there to the kernel's start.");
  table.time("first_task_us", aicpu.first_task_us, "More for a core's first task.");
  table.time("turnaround_us", aicpu.turnaround_us, "From a kernel's end until the core looks for the next.");
  table.time("to_aicpu_us", aicpu.to_aicpu_us, "From a core's register write until a read can show it.");
  table.time("link_us", aicpu.link_us, "Linking a task to one producer.").if_absent = 0;
  table.time("complete_task_us", aicpu.complete_task_us, "More for a task's last kernel.").if_absent = 0;
  table.time("ready_us", aicpu.ready_us, "More for a consumer that becomes ready.").if_absent = 0;
  table.time("argument_us", aicpu.argument_us, "More for each tensor in a payload.").if_absent = 0;
  table.time("first_payload_us", aicpu.first_payload_us, "More for a core's first payload.").if_absent = 0;
  table.time("register_write_us", aicpu.register_write_us, "Each register write of a batch.").if_absent = 0;
  table.time("first_write_us", aicpu.first_write_us, "More for the first write to a core.").if_absent = 0;
  table.time("after_batch_us", aicpu.after_batch_us, "Looking at the other queues after a batch.").if_absent =
      0;
  table.time("to_core_load_us", aicpu.to_core_load_us, "More than to_core_us when all cores run.").if_absent =
      0;
  table.time("fill_arguments_us", aicpu.fill_arguments_us, "A staged task fetches its arguments.").if_absent =
      0;
  table.time("gate_us", aicpu.gate_us, "From seeing a doorbell to the kernel's start.").if_absent = 0;
}

void add_profiler(Table& table, ProfilerParameters& profiler) {
  table.section("profiler");
  table.time("record_us", profiler.record_us, "An AICPU thread's cost of a record, without its bytes.");
  table.time("core_record_us", profiler.core_record_us, "A core's cost of writing back its task record.");
  table.time("first_record_us", profiler.first_record_us, "More for a thread's first of a core.").if_absent =
      0;
  table.time("first_core_record_us", profiler.first_core_record_us, "More for a core's first.").if_absent = 0;
  table.time("switch_us", profiler.switch_us, "Handing over a buffer and taking another, without waits.");
  table.rate("device_gb_s", profiler.device_gb_s, "At which an AICPU thread writes records and payload.");
  table.time("wait_budget_us", profiler.wait_budget_us, "After which a wait gives up and records drop.");
  table.add("block_budget_us", profiler.block_budget_us, 0, 1e9, "The same under the blocking policy.");
  table.time("host_poll_us", profiler.host_poll_us, "Until the host notices a full buffer.");
  table.time("host_buffer_us", profiler.host_buffer_us, "The host's cost of a buffer, without its bytes.");
  table.rate("host_gb_s", profiler.host_gb_s, "At which the host copies records out.");
}

std::string_view table_of(std::string_view key) {
  const size_t dot = key.rfind('.');
  return dot == std::string_view::npos ? std::string_view() : key.substr(0, dot);
}

}  // namespace

double Parameter::get() const {
  return std::visit([](auto* value) { return static_cast<double>(*value); }, field);
}

std::string Parameter::possible_values() const {
  if (is_switch()) return "true or false";
  const char* kind = power_of_two ? "a power of two" : is_real() ? "a number" : "a whole number";
  return fmt::format("{} from {} to {}", kind, least, most);
}

void Parameter::set(double value) const {
  const bool possible = value >= least && value <= most && (is_real() || value == std::floor(value)) &&
                        (!power_of_two || std::has_single_bit(static_cast<uint64_t>(value)));
  if (!possible) fail("{} must be {}, not {}", key, possible_values(), value);
  std::visit([&]<class T>(T* target) { *target = static_cast<T>(value); }, field);
}

std::vector<Parameter> parameters_of(Chip& chip) {
  Table table;
  add_structure(table, chip);
  add_scalar_and_cube(table, chip.scalar, chip.cube);
  add_fetch(table, chip.fetch);
  add_vector(table, chip);
  add_dma_and_memory(table, chip.dma, chip.memory);
  add_interval(table, chip.interval);
  add_analytic(table, chip.analytic);
  add_aicpu(table, chip.aicpu);
  add_profiler(table, chip.profiler);
  table.section("effects");
  for (size_t i = 0; i < kEffectNames.size(); ++i) {
    const auto effect = static_cast<Effect>(i);
    table.add(kEffectNames[effect], chip.effects[effect], 0, 1, "").if_absent = 1;
  }
  return std::move(table.rows);
}

const Parameter& find_parameter(const std::vector<Parameter>& parameters, std::string_view key) {
  for (const Parameter& parameter : parameters)
    if (parameter.key == key) return parameter;

  std::vector<std::string_view> siblings;
  std::vector<std::string_view> tables;
  for (const Parameter& parameter : parameters) {
    const std::string_view table = table_of(parameter.key);
    if (table == table_of(key) || table == key) siblings.push_back(parameter.key);
    if (!table.empty() && (tables.empty() || tables.back() != table)) tables.push_back(table);
  }
  std::string choices;
  if (!siblings.empty()) choices = fmt::format("; valid keys: {}", fmt::join(siblings, ", "));
  if (siblings.empty() || table_of(key).empty())
    choices += fmt::format("; valid tables: {}, plugin", fmt::join(tables, ", "));
  fail("unknown chip parameter '{}'{}", key, choices);
}

void check_consistent(const Chip& chip) {
  if (const int ratio = std::min(vector_cores_per_cube(chip), kMostVectorCoresPerCube);
      chip.vector_cores != ratio * chip.cube_cores)
    fail(
        "each cube core has the same number of vector cores, from 1 to {}, so vector_cores must be such a "
        "multiple of cube_cores ({}), as {} is, not {}",
        kMostVectorCoresPerCube, chip.cube_cores, ratio * chip.cube_cores, chip.vector_cores);
  if (chip.memory.l2_bytes > 0 && chip.memory.l2_bytes < chip.memory.l2_line_bytes)
    fail("memory.l2_bytes must be 0 or at least memory.l2_line_bytes ({}), not {}; it counts bytes",
         chip.memory.l2_line_bytes, chip.memory.l2_bytes);
  for (const Space space : kSpaces)
    if (!holds_scales(space) && chip.capacity[space] < chip.alignment[space])
      fail("the capacity of {} must be at least its alignment ({}), not {}; it counts bytes",
           kSpaceNames[space], chip.alignment[space], chip.capacity[space]);
  if (chip.library_scratch_bytes >= chip.capacity[Space::UB])
    fail("capacity.library_scratch must be below capacity.ub ({}), not {}", chip.capacity[Space::UB],
         chip.library_scratch_bytes);
  const int64_t block = chip.vector.block_bytes;
  if (chip.ub_bank_period < block || chip.ub_bank_period > 32 * block)
    fail("vector.bank_period must be 1 to 32 times vector.block_bytes ({}), not {}", block,
         chip.ub_bank_period);
  if (chip.scalar.cache_line_bytes > chip.scalar.cache_bytes)
    fail("scalar.cache_line_bytes must be at most scalar.cache_bytes ({}), not {}", chip.scalar.cache_bytes,
         chip.scalar.cache_line_bytes);
}

}  // namespace ptolab
