// Trying out values for the arguments that nobody gave.
#pragma once

#include "sim/execute.h"

namespace ptolab {

/// Runs a kernel many times, without timing or race checks, within one budget of steps.
class Trials {
 public:
  static constexpr int64_t kStepBudget = 20'000'000;
  static constexpr int kRunBudget = 4000;

  Trials(const Executable& executable, ExecuteOptions options);

  /// Nothing if the run would take too many steps, or the budget is spent.
  std::optional<RunRecord> run(const Arguments& arguments);
  bool exhausted() const { return steps_ >= kStepBudget || runs_ >= kRunBudget; }

  /// `arguments`, then the same with every made-up integer scalar set to a few plain values in turn. Sizes
  /// often work only together, which changing one at a time would not find.
  std::vector<Arguments> starting_points(const Arguments& arguments) const;

  /// Calls `visit(arguments)` with each change of one `influential` argument, smallest values first. The
  /// values are 0 to 4, -1, the kernel's own constants with their neighbours and multiples, and the
  /// first few steps of its loops.
  template <class Visit>
  void for_each_change(Arguments arguments, Taint influential, Visit&& visit) const {
    for (size_t rank = 0; rank < values_.size() && !exhausted(); ++rank) {
      for (size_t parameter = 0; parameter < arguments.size(); ++parameter) {
        const Argument original = arguments[parameter];
        if ((influential & taint_of(parameter)) == 0 || original.given) continue;
        for (const Argument& changed : variants(parameter, original, values_[rank])) {
          arguments[parameter] = changed;
          visit(arguments);
        }
        arguments[parameter] = original;
      }
    }
  }

 private:
  std::vector<Argument> variants(size_t parameter, Argument argument, int64_t value) const;

  const Executable& executable_;
  ExecuteOptions options_;
  std::vector<int64_t> values_;
  int64_t steps_ = 0;
  int runs_ = 0;
};

}  // namespace ptolab
