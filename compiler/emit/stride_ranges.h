// What is known of a window's strides before the kernel runs.
#pragma once

#include "compiler/analysis/scalars.h"

namespace ptolab {

class StrideRanges {
 public:
  StrideRanges(const Function& function, const Scalars& scalars);

  /// Over every view that the window may be a part of, whichever way the branches and loops go.
  Range of(Value window, size_t dimension) const;

 private:
  const Scalars& scalars_;
  std::map<Value, const Op*> made_by_;
  std::multimap<Value, Value> comes_from_;
};

}  // namespace ptolab
