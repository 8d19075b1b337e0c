// The schedule estimate: a loop's time by formula. The compiler describes its loops, and reads no rate or
// latency itself. The costs are always the detailed model's, so --model never changes the code that it times.
#pragma once

#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "models/chip.h"
#include "models/conditions.h"
#include "models/interfaces.h"

namespace ptolab {

struct CountedWork {
  Work work;
  Pipe pipe = Pipe::V;
  double count = 1;
  bool is_awaited = false;  ///< The pipe's next instruction waits for its result.
};

/// The work of one trip. It is priced here as far as it can be, since a search tries one body in many loops.
struct LoopBody {
  LoopBody() = default;
  LoopBody(std::span<const CountedWork> items, const Chip& chip);

  struct Copy {
    Transfer transfer;
    Pipe pipe;
    double count;
  };
  std::vector<Copy> copies;  ///< To and from GM. What they cost depends on the other cores.
  PerPipe<double> busy{};    ///< With the rest.
  PerPipe<double> latency{};
  int64_t calls = 0;  ///< In its code.
};

constexpr unsigned bit_of(Pipe pipe) { return 1U << static_cast<int>(pipe); }

/// The buffers through which pipes hand tiles to each other.
struct Slots {
  double count = std::numeric_limits<double>::infinity();
  double uses = 1;  ///< How many tiles pass through in a trip.
};

struct Loop {
  const LoopBody* body = nullptr;  ///< Null if there is no such loop.
  double trips = 1;
  unsigned computing = 0;  ///< A bit for each of the pipes that pass a tile round,
  Slots shared;            ///< and the slots that they do it in.
  PerPipe<Slots> streams;  ///< Between each other pipe and those.
};

/// How the trips of a loop are shared among cores, which start with a cold L2.
struct LoopLaunch {
  CoreKind kind = CoreKind::Vector;
  int64_t blocks = 1;
  double read_bytes = 0;  ///< What must come from HBM, however well L2 serves.
  double written_bytes = 0;
  bool steps_bypass_l2 = false;  ///< What the steps read again comes from HBM too.
  LaunchMode mode = LaunchMode::Single;
};

struct LoopSummary {
  Loop items;
  Loop steps;     ///< Within each item, apart from its own work.
  Loop follower;  ///< What the vector cores do with each item of a cube core, while that goes on.
  const LoopBody* once = nullptr;    ///< On each core, before the items.
  std::optional<LoopLaunch> launch;  ///< Without one, it is one item in mid-run, on an idle chip.
};

/// The busiest pipe, the time that a slot takes to come round, or the bandwidth that the cores share.
enum class LoopLimit : uint8_t { Pipe, Slots, Memory };

struct Estimate {
  double cycles = 0;
  LoopLimit limit = LoopLimit::Pipe;
  Pipe busiest = Pipe::S;
};

Estimate estimate(const LoopSummary& summary, const Chip& chip);

}  // namespace ptolab
