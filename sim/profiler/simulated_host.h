#pragma once

#include "models/chip.h"
#include "sim/profiler/host.h"

namespace ptolab {

/// Gives a ProfilerHost simulated time, and is the clock of whichever device thread is in the engine.
///
/// The host serves buffers one at a time in order of arrival, so the times of draining and recycling one are
/// known when it is published. They concern only its own thread, and are applied as that thread's clock
/// passes them. A wait thus takes one pass for each of the host's steps, however long it lasts.
class SimulatedHost final : public DeviceClock {
 public:
  SimulatedHost(ProfilerHost& host, const ProfilerParameters& costs);

  /// Runs `action`, which uses this clock, on `thread`, and advances `now_us` by what it cost and waited.
  template <class Action>
  void on_thread(int thread, double& now_us, Action&& action) {
    thread_ = thread;
    now_ = now_us;
    action();
    notice_published();
    spent_us += now_ - now_us;
    now_us = now_;
  }
  void write_record(double bytes) { now_ += costs_.record_us + bytes / (costs_.device_gb_s * 1e3); }
  void spend(double us) { now_ += us; }
  /// Lets the host take all that is left.
  void finish();

  double now_us() override;
  void relax(double deadline_us) override;

  double spent_us = 0;  ///< Over all device threads, waits included.
  double waited_us = 0;

 private:
  struct Thread {
    uint32_t noticed = 0;  ///< The ready queue's tail, as far as its buffers have their times.
    std::deque<double> drains, recycles;
    std::deque<ReadyEntry> drained;
  };

  void notice_published();
  void run_host(int thread, double until_us);

  ProfilerHost& host_;
  const ProfilerParameters& costs_;
  std::vector<Thread> threads_;
  int thread_ = 0;
  double now_ = 0;
  double busy_until_ = 0;
  double frozen_until_ = 0;
};

}  // namespace ptolab
