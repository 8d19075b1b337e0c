// The timing decisions that a model makes. The simulator owns order and sharing; a model says only what
// one instruction needs. Every time is in core cycles, finite and not negative.
#pragma once

#include <functional>
#include <memory>

#include "models/work.h"

namespace ptolab {

struct Cost {
  double busy = 0;         ///< Until the pipe can start its next instruction.
  double latency = 0;      ///< Further cycles until the result is complete.
  double peak = 0;         ///< The arithmetic alone, at the unit's peak rate: the roofline's share.
  double conflicts = 0;    ///< The part of `busy` lost to bank conflicts.
  double issues = 1;       ///< Machine instructions that the scalar unit issues for it.
  double dependences = 0;  ///< The part of `busy` in which an A5 vector function waits for its own results.
};

/// Work on one of the pipes V and M. It is asked in each core's program order.
class ComputeModel {
 public:
  virtual ~ComputeModel() = default;
  virtual Cost cost(const Work& work) = 0;
};

/// Work on S.
class ScalarModel {
 public:
  virtual ~ScalarModel() = default;
  virtual double cycles(const Work& work, int core) = 0;
};

/// The library function that a core runs to put an instruction in a queue.
enum class LibraryCall : uint8_t { None, Vector, Transfer, Cube, Signal };

/// The code that the scalar unit runs from one instruction up to and including the next.
struct IssuedCode {
  uint32_t program = 0;  ///< Equal for equal code.
  uint32_t offset = 0;   ///< In bytes, from the start of the program.
  uint32_t bytes = 0;
  uint32_t scalar_operations = 0;
  uint32_t float_operations = 0;  ///< Those of them that are floating-point arithmetic.
  LibraryCall call = LibraryCall::None;
  CoreKind core_kind = CoreKind::Vector;
  int together = 1;  ///< The cores that start this program at one time.
};

struct IssueCost {
  double busy = 0;     ///< Running the code.
  double library = 0;  ///< The part of `busy` inside the library.
  double fetch = 0;    ///< Before that, waiting for the code to arrive,
  double turn = 0;     ///< and for the other cores that fetch it.
};

/// The scalar unit's own instructions. It is asked in each core's program order.
class IssueModel {
 public:
  virtual ~IssueModel() = default;
  virtual IssueCost issue(const IssuedCode& code, int core, double now) = 0;
  /// Another launch begins, with empty instruction caches.
  virtual void next_launch() {}
};

/// What other transfers have asked for and not yet been given.
struct BytesInFlight {
  double from_hbm = 0;
  double at_l2 = 0;
  double own_bypassing = 0;  ///< The part of `from_hbm` that the same core loads past L2.
};

/// A copy to or from GM, as it leaves the core.
struct Transfer {
  GlobalRef global;
  GlobalUse use = GlobalUse::Read;
  CoreKind core_kind = CoreKind::Vector;
  bool l2_bypass = false;
  double port_cycles = 0;  ///< What the core's own port needs, however fast memory is.
  double latency = 0;      ///< With an L2 hit.
  double bus_bytes = 0;    ///< The payload, with what alignment adds.
  double requests = 0;
  double rows = 0;          ///< Separate runs of addresses.
  BytesInFlight in_flight;  ///< Filled in by the simulator as the transfer starts.
};

/// Copies on MTE1, MTE2, MTE3 and FIX.
class DmaModel {
 public:
  virtual ~DmaModel() = default;
  virtual Cost move_on_chip(const Work& work) = 0;
  virtual Transfer plan_transfer(const Work& work) = 0;
};

/// What a transfer needs from the memory system. It holds its pipe until its port, `cycles`, and its fair
/// share of L2 and of HBM all allow it to end.
struct Service {
  double cycles = 0;           ///< However fast the port is, and with the bandwidth to itself.
  double latency = 0;          ///< From its end until it is complete.
  double l2_cycles = 0;        ///< Of the whole chip's L2 bandwidth.
  double hbm_cycles = 0;       ///< Of the whole chip's HBM bandwidth.
  double hit_bytes = 0;        ///< Payload found in L2.
  double hbm_bytes = 0;        ///< Payload read from HBM or written to it, evictions included.
  double bytes_in_flight = 0;  ///< How much of it is under way at a time.
  double l2_write_cycles = 0;  ///< Of the part of L2's bandwidth that stores can take.

  // Why it takes as long, for reports.
  double queued_latency = 0;     ///< The part of `latency` behind other transfers,
  double scattered_latency = 0;  ///< and that for the slowest of its rows.
  double write_back_cycles = 0;  ///< The part of `hbm_cycles` for written lines,
  double pattern_cycles = 0;     ///< and that lost to short or misaligned rows.
};

/// What L2 holds that HBM does not have yet.
struct WrittenLines {
  double bytes = 0;
  double write_back_cycles = 0;  ///< With HBM to themselves.
};

/// L2 and HBM. It is asked as each transfer starts, in order of time.
class MemoryModel {
 public:
  virtual ~MemoryModel() = default;
  virtual Service serve(const Transfer& transfer, int core, double now) = 0;
  /// Time starts again from 0 for another launch, which finds L2 as it is.
  virtual void next_launch() {}
  /// Before the first launch: L2 is full of what earlier ones have written.
  virtual void fill_with_other_data() {}
  /// Of the launches that it has served; other data does not count.
  virtual WrittenLines written_lines() const { return {}; }
};

/// Sums over one launch, for models that give a time without regard to order.
struct Totals {
  PerPipe<double> busiest{};  ///< For each pipe, the most cycles that any one core's work costs.
  double roofline_cycles = 0;
};

struct Models {
  std::unique_ptr<ScalarModel> scalar;
  std::unique_ptr<ComputeModel> vector;
  std::unique_ptr<ComputeModel> cube;
  std::unique_ptr<DmaModel> dma;
  std::unique_ptr<MemoryModel> memory;
  /// If set, this gives the task's cycles, launch included, in place of the simulated schedule.
  std::function<double(const Totals&)> formula;
  /// The simulator's own: see TimingOptions::on_transfer.
  std::function<void(const Transfer&)> on_transfer;
  std::unique_ptr<IssueModel> issue;
};

}  // namespace ptolab
