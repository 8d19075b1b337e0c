#include "compiler/graph/symbols.h"

#include <algorithm>
#include <set>

namespace ptolab::graphs {
namespace {

[[noreturn]] void refuse_lengths(const Extents& lengths, const std::string& message, const Extent& difference,
                                 bool is_forced) {
  std::set<std::string> symbols;
  for (const Extent& length : lengths)
    for (const auto& [factors, coefficient] : length.terms()) symbols.insert(factors.begin(), factors.end());
  if (symbols.empty()) throw InputError(message);
  std::string options;
  for (const std::string& symbol : symbols) options += fmt::format(" --dim {}=N", symbol);
  throw SymbolError(fmt::format("{}; fix the size with{}", message, options), difference, is_forced);
}

std::vector<std::string> factors_without(const std::vector<std::string>& all,
                                         const std::vector<std::string>& some) {
  std::vector<std::string> rest;
  std::set_difference(all.begin(), all.end(), some.begin(), some.end(), std::back_inserter(rest));
  return rest;
}

}  // namespace

void fail_over(const Extents& lengths, const std::string& message) {
  refuse_lengths(lengths, message, 0, false);
}

void fail_unequal(const Extents& a, const Extents& b, const std::string& message) {
  if (a.size() != b.size()) throw InputError(message);
  Extents differences;
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] == b[axis]) continue;
    if (differences.emplace_back(a[axis] - b[axis]).constant()) throw InputError(message);
  }
  refuse_lengths(differences, message, differences.empty() ? 0 : differences[0], true);
}

void fail_to_broadcast(const Extent& a, const Extent& b, const std::string& message) {
  refuse_lengths({a, b}, message, a - b, false);
}

bool TiedSymbols::solve(const Extent& difference) {
  const Extent::Terms terms = resolved(difference).terms();
  if (terms.size() != 2) return false;
  auto kept = terms.begin();
  auto tied = std::next(kept);
  if (kept->second < 0) std::swap(kept, tied);
  if (kept->second < 0 || tied->second > 0 || tied->second == INT64_MIN) return false;
  // The equation is now `scale * left = other_scale * right`, without the factors that both sides have.
  std::vector<std::string> left = factors_without(tied->first, kept->first);
  std::vector<std::string> right = factors_without(kept->first, tied->first);
  int64_t scale = -tied->second;
  int64_t other_scale = kept->second;
  if (left.empty()) {
    std::swap(left, right);
    std::swap(scale, other_scale);
  }
  if (left.size() != 1 || right.size() > 1 ||
      (right.empty() ? other_scale % scale != 0 : other_scale != scale))
    return false;
  ties_[left[0]] = right.empty() ? Extent(other_scale / scale) : Extent::symbol(right[0]);
  return true;
}

Extent TiedSymbols::value_of(const std::string& symbol) {
  Extent value = Extent::symbol(symbol);
  std::vector<Extent*> chain;
  for (auto tie = ties_.find(symbol); tie != ties_.end(); tie = ties_.find(value.as_symbol().value_or(""))) {
    value = tie->second;
    chain.push_back(&tie->second);
  }
  for (Extent* link : chain) *link = value;
  return value;
}

Extent TiedSymbols::resolved(const Extent& length) {
  if (ties_.empty()) return length;
  Extent sum;
  for (const auto& [symbols, coefficient] : length.terms()) {
    Extent term = coefficient;
    for (const std::string& symbol : symbols) term = term * value_of(symbol);
    sum = sum + term;
  }
  return sum;
}

Extents TiedSymbols::resolved(Extents lengths) {
  for (Extent& length : lengths) length = resolved(length);
  return lengths;
}

}  // namespace ptolab::graphs
