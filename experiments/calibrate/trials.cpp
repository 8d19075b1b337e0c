#include "experiments/calibrate/trials.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <span>

#include "models/chip/chip_parameters.h"

namespace ptolab::validation {
namespace {

using Numbers = std::vector<double>;

constexpr double kPipeWeight = 0.3;
/// A pipe that is busy for less of the task says more about the profiler than about the chip.
constexpr double kLeastPipeShare = 0.02;

std::string packed(const Numbers& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double)};
}

Numbers unpacked(const std::string& bytes) {
  Numbers numbers(bytes.size() / sizeof(double));
  std::memcpy(numbers.data(), bytes.data(), bytes.size());
  return numbers;
}

/// The profiler's scalar time is mostly the vendor library's own code, which tile IR does not have.
bool is_fitted(const Times& measured, size_t pipe) {
  return kPipeColumns[pipe].pipe != Pipe::S && measured.pipe_us[pipe] > kLeastPipeShare * measured.time_us;
}

Numbers residuals_of(const Times& predicted, const Times& measured) {
  Numbers residuals{predicted.time_us / measured.time_us - 1};
  for (size_t i = 0; i < kPipeColumns.size(); ++i)
    if (is_fitted(measured, i))
      residuals.push_back(kPipeWeight * (predicted.pipe_us[i] / measured.pipe_us[i] - 1));
  return residuals;
}

/// A chip whose unknowns can be set many times over.
class VariedChip {
 public:
  VariedChip(Chip chip, const std::vector<Unknown>& unknowns) : chip_(std::move(chip)), unknowns_(unknowns) {
    for (const Unknown& unknown : unknowns)
      is_own_.push_back(parameters_[unknown.place].get() != unknown.first);
  }
  VariedChip(const VariedChip&) = delete;

  const Chip& at(const Numbers& ratios) {
    for (size_t i = 0; i < ratios.size(); ++i) {
      const Parameter& parameter = parameters_[unknowns_[i].place];
      if (!is_own_[i] && ratios[i] != ratios_[i])
        parameter.set(std::clamp(unknowns_[i].value_at(ratios[i]), parameter.least, parameter.most));
    }
    ratios_ = ratios;
    return chip_;
  }

 private:
  Chip chip_;
  const std::vector<Unknown>& unknowns_;
  std::vector<Parameter> parameters_ = parameters_of(chip_);
  Numbers ratios_ = Numbers(unknowns_.size(), 1);
  std::vector<bool> is_own_;
};

/// The trials of one case.
class CaseTrials {
 public:
  CaseTrials(const Case& each, const std::vector<Unknown>& unknowns, const std::string& model, Numbers ratios,
             std::vector<Trial> trials)
      : case_(each),
        model_(model),
        chip_(each.chip(), unknowns),
        ratios_(std::move(ratios)),
        trials_(std::move(trials)) {}

  /// Those `alone` are expected to change the time.
  Numbers run(const std::vector<bool>& alone, double least_residual) {
    if (std::ranges::all_of(here_, [&](double each) { return std::abs(each) < least_residual; }))
      return here_;
    std::map<int, std::vector<size_t>> batches;
    for (size_t t = 0; t < trials_.size(); ++t) {
      if (alone[t])
        bisect({&t, 1});
      else if (!trials_[t].within)
        batches[trials_[t].batch].push_back(t);
    }
    for (const auto& [number, batch] : batches) bisect(batch);
    for (size_t t = 0; t < trials_.size(); ++t)
      if (const auto outer = trials_[t].within; outer && changed_.contains(*outer)) bisect({&t, 1});
    Numbers reply = here_;
    for (const auto& [trial, residuals] : changed_) {
      reply.push_back(static_cast<double>(trial));
      reply.insert(reply.end(), residuals.begin(), residuals.end());
    }
    return reply;
  }

 private:
  Numbers simulate(std::span<const size_t> chosen) {
    Numbers ratios = ratios_;
    for (const size_t t : chosen) ratios[trials_[t].unknown] = trials_[t].ratio;
    return residuals_of(case_.predict(chip_.at(ratios), model_), case_.row().measured);
  }

  /// Whether any of them changes the time. If the caller knows that, several are not run together again.
  bool bisect(std::span<const size_t> chosen, bool is_known = false) {
    if (!is_known || chosen.size() == 1) {
      Numbers there = simulate(chosen);
      if (there == here_) return false;
      if (chosen.size() == 1) return changed_.emplace(chosen[0], std::move(there)).second;
    }
    const size_t half = chosen.size() / 2;
    bisect(chosen.subspan(half), !bisect(chosen.first(half)));
    return true;
  }

