#include "sim/explore/blame.h"

#include <algorithm>

#include "sim/explore/launch_sizes.h"

namespace ptolab {
namespace {

auto key_of(const Finding& finding) { return std::tuple(finding.kind, finding.where, finding.other); }

/// Whether it is the fault of two accesses together: a race, or a line of the scalar cache that they share.
bool is_conflict(const Finding& finding) {
  return finding.kind == FaultKind::Race || (finding.kind == FaultKind::Illegal && finding.other.line != 0);
}

/// Whether only the memory checker sees it.
bool is_in_memory(const Finding& finding) {
  return is_conflict(finding) || finding.kind == FaultKind::Uninitialised;
}

bool strays(const RunRecord& record, const Finding& finding) {
  return std::ranges::any_of(record.log.findings(), [&](const Finding& other) {
    return other.kind == FaultKind::Bounds && (other.where == finding.where || other.where == finding.other);
  });
}

bool shows(const FindingLog& log, const Finding& finding) {
  return std::ranges::any_of(log.findings(), [&](const Finding& other) {
    return other.kind == finding.kind &&
           std::minmax(other.where, other.other) == std::minmax(finding.where, finding.other);
  });
}

/// The goal of a climb stands first in its score.
constexpr auto kIsReached = [](const auto& score) { return std::get<0>(score); };

}  // namespace

Blame::Blame(const Executable& executable, ExecuteOptions options, Launch launch)
    : executable_(executable), options_(std::move(options)), launch_(launch) {
  for (const DecodedOp& decoded : executable.ops) ops_by_place_.emplace(decoded.site.where, decoded.index);
}

void Blame::add(Trial trial, int blocks) {
  const size_t number = runs_.size();
  const Run& run = runs_.emplace_back(Run{std::move(trial), blocks});
  const RunRecord& record = run.trial.record;
  for (Finding finding : record.log.findings()) {
    if (launch_ != Launch::Given && blocks > 1 &&
        (is_in_memory(finding) || finding.kind == FaultKind::Bounds))
      finding.provisional = true;
    const auto [place, is_new] = places_.try_emplace(key_of(finding), faults_.size());
    if (is_new) faults_.push_back({finding, {}, number});
    Fault& fault = faults_[place->second];
    if (finding.provisional && has_other_cause(finding, run)) continue;
    if (fault.runs.empty() || (fault.finding.provisional && !finding.provisional)) {
      fault.finding = finding;
      fault.first_run = number;
    }
    fault.runs.push_back(number);
  }
  for (const Finding& warning : record.warnings.findings())
    if (std::ranges::count(warnings_, key_of(warning), key_of) == 0)
      warnings_.push_back(described(warning, run));
}

bool Blame::has_other_cause(const Finding& finding, const Run& run) const {
  const RunRecord& record = run.trial.record;
  if (is_conflict(finding)) return strays(record, finding);
  // The load that would have written the bytes may have been dropped as out of bounds.
  if (finding.kind == FaultKind::Uninitialised && record.fault_taint != 0) return true;
  // A guard such as `block < 8` is often true of every block that is ever launched.
  return launch_ == Launch::MadeUp && run.blocks > kUsualBlocks;
}

bool Blame::selects_alike(const RunRecord& record, const RunRecord& faulty) const {
  return std::ranges::all_of(executable_.ops, [&](const DecodedOp& decoded) {
    return decoded.op().code() != OpCode::Select ||
           (faulty.outcomes[decoded.index] & ~record.outcomes[decoded.index]) == 0;
  });
}

Reach Blame::reach_of(Location where, const RunRecord& record) const {
  Reach reach;
  for (auto [op, end] = ops_by_place_.equal_range(where); op != end; ++op)
    reach.add(record.reach[op->second]);
  return reach;
}

bool Blame::runs_without(const RunRecord& record, const Fault& fault) const {
  const Finding& finding = fault.finding;
  if (!record.log.is_whole() || shows(record.log, finding)) return false;
  if (finding.kind == FaultKind::Uninitialised && record.hides_garbage()) return false;
  if (!is_conflict(finding)) {
    // A single trip does not excuse what several show.
    const Reach reach = reach_of(finding.where, record);
    return reach.again != 0 || (reach.once != 0 && std::ranges::all_of(fault.runs, [&](size_t number) {
                                  return reach_of(finding.where, runs_[number].trial.record).again == 0;
                                }));
  }
  // Fewer cores, a single trip or the other side of a select avoid any race, and prove nothing.
  return std::ranges::any_of(fault.runs, [&](size_t number) {
    const auto as_busy = [&](Location where) {
      return reach_of(where, record).covers(reach_of(where, runs_[number].trial.record));
    };
    return as_busy(finding.where) && as_busy(finding.other) &&
           selects_alike(record, runs_[number].trial.record);
  });
}

bool Blame::avoids(const RunRecord& record, const Fault& fault) const {
  return !strays(record, fault.finding) && runs_without(record, fault);
}

Trials& Blame::trials_for(int blocks, bool checks) {
  ExecuteOptions launch = options_;
  launch.blocks = blocks;
  return trials_
      .try_emplace({blocks, checks}, executable_, launch,
                   TrialOptions{.looks_for_races = checks, .starts_large = true})
      .first->second;
}

void Blame::seek_within_bounds(const Finding& race, size_t run) {
  const auto score = [&](const RunRecord& record) {
    const bool races = shows(record.log, race);
    return std::tuple(races && !strays(record, race), races, -std::ssize(record.log.findings()));
  };
  const int blocks = runs_[run].blocks;
  Trial found = trials_for(blocks, true).climb(runs_[run].trial, score, kIsReached);
  if (kIsReached(score(found.record))) add(std::move(found), blocks);
}

bool Blame::can_be_avoided(const Fault& fault) {
  const int least_blocks =
      launch_ == Launch::MadeUpAndMeantForSeveral && runs_[fault.runs.back()].blocks > 1 ? 2 : 1;
  if (std::ranges::any_of(runs_, [&](const Run& run) {
        return run.blocks >= least_blocks && avoids(run.trial.record, fault);
      }))
    return true;
  // The latest runs are the nearest to working arguments.
  for (const size_t number : {fault.runs.back(), fault.runs.front()}) {
    const int blocks = runs_[number].blocks;
    if (blocks < least_blocks) continue;
    const bool checks = is_in_memory(fault.finding) || fault.finding.kind == FaultKind::Illegal;
    const auto score = [&](const RunRecord& record) {
      return std::tuple(avoids(record, fault), runs_without(record, fault),
                        reach_of(fault.finding.where, record).once != 0, -std::ssize(record.log.findings()));
    };
    Trial found = trials_for(blocks, checks).climb(runs_[number].trial, score, kIsReached);
    if (!avoids(found.record, fault)) continue;
    // It may excuse other faults too.
    if (checks) runs_.push_back({std::move(found), blocks});
    return true;
  }
  return false;
}

Finding Blame::described(Finding finding, const Run& run) const {
  const RunRecord& record = run.trial.record;
  std::string values = describe_made_up(executable_.kernel, run.trial.arguments,
                                        finding.provisional ? record.influential() : record.control_taint);
  if (launch_ != Launch::Given && run.blocks > 1)
    values += fmt::format("{}--blocks {}", values.empty() ? "" : " and ", run.blocks);
  if (!values.empty()) finding.message += fmt::format(" (with {})", values);
  return finding;
}

void Blame::conclude(Exploration& result) {
  // By number, since a further run may add faults.
  for (size_t i = 0, known = faults_.size(); i < known; ++i)
    if (const Fault fault = faults_[i]; is_conflict(fault.finding) && fault.runs.empty())
      seek_within_bounds(fault.finding, fault.first_run);
  for (const Fault& fault : faults_) {
    const bool excused = fault.finding.provisional && (fault.runs.empty() || can_be_avoided(fault));
    Finding finding = described(fault.finding, runs_[fault.first_run]);
    if (finding.provisional && !excused) finding.message += "; no other values that were tried avoid it";
    (excused ? result.not_blamed : result.findings).push_back(std::move(finding));
  }
  result.warnings = std::move(warnings_);
}

}  // namespace ptolab
