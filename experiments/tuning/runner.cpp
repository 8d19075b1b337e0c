#include "experiments/tuning/runner.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "compiler/text/printer.h"
#include "hw/build_cache.h"
#include "support/hash.h"
#include "support/interrupt.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;

std::string dump(const Json& object) { return object.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string describe(const BuildOptions& build) {
  const CompileOptions& compile = build.compile;
  return dump({compile.sync ? kSyncModeNames[*compile.sync] : "",
               compile.memory ? kMemoryModeNames[*compile.memory] : "", compile.buffers.value_or(-1),
               compile.automatic, compile.event_ids.value_or(-1), build.settings, build.greedy,
               build.blocks.value_or(-1), build.only_kernel.value_or(-1)});
}

Json describe(const Build& build) {
  std::string launches;
  SyncSites sites;
  for (const Task& task : build.graph.tasks) {
    launches += fmt::format("{} {} {}", task.blocks, task.compiled.choices.sync == SyncMode::Ideal,
                            print_module(to_module(task.compiled.kernel)));
    const SyncSites own = count_sync_sites(task.compiled.kernel);
    sites.sets += own.sets;
    sites.barriers += own.barriers;
  }
  const Choices& choices = build.graph.tasks.at(0).compiled.choices;
  return {{"kernel", hash_of(launches)}, {"record", build.hash},       {"sync", choices.sync},
          {"memory", choices.memory},    {"buffers", choices.buffers}, {"sets", sites.sets},
          {"barriers", sites.barriers}};
}

Json run_once(Device& device, const Runnable& runnable) {
  RunResult result;
  try {
    result = device.run_graph(runnable.build.graph, runnable.chip, runnable.request);
  } catch (const InputError& error) {
    return {{"rejected", error.what()},
            {"error", {error.location.line, error.location.column, error.file, error.source_line}}};
  }
  Json object{{"source", result.source},
              {"checked", result.checked},
              {"works", result.tile_ops_executed > 0 || result.wrote_global}};
  if (result.timing) {
    object["time_us"] = result.timing->time_us;
  } else if (result.findings.empty()) {
    object["rejected"] = "this device gives no time";
  } else {
    const Finding& first = result.findings.front();
    object["faulty"] = true;
    object["rejected"] =
        fmt::format("{} on line {}: {}", kFaultKindNames[first.kind], first.line, first.message);
  }
  return object;
}

void read_reply(const Json& reply, Attempt& attempt) {
  Candidate& candidate = attempt.candidate;
  if (reply.contains("missing")) throw MissingError(reply["missing"].get<std::string>());
  candidate.rejected_because = reply.value("rejected", "");
  if (!reply.contains("run")) return;
  attempt.kernel_hash = reply.at("kernel");
  candidate.record_hash = reply.at("record");
  candidate.choices = {reply.at("sync"), reply.at("memory"), reply.at("buffers")};
  candidate.sites = {reply.at("sets"), reply.at("barriers")};

  const Json& run = reply.at("run");
  candidate.rejected_because = run.value("rejected", "");
  candidate.source = run.value("source", TimeSource::Simulated);
  candidate.time_us = run.value("time_us", 0.0);
  candidate.checked = run.value("checked", false);
  attempt.does_work = run.value("works", false);
  attempt.faulty = run.value("faulty", false);
  if (const auto error = run.find("error"); error != run.end()) {
    attempt.run_error.emplace(candidate.rejected_because, Location{error->at(0), error->at(1)});
    attempt.run_error->file = error->at(2);
    attempt.run_error->source_line = error->at(3);
  }
}

}  // namespace

CandidateRunner::CandidateRunner(TuningSubject subject, Device& device, const TuneOptions& options)
    : subject_(std::move(subject)), device_(device), options_(options) {
  if (options.budget < 1) fail("--budget must be at least 1, but is {}", options.budget);
  if (!options.journal.empty()) {
    journal_.emplace(options.journal);
  } else if (options.resumable) {
    try {
      journal_.emplace(fmt::format("{}/{}.journal", user_cache_folder("tune"), hash_of(subject_.identity)));
    } catch (const InputError&) {
      // Nobody asked for this journal, so the search goes on without it.
    }
  }
}

CandidateRunner::~CandidateRunner() {
  if (journal_ && journal_->empty() && options_.journal.empty()) journal_->remove_file();
}

