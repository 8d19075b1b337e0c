#pragma once

#include "sim/run/execute.h"

namespace ptolab {

/// The most runs that explore() checks for its first launch size.
inline constexpr size_t kMostPaths = 64;

/// A loop or branch that made-up arguments decided.
struct Decision {
  Location where;
  bool is_loop = false;
  uint8_t outcomes = 0;  ///< Bit n: n trips (kManyTrips: or more), or the else (0) and then (1) side.
};

struct Exploration {
  /// Each names the arguments that showed it, where it took particular ones.
  std::vector<Finding> findings;
  /// Faults that made-up values caused, since other values run the same ops without them.
  std::vector<Finding> not_blamed;
  std::vector<Finding> warnings;  ///< What only unlucky timing turns into a fault.
  std::vector<int> block_counts;  ///< The launch sizes that were tried, in rising order.
  std::vector<Arguments> paths;   ///< The arguments of each run that was checked.
  size_t most_paths = 0;
  bool budget_spent = false;
  std::vector<Decision> decisions;
  int tile_ops = 0;
  int tile_ops_executed = 0;
  bool could_work = false;  ///< See has_work().
  bool worked = false;      ///< Whether any run executed such an op.
};

/// Checks a kernel for the arguments that are given, and over many values of those that are not: it looks
/// for values that give each loop 0 to 3 trips and take each branch both ways, in as many combinations as
/// the bounds allow. Only real values are tried, so every path that it checks can happen.
/// With `any_launch`, a kernel that reads its block index is checked on several launch sizes.
Exploration explore(const Executable& executable, const Arguments& arguments, const ExecuteOptions& options,
                    bool any_launch = false);

/// Random contents for the tensors that are not given, and scalars and indices that make as many of the
/// kernel's ops as possible do work within bounds.
Arguments make_up_arguments(const Executable& executable, Arguments arguments, uint64_t seed,
                            const ExecuteOptions& options);

/// How many tile ops the kernel has, and how many of them have touched data.
std::pair<int, int> tile_op_coverage(const Executable& executable, const std::vector<uint8_t>& outcomes);

/// Whether the kernel has a tile op or a store, and whether a run executed one.
bool has_work(const Executable& executable);
bool did_work(const Executable& executable, const RunRecord& record);

/// As in "n = 3, lengths in 0..7": the made-up arguments among `influential`.
std::string describe_made_up(const Kernel& kernel, const Arguments& arguments, Taint influential);

}  // namespace ptolab
