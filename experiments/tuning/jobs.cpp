#include "experiments/tuning/jobs.h"

#include <unistd.h>

#include <algorithm>

#include "hw/toolchain/build_cache.h"
#include "support/hash.h"
#include "support/interrupt.h"

namespace ptolab {

JobRunner::JobRunner(const std::string& identity, const TuneOptions& options) : options_(options) {
  if (!options.journal.empty()) {
    is_users_file_ = access(options.journal.c_str(), F_OK) == 0;
    journal_.emplace(options.journal);
  } else if (options.resumable) {
    try {
      journal_.emplace(fmt::format("{}/{}.journal", user_cache_folder("tune"), hash_of(identity)));
    } catch (const InputError&) {
      // Nobody asked for this journal, so the search goes on without it.
    }
  }
}

JobRunner::~JobRunner() {
  if (journal_ && journal_->empty() && !is_users_file_) journal_->remove_file();
}

void JobRunner::deliver(const Jobs& jobs, size_t job, const JobOutcome& outcome) {
  any_failed_ = any_failed_ || !outcome.failure.empty();
  // A crash or a time-out may not happen again.
  if (!jobs.take(job, outcome, false) || !outcome.failure.empty() || !journal_) return;
  try {
    journal_->add(jobs.key_of(job), outcome.reply);
  } catch (const InputError&) {
    if (!options_.journal.empty()) throw;
    journal_->remove_file();
    journal_.reset();
  }
}

void JobRunner::run(const Jobs& jobs) {
  const auto make_job = [&](size_t job) -> std::optional<std::string> {
    const std::string* known = journal_ ? journal_->find(jobs.key_of(job)) : nullptr;
    if (known == nullptr) return std::to_string(job);
    jobs.take(job, {*known}, true);
    return std::nullopt;
  };
  if (options_.in_process) {
    for (size_t job = 0; job < jobs.count; ++job) {
      check_interrupt();
      if (make_job(job)) deliver(jobs, job, {jobs.work(job)});
    }
    return;
  }
  // Forked anew for each batch, so that the workers have its jobs and all results so far.
  const auto work = [&](const std::string& job) { return jobs.work(std::stoul(job)); };
  WorkerOptions workers = options_.workers;
  workers.count = std::min(workers.count > 0 ? workers.count : usable_cores(), jobs.most_workers);
  std::vector<size_t> died;
  WorkerPool(work, workers).run(jobs.count, make_job, [&](size_t job, const JobOutcome& outcome) {
    outcome.failure.empty() || outcome.timed_out ? deliver(jobs, job, outcome) : died.push_back(job);
  });
  WorkerPool(work, {1, workers.timeout_s})
      .run(
          died.size(), [&](size_t i) { return std::to_string(died[i]); },
          [&](size_t i, const JobOutcome& outcome) { deliver(jobs, died[i], outcome); });
}

void JobRunner::finish() {
  if (journal_ && options_.journal.empty() && !any_failed_) journal_->remove_file();
}

}  // namespace ptolab
