// Which integers have a say in where tiles lie.
#pragma once

#include "compiler/ir/ir.h"

namespace ptolab {

struct SlotScalar {
  bool matters = false;
  /// An address follows all of its value, and not just a remainder.
  bool is_part_of_address = false;
  int64_t modulus = 1;  ///< A multiple of each number by which its remainder matters.
  const Op* definer = nullptr;
};

/// One for each value. Addresses count, and so do slots and subviews that a carried scalar picks.
std::vector<SlotScalar> find_slot_scalars(const Function& function);

/// For each value that a loop or a branch defines, those that it hands to that value.
std::vector<std::vector<Value>> find_handed_values(const Function& function);

}  // namespace ptolab
