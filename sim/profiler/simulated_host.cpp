#include "sim/profiler/simulated_host.h"

#include <algorithm>
#include <limits>

namespace ptolab {

SimulatedHost::SimulatedHost(ProfilerHost& host, const ProfilerParameters& costs)
    : host_(host), costs_(costs), threads_(host.header.ready.size()) {}

void SimulatedHost::notice_published() {
  Thread& thread = threads_[thread_];
  const ReadyQueue& queue = host_.header.ready[thread_];
  for (; thread.noticed != queue.tail; thread.noticed = (thread.noticed + 1) % queue.entries.size()) {
    const ReadyEntry& entry = queue.entries[thread.noticed];
    const double bytes = static_cast<double>(entry.buffer->count) * host_.owners[entry.owner].record_bytes +
                         static_cast<double>(entry.buffer->payload_bytes);
    now_ += costs_.switch_us;
    thread.drains.push_back(now_ + costs_.host_poll_us);
    busy_until_ = std::max(busy_until_, thread.drains.back()) + costs_.host_buffer_us +
                  bytes / (costs_.host_gb_s * 1e3);
    thread.recycles.push_back(busy_until_);
  }
}

void SimulatedHost::run_host(int number, double until_us) {
  Thread& thread = threads_[number];
  for (; !thread.drains.empty() && thread.drains.front() <= until_us; thread.drains.pop_front())
    thread.drained.push_back(host_.drain(number).value());
  for (; !thread.recycles.empty() && thread.recycles.front() <= until_us; thread.recycles.pop_front()) {
    host_.collect(thread.drained.front());
    thread.drained.pop_front();
  }
}

double SimulatedHost::now_us() {
  notice_published();
  waited_us += std::max(0.0, frozen_until_ - now_);
  now_ = std::max(now_, frozen_until_);
  run_host(thread_, now_);
  return now_;
}

void SimulatedHost::relax(double deadline_us) {
  double until = deadline_us;
  if (host_.header.blocking) {
    // The host catches up with every thread. One that comes to a gate meanwhile is held in now_us().
    until = std::clamp(busy_until_, now_, until);
    for (int thread = 0; thread < std::ssize(threads_); ++thread) run_host(thread, until);
    host_.update_gates();
    frozen_until_ = until;
  } else {
    for (const std::deque<double>* steps : {&threads_[thread_].drains, &threads_[thread_].recycles})
      if (!steps->empty()) until = std::min(until, steps->front());
    run_host(thread_, until);
  }
  waited_us += until - now_;
  now_ = until;
}

void SimulatedHost::finish() {
  for (int thread = 0; thread < std::ssize(threads_); ++thread)
    run_host(thread, std::numeric_limits<double>::infinity());
}

}  // namespace ptolab
