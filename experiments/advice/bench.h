// Builds and times one kernel with changes, within a bound on the work.
#pragma once

#include "compiler/driver/compilation.h"
#include "experiments/advice/change.h"
#include "hw/device/device.h"
#include "sim/run/execute.h"

namespace ptolab::advice {

struct Subject {
  KernelSource source;
  RunRequest request;  ///< Without outputs, a trace or listeners.
  /// What the user's command would build with further words.
  std::function<BuildOptions(const Words&)> options_with;
  /// The arguments that it would then run on, if they may be others, as made-up ones can.
  std::function<Arguments(const Words&)> arguments_with;
  WorkloadOptions loading;
  /// Of a kernel in a layer: for each parameter, whether no task writes its tensor. Empty otherwise.
  std::vector<bool> is_constant;
  bool is_in_layer = false;
};

/// A kernel with some changes.
struct Variant {
  std::vector<Change> changes;
  Build build;
  double time_us = 0;

  const Task& task() const { return build.graph.tasks[0]; }
  Words options() const;
  bool has(Topic topic) const;
  bool has_edit() const;
};

/// Work is counted in steps of the interpreter, so that the advice does not depend on the machine's speed.
class Bench {
 public:
  /// Throws InputError if the kernel as it is cannot be timed.
  explicit Bench(Subject given);

  const Subject& subject() const { return subject_; }
  const Chip& chip() const { return subject_.source.chip; }
  const Variant& original() const { return original_; }

  /// Without its time. Nothing if an edit cannot be made, or the compiler refuses.
  std::optional<Variant> build(std::vector<Change> changes);
  /// Sets its time, and returns whether it has one.
  bool time(Variant& variant);
  /// As `run` has it, with the critical path.
  Timing explained(const Variant& variant) const;

  ExecuteOptions execute_options(const Variant& variant) const;
  /// Counts a run without timing.
  void charge(const RunRecord& record) { spent_ += work_of(record); }
  void charge_run() { spent_ += run_work_; }
  static int64_t work_of(const RunRecord& record);
  int64_t run_work() const { return run_work_; }
  bool has_budget() const { return static_cast<double>(spent_) < allowed_; }
  /// From now on, so much of a whole budget is left.
  void allow(double share);

 private:
  Variant build_or_throw(std::vector<Change> changes);
  RunResult run(const Variant& variant, bool explain) const;

  Subject subject_;
  Variant original_;
  int64_t run_work_ = 0, spent_ = 0;
  double allowed_ = 0;
};

}  // namespace ptolab::advice
