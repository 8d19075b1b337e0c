#include "experiments/advice/proof.h"

#include "experiments/tuning/footprint.h"
#include "hw/simulated/simulator.h"
#include "sim/run/run_observer.h"
#include "support/hash.h"

namespace ptolab::advice {
namespace {

constexpr uint64_t kSeed = 1;
/// Two blocks show most races between blocks.
constexpr int kBlocksOnOtherPaths = 2;
/// A launch of more work is checked after the other paths, which are short.
constexpr int64_t kSmallRun = 2'000'000;
constexpr double kMostValueSteps = 25'000'000;
constexpr int64_t kMostValueBytes = int64_t{1} << 30;
/// The first path has made-up arguments that do work, and the rest vary those.
constexpr double kEffortOnLaterPaths = 0.05;
constexpr size_t kMostPathsWithValues = 8;

/// Ends a run whose values take too many steps.
class ValueBound final : public RunObserver {
 public:
  explicit ValueBound(double most_steps) : most_steps_(most_steps) {}

  void issued(const ExecutedOp&, int32_t, const RunState&) override {}
  void apply(const ExecutedOp& op, int32_t core, RunState& run, ValueEngine& values) override {
    values.apply(op, core);
    if (static_cast<double>(run.record.value_steps) > most_steps_) fail("the values take too many steps");
  }

