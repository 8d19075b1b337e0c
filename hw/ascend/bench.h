#pragma once

#include "hw/ascend/card.h"
#include "hw/ascend/launch_plan.h"

namespace ptolab {

/// A kernel library in this process. It stays loaded, since the runtime keeps pointers into it.
class LoadedKernel {
 public:
  /// Builds it unless the cache has it. Throws KernelBuildError.
  LoadedKernel(const Cann& cann, Card& card, const PlanLaunch& launch);
  /// Only enqueues: a fault shows in the next wait.
  void enqueue(const std::vector<uint64_t>& words) const;

 private:
  void* library_;
  void* launcher_;
  void* launcher_past_l2_;  ///< Null unless a load bypasses L2.
  Card* card_;
  void* sync_address_;
  uint64_t cache_offset_;
  uint32_t blocks_;
};

/// How many times the plan's buffers are allocated. Launches that follow each other must find none of their
/// data in an L2 that is not warm, so each has a set of its own.
int64_t sets_of_buffers(const LaunchPlan& plan, int64_t l2_bytes);

/// A plan's buffers on a card, where its variants are checked and timed. All must outlive it.
class Bench {
 public:
  /// Throws InputError if the card is not the chip that the plan was made for.
  Bench(const Cann& cann, Card& card, const LaunchPlan& plan);
  Bench(const Bench&) = delete;
  ~Bench();

  const std::vector<void*>& addresses() const { return sets_[0]; }

  /// Runs a variant once on fresh arguments, and compares the outputs. Throws KernelFault or
  /// KernelBuildError.
  void verify(size_t variant);
  /// One time of a variant in microseconds, after a warm-up if it is the first. Throws as verify does.
  double sample(size_t variant);

 private:
  struct Loaded {
    /// Each with its words for every set of buffers.
    std::vector<std::pair<LoadedKernel, std::vector<std::vector<uint64_t>>>> launches;
    int launches_per_sample = 0;  ///< 0 before the warm-up.
    bool needs_restoring = false;
  };

  Loaded& load(size_t variant);
  void reset_buffers();
  static void enqueue(const Loaded& loaded, int times);
  void warm_up(Loaded& loaded);
  void enqueue_flush();

  const Cann& cann_;
  Card& card_;
  const LaunchPlan& plan_;
  int64_t l2_bytes_;
  std::vector<std::vector<void*>> sets_;
  bool has_arguments_ = false;
  void* written_in_flush_ = nullptr;
  void* read_in_flush_ = nullptr;
  std::map<size_t, Loaded> loaded_;
};

}  // namespace ptolab
