#pragma once

#include "sim/instruction.h"
#include "sim/timing/usage.h"

namespace ptolab {

struct PipeId {
  int core = 0;  ///< Counts the cores that the launch uses.
  Pipe pipe = Pipe::S;
};

/// Hears what the model does. Each pipe's events come in order of time, but pipes run ahead of each other.
class Listener {
 public:
  virtual ~Listener() = default;

  virtual void block_started(int core, CoreId share, double time) = 0;
  /// Comes once for each later worked() of that pipe, in the same order.
  virtual void issued(PipeId, const Work&) {}
  /// The instruction held its pipe from `start` to `end`, and was complete at `done`.
  virtual void worked(PipeId where, const Site* site, double start, double end, double done) = 0;
  virtual void stalled(PipeId where, const Site* site, Stall cause, double from, double to) = 0;
  virtual void flag_set(PipeId where, Pipe to, int id) = 0;
  /// Follows the stall, if the wait had one.
  virtual void flag_taken(PipeId where, Pipe from, int id) = 0;
  virtual void transferred(double start, double end, double bytes, double hbm_bytes) = 0;
};

}  // namespace ptolab
