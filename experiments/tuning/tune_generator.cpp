#include <algorithm>
#include <set>

#include "compiler/ir/across_cores.h"
#include "compiler/text/literal.h"
#include "experiments/tuning/choices.h"
#include "experiments/tuning/fingerprint.h"
#include "experiments/tuning/generator_command.h"
#include "experiments/tuning/knob_search.h"
#include "experiments/tuning/output_judge.h"
#include "models/chip/chip_file.h"
#include "support/hash.h"
#include "support/interrupt.h"
#include "support/process.h"

namespace ptolab {
namespace {

/// Generated ahead of running them, so that neither the journal nor the progress report lags far.
constexpr size_t kGeneratedAtOnce = 16;
/// A generator that has given no kernel by then is taken to be broken.
constexpr size_t kMostFailuresAtStart = 256;
constexpr int kMostValues = 100'000;

void require_usable(const std::vector<Knob>& parameters) {
  std::set<std::string> names;
  for (const Knob& parameter : parameters) {
    if (parameter.name.empty() || parameter.name.find_first_of(" ={}") != std::string::npos)
      fail("'{}' cannot name a generator's parameter", parameter.name);
    if (!names.insert(parameter.name).second) fail("the parameter '{}' is named twice", parameter.name);
    if (parameter.values.empty()) fail("the parameter '{}' has no values", parameter.name);
    std::set<std::string> values;
    for (const std::string& value : parameter.values) {
      if (!values.insert(value).second) fail("the parameter '{}' has {} twice", parameter.name, value);
      if (parameter.name == "blocks" && parse_literal(value, Element::I32).value_or(0) < 1)
        fail("the parameter 'blocks' is the launch size, so it cannot be '{}'", value);
    }
  }
}

/// The texts so far, with the chip and arguments that the first of them settled.
struct GeneratedKernels {
  std::string name;
  SourceOptions options;
  std::map<KnobSettings, std::string> texts;
  std::unique_ptr<Workload> first;
  RunRequest request;
  std::string fingerprint;

