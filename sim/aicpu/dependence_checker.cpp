#include "sim/aicpu/dependence_checker.h"

#include "sim/check/accesses.h"
#include "sim/interpreter/executable.h"

namespace ptolab {
namespace {

constexpr size_t kMostFindings = 100;

uint64_t pair_key(int earlier, int later) { return static_cast<uint64_t>(earlier) << 32 | later; }

}  // namespace

DependenceChecker::DependenceChecker(const RuntimeGraph& graph, const TaskLinks& links,
                                     std::span<const TaskKernel> kernels)
    : graph_(graph), links_(links), kernels_(kernels), visited_in_(graph.tasks.size()) {
  struct Users {
    int writer = -1;
    std::vector<int> readers;
  };
  std::unordered_map<int, Users> buffers;
  for (int task = 0; task < std::ssize(kernels); ++task) {
    const auto precedes = [&](int earlier) { return earlier < 0 || ordered(earlier, task); };
    for (size_t i = 0; i < kernels[task].places.size(); ++i) {
      const int buffer = kernels[task].places[i].buffer;
      if (buffer < 0 || shadows_.contains(buffer)) continue;
      Users& users = buffers[buffer];
      const bool writes = kernels[task].executable->written[i];
      if (!precedes(users.writer) || (writes && !std::ranges::all_of(users.readers, precedes)))
        shadows_[buffer];
      else if (writes)
        users = {task};
      else
        users.readers.push_back(task);
    }
  }
}

bool DependenceChecker::ordered(int a, int b) {
  const int earlier = std::min(a, b);
  const int later = std::max(a, b);
  if (earlier == later || std::ranges::binary_search(links_.producers(later), earlier)) return true;
  const auto [answer, fresh] = answers_.try_emplace(pair_key(earlier, later), false);
  if (!fresh) return answer->second;
  const size_t search = answers_.size();
  for (std::vector<int> pending{later}; !pending.empty();) {
    const std::span<const int> producers = links_.producers(pending.back());
    pending.pop_back();
    for (auto task = std::ranges::lower_bound(producers, earlier); task != producers.end(); ++task) {
      if (std::exchange(visited_in_[*task], search) == search) continue;
      const auto known = answers_.find(pair_key(earlier, *task));
      if (*task == earlier || (known != answers_.end() && known->second)) return answer->second = true;
      if (known == answers_.end()) pending.push_back(*task);
    }
  }
  return false;
}

void DependenceChecker::check(int task, int parameter, const ExecutedOp& op) {
  const auto shadow = shadows_.find(op.work.global.buffer);
  if (shadow == shadows_.end() || findings.size() >= kMostFindings) return;
  const Touch touch = global_touch(op, {.core = task, .time = 1});
  const auto report = [&](const Touch& other, int64_t address) {
    const int other_task = other.moment.core;
    const std::pair<int, int> pair = std::minmax(task, other_task);
    if (findings.size() >= kMostFindings || !reported_.insert(pair).second) return;
    const std::string message = fmt::format(
        "missing dependence: {} {} byte {} of %{} in GM, and {} {} it with {} on its {}, but neither "
        "waits for the other; add an edge from task {} to task {}",
        graph_.describe(task), kUseVerbs[touch.use], address - kernels_[task].places[parameter].offset,
        kernels_[task].executable->kernel.parameters[parameter].name, graph_.describe(other_task),
        kUseVerbs[other.use], spelt_for(other.site->where, std::string(other.site->name)),
        line_name(other.site->where), graph_.tasks[pair.first].id, graph_.tasks[pair.second].id);
    findings.push_back({task, {FaultKind::Race, spelt_for(op.site->where, message), op.site->where}});
  };
  op.work.global.for_each_region([&](const Region& region) {
    shadow->second.update(region, touch.use == Use::Write, [&](int64_t address, History& history) {
      history.add(touch, [&](const Touch& other) {
        if (!ordered(other.moment.core, task)) report(other, address);
      });
    });
  });
}

}  // namespace ptolab
