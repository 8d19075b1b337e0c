// Tries changes on one kernel, ranks those that are safe and gain, and combines them.
#pragma once

#include <deque>

#include "experiments/advice/proof.h"

namespace ptolab::advice {

struct KernelAdvice {
  double time_us = 0;
  std::vector<Advice> advice;  ///< Largest gain first.
  Variant combined;            ///< The original, if nothing gains.
  int tried = 0;
  int untried = 0;  ///< For want of budget.
  std::vector<std::string> notes;
};

class Advisor {
 public:
  /// Throws InputError if the kernel as it is cannot be timed.
  explicit Advisor(Subject subject) : bench_(std::move(subject)), proof_(bench_) {}

  /// Call it once. In a layer, a bypass is kept even if it gains nothing alone, and upper limits are left
  /// out.
  KernelAdvice advise();
  /// The kernel after one piece of that advice, which is no upper limit.
  Variant following(const Advice& advice);
  /// Whether the kernel may be compiled so.
  bool allows(const Compiled& compiled);
  const Bench& bench() const { return bench_; }

 private:
  bool gains(double time_us, double over_us) const;
  /// The one change of a variant that has passed its runs, with the condition that it may need.
  Change qualified(const Variant& variant) const;
  /// Whether it may be written.
  bool is_proved(const Variant& variant);
  void try_what_if(const Change& change);
  void try_edit(const Change& change, std::deque<Change>& waiting);
  void try_options(const Rivals& rivals);
  void join_small_gains();
  Variant combine(bool with_compile_options, std::vector<Advice*>& taken);

  Bench bench_;
  Proof proof_;
  KernelAdvice result_;
  std::vector<Change> small_gains_;  ///< Removals that save too little to be told one by one.
};

}  // namespace ptolab::advice
