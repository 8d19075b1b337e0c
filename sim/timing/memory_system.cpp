#include "sim/timing/memory_system.h"

#include <algorithm>

#include "support/error.h"

namespace ptolab {

void refuse_duration(double cycles) {
  fail("the timing model gave {} cycles; a time must be finite and not negative", cycles);
}

void FairShare::advance(double now) {
  if (!jobs_.empty()) progress_ += (now - updated_) / static_cast<double>(jobs_.size());
  updated_ = now;
}

void FairShare::predict() {
  next_finish_ = jobs_.empty() ? kNever
                               : updated_ + std::max(0.0, jobs_.top().first - progress_) *
                                                static_cast<double>(jobs_.size());
}

void FairShare::add(double now, double cycles, int job) {
  advance(now);
  jobs_.emplace(progress_ + cycles, job);
  predict();
}

int FairShare::finish() {
  advance(next_finish_);
  const int job = jobs_.top().second;
  jobs_.pop();
  predict();
  return job;
}

MemorySystem::MemorySystem(const Chip& chip, MemoryModel& model, int cores)
    : model_(model),
      shared_(chip.effects[Effect::SharedBandwidth]),
      jobs_(static_cast<size_t>(cores) * kPipeCount) {}

void MemorySystem::request(PipeId pipe, const Transfer& transfer, double start) {
  const int number = pipe.core * kPipeCount + static_cast<int>(pipe.pipe);
  jobs_[number].transfer = &transfer;
  jobs_[number].served.pipe = pipe;
  starts_.emplace(std::max(start, now_), number);
}

double MemorySystem::next_event() const {
  return std::min({starts_.empty() ? kNever : starts_.top().first, l2_.next_finish(), hbm_.next_finish()});
}

const MemorySystem::Served* MemorySystem::step() {
  now_ = next_event();
  for (FairShare* resource : {&l2_, &hbm_}) {
    if (resource->next_finish() != now_) continue;
    Job& job = jobs_[resource->finish()];
    job.served.time = now_;
    return --job.shares_left == 0 ? &job.served : nullptr;
  }
  const int number = starts_.top().second;
  starts_.pop();
  return start(number);
}

const MemorySystem::Served* MemorySystem::start(int number) {
  Job& job = jobs_[number];
  const Service& service = job.served.service = model_.serve(*job.transfer, job.served.pipe.core, now_);
  for (double cycles : {service.cycles, service.latency, service.l2_cycles, service.hbm_cycles})
    require_duration(cycles);

  const bool is_load = job.transfer->use == GlobalUse::Read;
  (is_load ? traffic_.read : traffic_.written) += static_cast<double>(job.transfer->global.bytes());
  if (is_load) traffic_.read_hits += service.hit_bytes;
  traffic_.hbm += service.hbm_bytes;

  for (auto [resource, cycles] : {std::pair{&l2_, service.l2_cycles}, {&hbm_, service.hbm_cycles}}) {
    if (!shared_ || cycles == 0) continue;
    resource->add(now_, cycles, number);
    ++job.shares_left;
  }
  job.served.time = now_ + std::max(service.l2_cycles, service.hbm_cycles);
  return job.shares_left == 0 ? &job.served : nullptr;
}

}  // namespace ptolab
