#include "experiments/tuning/output_judge.h"

#include <fmt/format.h>

#include <algorithm>

#include "experiments/tuning/fingerprint.h"
#include "support/hash.h"
#include "support/json_input.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;

/// A majority that none of so many differing points belongs to is not looked for further.
constexpr size_t kMostReferences = 8;
constexpr size_t kMostNamed = 8;
/// A worker holds the reference's outputs, its own under two fills, and the pages of the running kernel.
constexpr int64_t kCopiesInWorker = 4;

std::vector<const Candidate*> candidates_of(const std::vector<Attempt*>& attempts) {
  std::vector<const Candidate*> candidates;
  for (const Attempt* attempt : attempts) candidates.push_back(&attempt->candidate);
  return candidates;
}

std::string listed(std::vector<std::string> lines) {
  if (const size_t count = lines.size(); count > kMostNamed) {
    lines.resize(kMostNamed);
    lines.push_back(fmt::format("and {} more", count - kMostNamed));
  }
  return fmt::format("\n  {}", fmt::join(lines, "\n  "));
}

}  // namespace

std::set<int> scratch_parameters(const Workload& workload, const TuneOptions& options) {
  std::set<int> parameters;
  for (const std::string& name : options.scratch)
    parameters.insert(find_parameter(workload.parameters(), workload.path(), name));
  return parameters;
}

OutputJudge::OutputJudge(CandidateRunner& runner, Workload& first, RunRequest request,
                         const TuneOptions& options)
    : runner_(runner), request_(std::move(request)), scratch_(scratch_parameters(first, options)) {
  if (std::ranges::any_of(request_.arguments, &Argument::is_guess))
    request_.arguments = first.complete(request_, options.seed);
  fingerprint_ = fmt::format("{} {} {}", fingerprint_of(request_), request_.measure.tolerance.value_or(-1),
                             fmt::join(scratch_, " "));
}

Effects OutputJudge::effects(const Candidate& candidate) const {
  Runnable runnable = runner_.subject().prepare(candidate);
  runnable.request = request_;
  return effects_of(runnable, scratch_);
}

/// Outputs can be too large to send or to keep, so each worker computes the reference's once for itself.
std::vector<OutputJudge::Verdict> OutputJudge::run_jobs(const Candidate& reference,
                                                        const std::vector<const Candidate*>& candidates) {
  std::optional<Effects> wanted;
  const auto work = [&](size_t i) {
    Json reply;
    try {
      if (!wanted) wanted = effects(reference);
      std::optional<Effects> other;
      const Effects& own = candidates[i] == &reference ? *wanted : other.emplace(effects(*candidates[i]));
      const Difference difference =
          difference_of(own, *wanted, name_of(reference), request_.measure.tolerance);
      reply = {{"differs", difference.text},           {"only_omits", difference.only_omits},
               {"does_more", difference.does_more},    {"effects", own.hash()},
               {"work", own.footprint.work},           {"bytes", own.bytes()},
               {"writes_more", difference.writes_more}};
    } catch (const InputError& error) {
      reply = {{"error", error.what()}};
    }
    return json_text_of(reply);
  };
  std::vector<Verdict> verdicts(candidates.size());
  const auto take = [&](size_t i, const JobOutcome& outcome, bool) {
    runner_.advance();
    const Json reply =
        outcome.failure.empty() ? Json::parse(outcome.reply) : Json{{"error", outcome.failure}};
    if (reply.contains("error"))
      verdicts[i].failure = "its outputs cannot be compared: " + reply["error"].get<std::string>();
    else
      verdicts[i] = {
          {},
          {reply.at("differs"), reply.at("only_omits"), reply.at("writes_more"), reply.at("does_more")},
          reply.at("effects"),
          reply.at("work"),
          reply.at("bytes")};
    return verdicts[i].failure.empty();
  };
  const auto key_of = [&](size_t i) {
    return hash_of(fmt::format("{} {} {} {}", fingerprint_, name_of(reference), runner_.key_of(reference),
                               runner_.key_of(*candidates[i])));
  };
  runner_.expect(static_cast<int>(candidates.size()));
  runner_.jobs().run({candidates.size(), key_of, work, take, most_workers_});
  return verdicts;
}

/// The reference goes first and alone, to learn how many workers the memory has room for.
std::vector<OutputJudge::Verdict> OutputJudge::compare(const Candidate& reference,
                                                       const std::vector<const Candidate*>& candidates) {
  const Verdict own = run_jobs(reference, {&reference})[0];
  if (!own.failure.empty())
    fail("{}: {}; --no-check ranks without comparing them", name_of(reference), own.failure);
  most_workers_ = static_cast<int>(
      std::clamp<int64_t>(request_.limits.tensor_bytes / (kCopiesInWorker * own.bytes + 1), 1, INT_MAX));
  return run_jobs(reference, candidates);
}

/// Against another reference. Of candidates with the same effects, one stands for all.
std::vector<OutputJudge::Verdict> OutputJudge::compare_again(size_t reference,
                                                             const std::vector<const Candidate*>& candidates,
                                                             std::vector<Verdict> verdicts) {
  std::map<std::string, size_t> places{{verdicts[reference].effects_hash, 0}};
  std::vector<const Candidate*> distinct{candidates[reference]};
  for (size_t i = 0; i < candidates.size(); ++i)
    if (verdicts[i].failure.empty() && places.emplace(verdicts[i].effects_hash, distinct.size()).second)
      distinct.push_back(candidates[i]);
  const std::vector<Verdict> fresh = run_jobs(*candidates[reference], distinct);
  for (Verdict& verdict : verdicts) {
    if (!verdict.failure.empty()) continue;
    const Verdict& same = fresh[places.at(verdict.effects_hash)];
    verdict.failure = same.failure;
    verdict.difference = same.difference;
  }
  return verdicts;
}

