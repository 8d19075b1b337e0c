#include "experiments/tuning/runner.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/emit/cpp.h"
#include "compiler/text/printer.h"
#include "hw/device/built_code.h"
#include "support/hash.h"
#include "support/json_input.h"
#include "support/place_json.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;

std::string describe(const BuildOptions& build) {
  const CompileOptions& compile = build.compile;
  return json_text_of({compile.sync ? kSyncModeNames[*compile.sync] : "",
                       compile.memory ? kMemoryModeNames[*compile.memory] : "", compile.buffers.value_or(-1),
                       compile.automatic, compile.event_ids.value_or(-1), build.settings, build.greedy,
                       build.blocks.value_or(-1), build.only_kernel.value_or(-1),
                       compile.reorder ? int{*compile.reorder} : -1, compile.lead});
}

Json describe(const Build& build) {
  std::string launches;
  SyncSites sites;
  for (const Task& task : build.graph.tasks) {
    launches += fmt::format("{} {} {} {}", task.blocks, task.compiled.choices.sync == SyncMode::Ideal,
                            fmt::join(task.parameters, ","), print_module(to_module(task.compiled.kernel)));
    const SyncSites own = count_sync_sites(task.compiled.kernel);
    sites.sets += own.sets;
    sites.barriers += own.barriers;
  }
  const Choices& choices = build.graph.tasks.at(0).compiled.choices;
  return {{"kernel", hash_of(launches)}, {"record", build.hash},       {"sync", choices.sync},
          {"memory", choices.memory},    {"buffers", choices.buffers}, {"sets", sites.sets},
          {"barriers", sites.barriers},  {"reorder", choices.reorder}, {"lead", choices.lead}};
}

/// On A5 a bypass of L2 is there only because the user set it, and is not held against a schedule.
std::string emit_error_of(const Runnable& runnable) {
  for (const auto& [knob, value] : runnable.build.settings)
    if (runnable.chip.arch == Arch::A5 && knob.ends_with(".l2_bypass") && value != "off") return {};
  try {
    for (const Task& task : runnable.build.graph.tasks) emit_cpp(task.compiled, runnable.chip);
    return {};
  } catch (const InputError& error) {
    return error.what();
  }
}

Json run_once(Device& device, const Runnable& runnable) {
  RunResult result;
  try {
    result = device.run_graph(runnable.build.graph, runnable.chip, runnable.request);
  } catch (const InputError& error) {
    return {{"rejected", error.what()}, {"error", error_record(error)}};
  }
  Json object{{"source", result.source}, {"checked", result.checked}};
  if (result.timing) {
    object["time_us"] = result.timing->time_us;
    object["works"] = result.tile_ops_executed > 0 || result.wrote_global;
    object["emit_error"] = emit_error_of(runnable);
  } else if (result.findings.empty()) {
    object["rejected"] = "this device gives no time";
  } else {
    const Finding& first = result.findings.front();
    object["faulty"] = true;
    object["rejected"] =
        fmt::format("{} on {}: {}", kFaultKindNames[first.kind], line_name(first.where), first.message);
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
  candidate.choices = {reply.at("sync"), reply.at("memory"), reply.at("buffers"),
                       reply.value("reorder", false), reply.value("lead", kAutoLead)};
  candidate.sites = {reply.at("sets"), reply.at("barriers")};

  if (reply.contains("as_written")) candidate.as_written = reply["as_written"].get<bool>();

  const Json& run = reply.at("run");
  candidate.rejected_because = run.value("rejected", "");
  candidate.source = run.value("source", TimeSource::Simulated);
  candidate.time_us = run.value("time_us", 0.0);
  candidate.checked = run.value("checked", false);
  attempt.does_work = run.value("works", false);
  if (!candidate.as_written.value_or(false)) attempt.emit_error = run.value("emit_error", "");
  attempt.faulty = run.value("faulty", false);
  if (const auto error = run.find("error"); error != run.end())
    attempt.run_error = error_from_record(candidate.rejected_because, *error);
}

}  // namespace

CandidateRunner::CandidateRunner(TuningSubject subject, Device& device, const TuneOptions& options)
    : subject_(std::move(subject)), device_(device), options_(options), jobs_(subject_.identity, options) {
  if (options.budget < 1) fail("--budget must be at least 1, but is {}", options.budget);
}

std::string CandidateRunner::key_of(const Candidate& candidate) const {
  return fmt::format("{} {} {} {}", subject_.fingerprint(candidate), describe(candidate.build),
                     typeid(device_).name(), options_.work_factor);
}

