#include "sim/timing/interval.h"

#include <algorithm>
#include <cmath>

namespace ptolab {
namespace {

/// The most that `figure` gives for any of those pipes on either kind of core.
double longest_us(const Timing& timing, std::initializer_list<Pipe> pipes, const auto& figure) {
  double most = 0;
  for (const CoreUsage& core : timing.cores)
    for (const Pipe pipe : pipes) most = std::max(most, figure(core.pipes[pipe]));
  return timing.microseconds(most);
}

double busy(const PipeUsage& pipe) { return pipe.busy; }

}  // namespace

double fetch_us(const Timing& timing) {
  return longest_us(timing, {Pipe::S}, [](const PipeUsage& pipe) {
    return pipe.stalled[Stall::Fetch] + pipe.stalled[Stall::FetchTurn];
  });
}

std::array<double, 2> interval_us(const Chip& chip, const Timing& timing, UncertainParts parts) {
  using enum Pipe;
  const IntervalParameters& error = chip.interval;
  const double time = timing.time_us;
  if (time <= 0) return {};
  const double start = std::min(time, timing.launch_us + fetch_us(timing) + parts.scheduling_us);
  const double work = time - start;
  const double moving = longest_us(timing, {MTE2, MTE3, FIX}, busy);
  const double computing = longest_us(timing, {S, V, M, MTE1}, busy);
  const double moving_share = moving > 0 ? moving / (moving + computing) : 0;
  const double writing_back = longest_us(
      timing, {MTE2, MTE3, FIX}, [](const PipeUsage& pipe) { return pipe.stalled[Stall::WriteBack]; });
  const double signalled = longest_us(timing, {S, V, M, MTE1, MTE2, MTE3, FIX},
                                      [](const PipeUsage& pipe) { return pipe.stalled[Stall::Signal]; });

  // The parts err independently, so their squares add.
  double squares = 0;
  for (const double part :
       {error.start_share * start,
        work * (error.memory_share * moving_share + error.compute_share * (1 - moving_share)),
        error.write_back_share * writing_back, error.assumed_share * std::min(parts.assumed_us, work)})
    squares += part * part;
  // Cores that work hand in hand have been much slower than the model, but never much faster.
  const double coupling = error.mixed_share * std::min(signalled, work);
  const double below = std::sqrt(squares / error.slow_side);
  const double above = std::sqrt(squares * error.slow_side + coupling * coupling);
  return {time * std::exp(-below / time), time * std::exp(above / time)};
}

}  // namespace ptolab
