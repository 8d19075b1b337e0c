// SystemC, as far as the platforms use it. Only process.cpp sees its headers.
#pragma once

#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <string>

namespace ptolab {

inline constexpr double kNever = std::numeric_limits<double>::infinity();

/// A simulation context of its own for each run, since SystemC allows no new modules after a start. It must
/// outlive its processes. Those of several threads take turns.
class Simulation {
 public:
  Simulation();
  Simulation(const Simulation&) = delete;
  ~Simulation();

  /// Until no event is left. Rethrows the first exception of a process, after which none has run.
  void run();

 private:
  friend class SimulatedProcess;
  struct Context;

  std::unique_ptr<Context> context_;
  std::exception_ptr error_;
};

/// A module with one method process, which sleeps until it is woken.
class SimulatedProcess {
 public:
  static constexpr int kRanks = 128;

  /// Of processes that are due together, those of lower `rank` run first.
  SimulatedProcess(Simulation& simulation, const std::string& name, std::function<void()> body, int rank = 0);
  SimulatedProcess(const SimulatedProcess&) = delete;
  ~SimulatedProcess();

  void wake_now();
  /// Of several calls, the earliest time holds.
  void wake_at(double cycle) {
    if (cycle < due_) notify(cycle);
  }

 private:
  class Module;

  void notify(double cycle);
  void run();

  Simulation& simulation_;
  std::function<void()> body_;
  int rank_;
  double due_ = kNever;
  std::unique_ptr<Module> module_;
};

}  // namespace ptolab
