#pragma once

#include "compiler/ir/tile_op.h"
#include "sim/arguments.h"
#include "sim/instruction.h"

namespace ptolab {

/// What values and the checker need to know of an op besides its Work. It is the same on every execution.
struct OpTraits {
  /// `None` for what only marks an order: an A5 pop or free, which count as writes of their slot.
  Form form = Form::None;
  Formula formula = Formula::None;
  Rounding rounding = Rounding::NearestEven;
  Comparison comparison = Comparison::Eq;
  Pad pad = Pad::None;
  std::array<Element, 2> scalar_elements{};
  uint8_t in_place = 0;  ///< Bit i: the destination may start where source i does.
  bool scalar_first = false;
  bool saturate = false;
  bool relu = false;
  bool descending = false;
  bool library_scratch = false;
  bool library_flags = false;
};

/// An instruction as the interpreter yields it: what timing reads, and what values and the checker add.
struct ExecutedOp : Instruction {
  const OpTraits* traits = nullptr;
  std::array<Word, 2> scalars{};
  Word* result = nullptr;         ///< Where tgetval leaves its element,
  Taint* result_taint = nullptr;  ///< and what that came from.
  /// For an A5 push: the sub-block of the core of the other kind whose memory holds the destination.
  int8_t remote_subblock = -1;
  Taint global_taint = 0;  ///< Of the GM address and size.
  Taint scalar_taint = 0;  ///< Of the scalars that it computes with or stores.
};

/// Signals with ids from here on belong to FIFOs: an even one says "filled", the next one "free".
inline constexpr int kFirstFifoSignal = 1000;

}  // namespace ptolab
