// Builds and runs a search's candidates: in worker processes, each distinct kernel once, and none that the
// journal has.
#pragma once

#include <set>

#include "experiments/tuning/jobs.h"

namespace ptolab {

/// A candidate, with what a search needs to know besides its time.
struct Attempt {
  Candidate candidate;
  std::string kernel_hash;  ///< Equal for candidates that compile to the same launches.
  bool does_work = false;
  bool faulty = false;
  std::optional<InputError> run_error;  ///< It compiled, but could not be run.
  std::string emit_error;               ///< Why there is no C++ for it.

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

  /// Adds to the number of steps that the progress report expects.
  void expect(int steps) { progress_.total += steps; }
  void advance();
  void warn(std::string warning) { warnings_.push_back(std::move(warning)); }

  /// Candidates that are rejected already are passed through. The checker runs only if `check` and the
  /// request both ask for it. An error from running one of the first `vital` is the user's to see, and is
  /// thrown at once.
  std::vector<Attempt> run(const std::vector<Candidate>& candidates, bool check, size_t vital = 0);
  /// Ranks the attempts, and ends the search.
  Tuning finish(std::vector<Attempt> attempts);

  const TuningSubject& subject() const { return subject_; }
  JobRunner& jobs() { return jobs_; }
  /// All that a candidate's results depend on.
  std::string key_of(const Candidate& candidate) const;

 private:
  std::string work(const Candidate& candidate, bool check);
  void count(const Attempt& attempt);
  void reject_unemittable(std::vector<Attempt>& attempts);

  TuningSubject subject_;
  Device& device_;
  const TuneOptions& options_;
  JobRunner jobs_;
  /// What running gave, by the rival, the kernel's hash and whether it was checked.
  std::map<std::tuple<int, std::string, bool>, std::string> results_;
  /// The fingerprints, with BuildOptions::only_kernel, of which some candidate can be emitted.
  std::set<std::pair<std::string, std::optional<int>>> emittable_;
  std::vector<std::string> warnings_;
  TuneProgress progress_;
  int runs_ = 0;
  int resumed_ = 0;
};

/// For messages: a generator's point, or else the file.
std::string name_of(const Candidate& candidate);

/// The places of the attempts that have a time, fastest first.
std::vector<size_t> fastest_first(const std::vector<Attempt>& attempts);

}  // namespace ptolab