  const Case& case_;
  const std::string& model_;
  VariedChip chip_;
  Numbers ratios_;
  std::vector<Trial> trials_;
  Numbers here_ = simulate({});
  std::map<size_t, Numbers> changed_;
};

}  // namespace

Chip chip_at(Chip chip, const std::vector<Unknown>& unknowns, const std::vector<double>& ratios) {
  return VariedChip(std::move(chip), unknowns).at(ratios);
}

Trials::Trials(const std::vector<Case>& cases, const std::vector<Unknown>& unknowns, const std::string& model)
    : cases_(cases),
      unknowns_(unknowns),
      model_(model),
      touches_(cases.size(), std::vector<bool>(unknowns.size())),
      pool_([this](const std::string& job) { return answer(job); }, {.timeout_s = 1e6}) {}

std::string Trials::answer(const std::string& job) const {
  const Numbers words = unpacked(job);
  auto word = words.begin() + 2 + std::ssize(unknowns_);
  Numbers ratios(words.begin() + 2, word);
  std::vector<Trial> trials;
  std::vector<bool> alone;
  for (; word != words.end(); word += 5) {
    trials.push_back({static_cast<size_t>(word[0]), word[1], static_cast<int>(word[2])});
    if (word[3] >= 0) trials.back().within = static_cast<size_t>(word[3]);
    alone.push_back(word[4] != 0);
  }
  const Case& each = cases_[static_cast<size_t>(words[0])];
  return packed(
      CaseTrials(each, unknowns_, model_, std::move(ratios), std::move(trials)).run(alone, words[1]));
}

std::vector<Numbers> Trials::ask(const Numbers& ratios, const std::vector<Trial>& trials,
                                 double least_residual) {
  std::vector<Numbers> replies(cases_.size());
  const auto job_of = [&](size_t i) {
    Numbers words{static_cast<double>(i), least_residual};
    words.insert(words.end(), ratios.begin(), ratios.end());
    for (const Trial& trial : trials)
      words.insert(words.end(),
                   {static_cast<double>(trial.unknown), trial.ratio, static_cast<double>(trial.batch),
                    trial.within ? static_cast<double>(*trial.within) : -1,
                    !trial.within && touches_[i][trial.unknown] ? 1.0 : 0.0});
    return packed(words);
  };
  pool_.run(cases_.size(), job_of, [&](size_t i, const JobOutcome& outcome) {
    if (!outcome.failure.empty())
      fail("the case '{}' cannot be simulated with the values that the fit tries: {}", cases_[i].row().name,
           outcome.failure);
    replies[i] = unpacked(outcome.reply);
  });
  return replies;
}

double Trials::weighted_rows() const {
  double rows = 0;
  // Against no time at all, each residual is minus its weight.
  for (const Case& each : cases_)
    for (const double weight : residuals_of({}, each.row().measured)) rows += weight * weight;
  return rows;
}

Numbers Trials::residuals(const Numbers& ratios) {
  Numbers all;
  for (const Numbers& reply : ask(ratios, {})) all.insert(all.end(), reply.begin(), reply.end());
  return all;
}

std::vector<Numbers> Trials::shifts(const Numbers& ratios, const std::vector<Trial>& trials,
                                    double least_residual) {
  const std::vector<Numbers> replies = ask(ratios, trials, least_residual);
  std::vector<size_t> starts{0};
  for (const Case& each : cases_)
    starts.push_back(starts.back() + residuals_of({}, each.row().measured).size());
  std::vector<Numbers> result(trials.size());
  for (size_t i = 0; i < cases_.size(); ++i) {
    for (const Trial& trial : trials)
      if (trial.batch == 0) touches_[i][trial.unknown] = false;
    const Numbers& reply = replies[i];
    const size_t count = starts[i + 1] - starts[i];
    for (size_t at = count; at < reply.size(); at += 1 + count) {
      const auto t = static_cast<size_t>(reply[at]);
      if (trials[t].batch == 0) touches_[i][trials[t].unknown] = true;
      result[t].resize(starts.back());
      for (size_t r = 0; r < count; ++r) result[t][starts[i] + r] = reply[at + 1 + r] - reply[r];
    }
  }
  return result;
}

}  // namespace ptolab::validation