  KernelSource parse(const KnobSettings& settings) const {
    std::string path = fmt::format("{} ({})", name, to_string(settings));
    return first ? parse_kernel_for(first->chip(), std::move(path), texts.at(settings), options)
                 : parse_kernel(std::move(path), texts.at(settings), options);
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

Candidate generate(const KernelGenerator& generator, const KnobSettings& settings, const TuneOptions& options,
                   GeneratedKernels& kernels) {
  const BuildOptions& fixed = options.fixed;
  Candidate candidate{.file = generator.name, .build = {fixed.compile, settings}, .is_generated = true};
  std::optional<KernelSource> source;
  try {
    const std::string& text = kernels.texts[settings] = generator.generate(settings);
    if (text.find_first_not_of(" \t\r\n") == std::string::npos) fail("the generator gave no kernel");
    source = kernels.parse(settings);
    // Tile sizes are best compared with the overlap that they allow.
    CompileOptions& compile = candidate.build.compile;
    if (!compile.buffers && !is_synchronised(source->kernel) && !has_addresses(source->kernel) &&
        !has_assignments(source->kernel) && compile.memory != MemoryMode::Keep)
      compile.buffers = kAutoBuffers;
    candidate.choices = resolve_choices(source->kernel, compile);
    // Arguments can be made up only for a kernel that fits.
    if (!kernels.first) make_workload(*source)->compilation()->build({.compile = compile});
  } catch (const InputError& error) {
    candidate.rejected_because = error.location.line > 0
                                     ? fmt::format("{}: {}", line_name(error.location), error.what())
                                     : error.what();
    return candidate;
  }
  const std::optional<int> carried = source->blocks;
  if (!kernels.first) {
    kernels.first = make_workload(std::move(*source));
    scratch_parameters(*kernels.first, options);
    kernels.request = generator.bind(*kernels.first);
    kernels.fingerprint = fmt::format("{} {} {} {}", fingerprint_of(kernels.request), kernels.request.check,
                                      hash_of(to_toml(kernels.first->chip())), generator.source.entry);
  }
  // What the first point carries is no size for the others.
  const int usual = kernels.first->kernel_source()->blocks ? 1 : kernels.request.blocks;
  const auto blocks = settings.find("blocks");
  candidate.build.blocks = blocks != settings.end()
                               ? static_cast<int>(*parse_literal(blocks->second, Element::I32))
                               : fixed.blocks.value_or(carried.value_or(usual));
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

}  // namespace

Tuning tune(const KernelGenerator& generator, Device& device, const TuneOptions& options) {
  require_usable(generator.parameters);
  if (!options.fixed.settings.empty())
    fail("--set is for graphs; to fix a generator's parameter, give it one value");
  const auto kernels = std::make_shared<GeneratedKernels>(GeneratedKernels{generator.name, generator.source});
  std::string identity = generator.name;
  for (const Knob& parameter : generator.parameters) identity += ' ' + parameter.name;
  CandidateRunner runner({[kernels](const Candidate& candidate) { return kernels->prepare(candidate); },
                          [&](const Candidate& candidate) {
                            return kernels->fingerprint +
                                   hash_of(kernels->texts.at(candidate.build.settings));
                          },
                          identity},
                         device, options);
  KnobSearch search(
      generator.parameters, [](const KnobSettings&) { return 1.0; }, {},
      options.exhaustive ? SIZE_MAX : options.budget, options.seed);
  runner.expect(static_cast<int>(search.planned()));

  std::vector<Attempt> attempts;
  for (std::vector<KnobSettings> batch; !(batch = search.next_batch()).empty();) {
    std::vector<std::optional<double>> times;
    std::vector<Candidate> candidates;
    for (const KnobSettings& settings : batch) {
      check_interrupt();
      candidates.push_back(generate(generator, settings, options, *kernels));
      if (candidates.size() < kGeneratedAtOnce && &settings != &batch.back()) continue;
      for (Attempt& attempt : runner.run(std::exchange(candidates, {}), true)) {
        times.push_back(attempt.is_timed() ? std::optional(attempt.candidate.time_us) : std::nullopt);
        attempts.push_back(std::move(attempt));
      }
      if (may_guess_a_size(*kernels)) require_runnable(attempts);
    }
    search.report(times);
    if (!kernels->first && attempts.size() >= kMostFailuresAtStart) break;
  }
  if (!kernels->first)
    fail("{} gave no usable kernel for any of {} points; for {}: {}", generator.name, attempts.size(),
         to_string(attempts[0].candidate.build.settings), attempts[0].candidate.rejected_because);
  require_runnable(attempts);
  reject_idle(attempts);
  std::string failure;
  if (kernels->request.check && has_several_kernels(attempts))
    failure = OutputJudge(runner, *kernels->first, kernels->request, options).hold_vote(attempts);

  KernelSearch summary{{.name = kernels->first->kernel_source()->kernel.name, .knobs = generator.parameters},
                       search.schedules(),
                       search.considered(),
                       search.fitting()};
  for (const Attempt& attempt : attempts) summary.tried.push_back(attempt.candidate);
  const auto space_of = [&](const Candidate& candidate) {
    const KernelSource source = kernels->parse(candidate.build.settings);
    return choice_space(&source.kernel, options.fixed.compile);
  };
  const size_t choices = choice_space(&kernels->first->kernel_source()->kernel, options.fixed.compile).size();
  vary_choices(attempts, space_of, runner, true,
               options.exhaustive || std::cmp_less_equal(attempts.size() * choices, options.budget));
  Tuning tuning = runner.finish(std::move(attempts));
  tuning.failure = std::move(failure);
  tuning.searches.push_back(std::move(summary));
  return tuning;
}

Knob parse_parameter(const std::string& text) {
  const auto [name, list] = split_assignment("--param", text);
  std::vector<std::string> items(1);
  for (size_t at = 0; at < list.size(); ++at) {
    if (list[at] == ',')
      items.emplace_back();
    else
      items.back() += list[list.compare(at, 2, "\\,") == 0 ? ++at : at];
  }
  Knob knob{name};
  for (const std::string& item : items) {
    if (item.empty()) fail("--param {} has an empty value", text);
    const size_t dots = item.find(".."), colon = item.find(':');
    const std::optional<Word> from = parse_literal(item.substr(0, dots), Element::I32);
    if (dots == std::string::npos || !from) {
      knob.values.push_back(item);
      continue;
    }
    const std::optional<Word> to = parse_literal(item.substr(dots + 2, colon - dots - 2), Element::I32);
    const std::optional<Word> step =
        colon == std::string::npos ? 1 : parse_literal(item.substr(colon + 1), Element::I32);
    if (!to || !step || *to < *from || *step < 1 || (*to - *from) / *step >= kMostValues)
      fail("--param {}: a range is FROM..TO or FROM..TO:STEP, rising, with at most {} values", text,
           kMostValues);
    for (Word value = *from; value <= *to; value += *step) knob.values.push_back(std::to_string(value));
  }
  return knob;
}

std::function<std::string(const KnobSettings&)> command_generator(std::vector<std::string> words,
                                                                  double timeout_s) {
  if (words.empty()) fail("the generator's command is empty");
  const std::chrono::milliseconds timeout(static_cast<int64_t>(std::clamp(timeout_s * 1e3, 1.0, 1e12)));
  return [words = std::move(words), timeout](const KnobSettings& settings) {
    const std::vector<std::string> command = command_for(words, settings);
    ProcessResult result = run_process(command, {timeout});
    // A program that prints its usage gives the reason first, and one that prints a traceback gives it last.
    std::string said = result.last_error_line();
    if (const std::string first(line_of(result.errors, 1).substr(0, 200)); !said.starts_with(first))
      said = first + " ... " + said;
    if (!result.succeeded()) fail("the generator {}{}{}", result.ending(), said.empty() ? "" : ": ", said);
    if (result.output.starts_with("\xEF\xBB\xBF")) result.output.erase(0, 3);
    return std::move(result.output);
  };
}

}  // namespace ptolab
