#pragma once

#include "compiler/ir/fixpipe.h"
#include "compiler/ir/view_layout.h"
#include "sim/arguments.h"
#include "sim/instruction.h"

namespace ptolab {

/// What values and the checker need to know of an op besides its Work. It is the same on every execution.
struct OpTraits {
  TileOp tile;           ///< Without operands unless it is a tile op.
  uint32_t updated = 0;  ///< Bit i: the op reads destination i too.
  WindowForm window;
  bool reads_table = false;
  bool accumulates = false;
  bool relu = false;
  Quantisation quantisation = Quantisation::None;
  bool library_scratch = false;
  /// It writes back the scalar cache: the line of Work::global, or all if that is empty.
  bool cleans_cache = false;
  LibraryFlags library_flags = LibraryFlags::None;
};

/// An instruction as the interpreter yields it: what timing reads, and what values and the checker add.
struct ExecutedOp : Instruction {
  int source_count() const { return work.source_count + static_cast<int>(further_sources.size()); }
  const TileRef& source(int i) const {
    return i < work.source_count ? work.sources[i] : further_sources[i - work.source_count];
  }
  /// The first is empty if the op writes no tile.
  int destination_count() const { return 1 + static_cast<int>(further_destinations.size()); }
  const TileRef& destination(int i) const { return i == 0 ? work.destination : further_destinations[i - 1]; }

  const OpTraits* traits = nullptr;
  /// The tiles for which Work, which holds what is priced, has no room.
  std::vector<TileRef> further_sources;
  std::vector<TileRef> further_destinations;
  std::array<Word, 6> scalars{};
  Word last_offset = 0;
  Word* result = nullptr;         ///< Where tgetval leaves its element, or a gather its indices,
  Taint* result_taint = nullptr;  ///< and what that came from.
  /// For a push or a copy across on A5: the sub-block of the core of the other kind whose memory holds the
  /// destination.
  int8_t remote_subblock = -1;
  Taint global_taint = 0;  ///< Of the GM address and size.
  Taint scalar_taint = 0;  ///< Of the scalars that it computes with or stores.
};

/// Signals with ids from here on belong to FIFOs: an even one says "filled", the next one "free".
inline constexpr int kFirstFifoSignal = 1000;

}  // namespace ptolab
