#pragma once

#include <functional>
#include <queue>
#include <vector>

#include "models/chip.h"
#include "models/interfaces.h"
#include "sim/timing/listener.h"
#include "sim/timing/systemc_process.h"

namespace ptolab {

/// Numbered items by time, the lower number first among equals.
using Agenda =
    std::priority_queue<std::pair<double, int>, std::vector<std::pair<double, int>>, std::greater<>>;

/// A resource that its jobs share equally. Since all advance at one pace, their order of finishing never
/// changes, and a job that comes or goes costs one heap operation.
class FairShare {
 public:
  /// `cycles` is what the job would take alone.
  void add(double now, double cycles, int job);
  double next_finish() const { return next_finish_; }
  /// Removes the job that ends at next_finish().
  int finish();

 private:
  void advance(double now);
  void predict();

  Agenda jobs_;          ///< By the value of `progress_` at which they end.
  double progress_ = 0;  ///< The service that a job present all along would have had.
  double updated_ = 0;
  double next_finish_ = kNever;
};

/// L2 and HBM, as all cores' transfers meet there. A pipe has one transfer in it at a time.
class MemorySystem {
 public:
  struct Served {
    PipeId pipe;
    double time = 0;  ///< When it had had its share of both bandwidths.
    Service service;
  };

  MemorySystem(const Chip& chip, MemoryModel& model, int cores);

  /// `transfer` must stay in place until it has been served.
  void request(PipeId pipe, Transfer& transfer, double start);
  double next_event() const;
  /// Handles the event at next_event(). Returns the transfer that this completes, if any.
  const Served* step();

  const Traffic& traffic() const { return traffic_; }

 private:
  struct Job {
    Transfer* transfer = nullptr;
    int shares_left = 0;
    Served served;
    double least_end = 0;  ///< By its port and its latency.
    BytesInFlight in_flight;
  };

  const Served* start(int number);
  const Served* finish(int number);
  void count_in_flight(Job& job, double sign);

  MemoryModel& model_;
  bool shared_;
  std::vector<Job> jobs_;
  Agenda starts_;
  Agenda landings_;  ///< Jobs that have had their shares, by when their bytes stop being in flight.
  BytesInFlight in_flight_;
  FairShare l2_;
  FairShare l2_writes_;
  FairShare hbm_;
  double now_ = 0;
  Traffic traffic_;
};

/// Refuses a time from a model that would corrupt the schedule.
[[noreturn]] void refuse_duration(double cycles);
inline void require_duration(double cycles) {
  if (!(cycles >= 0 && cycles < kNever)) refuse_duration(cycles);
}

}  // namespace ptolab
