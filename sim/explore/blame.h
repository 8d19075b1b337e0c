#pragma once

#include <map>

#include "sim/explore/explore.h"
#include "sim/explore/trials.h"

namespace ptolab {

/// Decides which faults are the kernel's. One that a made-up value had a part in is excused only if other
/// values run the same ops without it.
class Blame {
 public:
  Blame(const Executable& executable, ExecuteOptions options, bool launch_is_made_up);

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
    /// The runs that show it. A race or unwritten bytes count only where their ops stayed in bounds.
    std::vector<size_t> runs;
    size_t first_run = 0;
  };

  Reach reach_of(int line, const RunRecord& record) const;
  bool runs_without(const RunRecord& record, const Fault& fault) const;
  /// The same, and within bounds.
  bool avoids(const RunRecord& record, const Fault& fault) const;
  bool can_be_avoided(const Fault& fault);
  Finding described(Finding finding, const Run& run) const;

  const Executable& executable_;
  ExecuteOptions options_;
  bool launch_is_made_up_;
  std::multimap<int, int> ops_by_line_;
  std::vector<Run> runs_;
  std::vector<Fault> faults_;
  std::map<std::tuple<FaultKind, int, int>, size_t> places_;
  std::vector<Finding> warnings_;
  /// By launch size and whether they look for races. All faults share their budgets.
  std::map<std::pair<int, bool>, Trials> trials_;
};

}  // namespace ptolab
