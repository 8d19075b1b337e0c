#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ptolab {

/// The values of symbolic dimensions, by name.
using DimensionValues = std::map<std::string, int64_t>;

/// A length, stride or offset: a polynomial with integer coefficients in a graph's symbolic dimensions.
/// Arithmetic that leaves 63 bits throws InputError.
class Extent {
 public:
  /// The coefficient of each product of symbols. A product is sorted; the empty one is the constant term.
  using Terms = std::map<std::vector<std::string>, int64_t>;

  Extent(int64_t value = 0);
  static Extent symbol(std::string name);

  const Terms& terms() const { return terms_; }
  std::optional<int64_t> constant() const;
  /// The symbol's name, if the extent is one symbol and nothing else.
  std::optional<std::string> as_symbol() const;
  /// Throws InputError for a symbol without a value.
  int64_t evaluate(const DimensionValues& values) const;
  /// The quotient, if `divisor` is a single term that divides every term, or is the extent itself.
  std::optional<Extent> divided_by(const Extent& divisor) const;
  /// Whether it is at most `other` for all values of the symbols from 0 on.
  bool never_exceeds(const Extent& other) const;

  friend Extent operator+(const Extent& a, const Extent& b);
  friend Extent operator*(const Extent& a, const Extent& b);
  friend Extent operator-(const Extent& a, const Extent& b) { return a + b * -1; }
  bool operator==(const Extent&) const = default;

 private:
  void add(const std::vector<std::string>& symbols, int64_t coefficient);

  Terms terms_;
};

using Extents = std::vector<Extent>;

Extent product_of(std::span<const Extent> extents);
/// As in "2*N+1".
std::string to_string(const Extent& extent);
/// As in "[N, 128]".
std::string to_string(const Extents& shape);

}  // namespace ptolab
