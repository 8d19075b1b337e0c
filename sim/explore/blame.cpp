#include "sim/explore/blame.h"

#include <algorithm>

namespace ptolab {
namespace {

auto key_of(const Finding& finding) { return std::tuple(finding.kind, finding.line, finding.other_line); }

/// Whether only the memory checker sees it.
bool needs_checker(const Finding& finding) {
  return finding.kind == FaultKind::Race || finding.kind == FaultKind::Uninitialised;
}

bool strays(const RunRecord& record, const Finding& finding) {
  return std::ranges::any_of(record.log.findings(), [&](const Finding& other) {
    return other.kind == FaultKind::Bounds &&
           (other.line == finding.line || other.line == finding.other_line);
  });
}

bool shows(const FindingLog& log, const Finding& finding) {
  return std::ranges::any_of(log.findings(), [&](const Finding& other) {
    return other.kind == finding.kind &&
           std::minmax(other.line, other.other_line) == std::minmax(finding.line, finding.other_line);
  });
}

}  // namespace

Blame::Blame(const Executable& executable, ExecuteOptions options, bool launch_is_made_up)
    : executable_(executable), options_(std::move(options)), launch_is_made_up_(launch_is_made_up) {
  for (const DecodedOp& decoded : executable.ops) ops_by_line_.emplace(decoded.site.line, decoded.index);
}

void Blame::add(Trial trial, int blocks) {
  const size_t number = runs_.size();
  const Run& run = runs_.emplace_back(Run{std::move(trial), blocks});
  const RunRecord& record = run.trial.record;
  for (Finding finding : record.log.findings()) {
    if (launch_is_made_up_ && blocks > 1 && (needs_checker(finding) || finding.kind == FaultKind::Bounds))
      finding.provisional = true;
    const auto [place, is_new] = places_.try_emplace(key_of(finding), faults_.size());
    if (is_new) faults_.push_back({finding, {}, number});
    Fault& fault = faults_[place->second];
    if (finding.provisional && needs_checker(finding) && strays(record, finding)) continue;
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

Reach Blame::reach_of(int line, const RunRecord& record) const {
  Reach reach;
  for (auto [op, end] = ops_by_line_.equal_range(line); op != end; ++op) reach.add(record.reach[op->second]);
  return reach;
}

bool Blame::runs_without(const RunRecord& record, const Fault& fault) const {
  const Finding& finding = fault.finding;
  if (!record.log.is_whole() || shows(record.log, finding)) return false;
  if (finding.kind != FaultKind::Race) return reach_of(finding.line, record).once != 0;
  // Fewer cores or a single trip avoid any race, and prove nothing.
  return std::ranges::any_of(fault.runs, [&](size_t number) {
    const auto as_busy = [&](int line) {
      return reach_of(line, record).covers(reach_of(line, runs_[number].trial.record));
    };
    return as_busy(finding.line) && as_busy(finding.other_line);
  });
}

bool Blame::avoids(const RunRecord& record, const Fault& fault) const {
  return !strays(record, fault.finding) && runs_without(record, fault);
}

bool Blame::can_be_avoided(const Fault& fault) {
  if (std::ranges::any_of(runs_, [&](const Run& run) { return avoids(run.trial.record, fault); }))
    return true;
  // The latest runs are the nearest to working arguments.
  for (const size_t number : {fault.runs.back(), fault.runs.front()}) {
    const int blocks = runs_[number].blocks;
    ExecuteOptions launch = options_;
    launch.blocks = blocks;
    const bool checks = needs_checker(fault.finding);
    Trials& trials = trials_
                         .try_emplace({blocks, checks}, executable_, launch,
                                      TrialOptions{.looks_for_races = checks, .starts_large = true})
                         .first->second;
    const auto score = [&](const RunRecord& record) {
      return std::tuple(avoids(record, fault), runs_without(record, fault),
                        reach_of(fault.finding.line, record).once != 0, -std::ssize(record.log.findings()));
    };
    Trial found =
        trials.climb(runs_[number].trial, score, [](const auto& so_far) { return std::get<0>(so_far); });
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
  if (launch_is_made_up_ && run.blocks > 1)
    values += fmt::format("{}--blocks {}", values.empty() ? "" : " and ", run.blocks);
  if (!values.empty()) finding.message += fmt::format(" (with {})", values);
  return finding;
}

void Blame::conclude(Exploration& result) {
  for (const Fault& fault : faults_) {
    const bool excused = fault.finding.provisional && (fault.runs.empty() || can_be_avoided(fault));
    Finding finding = described(fault.finding, runs_[fault.first_run]);
    if (finding.provisional && !excused) finding.message += "; no other values that were tried avoid it";
    (excused ? result.not_blamed : result.findings).push_back(std::move(finding));
  }
  result.warnings = std::move(warnings_);
}

}  // namespace ptolab
