#include "experiments/tuning/tune_points.h"

#include <algorithm>
#include <set>

#include "compiler/cpp/cpp_files.h"
#include "compiler/driver/tiled_compilation.h"
#include "compiler/ir/across_cores.h"
#include "compiler/text/literal.h"
#include "experiments/tuning/choices.h"
#include "experiments/tuning/fingerprint.h"
#include "experiments/tuning/knob_search.h"
#include "experiments/tuning/output_judge.h"
#include "models/chip/chip_file.h"
#include "support/hash.h"
#include "support/interrupt.h"

namespace ptolab {
namespace {

/// Generated ahead of running them, so that neither the journal nor the progress report lags far.
constexpr size_t kGeneratedAtOnce = 16;
/// A generator that has given no kernel by then is taken to be broken.
constexpr size_t kMostFailuresAtStart = 256;
constexpr int kMostValues = 100'000;

/// The kernels so far, with the chip and arguments that the first of them settled.
struct GeneratedKernels {
  std::shared_ptr<KernelFamily> family;
  std::unique_ptr<Workload> first;
  RunRequest request;
  std::string fingerprint;

  KernelSource parse(const KnobSettings& settings) const {
    return family->load(settings, first ? &first->chip() : nullptr);
  }

  Runnable prepare(const Candidate& candidate) const {
    const std::unique_ptr<Workload> workload = make_workload(parse(candidate.build.settings));
    if (!std::ranges::equal(first->parameters(), workload->parameters(), {}, &GraphParameter::type,
                            &GraphParameter::type))
      fail("its arguments differ in number or type from those of {}", first->path());
    return {workload->compilation()->build(
                {.compile = candidate.build.compile, .blocks = candidate.build.blocks}),
            first->chip(), request};
  }
};

Candidate generate(const KnobSettings& settings, const TuneOptions& options, GeneratedKernels& kernels) {
  KernelFamily& family = *kernels.family;
  const BuildOptions& fixed = options.fixed;
  Candidate candidate{.file = family.name, .build = {fixed.compile, settings}, .is_generated = true};
  std::optional<KernelSource> source;
  try {
    family.make(settings);
    source = kernels.parse(settings);
    // Tile sizes are best compared with the overlap that they allow.
    CompileOptions& compile = candidate.build.compile;
    if (!source->cpp && !compile.buffers && !is_synchronised(source->kernel) &&
        !has_addresses(source->kernel) && !has_assignments(source->kernel) &&
        compile.memory != MemoryMode::Keep)
      compile.buffers = kAutoBuffers;
    candidate.choices = resolve_choices(source->kernel, compile);
    // Arguments can be made up only for a kernel that fits.
    if (!kernels.first)
      require_valid_addresses(make_workload(*source)->compilation()->build({.compile = compile}).graph,
                              source->chip);
  } catch (const InputError& error) {
    candidate.rejected_because = reason_of(error);
    return candidate;
  }
  const std::optional<int> carried = source->blocks;
  if (!kernels.first) {
    kernels.first = make_workload(std::move(*source));
    scratch_parameters(*kernels.first, options);
    kernels.request = family.bind(*kernels.first);
    kernels.fingerprint = fmt::format("{} {} {}", fingerprint_of(kernels.request), kernels.request.check,
                                      hash_of(to_toml(kernels.first->chip())));
  }
  // What the first point carries is no size for the others.
  const int usual = kernels.first->kernel_source()->blocks ? 1 : kernels.request.blocks;
  candidate.build.blocks = family.blocks(settings).value_or(fixed.blocks.value_or(carried.value_or(usual)));
  return candidate;
}

bool may_guess_a_size(const GeneratedKernels& kernels) {
  for (size_t i = 0; kernels.first && i < kernels.request.arguments.size(); ++i) {
    const GraphParameter& parameter = kernels.first->parameters()[i];
    if (kernels.request.arguments[i].is_guess() && !is_float(parameter.type.element) &&
        !launch_parameter(parameter.name, parameter.type))
      return true;
  }
  return false;
}

/// An error from running one point rejects it. If no point runs, the cause is in the request.
void require_runnable(const std::vector<Attempt>& attempts) {
  if (std::ranges::any_of(attempts, [](const Attempt& each) { return each.is_timed() || each.faulty; }))
    return;
  for (const Attempt& attempt : attempts)
    if (attempt.run_error) throw InputError(*attempt.run_error);
}

/// A kernel without any op can be timed, but must not win or vote against those that have some.
void reject_idle(std::vector<Attempt>& attempts) {
  if (std::ranges::none_of(attempts, &Attempt::does_work)) return;
  for (Attempt& attempt : attempts)
    if (attempt.is_timed() && !attempt.does_work)
      attempt.candidate.rejected_because = "no tile op did any work";
}

bool has_several_kernels(const std::vector<Attempt>& attempts) {
  std::set<std::string> kernels;
  for (const Attempt& attempt : attempts)
    if (attempt.is_timed()) kernels.insert(attempt.kernel_hash);
  return kernels.size() > 1;
}

/// A search within a budget starts anywhere.
void put_in_listed_order(const std::vector<Knob>& parameters, std::vector<Attempt>& attempts) {
  std::ranges::stable_sort(attempts, {}, [&](const Attempt& attempt) {
    std::vector<ptrdiff_t> places;
    for (const Knob& knob : parameters)
      places.push_back(std::ranges::find(knob.values, attempt.candidate.build.settings.at(knob.name)) -
                       knob.values.begin());
    return places;
  });
}

}  // namespace

Tuning tune_points(const std::shared_ptr<KernelFamily>& family, Device& device, const TuneOptions& options) {
  const auto kernels = std::make_shared<GeneratedKernels>(GeneratedKernels{family});
  std::string identity = family->name;
  for (const Knob& parameter : family->parameters) identity += ' ' + parameter.name;
  CandidateRunner runner({[kernels](const Candidate& candidate) { return kernels->prepare(candidate); },
                          [&](const Candidate& candidate) {
                            return kernels->fingerprint + family->fingerprint(candidate.build.settings);
                          },
                          identity},
                         device, options);
  KnobSearch search(
      family->parameters, [](const KnobSettings&) { return 1.0; }, {},
      options.exhaustive ? SIZE_MAX : options.budget, options.seed);
  runner.expect(static_cast<int>(search.planned()));

  std::vector<Attempt> attempts;
  for (std::vector<KnobSettings> batch; !(batch = search.next_batch()).empty();) {
    std::vector<std::optional<double>> times;
    for (size_t done = 0; done < batch.size(); done += kGeneratedAtOnce) {
      const auto points = std::span(batch).subspan(done, std::min(kGeneratedAtOnce, batch.size() - done));
      family->expect(points);
      std::vector<Candidate> candidates;
      for (const KnobSettings& settings : points) {
        check_interrupt();
        candidates.push_back(generate(settings, options, *kernels));
      }
      for (Attempt& attempt : runner.run(candidates, true)) {
        times.push_back(attempt.is_timed() ? std::optional(attempt.candidate.time_us) : std::nullopt);
        attempts.push_back(std::move(attempt));
      }
      if (may_guess_a_size(*kernels)) require_runnable(attempts);
    }
    search.report(times);
    if (!kernels->first && attempts.size() >= kMostFailuresAtStart) break;
  }
  if (!kernels->first)
    fail("{} gave no usable kernel for any of {} points; for {}: {}", family->name, attempts.size(),
         to_string(attempts[0].candidate.build.settings), attempts[0].candidate.rejected_because);
  require_runnable(attempts);
  reject_idle(attempts);
  if (family->trusts_first) put_in_listed_order(family->parameters, attempts);
  std::string failure;
  if (kernels->request.check && has_several_kernels(attempts))
    failure = OutputJudge(runner, *kernels->first, kernels->request, options)
                  .hold_vote(attempts, family->trusts_first);

  KernelSearch summary{{.name = kernels->first->kernel_source()->kernel.name, .knobs = family->parameters},
                       search.schedules(),
                       search.considered(),
                       search.fitting()};
  for (const Attempt& attempt : attempts) summary.tried.push_back(attempt.candidate);
  const auto space_of = [&](const Candidate& candidate) {
    std::vector<CompileOptions> space =
        choice_space(kernels->parse(candidate.build.settings), options.fixed.compile);
    // It has run as written already.
    std::erase_if(space, std::not_fn(asks_for_passes));
    return space;
  };
  const size_t choices = choice_space(*kernels->first->kernel_source(), options.fixed.compile).size();
  vary_choices(attempts, space_of, runner, true,
               options.exhaustive || std::cmp_less_equal(attempts.size() * choices, options.budget));
  Tuning tuning = runner.finish(std::move(attempts));
  tuning.failure = std::move(failure);
  tuning.searches.push_back(std::move(summary));
  return tuning;
}

void add_values(const std::string& item, const std::string& option, Knob& knob) {
  if (item.empty()) fail("{} has an empty value", option);
  const size_t dots = item.find(".."), colon = item.find(':');
  const std::optional<Word> from = parse_literal(item.substr(0, dots), Element::I32);
  if (dots == std::string::npos || !from) return knob.values.push_back(item);
  const std::optional<Word> to = parse_literal(item.substr(dots + 2, colon - dots - 2), Element::I32);
  const std::optional<Word> step =
      colon == std::string::npos ? 1 : parse_literal(item.substr(colon + 1), Element::I32);
  if (!to || !step || *to < *from || *step < 1 || (*to - *from) / *step >= kMostValues)
    fail("{}: a range is FROM..TO or FROM..TO:STEP, rising, with at most {} values", option, kMostValues);
  for (Word value = *from; value <= *to; value += *step) knob.values.push_back(std::to_string(value));
}

void require_distinct_values(const Knob& knob, std::string_view kind) {
  if (knob.values.empty()) fail("the {} '{}' has no values", kind, knob.name);
  std::set<std::string> values;
  for (const std::string& value : knob.values)
    if (!values.insert(value).second) fail("the {} '{}' has {} twice", kind, knob.name, value);
}

}  // namespace ptolab
