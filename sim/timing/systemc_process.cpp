#include "sim/timing/systemc_process.h"

#include <algorithm>
#include <mutex>
#include <systemc>

// The SystemC library imports this symbol, although nothing calls it.
extern "C" __attribute__((weak, visibility("default"))) int sc_main(int, char**) { return 1; }

namespace ptolab {
namespace {

/// SystemC's time only orders events. Exact times travel beside it, as cycles in doubles.
constexpr double kTicksPerCycle = 16;
constexpr double kLastTick = 0x1p62 / SimulatedProcess::kRanks;

}  // namespace

struct Simulation::Context {
  static inline std::mutex mutex;
  std::scoped_lock<std::mutex> lock{mutex};
  std::unique_ptr<sc_core::sc_simcontext> kernel = std::make_unique<sc_core::sc_simcontext>();
};

Simulation::Simulation() : context_(std::make_unique<Context>()) {
  sc_core::sc_curr_simcontext = sc_core::sc_default_global_context = context_->kernel.get();
}

Simulation::~Simulation() {
  context_->kernel.reset();
  sc_core::sc_curr_simcontext = sc_core::sc_default_global_context = nullptr;
}

void Simulation::run() {
  sc_core::sc_start();
  if (error_) std::rethrow_exception(error_);
}

class SimulatedProcess::Module : public sc_core::sc_module {
 public:
  SC_HAS_PROCESS(Module);
  Module(const sc_core::sc_module_name& name, SimulatedProcess& process)
      : sc_module(name), process_(process) {
    SC_METHOD(run);
    sensitive << event;
    dont_initialize();
  }

  sc_core::sc_event event;

 private:
  void run() { process_.run(); }

  SimulatedProcess& process_;
};

SimulatedProcess::SimulatedProcess(Simulation& simulation, const std::string& name,
                                   std::function<void()> body, int rank)
    : simulation_(simulation),
      body_(std::move(body)),
      rank_(rank),
      module_(std::make_unique<Module>(name.c_str(), *this)) {}

SimulatedProcess::~SimulatedProcess() = default;

void SimulatedProcess::wake_now() { module_->event.notify(sc_core::SC_ZERO_TIME); }

void SimulatedProcess::notify(double cycle) {
  due_ = cycle;
  const uint64_t tick = static_cast<uint64_t>(std::min(cycle * kTicksPerCycle, kLastTick)) * kRanks + rank_;
  const uint64_t now = module_->simcontext()->time_stamp().value();
  module_->event.notify(sc_core::sc_time::from_value(tick > now ? tick - now : 0));
}

void SimulatedProcess::run() {
  due_ = kNever;
  if (simulation_.error_) return;
  try {
    body_();
  } catch (...) {
    simulation_.error_ = std::current_exception();
  }
}

}  // namespace ptolab
