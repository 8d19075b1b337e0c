#include "models/estimate/baselines.h"

#include <algorithm>

#include "models/detailed/parts.h"

namespace ptolab {
namespace {

class AnalyticVector final : public ComputeModel {
 public:
  explicit AnalyticVector(const Chip& chip) : chip_(chip) {}

  Cost cost(const Work& work) override {
    const double peak = vector_cost(chip_, work).peak;
    if (peak == 0) return {};
    const AnalyticParameters& analytic = chip_.analytic;
    const double slope =
        work.source_count > 1 ? analytic.binary_cycles_per_repeat : analytic.unary_cycles_per_repeat;
    return {.busy = analytic.vector_cycles + slope * peak, .peak = peak};
  }

 private:
  const Chip& chip_;
};

class AnalyticDma final : public DmaModel {
 public:
  AnalyticDma(const Chip& chip, int cores) : chip_(chip), cores_(cores) {}

  Cost move_on_chip(const Work& work) override { return move_cost(chip_, work); }

  Transfer plan_transfer(const Work& work) override {
    const bool is_load = work.global_use == GlobalUse::Read;
    const AnalyticParameters::Copy& copy = is_load ? chip_.analytic.load : chip_.analytic.store;
    const auto bytes = static_cast<double>(work.global.bytes());
    return {
        .global = work.global,
        .use = work.global_use,
        .port_cycles = copy.cycles + bytes / (copy.bytes_per_cycle + copy.shared_bytes_per_cycle / cores_)};
  }

 private:
  const Chip& chip_;
  int cores_;
};

/// No cache and no sharing: only the largest load matters, for the start-up of MTE2.
class AnalyticMemory final : public MemoryModel {
 public:
  explicit AnalyticMemory(std::shared_ptr<double> largest_load) : largest_load_(std::move(largest_load)) {}

  Service serve(const Transfer& transfer, int, double) override {
    const auto bytes = static_cast<double>(transfer.global.bytes());
    if (transfer.use == GlobalUse::Read) *largest_load_ = std::max(*largest_load_, bytes);
    return {.hbm_bytes = bytes};
  }

 private:
  std::shared_ptr<double> largest_load_;
};

}  // namespace

Models analytic_models(const Chip& chip, int active_cores) {
  const auto largest_load = std::make_shared<double>(0);
  Models models = detailed_models(chip);
  models.vector = std::make_unique<AnalyticVector>(chip);
  models.dma = std::make_unique<AnalyticDma>(chip, active_cores);
  models.memory = std::make_unique<AnalyticMemory>(largest_load);
  models.formula = [&analytic = chip.analytic, active_cores, largest_load](const Totals& totals) {
    PerPipe<double> startup{};
    startup[Pipe::V] = analytic.vector_startup;
    startup[Pipe::MTE3] = startup[Pipe::FIX] = analytic.store_startup;
    startup[Pipe::MTE2] =
        *largest_load < analytic.large_load_bytes
            ? analytic.small_load_startup + analytic.small_load_startup_per_core * active_cores
            : analytic.large_load_startup + analytic.large_load_startup_per_core * active_cores;
    double slowest = 0;
    for (Pipe pipe : kPipes)
      if (totals.busiest[pipe] > 0) slowest = std::max(slowest, startup[pipe] + totals.busiest[pipe]);
    return slowest + analytic.fixed_cycles;
  };
  return models;
}

double analytic_cycles(std::span<const CountedWork> items, const Chip& chip, int active_cores) {
  const Models models = analytic_models(chip, active_cores);
  Totals totals;
  for (const auto& [work, pipe, count, is_awaited] : items) {
    if (pipe == Pipe::V) totals.busiest[pipe] += count * models.vector->cost(work).busy;
    if (pipe == Pipe::V || pipe == Pipe::S) continue;
    const Transfer transfer = models.dma->plan_transfer(work);
    models.memory->serve(transfer, 0, 0);
    totals.busiest[pipe] += count * transfer.port_cycles;
  }
  return models.formula(totals);
}

Models roofline_models(const Chip& chip) {
  Models models = detailed_models(chip);
  models.formula = [](const Totals& totals) { return totals.roofline_cycles; };
  return models;
}

}  // namespace ptolab
