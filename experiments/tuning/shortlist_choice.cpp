#include "experiments/tuning/shortlist_choice.h"

#include <algorithm>

#include "experiments/compare/choice_kinds.h"

namespace ptolab {
namespace {

/// A candidate that is slower by more than this factor teaches little about choosing among good ones.
constexpr double kFarSlower = 3;

/// For each kind of choice, a number that stands for the candidate's values of it.
using KindValues = std::vector<size_t>;

class ShortlistChooser {
 public:
  ShortlistChooser(const std::vector<Candidate>& ranked, size_t count, const std::set<size_t>& unusable)
      : ranked_(ranked), count_(count) {
    std::set<std::pair<std::string, bool>> codes;
    for (size_t i = 0; i < ranked.size(); ++i)
      if (!unusable.contains(i) &&
          codes.emplace(ranked[i].code_hash, ranked[i].as_written.value_or(false)).second)
        open_.insert(i);
    number_values();
  }

  std::set<size_t> choose(size_t fastest) {
    take_fastest(1);
    take(
        least([&](size_t i) { return ranked_[i].label == kWrittenLabel ? std::optional(0) : std::nullopt; }));
    take_fastest(fastest);
    widen(main_kinds_, 2);
    if (!chosen_.empty() && !is_telling(*chosen_.rbegin()))
      take(least([&](size_t i) { return is_telling(i) ? std::optional(0) : std::nullopt; }));
    for (const size_t kind : main_kinds_) isolate(kind);
    widen(main_kinds_, 3);
    widen(other_kinds_, 2);
    // A second variant with a value tells the value's error from the variant's.
    for (size_t before = 0; std::exchange(before, chosen_.size()) < chosen_.size();)
      for (const size_t occurrences : {1, 0})
        for (const size_t kind : main_kinds_) take(contrast(kind, occurrences, true));
    take_fastest(count_);
    return chosen_;
  }

 private:
  void number_values() {
    std::vector<std::map<std::string, KnobSettings>> all;
    std::map<std::string, bool> is_main;
    for (const Candidate& candidate : ranked_) {
      KnobSettings choices = choices_of(candidate);
      choices.emplace("file", std::to_string(candidate.rival));
      for (const auto& entry : all.emplace_back(by_kind(choices))) {
        // What a generator or a macro varies is taken for a tiling.
        const bool is_users = candidate.is_generated && candidate.build.settings.contains(entry.first);
        is_main[entry.first] |= is_users || entry.first == "file";
      }
    }
    std::vector<std::string> kinds{"sync", "buffers", "tiling", "memory", "cores"};
    for (const char* kind : {"sync", "buffers", "tiling"}) is_main[kind] = true;
    for (const auto& entry : is_main)
      if (std::ranges::count(kinds, entry.first) == 0) kinds.push_back(entry.first);
    values_.resize(ranked_.size());
    for (size_t kind = 0; kind < kinds.size(); ++kind) {
      (is_main[kinds[kind]] ? main_kinds_ : other_kinds_).push_back(kind);
      std::map<KnobSettings, size_t> numbers;
      for (size_t i = 0; i < ranked_.size(); ++i)
        values_[i].push_back(numbers.try_emplace(all[i][kinds[kind]], numbers.size()).first->second);
    }
  }

  void take(std::optional<size_t> place) {
    if (!place || chosen_.size() >= count_) return;
    open_.erase(*place);
    chosen_.insert(*place);
  }

  void take_fastest(size_t until) {
    while (!open_.empty() && chosen_.size() < std::min(until, count_)) take(*open_.begin());
  }

  /// The fastest of the open candidates with the least score, among those that have one.
  template <class Score>
  std::optional<size_t> least(const Score& score_of) const {
    std::optional<size_t> best;
    decltype(score_of(0)) best_score;
    for (const size_t i : open_) {
      const auto score = score_of(i);
      if (!score || (best_score && !(*score < *best_score))) continue;
      best = i;
      best_score = score;
    }
    return best;
  }

  double slowdown(size_t place) const { return ranked_[place].time_us / ranked_[*chosen_.begin()].time_us; }
  bool is_telling(size_t place) const { return slowdown(place) >= 1 + kTellingSpan; }

  /// A candidate whose value of `kind` so many chosen ones have. If it is like a chosen one in all else, an
  /// error between the two can only be this kind's.
  std::optional<size_t> contrast(size_t kind, size_t occurrences, bool telling_first) const {
    if (chosen_.size() >= count_) return std::nullopt;
    return least([&](size_t i) -> std::optional<std::pair<bool, size_t>> {
      size_t same = 0, others = SIZE_MAX;
      for (const size_t j : chosen_) {
        if (values_[i][kind] == values_[j][kind]) {
          ++same;
          continue;
        }
        size_t differing = 0;
        for (size_t k = 0; k < values_[i].size(); ++k) differing += values_[i][k] != values_[j][k] ? 1 : 0;
        others = std::min(others, differing);
      }
      if (same != occurrences || others == SIZE_MAX) return std::nullopt;
      // A gap that a card can see is worth half another difference, or one and a half.
      return std::pair(slowdown(i) > kFarSlower, 2 * others + (is_telling(i) ? 0 : telling_first ? 3 : 1));
    });
  }

  /// Deeper buffers often come with smaller tiles. An error can be laid on one of the two only if some
  /// variant departs from the fastest in that one alone.
  void isolate(size_t kind) {
    const auto departures = [&](size_t i) -> std::optional<size_t> {
      const auto differs = [&](size_t k) { return values_[i][k] != values_[*chosen_.begin()][k]; };
      if (!differs(kind) || std::ranges::count_if(main_kinds_, differs) > 1) return std::nullopt;
      return std::ranges::count_if(other_kinds_, differs);
    };
    if (std::ranges::none_of(chosen_, [&](size_t i) { return departures(i).has_value(); }))
      take(least(departures));
  }

  /// Adds a value to each of these kinds that has fewer than `wanted`.
  void widen(const std::vector<size_t>& kinds, size_t wanted) {
    for (const size_t kind : kinds) {
      std::set<size_t> values;
      for (const size_t i : chosen_) values.insert(values_[i][kind]);
      if (values.size() < wanted) take(contrast(kind, 0, false));
    }
  }

  const std::vector<Candidate>& ranked_;
  const size_t count_;
  std::vector<KindValues> values_;
  std::vector<size_t> main_kinds_, other_kinds_;
  std::set<size_t> open_, chosen_;
};

}  // namespace

KnobSettings choices_of(const Candidate& candidate) {
  KnobSettings choices = candidate.build.settings;
  choices.insert({{"sync", std::string(kSyncModeNames[candidate.choices.sync])},
                  {"memory", std::string(kMemoryModeNames[candidate.choices.memory])},
                  {"buffers", buffers_name(candidate.choices.buffers)}});
  if (candidate.choices.reorder) choices["reorder"] = "true";
  if (candidate.choices.lead != kAutoLead) choices["lead"] = std::to_string(candidate.choices.lead);
  return choices;
}

std::set<size_t> choose_shortlist(const std::vector<Candidate>& ranked, const ShortlistSize& size,
                                  const std::set<size_t>& unusable) {
  return ShortlistChooser(ranked, size.count, unusable)
      .choose(size.fastest.value_or((size.count - 1) / 3 + 1));
}

}  // namespace ptolab
