// One machine instruction of the vector unit, and what the banks of UB make it cost.
#pragma once

#include <array>
#include <cstdint>

#include "models/chip.h"
#include "models/interfaces.h"

namespace ptolab {

/// The blocks that each repeat reads or writes. Strides count blocks.
struct VectorOperand {
  int64_t address = 0;
  int64_t block_stride = 1;
  int64_t repeat_stride = 0;
  int64_t blocks = 0;  ///< In one repeat; 0 if there is no such operand.
};

struct VectorInstruction {
  VectorOp op = VectorOp::Add;
  int element_bytes = 4;
  int64_t repeats = 1;
  VectorOperand destination;
  std::array<VectorOperand, 2> sources;
};

Cost instruction_cost(const Chip& chip, const VectorInstruction& instruction);

}  // namespace ptolab
