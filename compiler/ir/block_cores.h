// How many vector cores share the work of one cube core, as a mixed kernel states it.
#pragma once

#include "compiler/ir/ir.h"

namespace ptolab {

/// Stands on a function. Code for a real chip never has it.
inline constexpr std::string_view kVectorCoresAttribute = "ptolab.vector_cores";

/// kVectorCoresPerBlock unless the function says otherwise.
inline int stated_vector_cores(const Function& function) {
  return static_cast<int>(
      function.attributes.integer(kVectorCoresAttribute, function.location).value_or(kVectorCoresPerBlock));
}

}  // namespace ptolab