std::string CandidateRunner::work(const Candidate& candidate, bool check) {
  try {
    Runnable runnable = subject_.prepare(candidate);
    require_valid_addresses(runnable.build.graph, runnable.chip);
    runnable.request.check = runnable.request.check && check;
    Json reply = describe(runnable.build);
    // Different choices often give the same kernel.
    std::string& result = results_[{reply["kernel"].get<std::string>(), check}];
    if (result.empty()) result = dump(run_once(device_, runnable));
    reply["run"] = Json::parse(result);
    return dump(reply);
  } catch (const InputError& error) {
    return dump({{"rejected", error.what()}});
  } catch (const MissingError& error) {
    return dump({{"missing", error.what()}});
  }
}

void CandidateRunner::record(const std::string& key, const std::string& reply) {
  try {
    if (journal_) journal_->add(key, reply);
  } catch (const InputError&) {
    if (!options_.journal.empty()) throw;
    journal_->remove_file();
    journal_.reset();
  }
}

void CandidateRunner::count(const Attempt& attempt) {
  progress_.total = std::max(progress_.total, ++progress_.done);
  const double time_us = attempt.candidate.time_us;
  if (attempt.is_timed() && !attempt.candidate.build.only_kernel)
    progress_.best_us = std::min(progress_.best_us.value_or(time_us), time_us);
  if (options_.on_progress) options_.on_progress(progress_);
}

std::vector<Attempt> CandidateRunner::run(const std::vector<Candidate>& candidates, bool check) {
  std::vector<Attempt> attempts;
  for (const Candidate& candidate : candidates) attempts.push_back({candidate});
  const auto key_of = [&](size_t i) {
    return hash_of(
        fmt::format("{} {} {}", subject_.fingerprint(candidates[i]), describe(candidates[i].build), check));
  };
  const auto take = [&](size_t i, const std::string& text) {
    const Json reply = Json::parse(text);
    read_reply(reply, attempts[i]);
    if (reply.contains("run")) results_[{attempts[i].kernel_hash, check}] = dump(reply["run"]);
  };
  const auto make_job = [&](size_t i) -> std::optional<std::string> {
    if (attempts[i].is_timed()) {
      const std::string* known = journal_ ? journal_->find(key_of(i)) : nullptr;
      if (known == nullptr) return std::to_string(i);
      take(i, *known);
      ++resumed_;
    }
    count(attempts[i]);
    return std::nullopt;
  };
  const auto on_done = [&](size_t i, const JobOutcome& outcome) {
    attempts[i].candidate.rejected_because = outcome.failure;
    // A crash or a time-out may not happen again, and an error may lie in what the user gave.
    if (outcome.failure.empty()) take(i, outcome.reply);
    if (outcome.failure.empty() && !attempts[i].run_error && journal_) record(key_of(i), outcome.reply);
    ++runs_;
    count(attempts[i]);
  };

  if (options_.in_process) {
    for (size_t i = 0; i < candidates.size(); ++i) {
      check_interrupt();
      if (make_job(i)) on_done(i, {work(candidates[i], check)});
    }
  } else {
    // Forked anew for each batch, so that the workers have its candidates and all results so far.
    WorkerPool([&](const std::string& job) { return work(candidates[std::stoul(job)], check); },
               options_.workers)
        .run(candidates.size(), make_job, on_done);
  }
  return attempts;
}

Tuning CandidateRunner::finish(const std::vector<Attempt>& attempts) {
  Tuning tuning{.runs = runs_, .resumed = resumed_, .rebuild = subject_.prepare};
  for (const size_t i : fastest_first(attempts)) tuning.ranked.push_back(attempts[i].candidate);
  for (const Attempt& attempt : attempts) {
    if (!attempt.is_timed()) tuning.rejected.push_back(attempt.candidate);
    tuning.does_work = tuning.does_work || attempt.does_work;
    tuning.any_faulty = tuning.any_faulty || attempt.faulty;
  }
  if (journal_ && options_.journal.empty()) journal_->remove_file();
  if (std::exchange(progress_.total, progress_.done) != progress_.done && options_.on_progress)
    options_.on_progress(progress_);
  return tuning;
}

std::vector<size_t> fastest_first(const std::vector<Attempt>& attempts) {
  std::vector<size_t> order;
  for (size_t i = 0; i < attempts.size(); ++i)
    if (attempts[i].is_timed()) order.push_back(i);
  // A kernel that bypasses L2 cannot be emitted, so it must not win a tie.
  const auto bypasses = [](const auto& setting) {
    return setting.first.ends_with(".l2_bypass") && setting.second != "off";
  };
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    const Candidate& candidate = attempts[i].candidate;
    return std::pair(candidate.time_us, std::ranges::count_if(candidate.build.settings, bypasses));
  });
  return order;
}

}  // namespace ptolab
