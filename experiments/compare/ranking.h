// What a comparison can conclude, given the noise in its measured times.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "support/enum_array.h"

namespace ptolab {

/// The ends of a confidence interval of at least 95%.
using Confidence = std::array<double, 2>;

enum class NoiseSource : uint8_t { Repeats, Given, Assumed };
inline constexpr EnumNames<NoiseSource, 3> kNoiseSourceNames{{{"repeats", "given", "assumed"}}};

/// Without repeats, the noise is taken to be the scatter of the errors, within these limits.
inline constexpr double kLeastAssumedPercent = 1, kMostAssumedPercent = 2;

struct MeasuredNoise {
  double percent = 0;  ///< The standard deviation of one launch's time.
  NoiseSource source = NoiseSource::Assumed;
  double freedom = 0;  ///< The degrees of freedom of that estimate.
};

/// The card tells these two apart, and the simulator does not have them in that order.
struct ReversedPair {
  std::string faster, slower;                          ///< On the card.
  double measured_percent = 0, simulated_percent = 0;  ///< How much longer `slower` takes.
};

/// The mean error of the rows that have one value of a choice.
struct ValueError {
  std::string value;
  int count = 0;
  double error_percent = 0;
  Confidence interval_percent{};
};

struct MispricedChoice {
  std::string kind, choice;  ///< As in "tiling" and "k0.rows".
  std::vector<ValueError> values;
  double explained_percent = 0;  ///< Its share of the errors' variance.
  /// Kinds that change along with it in these rows, and so explain the errors about as well.
  std::vector<std::string> or_kinds;
};

/// What the chip's own figures can put into all rows: measured = factor * simulated + offset_us.
struct CommonError {
  double factor = 1, offset_us = 0;
  std::optional<double> floor_us;  ///< No measured time is below it.
};

enum class RankVerdict : uint8_t { Agrees, Disagrees, CannotRank };
inline constexpr EnumNames<RankVerdict, 3> kRankVerdictNames{{{"agrees", "disagrees", "cannot rank"}}};

struct Ranking {
  RankVerdict verdict = RankVerdict::CannotRank;
  MeasuredNoise noise;
  double tie_percent = 0;  ///< Two typical rows tie if their measured times are closer than this.
  int64_t pairs = 0, tied_pairs = 0, reversed_pairs = 0;
  std::vector<ReversedPair> reversed;  ///< The worst of them, worst first.
  /// Over the pairs that do not tie: the share in the right order, less the share that is not.
  std::optional<double> agreement;
  /// If all rows tie: the launches of each that would tell the simulator's fastest from its slowest.
  std::optional<int64_t> launches_needed;

  std::optional<Confidence> kendall, regret_percent;
  Confidence mean_error_percent{}, bias_percent{};

  std::vector<MispricedChoice> mispriced;  ///< What explains the most comes first.
  /// Short rows have other errors than long ones, whatever their choices.
  std::optional<CommonError> follows_time;
  /// The standard deviation of the errors that are left, if that is more than noise,
  std::optional<double> unexplained_percent;
  std::optional<MispricedChoice> suspect;  ///< and the choice that comes nearest to explaining them.
};

}  // namespace ptolab
