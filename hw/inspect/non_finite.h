// Where the NaNs and infinities of a run's outputs come from.
#pragma once

#include "hw/inspect/op_run.h"

namespace ptolab {

enum class NonFiniteCause : uint8_t {
  Arithmetic,  ///< The op made it from finite numbers,
  Infinity,    ///< or a NaN from an infinity that was meant: an input, a scalar or padding.
  Scalar,      ///< The op took it from a scalar or a pad value.
  Bits,        ///< The op read it from bytes that were not written as such floats.
  Input,
};
inline constexpr EnumNames<NonFiniteCause, 5> kNonFiniteCauseNames{
    {{"arithmetic", "infinity", "scalar", "bits", "input"}}};

struct NonFinite {
  NonFiniteCause cause = NonFiniteCause::Input;
  OpRun made_by;
  float made = 0;
  /// For Arithmetic that made an infinity: the op that turned it into a NaN, if any did. For Infinity: the op
  /// that brought the infinity in.
  std::optional<OpRun> other;
  size_t index = 0;  ///< The first element of the output that it reaches.
};

size_t count_non_finite(const Tensor& tensor);

/// For each parameter and its final contents: the first op that made a NaN or an infinity that reaches it.
/// An output is left out if all of those came in with the arguments.
std::map<int, NonFinite> trace_non_finite(const InspectedRun& run,
                                          const std::map<int, const Tensor*>& outputs);

}  // namespace ptolab
