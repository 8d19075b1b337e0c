// One thing that can be tried on a kernel, and what comes of it.
#pragma once

#include <functional>

#include "compiler/ir/kernel.h"

namespace ptolab::advice {

/// Options of `run`, as its command line has them.
using Words = std::vector<std::string>;

enum class Topic : uint8_t {
  Barrier,
  Flag,
  Sync,
  Buffers,
  Banks,
  Rows,
  Loads,
  Bypass,
  Blocks,
  Reorder,
  Auto,
  Several
};
inline constexpr EnumNames<Topic, 12> kTopicNames{
    {{"barrier", "flag", "sync", "buffers", "banks", "rows", "loads", "bypass", "blocks", "reorder", "auto",
      "several"}}};

/// A cost to leave out of a simulation, where we cannot make the edit that would avoid it.
struct WhatIf {
  enum Kind : uint8_t { NoConflicts, PackedWindows, NoRepeatedLoads };
  Kind kind = NoConflicts;
  int buffer = 0;  ///< The tensor whose windows each become one aligned run.
  Location load;   ///< The load that is skipped if its core has loaded those bytes before.
};

/// It has options, an edit or a what-if.
struct Change {
  Topic topic = Topic::Sync;
  std::string message;
  Location where;
  Words options;
  /// Those of `options` that only make the rest possible. The change must gain more than they do alone.
  Words prerequisites;
  /// Of the kernel as written. It returns whether it could be made.
  std::function<bool(Kernel&)> edit;
  /// Whether it is safe depends on other kernels or on the arguments, so it is told but never applied.
  bool is_conditional = false;
  std::optional<WhatIf> what_if;
  std::vector<Change> otherwise;   ///< Smaller steps, for when this one is not safe.
  std::vector<std::string> steps;  ///< If it is made of several: they follow the message.

  bool edits_sync() const { return topic == Topic::Barrier || topic == Topic::Flag; }
};

/// Changes of which only the best is worth telling.
using Rivals = std::vector<Change>;

struct Advice {
  Change change;
  double time_us = 0;
  bool is_combined = false;  ///< It is among those that still gain together.
};

}  // namespace ptolab::advice