 private:
  double most_steps_;
};

bool is_same(const Argument& a, const Argument& b) { return a.scalar == b.scalar && a.fill == b.fill; }

}  // namespace

Proof::Proof(Bench& bench)
    : bench_(bench),
      original_(bench.original().task().compiled.kernel, bench.chip()),
      given_{bench.subject().request.arguments} {}

std::vector<Proof::Case>& Proof::other_paths() {
  if (other_paths_) return *other_paths_;
  other_paths_.emplace();
  const Subject& subject = bench_.subject();
  RunRequest open{.arguments = Arguments(given_.arguments.size()),
                  .blocks = std::min(subject.request.blocks, kBlocksOnOtherPaths),
                  .limits = subject.request.limits};
  const bool is_made_up = std::ranges::all_of(given_.arguments, &Argument::seeded);
  try {
    open.arguments =
        is_made_up ? given_.arguments : seeded_arguments(subject.source.kernel, bench_.chip(), open, kSeed);
    for (Arguments& path : check_kernel(bench_.original().task().compiled, bench_.chip(), open).paths)
      other_paths_->push_back(
          {std::move(path), open.blocks, other_paths_->empty() ? 1 : kEffortOnLaterPaths});
  } catch (const InputError& error) {
    caveats_.insert(
        fmt::format("edits were checked on these arguments alone, since on others {}", error.what()));
  }
  return *other_paths_;
}

ExecuteOptions Proof::options_for(const Variant& variant, const Case& launch) const {
  ExecuteOptions options = bench_.execute_options(variant);
  options.blocks = launch.blocks.value_or(options.blocks);
  return options;
}

/// Nothing if some may be missing.
std::optional<Proof::Faults> Proof::faults_of(const Variant& variant, const Executable& code,
                                              const Case& launch) try {
  const RunRecord record = execute(code, launch.arguments, options_for(variant, launch)).record;
  bench_.charge(record);
  if (&code != &original_ && !(record.log.is_whole() && record.warnings.is_whole())) return std::nullopt;
  Faults faults;
  for (const FindingLog* log : {&record.log, &record.warnings})
    for (const Finding& finding : log->findings())
      faults.emplace(finding.kind, finding.where, finding.other, log == &record.log);
  return faults;
} catch (const InputError&) {
  return std::nullopt;
}

bool Proof::is_clean(const Variant& variant, const Executable& code, Case& launch) {
  const std::optional<Faults> faults = faults_of(variant, code, launch);
  if (!faults || faults->empty()) return faults.has_value();
  if (!launch.faults) launch.faults = faults_of(bench_.original(), original_, launch).value_or(Faults());
  return std::ranges::all_of(*faults, [&](const auto& fault) { return launch.faults->contains(fault); });
}

bool Proof::is_clean_on_other_paths(const Variant& variant, const Executable& code) {
  return std::ranges::all_of(other_paths(), [&](Case& path) { return is_clean(variant, code, path); });
}

std::string Proof::outputs_of(const Variant& variant, const Executable& code, const Case& launch,
                              double effort) try {
  ExecuteOptions options = options_for(variant, launch);
  options.check = false;
  ValueBound bound(effort * kMostValueSteps * std::max(bench_.subject().loading.work_factor, 1.0));
  options.observer = &bound;
  options.limits.tensor_bytes = std::min(options.limits.tensor_bytes, kMostValueBytes);
  for (int i = 0; i < std::ssize(original_.kernel.parameters); ++i)
    if (original_.written[i]) options.outputs.push_back(i);
  const Execution execution = execute(code, launch.arguments, options);
  bench_.charge(execution.record);
  // Outside its bounds an op is skipped or lands elsewhere.
  if (execution.deadlocked ||
      std::ranges::count(execution.record.log.findings(), FaultKind::Bounds, &Finding::kind) > 0)
    return {};
  std::string hashes;
  for (const Tensor& output : execution.outputs) hashes += hash_of(output.bytes);
  return hash_of(hashes);
} catch (const InputError&) {
  return {};
}

std::optional<bool> Proof::agrees(const Variant& variant, const Executable& code, Case& launch) {
  if (!launch.outputs) launch.outputs = outputs_of(bench_.original(), original_, launch, launch.effort);
  if (launch.outputs->empty()) return std::nullopt;
  // A change may add steps, so it gets more room than the original.
  return outputs_of(variant, code, launch, 4 * launch.effort) == *launch.outputs;
}

bool Proof::keeps_values(const Variant& variant, const Executable& code) {
  const Subject& subject = bench_.subject();
  if (!seeded_.outputs)
    seeded_.arguments = std::ranges::any_of(given_.arguments, &Argument::is_guess)
                            ? seeded_arguments(subject.source.kernel, bench_.chip(), subject.request, kSeed)
                            : given_.arguments;
  const std::optional<bool> as_given = agrees(variant, code, seeded_);
  if (as_given == false) return false;
  // Only values show that a load is needed, and the user's may be too plain for that.
  const bool rests_on_values = variant.has(Topic::Loads);
  if (as_given && !rests_on_values) return true;
  size_t compared = 0;
  for (Case& path : other_paths()) {
    const std::optional<bool> on_path = agrees(variant, code, path);
    if (on_path == false) return false;
    if (on_path && ++compared >= kMostPathsWithValues && !rests_on_values) break;
  }
  if (rests_on_values && compared == 0) return false;
  if (as_given) return true;
  caveats_.insert(compared > 0 ? "the launch is too large to compute, so values were compared on smaller ones"
                               : "the launch is too large to compute, so values were not compared; "
                                 "--work-factor allows more");
  return true;
}

/// Of a launch of another size.
bool Proof::keeps_work(const Variant& variant) {
  const Subject& subject = bench_.subject();
  if (subject.arguments_with &&
      !std::ranges::equal(subject.arguments_with(variant.options()), given_.arguments, is_same))
    return false;
  const auto footprint = [&](const Variant& of) {
    bench_.charge_run();
    return footprint_of(of.task(), bench_.chip(), subject.request);
  };
  const auto same_bytes = [](const ByteSet& a, const ByteSet& b) { return a.includes(b) && b.includes(a); };
  const Footprint before = footprint(bench_.original()), after = footprint(variant);
  if (!std::ranges::equal(before.written, after.written, same_bytes) ||
      !std::ranges::equal(before.read, after.read, same_bytes))
    return false;
  // Each block may prepare something for itself, and only the values tell that from other work.
  return before.work == after.work || !seeded_.outputs.value_or("").empty();
}

bool Proof::may_hold(const Variant& variant) {
  const Executable code(variant.task().compiled.kernel, bench_.chip());
  return bench_.run_work() < kSmallRun ? is_clean(variant, code, given_)
                                       : is_clean_on_other_paths(variant, code);
}

bool Proof::holds(const Variant& variant) try {
  const Executable code(variant.task().compiled.kernel, bench_.chip());
  return is_clean(variant, code, given_) && (!variant.has_edit() || is_clean_on_other_paths(variant, code)) &&
         keeps_values(variant, code) && (!variant.has(Topic::Blocks) || keeps_work(variant));
} catch (const InputError&) {
  return false;
}

}  // namespace ptolab::advice
