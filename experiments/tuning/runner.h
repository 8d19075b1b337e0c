// Builds and runs a search's candidates: in worker processes, each distinct kernel once, and none that the
// journal has.
#pragma once

#include "experiments/tune.h"
#include "support/journal.h"

namespace ptolab {

/// A candidate, with what a search needs to know besides its time.
struct Attempt {
  Candidate candidate;
  std::string kernel_hash;  ///< Equal for candidates that compile to the same launches.
  bool does_work = false;
  bool faulty = false;
  std::optional<InputError> run_error;  ///< It compiled, but could not be run.

  bool is_timed() const { return candidate.rejected_because.empty(); }
};

struct TuningSubject {
  /// Is called in the workers. An InputError rejects the candidate.
  std::function<Runnable(const Candidate&)> prepare;
  /// Whatever a result depends on besides the candidate's build options.
  std::function<std::string(const Candidate&)> fingerprint;
  std::string identity;  ///< Tells this search from others, to name its journal.
};

class CandidateRunner {
 public:
  CandidateRunner(TuningSubject subject, Device& device, const TuneOptions& options);
  CandidateRunner(const CandidateRunner&) = delete;
  ~CandidateRunner();

  /// Adds to the number of runs that the progress report expects.
  void expect(int runs) { progress_.total += runs; }
  /// Candidates that are rejected already are passed through. The checker runs only if `check` and the
  /// request both ask for it.
  std::vector<Attempt> run(const std::vector<Candidate>& candidates, bool check);
  /// Ranks the attempts, and ends the search.
  Tuning finish(const std::vector<Attempt>& attempts);

 private:
  std::string work(const Candidate& candidate, bool check);
  void record(const std::string& key, const std::string& reply);
  void count(const Attempt& attempt);

  TuningSubject subject_;
  Device& device_;
  const TuneOptions& options_;
  std::optional<Journal> journal_;
  /// What running gave, by the kernel's hash and whether it was checked.
  std::map<std::pair<std::string, bool>, std::string> results_;
  TuneProgress progress_;
  int runs_ = 0;
  int resumed_ = 0;
};

/// The places of the attempts that have a time, fastest first.
std::vector<size_t> fastest_first(const std::vector<Attempt>& attempts);

}  // namespace ptolab
