// All that a card needs to run, check and time some versions of one job. It holds no IR, so it can be stored.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "hw/ascend/cann.h"
#include "hw/device/measuring.h"

namespace ptolab {

using SharedBytes = std::shared_ptr<const std::string>;

struct PlanBuffer {
  std::string name;
  Element element = Element::U8;
  int64_t bytes = 0;
  SharedBytes initial;  ///< Zeros follow it. Null for nothing but zeros.
};

/// A kernel's argument: a buffer's address, or else a scalar's bits.
struct PlanWord {
  std::optional<int> buffer;
  uint64_t bits = 0;
};

struct PlanLaunch {
  std::string symbol;  ///< The kernel function's name, which a profiler shows.
  KernelCode code;
  int blocks = 1;
  bool needs_sync_address = false;
  std::vector<PlanWord> words;
};

/// What a buffer starts with after a variant has run, by the simulator.
struct PlanOutput {
  SharedBytes bytes;
  SharedBytes stale;  ///< The elements that can be anything, as in StaleOutputs. Null for none.
};

struct PlanVariant {
  std::vector<PlanLaunch> launches;    ///< In order, on one stream.
  std::map<int, PlanOutput> expected;  ///< By buffer.
  /// Its loops or addresses may depend on what it overwrites, so each launch needs fresh arguments.
  bool needs_restoring = false;
};

struct LaunchPlan {
  std::string chip;
  Arch arch = Arch::A2A3;
  int cube_cores = 0, vector_cores = 0;
  int64_t l2_bytes = 0;
  RunConditions conditions;
  MeasureOptions options;
  std::optional<double> clock_mhz;  ///< A manifest need not state it.
  std::vector<PlanBuffer> buffers;  ///< All variants share them, workspace too.
  std::vector<PlanVariant> variants;
};

}  // namespace ptolab
