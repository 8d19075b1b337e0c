#include "compiler/ir/extent.h"

#include <algorithm>

#include "support/error.h"

namespace ptolab {
namespace {

constexpr size_t kMostExtentTerms = 256;

int64_t checked_product(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) fail("a size of {} x {} elements does not fit in 63 bits", a, b);
  return result;
}

int64_t checked_sum(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) fail("a size of {} + {} elements does not fit in 63 bits", a, b);
  return result;
}

}  // namespace

Extent::Extent(int64_t value) { add({}, value); }

Extent Extent::symbol(std::string name) {
  Extent extent;
  extent.add({std::move(name)}, 1);
  return extent;
}

void Extent::add(const std::vector<std::string>& symbols, int64_t coefficient) {
  if (coefficient == 0) return;
  int64_t& sum = terms_[symbols];
  sum = checked_sum(sum, coefficient);
  if (sum == 0) terms_.erase(symbols);
  if (terms_.size() > kMostExtentTerms || symbols.size() > kMostExtentTerms)
    fail("a symbolic size has more than {} terms or factors; fix some dimensions with --dim",
         kMostExtentTerms);
}

std::optional<int64_t> Extent::constant() const {
  if (terms_.empty()) return 0;
  if (terms_.size() == 1 && terms_.begin()->first.empty()) return terms_.begin()->second;
  return std::nullopt;
}

std::optional<std::string> Extent::as_symbol() const {
  if (terms_.size() != 1 || terms_.begin()->first.size() != 1 || terms_.begin()->second != 1)
    return std::nullopt;
  return terms_.begin()->first[0];
}

int64_t Extent::evaluate(const DimensionValues& values) const {
  int64_t sum = 0;
  for (const auto& [symbols, coefficient] : terms_) {
    int64_t term = coefficient;
    for (const std::string& name : symbols) {
      const auto found = values.find(name);
      if (found == values.end()) fail("the dimension '{0}' has no value; give it with --dim {0}=N", name);
      term = checked_product(term, found->second);
    }
    sum = checked_sum(sum, term);
  }
  return sum;
}

std::optional<Extent> Extent::divided_by(const Extent& divisor) const {
  if (divisor.terms_.empty()) return std::nullopt;
  // Trying the quotient of the last terms also finds that of a multiple of a sum.
  const auto& [factors, scale] = *divisor.terms_.rbegin();
  Extent quotient;
  for (auto term = terms_.rbegin(); term != terms_.rend(); ++term) {
    const auto& [symbols, coefficient] = *term;
    if (scale < 0 || coefficient % scale != 0 || !std::ranges::includes(symbols, factors)) continue;
    std::vector<std::string> rest;
    std::ranges::set_difference(symbols, factors, std::back_inserter(rest));
    quotient.add(rest, coefficient / scale);
  }
  return quotient * divisor == *this ? std::optional(quotient) : std::nullopt;
}

bool Extent::never_exceeds(const Extent& other) const {
  const Extent slack = other - *this;
  return std::ranges::all_of(slack.terms_, [](const auto& term) { return term.second > 0; });
}

Extent operator+(const Extent& a, const Extent& b) {
  Extent sum = a;
  for (const auto& [symbols, coefficient] : b.terms_) sum.add(symbols, coefficient);
  return sum;
}

Extent operator*(const Extent& a, const Extent& b) {
  Extent product;
  for (const auto& [left, left_scale] : a.terms_) {
    for (const auto& [right, right_scale] : b.terms_) {
      std::vector<std::string> symbols;
      std::ranges::merge(left, right, std::back_inserter(symbols));
      product.add(symbols, checked_product(left_scale, right_scale));
    }
  }
  return product;
}

Extent product_of(std::span<const Extent> extents) {
  Extent product = 1;
  for (const Extent& extent : extents) product = product * extent;
  return product;
}

std::string to_string(const Extent& extent) {
  std::string text;
  for (auto term = extent.terms().rbegin(); term != extent.terms().rend(); ++term) {
    const auto& [symbols, coefficient] = *term;
    std::string factors = coefficient == 1 && !symbols.empty() ? "" : std::to_string(coefficient);
    for (const std::string& name : symbols) factors += (factors.empty() ? "" : "*") + name;
    text += (text.empty() || coefficient < 0 ? "" : "+") + factors;
  }
  return text.empty() ? "0" : text;
}

std::string to_string(const Extents& shape) {
  std::string text;
  for (const Extent& extent : shape) text += (text.empty() ? "" : ", ") + to_string(extent);
  return "[" + text + "]";
}

}  // namespace ptolab
