#pragma once

#include <unordered_map>

#include "sim/aicpu/run.h"
#include "sim/check/shadow.h"

namespace ptolab {

/// Finds tasks that touch the same bytes, one of them writing, with no path of edges between them. It goes by
/// the accesses that the kernels really make, and by the edges alone, never by the simulated times.
///
/// Bytes are followed only in buffers that two unordered tasks share at all, so most graphs cost nothing.
class DependenceChecker {
 public:
  DependenceChecker(const RuntimeGraph& graph, const TaskLinks& links, std::span<const TaskKernel> kernels);

  /// `op` names the graph's buffer, which is the kernel's `parameter`. A task's accesses must come after
  /// those of its producers.
  void check(int task, int parameter, const ExecutedOp& op);

  /// Whether check() can find anything.
  bool follows_a_buffer() const { return !shadows_.empty(); }

  std::vector<TaskFinding> findings;

 private:
  /// Whether one of the tasks is the other, or waits for it.
  bool ordered(int a, int b);

  const RuntimeGraph& graph_;
  const TaskLinks& links_;
  std::span<const TaskKernel> kernels_;
  std::unordered_map<int, Shadow> shadows_;     ///< By buffer.
  std::unordered_map<uint64_t, bool> answers_;  ///< Of ordered(), by pair.
  std::vector<size_t> visited_in_;              ///< By task: the last search that reached it.
  std::set<std::pair<int, int>> reported_;
};

}  // namespace ptolab
