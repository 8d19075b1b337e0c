// How well simulated times agree with measured ones.
#pragma once

#include "experiments/compare/ranking.h"
#include "hw/results/result_record.h"

namespace ptolab {

struct CompareOptions {
  int topn = 3;
  std::string only;                     ///< Only the rows with this in their name.
  std::optional<double> noise_percent;  ///< Of one launch. By default the measurements show it.
};

struct TimePair {
  double simulated_us = 0;
  double measured_us = 0;
  double error_percent() const { return 100 * (simulated_us / measured_us - 1); }
};

struct ComparedRow {
  std::string name;
  TimePair time;
  std::map<std::string, TimePair> pipes;  ///< Those that both sides have.
  int launches = 1;                       ///< Measured rows of this launch; their median is taken.
  ResultRecord simulated, measured;       ///< The first row of each side, with the pipes' medians.
  TimeSpread spread;                      ///< Of the measured launches, also where one row sums up several.
  double standard_error = 0;              ///< Of the measured time, as a share of it.
  Confidence measured_interval_us{};
  bool ties_with_best = false;
};

struct UnmatchedRow {
  std::string name;
  std::string reason;
};

/// Of absolute errors, but for the bias.
struct ErrorFigures {
  int count = 0;
  double mean_percent = 0, worst_percent = 0, bias_percent = 0;
  std::string worst;
};

struct ResultComparison {
  std::string simulated_path, measured_path;
  /// What each side's rows say that they are: a TimeSource's name, or "unstated".
  std::string simulated_source, measured_source;
  std::vector<ComparedRow> rows;  ///< Fastest measured first.
  std::vector<UnmatchedRow> only_simulated, only_measured;
  /// How the first row differs that both sides name, but for other launches. No figure then covers what was
  /// asked.
  std::string unlike;
  std::vector<std::string> notes;

  ErrorFigures errors;
  std::map<std::string, ErrorFigures> pipe_errors;
  /// Kendall's tau-b and Spearman's rho. Nothing with fewer than two different times on a side.
  std::optional<double> kendall, spearman;
  int topn = 0;  ///< At most the number of simulated rows.
  /// The share of the simulator's first `topn` that are among the measured first.
  std::optional<double> recall;
  std::string pick, best;                ///< The simulator's fastest, and the measured one.
  std::optional<double> regret_percent;  ///< How much longer the pick takes than the best, as measured.
  std::string why_no_recall, why_no_regret;
  Ranking ranking;               ///< The figures above take every gap at face value. These allow for noise.
  bool is_of_operators = false;  ///< The rows do different jobs, so there is nothing to pick.
};

/// Joins as join_results does. Throws InputError also if no row matches, or if the sides are swapped.
ResultComparison compare_results(const ResultSet& simulated, const ResultSet& measured,
                                 const CompareOptions& options = {});

struct CompareThresholds {
  std::optional<double> max_mean_error, max_error, max_regret;  ///< In per cent.
  std::optional<double> min_kendall, min_spearman, min_recall, min_agreement;
  std::optional<int> max_unmatched;
};

/// One sentence for each threshold that is missed, or that cannot be judged.
std::vector<std::string> missed_thresholds(const ResultComparison& comparison,
                                           const CompareThresholds& thresholds);

std::string to_text(const ResultComparison& comparison);
nlohmann::ordered_json to_json(const ResultComparison& comparison);

/// The matched rows as a table of measurements for `calibrate`, to be stored at `path`. Throws InputError if
/// the times are simulated or a stand-in's, or if neither side says which kernel ran.
std::string to_measurement_table(const ResultComparison& comparison, const std::string& path);

}  // namespace ptolab
