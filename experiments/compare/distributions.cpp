#include "experiments/compare/distributions.h"

#include <boost/math/special_functions/beta.hpp>
#include <boost/math/tools/roots.hpp>

namespace ptolab {

double f_tail(double ratio, double freedom, double other_freedom) {
  if (!(ratio > 0)) return 1;
  using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return boost::math::ibeta(other_freedom / 2, freedom / 2, other_freedom / (other_freedom + freedom * ratio),
                            InDoubles());
}

double t_quantile(double tail, double freedom) {
  const auto excess = [&](double t) { return f_tail(t * t, 1, freedom) / 2 - tail; };
  return boost::math::tools::bisect(excess, 0.0, 1e9, [](double a, double b) { return b - a < 1e-6; }).second;
}

}  // namespace ptolab
