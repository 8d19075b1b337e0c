// Cuts loop bodies into stages. Stage s of an iteration runs s x lead iterations after its stage 0, so that a
// pipe or a core has other work while a tile is away.
#pragma once

#include "compiler/analysis/conversation.h"
#include "compiler/analysis/iteration.h"

namespace ptolab {

/// The stage of each part of an iteration, from 0. A part that is repeatable has none.
using Stages = std::vector<int>;
inline constexpr int kEveryStage = -1;
inline constexpr int kMostStagesAcrossCores = 8;

inline int count_of(const Stages& stages) {
  return stages.empty() ? 1 : std::max(*std::ranges::max_element(stages), 0) + 1;
}

/// A new stage begins where a tile comes back to a pipe that it has left, or holds up S. With `prefetches`,
/// one also follows the loads that wait for nothing. All FIFO ops share a stage.
Stages stages_within_core(const Iteration& iteration, bool prefetches);

/// One side of a LoopPair.
struct Speaker {
  Iteration iteration;
  std::vector<FifoStep> steps;
  Stages stages;
  std::vector<int> cycles;  ///< For each part, a number that it shares with those in a cycle with it.
};

struct Message {
  int sender = 0;
  const FifoStep* push = nullptr;
  const FifoStep* pop = nullptr;
};
/// Each push of a trip, with the pop that gets its tile.
std::vector<Message> messages_of(const std::array<Speaker, 2>& cores);

/// A new stage begins where the core that speaks first hears a reply.
void find_stages_across_cores(std::array<Speaker, 2>& cores);

/// Whether, with that lead and for any number of trips, the cores never wait for each other in a circle, and
/// each pop gets the tile that it got before.
bool converse_as_before(const std::array<Speaker, 2>& cores, int lead);

}  // namespace ptolab
