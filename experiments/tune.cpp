#include "experiments/tune.h"

#include <algorithm>

#include "experiments/fingerprint.h"
#include "experiments/tuning/choices.h"
#include "experiments/tuning/tune_graph.h"
#include "support/hash.h"

namespace ptolab {
namespace {

void require_same_signature(const Workload& first, const Workload& rival) {
  if (!std::ranges::equal(first.parameters(), rival.parameters(), {}, &GraphParameter::type,
                          &GraphParameter::type))
    fail("{} cannot be a rival of {}: their arguments differ in number or type", rival.path(), first.path());
  if (first.chip().name != rival.chip().name)
    fail("{} is for {}, but {} for {}; name one with --chip", first.path(), first.chip().name, rival.path(),
         rival.chip().name);
}

/// Like a .pto file's, an error from running a rival is the user's to see.
void run_as_given(const std::vector<Candidate>& candidates, CandidateRunner& runner,
                  std::vector<Attempt>& attempts) {
  runner.expect(static_cast<int>(candidates.size()));
  for (Attempt& attempt : runner.run(candidates, true)) {
    if (attempt.run_error) throw InputError(*attempt.run_error);
    attempts.push_back(std::move(attempt));
  }
}

}  // namespace

Tuning tune(Workload& workload, const std::vector<Workload*>& rivals, const RunRequest& request,
            Device& device, const TuneOptions& options) {
  std::vector<Workload*> all{&workload};
  all.insert(all.end(), rivals.begin(), rivals.end());
  for (const Workload* rival : rivals) require_same_signature(workload, *rival);

  const BuildOptions& fixed = options.fixed;
  const KernelSource* written = workload.kernel_source();
  // For a .pto file this only refuses the knobs.
  const Build standard = written == nullptr || !fixed.settings.empty()
                             ? workload.build({fixed.compile, fixed.settings, {}, {}, false, fixed.blocks})
                             : Build{};
  const std::string common =
      fmt::format("{} {} {}", fingerprint_of(request), request.check, hash_of(to_toml(workload.chip())));
  std::vector<std::string> fingerprints;
  std::vector<Candidate> candidates;
  for (Workload* each : all) {
    const int number = static_cast<int>(fingerprints.size());
    const KernelSource* source = each->kernel_source();
    if (source == nullptr) {
      if (number > 0) each->complete(request, std::nullopt);
      const Build own = number > 0 ? each->build({}) : standard;
      fingerprints.push_back(common + own.hash);
      if (number > 0)
        candidates.push_back({.file = each->path(), .build = {.settings = own.settings}, .rival = number});
      continue;
    }
    fingerprints.push_back(common + hash_of(source->text) + source->kernel.name);
    for (const CompileOptions& choices :
         number > 0 ? std::vector<CompileOptions>(1) : choice_space(&source->kernel, fixed.compile))
      candidates.push_back({.file = each->path(),
                            .choices = resolve_choices(source->kernel, choices),
                            .build = {.compile = choices, .blocks = fixed.blocks.value_or(request.blocks)},
                            .rival = number});
  }

  const auto prepare = [all, request](const Candidate& candidate) {
    Workload& owner = *all.at(candidate.rival);
    return Runnable{owner.build(candidate.build), owner.chip(), request};
  };
  CandidateRunner runner(
      {prepare, [&](const Candidate& candidate) { return fingerprints[candidate.rival]; }, fingerprints[0]},
      device, options);
  GraphSearch search;
  if (written == nullptr) search = search_graph(workload, standard, runner, options, request.check);
  run_as_given(candidates, runner, search.attempts);
  Tuning tuning = runner.finish(search.attempts);
  tuning.searches = std::move(search.kernels);
  return tuning;
}

Tuning tune(const std::vector<KernelSource>& sources, const CompileOptions& fixed, const RunRequest& request,
            Device& device) {
  std::vector<std::shared_ptr<Workload>> owned;
  std::vector<Workload*> rivals;
  for (const KernelSource& source : sources) {
    owned.push_back(make_workload(source));
    if (owned.size() > 1) rivals.push_back(owned.back().get());
  }
  Tuning tuning = tune(*owned.at(0), rivals, request, device, {.fixed = {fixed}, .in_process = true});
  tuning.rebuild = [owned, rebuild = tuning.rebuild](const Candidate& candidate) {
    return rebuild(candidate);
  };
  return tuning;
}

}  // namespace ptolab
