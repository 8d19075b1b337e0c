#include "experiments/advice/advisor.h"

#include <fmt/format.h>

#include "experiments/advice/any_arguments.h"
#include "experiments/advice/candidates.h"

namespace ptolab::advice {
namespace {

/// Of the time. An upper limit must promise more, since no edit reaches it.
constexpr double kLeastGain = 0.002, kLeastLimit = 0.02;
// Of a budget.
constexpr double kSearchShare = 1, kSmallGainsShare = 0.25, kCombiningShare = 0.25;

/// Whether an option has another value in `more` than in `words`.
bool contradicts(const Words& more, const Words& words) {
  for (size_t i = 0; i + 1 < more.size(); ++i)
    if (const auto same = std::ranges::find(words, more[i]); more[i].starts_with("--") &&
                                                             !more[i + 1].starts_with("--") &&
                                                             same != words.end() && same[1] != more[i + 1])
      return true;
  return false;
}

std::vector<Change> with(std::vector<Change> changes, const Change& more) {
  changes.push_back(more);
  return changes;
}

}  // namespace

bool Advisor::gains(double time_us, double over_us) const { return time_us < over_us * (1 - kLeastGain); }

Variant Advisor::following(const Advice& advice) {
  Variant variant = bench_.build({advice.change}).value();
  variant.time_us = advice.time_us;
  return variant;
}

bool Advisor::allows(const Compiled& compiled) {
  return proof_.holds({.build = {.graph = single_task_graph(compiled, bench_.original().task().blocks)}});
}

Change Advisor::qualified(const Variant& variant) const {
  Change change = variant.changes[0];
  if (holds_for_any_arguments(variant, bench_)) return change;
  change.is_conditional = true;
  change.message += change.topic == Topic::Blocks
                        ? "; for others that is not proved, so it is not applied"
                        : "; for other arguments that is not proved, so it is not applied";
  return change;
}

bool Advisor::is_proved(const Variant& variant) {
  return holds_for_any_arguments(variant, bench_) && proof_.holds(variant);
}

void Advisor::try_what_if(const Change& change) {
  // On the AICPU, a launch has another time than by itself.
  if (bench_.subject().is_in_layer || bench_.subject().request.aicpu) return;
  ++result_.tried;
  const double time_us = time_if(*change.what_if, bench_);
  if (time_us > 0 && time_us < result_.time_us * (1 - kLeastLimit))
    result_.advice.push_back({change, time_us});
}

void Advisor::try_edit(const Change& change, std::deque<Change>& waiting) {
  ++result_.tried;
  std::optional<Variant> variant = bench_.build({change});
  bool is_safe =
      variant && (change.topic == Topic::Bypass || proof_.may_hold(*variant)) && bench_.time(*variant);
  if (is_safe && (gains(variant->time_us, result_.time_us) ||
                  (bench_.subject().is_in_layer && change.topic == Topic::Bypass))) {
    is_safe = proof_.holds(*variant);
    if (is_safe) result_.advice.push_back({qualified(*variant), variant->time_us});
    // A smaller step may have a proof.
    if (is_safe && change.edits_sync()) is_safe = !result_.advice.back().change.is_conditional;
  } else if (is_safe && change.edits_sync() && variant->time_us <= result_.time_us &&
             holds_for_any_arguments(*variant, bench_)) {
    small_gains_.push_back(change);
  }
  if (is_safe) return;
  waiting.insert(waiting.begin(), change.otherwise.begin(), change.otherwise.end());
}

void Advisor::try_options(const Rivals& rivals) {
  std::vector<Variant> faster;
  for (const Change& change : rivals) {
    ++result_.tried;
    if (std::optional<Variant> variant = bench_.build({change});
        variant && bench_.time(*variant) && gains(variant->time_us, result_.time_us))
      faster.push_back(std::move(*variant));
  }
  std::ranges::stable_sort(faster, {}, &Variant::time_us);
  for (const Variant& variant : faster) {
    const Change& change = variant.changes[0];
    const auto is_told = [&](const Advice& told) {
      return !told.change.options.empty() && told.time_us == variant.time_us;
    };
    if (std::ranges::any_of(result_.advice, is_told)) return;
    if (!change.prerequisites.empty())
      if (std::optional<Variant> without = bench_.build({{.options = change.prerequisites}});
          without && bench_.time(*without) && !gains(variant.time_us, without->time_us))
        return;
    if (!proof_.holds(variant)) continue;
    result_.advice.push_back({qualified(variant), variant.time_us});
    return;
  }
}

/// One removal can make another unsafe, so each is proved on top of those before it.
void Advisor::join_small_gains() {
  if (small_gains_.size() < 2) return;
  std::optional<Variant> joined = bench_.build(small_gains_);
  if (joined && bench_.time(*joined) && !gains(joined->time_us, result_.time_us)) return;
  if (!joined || !is_proved(*joined)) {
    joined = bench_.original();
    for (size_t i = 0; i < small_gains_.size() && bench_.has_budget(); ++i)
      if (std::optional<Variant> more = bench_.build(with(joined->changes, small_gains_[i]));
          more && is_proved(*more))
        joined = std::move(more);
  }
  if (!bench_.time(*joined) || !gains(joined->time_us, result_.time_us)) return;
  const std::vector<Change>& parts = joined->changes;
  std::vector<std::string> steps;
  for (const Change& part : parts)
    steps.push_back(fmt::format("at {}, {}", line_name_with(part.where, 0),
                                part.message.substr(0, part.message.rfind(';'))));
  const auto edit = [parts](Kernel& kernel) {
    return std::ranges::count_if(parts, [&](const Change& part) { return part.edit(kernel); }) > 0;
  };
  result_.advice.push_back(
      {{.topic = parts[0].topic,
        .message = fmt::format("{} edits that the checker allows gain only together", parts.size()),
        .where = parts[0].where,
        .edit = edit,
        .steps = steps},
       joined->time_us});
}

/// Takes the best change, and then each that still gains.
Variant Advisor::combine(bool with_compile_options, std::vector<Advice*>& taken) {
  bench_.allow(kCombiningShare);
  Variant best = bench_.original();
  for (Advice& next : result_.advice) {
    const Change& change = next.change;
    const bool is_compile_option = !change.options.empty() && change.topic != Topic::Blocks;
    if (change.what_if || change.is_conditional || (is_compile_option && !with_compile_options) ||
        contradicts(change.options, best.options()) ||
        (change.edits_sync() && best.task().compiled.choices.sync != SyncMode::Keep))
      continue;
    // The launch size often matters most, and costs one run.
    if (!taken.empty() && !bench_.has_budget() && change.topic != Topic::Blocks) continue;
    std::optional<Variant> more = bench_.build(with(best.changes, change));
    if (!more || !bench_.time(*more) || !gains(more->time_us, best.time_us) ||
        (!taken.empty() && !is_proved(*more)))
      continue;
    best = std::move(*more);
    taken.push_back(&next);
  }
  return best;
}

KernelAdvice Advisor::advise() {
  result_.time_us = bench_.original().time_us;
  const LineUses uses = line_uses(bench_);
  for (const Rivals& rivals : option_changes(bench_, uses)) try_options(rivals);

  // In turns, so that neither kind takes the whole budget.
  const std::vector<Change> on_data = data_changes(bench_, uses), on_sync = sync_changes(bench_, uses);
  std::deque<Change> waiting;
  for (size_t i = 0; i < std::max(on_data.size(), on_sync.size()); ++i)
    for (const std::vector<Change>* list : {&on_data, &on_sync})
      if (i < list->size()) waiting.push_back((*list)[i]);
  bench_.allow(kSearchShare);
  while (!waiting.empty() && bench_.has_budget()) {
    const Change change = std::move(waiting.front());
    waiting.pop_front();
    change.what_if ? try_what_if(change) : try_edit(change, waiting);
  }
  result_.untried = static_cast<int>(waiting.size());
  bench_.allow(kSmallGainsShare);
  join_small_gains();
  std::ranges::stable_sort(result_.advice, {}, &Advice::time_us);

  // The compiler's flags replace the kernel's own, so edits of those get a chance by themselves.
  std::vector<Advice*> taken, edits;
  result_.combined = combine(true, taken);
  if (result_.combined.task().compiled.choices != bench_.original().task().compiled.choices)
    if (Variant edited = combine(false, edits); edited.time_us < result_.combined.time_us) {
      result_.combined = std::move(edited);
      taken = edits;
    }
  for (Advice* each : taken) each->is_combined = true;
  result_.notes.assign(proof_.caveats().begin(), proof_.caveats().end());
  return std::move(result_);
}

}  // namespace ptolab::advice
