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

void MemorySystem::request(PipeId pipe, Transfer& transfer, double start) {
  const int number = pipe.core * kPipeCount + static_cast<int>(pipe.pipe);
  jobs_[number].transfer = &transfer;
  jobs_[number].served.pipe = pipe;
  starts_.emplace(std::max(start, now_), number);
}

double MemorySystem::next_event() const {
  return std::min({starts_.empty() ? kNever : starts_.top().first, l2_.next_finish(),
                   l2_writes_.next_finish(), hbm_.next_finish()});
}

const MemorySystem::Served* MemorySystem::step() {
  now_ = next_event();
  for (FairShare* resource : {&l2_, &l2_writes_, &hbm_}) {
    if (resource->next_finish() != now_) continue;
    const int number = resource->finish();
    Job& job = jobs_[number];
    job.served.time = now_;
    return --job.shares_left == 0 ? finish(number) : nullptr;
  }
  const int number = starts_.top().second;
  starts_.pop();
  return start(number);
}

void MemorySystem::count_in_flight(Job& job, double sign) {
  for (const auto part : {&BytesInFlight::from_hbm, &BytesInFlight::at_l2})
    in_flight_.*part = std::max(0.0, in_flight_.*part + sign * job.in_flight.*part);
  if (sign < 0) job.in_flight = {};
}

const MemorySystem::Served* MemorySystem::finish(int number) {
  Job& job = jobs_[number];
  if (const double end = std::max(job.least_end, job.served.time); end > now_)
    landings_.emplace(end, number);
  else
    count_in_flight(job, -1);
  return &job.served;
}

const MemorySystem::Served* MemorySystem::start(int number) {
  // Each pipe's next transfer starts no sooner than its last one lands, but for rounding.
  constexpr double kRounding = 1e-3;
  for (; !landings_.empty() && landings_.top().first <= now_ + kRounding; landings_.pop())
    count_in_flight(jobs_[landings_.top().second], -1);
  Job& job = jobs_[number];
  count_in_flight(job, -1);
  job.transfer->in_flight = in_flight_;
  job.transfer->in_flight.own_bypassing =
      jobs_[job.served.pipe.core * kPipeCount + static_cast<int>(Pipe::MTE2)].in_flight.own_bypassing;
  const Service& service = job.served.service = model_.serve(*job.transfer, job.served.pipe.core, now_);
  for (double cycles : {service.cycles, service.latency, service.l2_cycles, service.l2_write_cycles,
                        service.hbm_cycles, service.bytes_in_flight})
    require_duration(cycles);

  const bool is_load = job.transfer->use == GlobalUse::Read;
  const auto bytes = static_cast<double>(job.transfer->global.bytes());
  (is_load ? traffic_.read : traffic_.written) += bytes;
  if (is_load) traffic_.read_hits += service.hit_bytes;
  traffic_.hbm += service.hbm_bytes;

  const double missed = is_load ? std::clamp(1 - service.hit_bytes / bytes, 0.0, 1.0) : 0;
  job.in_flight.from_hbm = service.bytes_in_flight * missed;
  job.in_flight.own_bypassing = job.transfer->l2_bypass ? job.in_flight.from_hbm : 0;
  job.in_flight.at_l2 = service.bytes_in_flight * (1 - missed);
  job.least_end = now_ + std::max(service.cycles, job.transfer->port_cycles);
  count_in_flight(job, 1);

  for (auto [resource, cycles] : {std::pair{&l2_, service.l2_cycles},
                                  {&l2_writes_, service.l2_write_cycles},
                                  {&hbm_, service.hbm_cycles}}) {
    if (!shared_ || cycles == 0) continue;
    resource->add(now_, cycles, number);
    ++job.shares_left;
  }
  job.served.time = now_ + std::max({service.l2_cycles, service.l2_write_cycles, service.hbm_cycles});
  return job.shares_left == 0 ? finish(number) : nullptr;
}

}  // namespace ptolab
