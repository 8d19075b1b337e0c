#include "compiler/tiling/task_assembly.h"

#include <algorithm>
#include <set>

namespace ptolab::graphs {

int TaskAssembly::place_scratch(const GraphParameter& scratch, const std::vector<int>& taken) {
  const Extent& length = scratch.shape.value()[0];
  int place = first_scratch_;
  for (; place < std::ssize(graph_.parameters); ++place) {
    GraphParameter& shared = graph_.parameters[place];
    Extent& has = shared.shape.value()[0];
    if (shared.type != scratch.type || std::count(taken.begin(), taken.end(), place) > 0) continue;
    if (has.never_exceeds(length)) has = length;
    if (length.never_exceeds(has)) return place;
  }
  graph_.parameters.push_back(scratch);
  graph_.parameters.back().name += std::to_string(place - first_scratch_);
  return place;
}

void TaskAssembly::add(std::vector<Task> tasks, const std::vector<GraphParameter>& scratch) {
  std::vector<int> places;
  places.reserve(scratch.size());
  for (const GraphParameter& wanted : scratch) places.push_back(place_scratch(wanted, places));
  for (Task& task : tasks) {
    for (std::vector<int>* list : {&task.parameters, &task.reads, &task.writes})
      for (int& parameter : *list)
        if (parameter >= first_scratch_) parameter = places.at(parameter - first_scratch_);
    graph_.tasks.push_back(std::move(task));
  }
}

TaskGraph TaskAssembly::finish(const Limits& limits) {
  if (std::ssize(graph_.tasks) > limits.tasks)
    fail("the graph has {} tasks, but the limit is {} (--max-tasks)", graph_.tasks.size(), limits.tasks);
  std::vector<int> writer(graph_.parameters.size(), -1);
  std::vector<std::vector<int>> readers(graph_.parameters.size());
  for (int index = 0; index < std::ssize(graph_.tasks); ++index) {
    Task& task = graph_.tasks[index];
    std::set<int> earlier;
    for (const int parameter : task.reads) {
      earlier.insert(writer[parameter]);
      readers[parameter].push_back(index);
    }
    for (const int parameter : task.writes) {
      earlier.insert(std::exchange(writer[parameter], index));
      for (const int reader : std::exchange(readers[parameter], {})) earlier.insert(reader);
    }
    task.after.assign(earlier.lower_bound(0), earlier.lower_bound(index));
  }
  return std::move(graph_);
}

}  // namespace ptolab::graphs
