// What a candidate leaves in its tensors, and how that differs from what another one leaves.
#pragma once

#include <set>

#include "experiments/tuning/footprint.h"
#include "experiments/tuning/tune.h"

namespace ptolab {

struct Effects {
  enum State : char { kUnwritten, kWritten, kStale };
  struct Output {
    std::string name;
    Element element = Element::U8;
    std::string states;  ///< One for each element, up to the last that is not kUnwritten.
    std::string bytes;   ///< As many elements; zeros unless they are kWritten.
  };

  std::map<int, Output> outputs;  ///< By parameter.
  Footprint footprint;            ///< Empty for a graph.

  /// Equal for two candidates only if they differ in the same way from any third.
  std::string hash() const;
  int64_t bytes() const;
};

/// Computes the values. The parameters in `scratch` are left out. Throws InputError if that fails.
Effects effects_of(const Runnable& runnable, const std::set<int>& scratch);

struct Difference {
  std::string text;          ///< Empty if they agree.
  bool only_omits = false;   ///< It writes less than the reference, and what it writes is right.
  bool writes_more = false;  ///< It computes elements that the reference does not.
  bool does_more = false;    ///< It writes or reads something that the reference does not.
};

/// `owner` is what the text calls the reference. See MeasureOptions::tolerance.
Difference difference_of(const Effects& effects, const Effects& reference, std::string_view owner,
                         std::optional<double> tolerance);

}  // namespace ptolab
