// Where a launch's cycles and bytes went.
#pragma once

#include "models/hardware.h"

namespace ptolab {

/// Why a pipe made no progress. The first seven are waits for a flag from that pipe, in the order of Pipe.
/// Those from UnitFlag on happen while an instruction is in flight, so they are also part of the busy time.
enum class Stall : uint8_t {
  FlagS,
  FlagV,
  FlagM,
  FlagMte1,
  FlagMte2,
  FlagMte3,
  FlagFix,
  Signal,
  QueueFull,
  Producer,
  Barrier,
  Fetch,
  FetchTurn,
  UnitFlag,
  BankConflict,
  Bandwidth,
  WriteBack,
  HbmPattern,
  LoadedLatency,
  ScatteredRows,
  ScalarMiss,
  LibraryCode,
  VectorDependence,
};
inline constexpr int kStallCount = 23;
inline constexpr EnumNames<Stall, kStallCount> kStallNames{{{"flag from S",
                                                             "flag from V",
                                                             "flag from M",
                                                             "flag from MTE1",
                                                             "flag from MTE2",
                                                             "flag from MTE3",
                                                             "flag from FIX",
                                                             "cross-core signal",
                                                             "full queue",
                                                             "producer",
                                                             "barrier",
                                                             "instruction fetch",
                                                             "cores starting together",
                                                             "unit flag",
                                                             "bank conflict",
                                                             "shared bandwidth",
                                                             "write-back",
                                                             "access pattern",
                                                             "latency under load",
                                                             "scattered rows",
                                                             "scalar miss",
                                                             "library code",
                                                             "vector dependence"}}};

constexpr Stall flag_stall(Pipe from) { return static_cast<Stall>(from); }

struct PipeUsage {
  /// Cycles with an instruction in flight, memory stalls included, as the vendor's profiler counts them.
  double busy = 0;
  double cost = 0;  ///< The sum of what its instructions would hold it for alone.
  double peak = 0;  ///< The sum of their arithmetic at peak rate.
  EnumArray<Stall, double, kStallCount> stalled{};
};

struct CoreUsage {
  int count = 0;
  double cycles = 0;  ///< From the start of a core's first block to the end of its last.
  PerPipe<PipeUsage> pipes{};
};

inline constexpr std::array kCoreKinds{CoreKind::Cube, CoreKind::Vector};
template <class T>
using PerCoreKind = EnumArray<CoreKind, T, 2>;

/// Bytes, over all cores.
struct Traffic {
  double read = 0;
  double written = 0;
  double read_hits = 0;
  double hbm = 0;
  double left_written = 0;  ///< In L2 at the end, and not yet in HBM.

  double l2_hit_rate() const { return read > 0 ? read_hits / read : 0; }
};

}  // namespace ptolab
