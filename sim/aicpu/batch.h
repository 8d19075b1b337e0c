// The blocks that a scheduler takes from a queue, and the cores that it gives them, before it sends them all.
#pragma once

#include "sim/aicpu/runtime.h"

namespace ptolab {

class Batch {
 public:
  Batch(AicpuRuntime& runtime, int thread) : runtime_(runtime), thread_(thread) {}

  /// Takes the first task whose blocks start together, if the whole chip has room for it. `early` says that
  /// it comes from the candidates for early dispatch.
  bool claim_together(bool early, double now) {
    std::deque<int>& queue = queues(early).together;
    if (queue.empty()) return false;
    const int task = queue.front();
    const RuntimeTask& group = runtime_.graph.tasks[task];
    find_places(group.shape(), false, kAnyThread);
    if (early && std::ssize(places_) < group.blocks && runtime_.policy.may_wait_on_core(task))
      find_places(group.shape(), true, kAnyThread);
    if (std::ssize(places_) < group.blocks) return false;
    queue.pop_front();
    ++pops;
    for (int block = 0; block < group.blocks; ++block) claim_block(task, places_[block], early);
    runtime_.notify_schedulers(now);
    return true;
  }

  /// Takes as many blocks of that shape as this thread's cores have room for.
  bool claim(TaskShape shape, bool behind_another, bool early, double now) {
    ReadyTasks& queue = queues(early).of_shape[shape];
    if (queue.empty() || !may_claim(shape, behind_another, early)) return false;
    if (behind_another) {
      find_places(shape, false, kAnyThread);
      if (!places_.empty()) return false;
    }
    find_places(shape, behind_another, thread_);
    for (auto place = places_.begin(); place != places_.end() && !queues(early).of_shape[shape].empty();) {
      const int task = queue.front();
      if (behind_another && !runtime_.policy.may_wait_on_core(task)) break;
      queue.pop();
      ++pops;
      const int blocks = runtime_.graph.tasks[task].blocks;
      const int& next_block = runtime_.states[task].next_block;
      while (next_block < blocks && place != places_.end()) claim_block(task, *place++, early);
      if (next_block < blocks) early ? queue.push(task, 0) : runtime_.enqueue(task, now);
    }
    if (dispatches.empty()) return false;
    // The others may have held back for the sake of these cores or of these tasks.
    if (runtime_.ready.any_for_cores() || (runtime_.early.enabled() && queues(true).any_for_cores()))
      runtime_.notify_schedulers(now);
    return true;
  }

  void clear() {
    dispatches.clear();
    pops = 0;
  }

  std::vector<int> dispatches;
  int pops = 0;  ///< The tasks that they are of.

 private:
  static constexpr int kAnyThread = -1;

  TaskQueues& queues(bool early) { return early ? runtime_.early.candidates() : runtime_.ready; }

  bool may_claim(TaskShape shape, bool behind_another, bool early) {
    // A core's counters are read after each kernel, so the next one must not have begun.
    if (behind_another && runtime_.run.profiler.collectors[CollectorKind::Pmu]) return false;
    // While a ready task waits to start all its blocks together, no scheduler sends anything else. Single
    // cores are left alone while a mixed task waits, or its cluster might never come free.
    return runtime_.ready.together.empty() &&
           (shape == TaskShape::Mixed || queues(early).of_shape[TaskShape::Mixed].empty());
  }

  /// The cores, or for mixed tasks the clusters, that have room for a block.
  void find_places(TaskShape shape, bool behind_another, int thread) {
    places_.clear();
    const int first = shape == TaskShape::Vector ? runtime_.run.cube_cores : 0;
    const auto has_room = [&](int core) { return runtime_.slots[core].has_room(behind_another); };
    for (int place = first, end = first + places_for(runtime_.chip, shape); place < end; ++place) {
      if ((thread != kAnyThread && runtime_.run.thread_of_core[place] != thread) || !has_room(place))
        continue;
      if (shape != TaskShape::Mixed || std::ranges::all_of(runtime_.cores_of_cluster(place), has_room))
        places_.push_back(place);
    }
  }

  void claim_block(int task, int place, bool early) {
    std::vector<CoreDispatch>& all = runtime_.run.dispatches;
    const RuntimeTask& claimed = runtime_.graph.tasks[task];
    const int block = runtime_.states[task].next_block++;
    for (int slot = 0; slot < claimed.slots(); ++slot) {
      if (claimed.kernel_in(slot) < 0) continue;
      const int core = claimed.shape() == TaskShape::Mixed ? runtime_.cores_of_cluster(place)[slot] : place;
      CoreSlots& slots = runtime_.slots[core];
      const uint32_t number = slots.latest < 0 ? 1 : all[slots.latest].number + 1;
      all.push_back({task, block, core, slot, number, slots.latest, early});
      slots.latest = (slots.running < 0 ? slots.running : slots.pending) = static_cast<int>(all.size()) - 1;
      dispatches.push_back(slots.latest);
    }
  }

  AicpuRuntime& runtime_;
  int thread_;
  std::vector<int> places_;
};

}  // namespace ptolab
