#pragma once

#include <cstdint>

namespace ptolab {

/// For a non-negative `value` and a positive `unit`.
constexpr int64_t ceil_div(int64_t value, int64_t unit) { return value / unit + (value % unit != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }

/// Addresses come from the kernel's own arithmetic, so they wrap as its registers do.
inline int64_t multiply_add(int64_t a, int64_t b, int64_t sum = 0) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b) +
                              static_cast<uint64_t>(sum));
}

/// Scrambles the bits of `x` (the finaliser of SplitMix64), for hashes and position-addressed random data.
constexpr uint64_t mix_bits(uint64_t x) {
  x += 0x9E3779B97F4A7C15;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

}  // namespace ptolab
