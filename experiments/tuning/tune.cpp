#include "experiments/tuning/tune.h"

#include <algorithm>

#include "experiments/tuning/choices.h"
#include "experiments/tuning/fingerprint.h"
#include "experiments/tuning/output_judge.h"
#include "experiments/tuning/tune_graph.h"
#include "models/chip/chip_file.h"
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

/// A graph's weights may lie in other files.
std::string fingerprint_of(const Build& build) {
  std::string text = build.hash;
  for (const GraphParameter& parameter : build.graph.parameters)
    if (parameter.contents) text += hash_of(*parameter.contents);
  return hash_of(text);
}

/// The first file's candidate that rivals are held to. If none has a time, full barriers may still make it
/// run.
Candidate reference_in(const std::vector<Attempt>& attempts) {
  for (const Attempt& attempt : attempts)
    if (attempt.is_timed() && attempt.candidate.rival == 0) return attempt.candidate;
  Candidate plain = attempts.at(0).candidate;
  plain.build.compile = {SyncMode::Barrier};
  return plain;
}

/// Whether reordering gave the code, or the refusal, that one of the earlier attempts has without it.
bool is_reordered_in_vain(const Attempt& attempt, const std::vector<Attempt>& earlier) {
  return attempt.candidate.choices.reorder && std::ranges::any_of(earlier, [&](const Attempt& other) {
           return !other.candidate.choices.reorder && other.kernel_hash == attempt.kernel_hash &&
                  other.candidate.rejected_because == attempt.candidate.rejected_because;
         });
}

/// Unless they are set, fixes the knobs that have values which the PTO library cannot express.
void keep_to_emittable(const Compilation& compilation, Arch arch, KnobSettings& fixed) {
  if (arch != Arch::A5) return;
  for (const KernelKnobs& kernel : compilation.knobs())
    if (std::ranges::count(kernel.knobs, "l2_bypass", &Knob::name) > 0 && fixed["l2_bypass"].empty())
      fixed["l2_bypass"] = "off";
}

}  // namespace

Tuning tune(Workload& workload, const std::vector<Workload*>& rivals, const RunRequest& request,
            Device& device, const TuneOptions& given) {
  TuneOptions options = given;
  std::vector<std::shared_ptr<Compilation>> compilations{workload.compilation(request.arguments)};
  keep_to_emittable(*compilations[0], workload.chip().arch, options.fixed.settings);
  scratch_parameters(workload, options);
  std::vector<Workload*> all{&workload};
  all.insert(all.end(), rivals.begin(), rivals.end());
  for (const Workload* rival : rivals) require_same_signature(workload, *rival);

  const BuildOptions& fixed = options.fixed;
  const KernelSource* written = workload.kernel_source();
  // For a .pto file this only refuses the knobs.
  const Build standard =
      written == nullptr || !fixed.settings.empty()
          ? compilations[0]->build({fixed.compile, fixed.settings, {}, {}, false, fixed.blocks})
          : Build{};
  const std::string common =
      fmt::format("{} {} {}", fingerprint_of(request), request.check, hash_of(to_toml(workload.chip())));
  std::vector<std::string> fingerprints;
  std::vector<Candidate> candidates;
  for (Workload* each : all) {
    const int number = static_cast<int>(fingerprints.size());
    const KernelSource* source = each->kernel_source();
    if (number > 0) compilations.push_back(each->compilation(each->complete(request, std::nullopt)));
    if (source == nullptr) {
      const Build own = number > 0 ? compilations[number]->build({}) : standard;
      fingerprints.push_back(common + fingerprint_of(own));
      if (number > 0)
        candidates.push_back({.file = each->path(), .build = {.settings = own.settings}, .rival = number});
      continue;
    }
    fingerprints.push_back(common + source->fingerprint());
    const int blocks =
        fixed.blocks.value_or(number > 0 ? source->blocks.value_or(request.blocks) : request.blocks);
    for (const CompileOptions& choices :
         number > 0 ? std::vector<CompileOptions>(1) : choice_space(*source, fixed.compile))
      candidates.push_back({.file = each->path(),
                            .choices = resolve_choices(source->kernel, choices),
                            .build = {.compile = choices, .blocks = blocks},
                            .rival = number});
  }

  const auto prepare = [all, compilations, request](const Candidate& candidate) {
    return Runnable{compilations.at(candidate.rival)->build(candidate.build), all[candidate.rival]->chip(),
                    request};
  };
  CandidateRunner runner(
      {prepare, [&](const Candidate& candidate) { return fingerprints[candidate.rival]; }, fingerprints[0]},
      device, options);
  GraphSearch search;
  if (written == nullptr)
    search = search_graph(*compilations[0], workload.path(), standard, runner, options, request.check);
  std::vector<Attempt>& attempts = search.attempts;
  runner.expect(static_cast<int>(candidates.size()));
  for (Attempt& attempt : runner.run(candidates, true, candidates.size()))
    if (fixed.compile.reorder || !is_reordered_in_vain(attempt, attempts))
      attempts.push_back(std::move(attempt));
  const auto is_timed_rival = [](const Attempt& each) { return each.is_timed() && each.candidate.rival > 0; };
  std::string failure;
  if (request.check && std::ranges::any_of(attempts, is_timed_rival))
    failure =
        OutputJudge(runner, workload, request, options).hold_rivals_to(reference_in(attempts), attempts);
  Tuning tuning = runner.finish(std::move(attempts));
  tuning.failure = std::move(failure);
  tuning.searches = std::move(search.kernels);
  return tuning;
}

}  // namespace ptolab