/// Kernels that do the same work have one vote, since they share their mistakes. Against those that merely
/// leave something out, each launch size has one.
bool OutputJudge::has_majority(const std::vector<const Candidate*>& candidates,
                               const std::vector<Verdict>& verdicts) {
  const bool by_launch = std::ranges::all_of(verdicts, [](const Verdict& verdict) {
    return verdict.failure.empty() && verdict.difference.only_omits;
  });
  std::set<std::pair<uint64_t, int>> agreeing, differing;
  for (size_t i = 0; i < verdicts.size(); ++i)
    (verdicts[i].agrees() ? agreeing : differing)
        .emplace(verdicts[i].failure.empty() ? verdicts[i].work : i,
                 by_launch ? candidates[i]->build.blocks.value_or(0) : 0);
  return agreeing.size() > differing.size();
}

void OutputJudge::reject(const std::vector<Attempt*>& attempts, const std::vector<Verdict>& verdicts) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < attempts.size(); ++i) {
    if (verdicts[i].agrees()) continue;
    attempts[i]->candidate.rejected_because =
        (verdicts[i].failure.empty() ? "wrong: " : "") + verdicts[i].complaint();
    attempts[i]->faulty = true;
    lines.push_back(fmt::format("{}: {}", name_of(attempts[i]->candidate), verdicts[i].complaint()));
  }
  if (!lines.empty()) runner_.warn("rejected for their outputs:" + listed(lines));
}

std::string OutputJudge::hold_rivals_to(const Candidate& reference, std::vector<Attempt>& attempts) {
  std::vector<Attempt*> rivals;
  for (Attempt& attempt : attempts)
    if (attempt.is_timed() && attempt.candidate.rival > 0) rivals.push_back(&attempt);
  const std::vector<Verdict> verdicts = compare(reference, candidates_of(rivals));
  std::vector<std::string> fuller;
  for (size_t i = 0; i < rivals.size(); ++i) {
    if (!verdicts[i].difference.writes_more) continue;
    rivals[i]->candidate.rejected_because = "it may be wrong: " + verdicts[i].complaint();
    fuller.push_back(fmt::format("{}: {}", name_of(rivals[i]->candidate), verdicts[i].complaint()));
  }
  if (fuller.empty()) {
    reject(rivals, verdicts);
    return {};
  }
  for (Attempt& attempt : attempts)
    if (attempt.is_timed())
      attempt.candidate.rejected_because = "it may be wrong: a rival writes more than " + name_of(reference);
  return "the files' outputs differ, and it cannot be told which are right, since the first writes less than "
         "a rival (--scratch NAME leaves out a workspace):" +
         listed(fuller);
}

std::string OutputJudge::hold_vote(std::vector<Attempt>& attempts, bool trusts_first) {
  std::vector<Attempt*> voters;
  for (Attempt& attempt : attempts)
    if (attempt.is_timed()) voters.push_back(&attempt);
  const std::vector<const Candidate*> points = candidates_of(voters);
  const std::vector<Verdict> against_first = compare(*points[0], points);
  std::vector<Verdict> verdicts = against_first;

  size_t reference = 0;
  std::vector<bool> outvoted(points.size());
  for (size_t round = 1; !has_majority(points, verdicts) && round < kMostReferences; ++round) {
    for (size_t i = 0; i < points.size(); ++i)
      outvoted[i] = outvoted[i] || verdicts[i].agrees() || !verdicts[i].failure.empty();
    const auto next = std::find(outvoted.begin(), outvoted.end(), false);
    if (next == outvoted.end()) break;
    reference = next - outvoted.begin();
    verdicts = compare_again(reference, points, std::move(verdicts));
  }
  // Many kernels can drop the same tail, of an output or of a sum's input.
  const auto does_more = [](const Verdict& verdict) {
    return !verdict.agrees() && verdict.difference.does_more;
  };
  const bool decided = has_majority(points, verdicts);
  if (decided && std::ranges::none_of(verdicts, does_more)) {
    reject(voters, verdicts);
    return {};
  }
  if (trusts_first && std::ranges::none_of(against_first, does_more)) {
    reject(voters, against_first);
    return {};
  }

  std::vector<std::string> differing, agreeing;
  for (size_t i = 0; i < points.size(); ++i) {
    const std::string name = name_of(*points[i]);
    const std::string relation = i == reference         ? "others differ from it"
                                 : verdicts[i].agrees() ? "it agrees with " + name_of(*points[reference])
                                                        : verdicts[i].complaint();
    (verdicts[i].agrees() ? agreeing : differing).push_back(fmt::format("{}: {}", name, relation));
    voters[i]->candidate.rejected_because = "it may be wrong: " + relation;
  }
  return fmt::format("the points' outputs differ, and it cannot be told which are right, since {}:{}{}",
                     decided ? "the majority reads or writes less than another point"
                             : "no majority of different kernels agrees",
                     listed(differing), listed(agreeing));
}

}  // namespace ptolab
