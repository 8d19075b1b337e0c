// Keeps kernels that compute different things out of one ranking. The choices for one text are the
// compiler's, so only texts and launch sizes are compared.
#pragma once

#include "experiments/tuning/effects.h"
#include "experiments/tuning/runner.h"

namespace ptolab {

class OutputJudge {
 public:
  /// `first` makes up the arguments that the request leaves to a guess.
  OutputJudge(CandidateRunner& runner, Workload& first, RunRequest request, const TuneOptions& options);

  /// Rejects the rivals that differ from `reference`. If one writes what that leaves out, either may be
  /// right, so it rejects every candidate and returns why.
  std::string hold_rivals_to(const Candidate& reference, std::vector<Attempt>& attempts);
  /// Rejects a generator's points that differ from the majority. If that is no evidence, it rejects them all
  /// and returns why; but if it `trusts_first`, only when another point reads or writes more than the first.
  std::string hold_vote(std::vector<Attempt>& attempts, bool trusts_first);

 private:
  /// Of one candidate, against a reference.
  struct Verdict {
    std::string failure;  ///< If its values could not be computed.
    Difference difference;
    std::string effects_hash;
    uint64_t work = 0;  ///< Footprint::work.
    int64_t bytes = 0;  ///< Effects::bytes.

    bool agrees() const { return failure.empty() && difference.text.empty(); }
    const std::string& complaint() const { return failure.empty() ? difference.text : failure; }
  };

  std::vector<Verdict> compare(const Candidate& reference, const std::vector<const Candidate*>& candidates);
  std::vector<Verdict> run_jobs(const Candidate& reference, const std::vector<const Candidate*>& candidates);
  std::vector<Verdict> compare_again(size_t reference, const std::vector<const Candidate*>& candidates,
                                     std::vector<Verdict> verdicts);
  static bool has_majority(const std::vector<const Candidate*>& candidates,
                           const std::vector<Verdict>& verdicts);
  void reject(const std::vector<Attempt*>& attempts, const std::vector<Verdict>& verdicts);
  Effects effects(const Candidate& candidate) const;

  CandidateRunner& runner_;
  RunRequest request_;
  std::set<int> scratch_;
  std::string fingerprint_;
  int most_workers_ = 1;
};

/// The parameters that TuneOptions::scratch names.
std::set<int> scratch_parameters(const Workload& workload, const TuneOptions& options);

}  // namespace ptolab
