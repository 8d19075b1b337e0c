#pragma once

#include "sim/execute.h"

namespace ptolab {

/// The most runs that explore() checks.
inline constexpr size_t kMostPaths = 64;

/// A loop or branch that made-up arguments decided.
struct Decision {
  int line = 0;
  bool is_loop = false;
  uint8_t outcomes = 0;  ///< Bit n: n trips (kManyTrips: or more), or the else (0) and then (1) side.
};

struct Exploration {
  /// Each names the arguments that showed it, where it took particular ones.
  std::vector<Finding> findings;
  /// Faults seen only where a made-up value set an address or a shape.
  std::vector<Finding> not_blamed;
  std::vector<Arguments> paths;  ///< The arguments of each run that was checked.
  bool budget_spent = false;
  std::vector<Decision> decisions;
  int tile_ops = 0;
  int tile_ops_executed = 0;
};

/// Checks a kernel for the arguments that are given, and over many values of those that are not: it looks
/// for values that give each loop 0 to 3 trips and take each branch both ways, in as many combinations as
/// the bounds allow. Only real values are tried, so every path that it checks can happen.
Exploration explore(const Executable& executable, const Arguments& arguments, const ExecuteOptions& options);

/// Random contents for the tensors that are not given, and scalars and indices that make as many of the
/// kernel's ops as possible do work within bounds.
Arguments make_up_arguments(const Executable& executable, Arguments arguments, uint64_t seed,
                            const ExecuteOptions& options);

/// How many tile ops the kernel has, and how many of them have touched data.
std::pair<int, int> tile_op_coverage(const Executable& executable, const std::vector<uint8_t>& outcomes);

/// As in "n = 3, lengths in 0..7": the made-up arguments among `influential`.
std::string describe_made_up(const Kernel& kernel, const Arguments& arguments, Taint influential);

}  // namespace ptolab