std::string CandidateRunner::work(const Candidate& candidate, bool check) {
  try {
    Runnable runnable = subject_.prepare(candidate);
    require_valid_addresses(runnable.build.graph, runnable.chip);
    runnable.request.check = runnable.request.check && check;
    Json reply = describe(runnable.build);
    // Different choices often give the same kernel.
    std::string& result = results_[{candidate.rival, reply["kernel"].get<std::string>(), check}];
    if (result.empty()) result = json_text_of(run_once(device_, runnable));
    reply["run"] = Json::parse(result);
    if (const std::optional<BuiltCode> built = code_to_build(runnable.build.graph.tasks[0].compiled))
      reply["as_written"] = built->is_source;
    return json_text_of(reply);
  } catch (const InputError& error) {
    return json_text_of({{"rejected", error.what()}});
  } catch (const MissingError& error) {
    return json_text_of({{"missing", error.what()}});
  }
}

void CandidateRunner::advance() {
  progress_.total = std::max(progress_.total, ++progress_.done);
  if (options_.on_progress) options_.on_progress(progress_);
}

void CandidateRunner::count(const Attempt& attempt) {
  const double time_us = attempt.candidate.time_us;
  if (attempt.is_timed() && !attempt.candidate.build.only_kernel)
    progress_.best_us = std::min(progress_.best_us.value_or(time_us), time_us);
  advance();
}

/// What no choice can emit, as under `--sync ideal`, is still worth ranking on the simulator.
void CandidateRunner::reject_unemittable(std::vector<Attempt>& attempts) {
  const auto source_of = [&](const Attempt& attempt) {
    return std::pair(subject_.fingerprint(attempt.candidate), attempt.candidate.build.only_kernel);
  };
  for (const Attempt& attempt : attempts)
    if (attempt.is_timed() && attempt.emit_error.empty()) emittable_.insert(source_of(attempt));
  for (Attempt& attempt : attempts)
    if (attempt.is_timed() && !attempt.emit_error.empty() && emittable_.contains(source_of(attempt)))
      attempt.candidate.rejected_because = "it cannot be emitted: " + attempt.emit_error;
}

std::vector<Attempt> CandidateRunner::run(const std::vector<Candidate>& candidates, bool check,
                                          size_t vital) {
  std::vector<Attempt> attempts;
  std::vector<size_t> open;
  for (const Candidate& candidate : candidates) {
    attempts.push_back({candidate});
    attempts.back().is_timed() ? open.push_back(attempts.size() - 1) : count(attempts.back());
  }
  const auto take = [&](size_t job, const JobOutcome& outcome, bool resumed) {
    Attempt& attempt = attempts[open[job]];
    if (outcome.failure.empty()) {
      const Json reply = Json::parse(outcome.reply);
      read_reply(reply, attempt);
      if (attempt.run_error && open[job] < vital) throw InputError(*attempt.run_error);
      // An error names its own file, and may lie in what the user gave.
      if (reply.contains("run") && !attempt.run_error)
        results_[{attempt.candidate.rival, attempt.kernel_hash, check}] = json_text_of(reply["run"]);
    } else {
      attempt.candidate.rejected_because = outcome.failure;
      const Candidate& lost = attempt.candidate;
      warn(fmt::format("{} with {}{}{} is not ranked: {}", lost.file, to_string(lost.choices),
                       lost.build.settings.empty() ? "" : " ", to_string(lost.build.settings),
                       outcome.failure));
    }
    ++(resumed ? resumed_ : runs_);
    count(attempt);
    return !attempt.run_error;
  };
  jobs_.run({open.size(),
             [&](size_t job) { return hash_of(fmt::format("{} {}", key_of(candidates[open[job]]), check)); },
             [&](size_t job) { return work(candidates[open[job]], check); }, take});
  reject_unemittable(attempts);
  return attempts;
}

Tuning CandidateRunner::finish(std::vector<Attempt> attempts) {
  reject_unemittable(attempts);
  Tuning tuning{.warnings = warnings_, .runs = runs_, .resumed = resumed_, .rebuild = subject_.prepare};
  for (const size_t i : fastest_first(attempts))
    tuning.ranked.emplace_back(attempts[i].candidate).code_hash = attempts[i].kernel_hash;
  const auto written = std::ranges::find_if(tuning.ranked, [](const Candidate& each) {
    return each.rival == 0 && each.as_written.value_or(false);
  });
  if (written != tuning.ranked.end()) written->label = kWrittenLabel;
  for (const Attempt& attempt : attempts) {
    if (!attempt.is_timed()) tuning.rejected.push_back(attempt.candidate);
    tuning.any_faulty = tuning.any_faulty || attempt.faulty;
  }
  jobs_.finish();
  if (std::exchange(progress_.total, progress_.done) != progress_.done && options_.on_progress)
    options_.on_progress(progress_);
  return tuning;
}

std::string name_of(const Candidate& candidate) {
  return candidate.is_generated ? to_string(candidate.build.settings) : candidate.file;
}

std::vector<size_t> fastest_first(const std::vector<Attempt>& attempts) {
  std::vector<size_t> order;
  for (size_t i = 0; i < attempts.size(); ++i)
    if (attempts[i].is_timed()) order.push_back(i);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return attempts[i].candidate.time_us; });
  return order;
}

}  // namespace ptolab
