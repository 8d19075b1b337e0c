// Which simulated rows and which measured rows are of one launch.
#pragma once

#include "hw/results/result_record.h"

namespace ptolab {

/// One side's records of one launch.
struct Launches {
  std::vector<const ResultRecord*> timed;
  std::string failure;  ///< Why one of them has no time.

  bool empty() const { return timed.empty() && failure.empty(); }
};

struct JoinedRow {
  std::string name;  ///< With what tells it from other launches of that name.
  Launches simulated, measured;
  /// If the other side has this name only for other launches: how they differ.
  std::string unlike;
};

/// Rows join if they have one name, and agree in all launch_facts that both sides state, and if neither
/// has_other_inputs. The result has those with `only` in their name, in the simulated file's order and then
/// the measured one's. Throws InputError where that would put unlike launches into one row.
std::vector<JoinedRow> join_results(const ResultSet& simulated, const ResultSet& measured,
                                    const std::string& only);

}  // namespace ptolab
