#pragma once

#include <map>

#include "sim/explore/explore.h"
#include "sim/explore/trials.h"

namespace ptolab {

/// Decides which faults are the kernel's. One that a made-up value had a part in is excused only if other
/// values run the same ops without it.
class Blame {
 public:
  enum class Launch : uint8_t { Given, MadeUp, MadeUpAndMeantForSeveral };

  Blame(const Executable& executable, ExecuteOptions options, Launch launch);

  /// Takes a run that the checker has seen.
  void add(Trial run, int blocks);
  /// Looks for values that avoid each fault, and fills in the result's findings and warnings.
  void conclude(Exploration& result);

 private:
  struct Run {
    Trial trial;
    int blocks = 1;
  };
  struct Fault {
    Finding finding;
    /// The runs that show it, but for those in which it has another cause.
    std::vector<size_t> runs;
    size_t first_run = 0;
  };

  bool has_other_cause(const Finding& finding, const Run& run) const;
  bool selects_alike(const RunRecord& record, const RunRecord& faulty) const;
  Reach reach_of(Location where, const RunRecord& record) const;
  bool runs_without(const RunRecord& record, const Fault& fault) const;
  /// The same, and within bounds.
  bool avoids(const RunRecord& record, const Fault& fault) const;
  Trials& trials_for(int blocks, bool checks);
  /// For a race that only stray ops have shown: adds a run in which they stay in bounds and still race, if
  /// there is one.
  void seek_within_bounds(const Finding& race, size_t run);
  bool can_be_avoided(const Fault& fault);
  Finding described(Finding finding, const Run& run) const;

  const Executable& executable_;
  ExecuteOptions options_;
  Launch launch_;
  std::multimap<Location, int> ops_by_place_;
  std::vector<Run> runs_;
  std::vector<Fault> faults_;
  std::map<std::tuple<FaultKind, Location, Location>, size_t> places_;
  std::vector<Finding> warnings_;
  /// By launch size and whether they look for races. All faults share their budgets.
  std::map<std::pair<int, bool>, Trials> trials_;
};

}  // namespace ptolab
