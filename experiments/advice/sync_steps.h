// A program and its edit in one, with what is known of each flag.
#pragma once

#include <set>

#include "compiler/analysis/op_timeline.h"

namespace ptolab::advice {

enum class Fate : uint8_t { Kept, Removed, Added };

struct SyncStep {
  const Op* op = nullptr;  ///< The original's, unless it is added.
  Fate fate = Fate::Kept;
  int flag = -1;  ///< Of a set or a wait: its place in SyncSteps::flags().
  std::vector<std::vector<SyncStep>> regions;
};

struct FlagUse {
  /// On every path its sets and waits take turns in program order, and each pair has one fate. So a wait is
  /// for the latest set.
  bool alternates = true;
  bool is_edited = false;
  bool is_added = false;  ///< Some set or wait of it is.
};

/// Whether it is a signal, a FIFO op or a call of unknown code.
bool reaches_beyond_core(const Op& op);

class SyncSteps {
 public:
  /// `timeline` is that of `original`.
  SyncSteps(const Block& original, const Block& edited, const Timeline& timeline);

  /// Whether the two differ only in flags and barriers.
  bool are_aligned() const { return are_aligned_; }
  const std::vector<SyncStep>& all() const { return steps_; }
  const std::vector<FlagUse>& flags() const { return flags_; }

 private:
  /// The flags that are set, with the fate of that set.
  using Raised = std::map<int, Fate>;

  std::vector<SyncStep> align(const Block& original, const Block& edited);
  SyncStep step_of(const Op& op, Fate fate);
  void check_turns(const std::vector<SyncStep>& steps, Raised& raised);

  const Scalars& scalars_;
  std::set<const Op*> single_trips_;
  bool are_aligned_ = true;
  std::map<std::tuple<Pipe, Pipe, std::optional<int64_t>>, int> places_;  ///< The id may be unknown.
  std::vector<FlagUse> flags_;
  std::vector<SyncStep> steps_;
};

}  // namespace ptolab::advice
