// The few values of probability distributions that a comparison needs.
#pragma once

namespace ptolab {

/// Degrees of freedom at which an estimated spread is as good as known.
inline constexpr double kKnownSpread = 1e4;

/// The chance that Fisher's F is above `ratio`.
double f_tail(double ratio, double freedom, double other_freedom);
/// The value that Student's t is above with the chance `tail`, which is below a half.
double t_quantile(double tail, double freedom = kKnownSpread);

}  // namespace ptolab
