// Trying out values for the arguments that nobody gave.
#pragma once

#include "sim/run/execute.h"

namespace ptolab {

struct Trial {
  Arguments arguments;
  RunRecord record;
};

struct TrialOptions {
  bool looks_for_races = false;
  bool starts_large = false;  ///< Tries sizes with room for any window first.
  int budget_divisor = 1;
};

/// Runs a kernel many times, without timing, within one budget of steps.
class Trials {
 public:
  static constexpr int64_t kStepBudget = 20'000'000;
  static constexpr int kRunBudget = 4000;

  Trials(const Executable& executable, ExecuteOptions options, TrialOptions how = {});

  /// Nothing if the run would take too many steps, or the budget is spent.
  std::optional<RunRecord> run(const Arguments& arguments);
  bool exhausted() const {
    return steps_ * budget_divisor_ >= kStepBudget || runs_ * budget_divisor_ >= kRunBudget;
  }

  /// `arguments`, then the same with every made-up integer scalar set to a few plain values in turn. Sizes
  /// often work only together, which changing one at a time would not find.
  std::vector<Arguments> starting_points(const Arguments& arguments) const;

  /// Calls `visit(arguments)` with each change of one `influential` argument, smallest values first. The
  /// values are 0 to 4, -1, the kernel's own constants with their neighbours and multiples, the first few
  /// steps of its loops, and what it compares arguments with.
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

  /// Goes on to powers of four, for thresholds that the kernel's text does not show.
  void try_only_large_values();

  /// Changes one argument at a time for as long as `score_of(record)` rises and is not `enough`.
  template <class ScoreOf, class Enough>
  Trial climb(Trial best, ScoreOf&& score_of, Enough&& enough) {
    auto score = score_of(best.record);
    for (bool improved = true; std::exchange(improved, false) && !enough(score);) {
      for_each_change(best.arguments, best.record.influential(), [&](const Arguments& changed) {
        std::optional<RunRecord> record = enough(score) ? std::nullopt : run(changed);
        if (!record || score_of(*record) <= score) return;
        score = score_of(*record);
        best = {changed, std::move(*record)};
        improved = true;
      });
    }
    return best;
  }

 private:
  void add_value(int64_t value);
  std::vector<Argument> variants(size_t parameter, Argument argument, int64_t value) const;

  const Executable& executable_;
  ExecuteOptions options_;
  std::vector<int64_t> values_;
  int budget_divisor_;
  int64_t steps_ = 0;
  int runs_ = 0;
};

/// From `arguments`, looks for scalars and indices that make as many ops as possible do work within bounds.
/// Nothing if no trial ends within the budget.
std::optional<Trial> find_working_arguments(const Executable& executable, const Arguments& arguments,
                                            const ExecuteOptions& options);

}  // namespace ptolab
