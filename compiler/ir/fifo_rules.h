// Whether a kernel's FIFOs have a meaning, and whether ptoas and the library take them.
#pragma once

#include <map>

#include "compiler/ir/fifo.h"

namespace ptolab {

/// Gives both ends of a FIFO one id: ptoas pairs them by their ring, and each function numbers its own.
void pair_fifos(Kernel& kernel);

/// Throws InputError unless both ends of every FIFO agree, and each op hands over what its FIFO carries.
void verify_fifos(const Kernel& kernel);

/// The library hands slots back in batches of this many (npu/a2a3/TPush.hpp:37, npu/a5/TPush.hpp:37).
constexpr int slots_per_credit(int slots) { return slots <= 2 ? slots : slots / 2; }
/// The slots that a producer can count on, wherever in a batch it stands.
constexpr int sure_slots(int slots) { return slots - slots_per_credit(slots) + 1; }

struct FifoBreach {
  const Op* op;
  std::string message;
};
std::vector<FifoBreach> judge_fifos(const Kernel& kernel);

/// By FIFO, the first of its cross-core signal ids. Those for which too few are left are absent.
std::map<int, int> first_signals_of(const Kernel& kernel);

}  // namespace ptolab
