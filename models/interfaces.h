// The timing decisions that a model makes. The simulator owns order and sharing; a model says only what
// one instruction needs. Every time is in core cycles, finite and not negative.
#pragma once

#include <functional>
#include <memory>

#include "models/work.h"

namespace ptolab {

struct Cost {
  double busy = 0;       ///< Until the pipe can start its next instruction.
  double latency = 0;    ///< Further cycles until the result is complete.
  double peak = 0;       ///< The arithmetic alone, at the unit's peak rate: the roofline's share.
  double conflicts = 0;  ///< The part of `busy` lost to bank conflicts.
  double issues = 1;     ///< Machine instructions that the scalar unit issues for it.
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
  double rows = 0;  ///< Separate runs of addresses.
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
  double cycles = 0;      ///< However fast the port is, and with the bandwidth to itself.
  double latency = 0;     ///< From its end until it is complete.
  double l2_cycles = 0;   ///< Of the whole chip's L2 bandwidth.
  double hbm_cycles = 0;  ///< Of the whole chip's HBM bandwidth.
  double hit_bytes = 0;   ///< Payload found in L2.
  double hbm_bytes = 0;   ///< Payload read from HBM or written to it, evictions included.
};

/// L2 and HBM. It is asked as each transfer starts, in order of time.
class MemoryModel {
 public:
  virtual ~MemoryModel() = default;
  virtual Service serve(const Transfer& transfer, int core, double now) = 0;
  /// Time starts again from 0 for another launch, which finds L2 as it is.
  virtual void next_launch() {}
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
};

}  // namespace ptolab
