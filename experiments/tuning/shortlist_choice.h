// Which candidates are worth a card's time: the fastest, and those that show whether the model prices each
// kind of choice rightly.
#pragma once

#include <set>

#include "experiments/tuning/tune.h"

namespace ptolab {

inline constexpr int kUsualShortlist = 12;
/// Closer times than this are hard to tell apart on a card.
inline constexpr double kTellingSpan = 0.05;

struct ShortlistSize {
  int count = kUsualShortlist;
  std::optional<int> fastest;  ///< The places that go to the fastest; by default a third.
};

/// As an exported search names the candidate.
KnobSettings choices_of(const Candidate& candidate);

/// Places in `ranked`, ascending, of candidates that differ in their code. None is in `unusable`.
std::set<size_t> choose_shortlist(const std::vector<Candidate>& ranked, const ShortlistSize& size,
                                  const std::set<size_t>& unusable = {});

}  // namespace ptolab
