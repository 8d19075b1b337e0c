#include "experiments/compare/factors.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "experiments/compare/choice_kinds.h"
#include "hw/results/launch_facts.h"
#include "support/number_in.h"

namespace ptolab {
namespace {

/// A factor with more values is only tried as a slope.
constexpr size_t kMostValuesApart = 32;
constexpr const char* kUnsetValue = "default";

KnobSettings varied_in(const ComparedRow& row) {
  KnobSettings choices;
  for (const ResultRecord* side : {&row.simulated, &row.measured}) {
    for (const auto& [fact, value] : launch_facts(*side)) {
      const std::string name = fact.substr(fact.find(' ') + 1);
      if (fact.starts_with("choice ") || fact.starts_with("option ")) choices.emplace(name, value);
      if (fact.starts_with("argument ")) choices.emplace("arg." + name, value);
    }
  }
  // These describe the simulated launch. A profile's are of the vendor's kernel.
  const LaunchFacts facts = launch_facts(row.simulated);
  for (const char* name : {"blocks", "file", "chip", "type", "launch", "l2"})
    if (facts.contains(name)) choices.emplace(name, facts.at(name));
  return choices;
}

/// 0 unless it is a positive number.
double size_in(const std::string& value) {
  const double number = number_in<double>(value).value_or(0);
  return std::isfinite(number) && number > 0 ? number : 0;
}

/// Unless it is constant, or splits the rows as another of its kind does.
void add_factor(ChoiceFactor factor, const std::vector<std::string>& cells,
                std::vector<ChoiceFactor>& factors) {
  std::map<std::pair<double, std::string>, size_t> places;
  for (const std::string& cell : cells) places[{size_in(cell), cell}];
  for (auto& [value, place] : places) {
    place = factor.values.size();
    factor.values.push_back(value.second);
  }
  for (const std::string& cell : cells) factor.value_of_row.push_back(places.at({size_in(cell), cell}));
  const auto splits_alike = [&](const ChoiceFactor& other) {
    if (other.kind != factor.kind || other.values.size() != factor.values.size()) return false;
    std::set<std::pair<size_t, size_t>> both;
    for (size_t i = 0; i < cells.size(); ++i) both.emplace(factor.value_of_row[i], other.value_of_row[i]);
    return both.size() == factor.values.size();
  };
  if (places.size() > 1 && std::ranges::none_of(factors, splits_alike)) factors.push_back(std::move(factor));
}

}  // namespace

std::vector<ChoiceFactor> factors_of(const std::vector<ComparedRow>& rows) {
  std::vector<KnobSettings> choices;
  KnobSettings names;
  for (const ComparedRow& row : rows) {
    choices.push_back(varied_in(row));
    names.insert(choices.back().begin(), choices.back().end());
  }
  std::vector<ChoiceFactor> factors;
  for (const auto& [kind, members] : by_kind(names)) {
    std::vector<std::string> together(rows.size());
    for (const auto& member : members) {
      std::vector<std::string> cells;
      for (KnobSettings& each : choices)
        cells.push_back(each.emplace(member.first, kUnsetValue).first->second);
      const size_t before = factors.size();
      add_factor({kind, member.first}, cells, factors);
      for (size_t i = 0; i < rows.size() && factors.size() > before; ++i)
        together[i] += (together[i].empty() ? "" : " ") + member.first + "=" + cells[i];
    }
    add_factor({kind, kind}, together, factors);
  }
  return factors;
}

std::vector<FactorTerm> terms_of(const std::vector<ChoiceFactor>& factors) {
  std::vector<FactorTerm> terms;
  for (const ChoiceFactor& factor : factors) {
    const size_t count = factor.values.size();
    const auto ones = [&](size_t from, size_t to) {
      std::vector<double> column(count);
      for (size_t i = from; i < to; ++i) column[i] = 1;
      return column;
    };
    if (count == 2) {
      terms.push_back({&factor, {ones(0, 1)}});
      continue;
    }
    const bool is_of_sizes = size_in(factor.values[0]) > 0;
    if (is_of_sizes) {
      std::vector<double> slope;
      for (const std::string& value : factor.values) slope.push_back(std::log(size_in(value)));
      terms.push_back({&factor, {slope}});
    }
    if (count > kMostValuesApart) continue;
    FactorTerm each{&factor};
    for (size_t i = 0; i < count; ++i) {
      terms.push_back({&factor, {ones(i, i + 1)}});
      if (is_of_sizes && i >= 2 && i + 2 <= count) terms.push_back({&factor, {ones(0, i)}});
      if (i > 0) each.columns.push_back(ones(i, i + 1));
    }
    terms.push_back(std::move(each));
  }
  return terms;
}

}  // namespace ptolab
