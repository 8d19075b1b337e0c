#include "sim/profiler/host.h"

#include <algorithm>
#include <stdexcept>

namespace ptolab {

ProfilerHost::ProfilerHost(const ProfilerSetup& setup, uint32_t ready_size, uint32_t free_slots)
    : header{.blocking = setup.blocking, .budget_us = setup.budget_us},
      setup_(setup),
      free_slots_(free_slots) {
  for (int thread = 0; thread <= setup.schedulers; ++thread) header.ready.emplace_back(ready_size);
}

BufferOwner& ProfilerHost::add_owner(int thread, uint32_t kind, uint32_t record_bytes, uint32_t capacity,
                                     int buffers) {
  BufferOwner& owner = owners.emplace_back();
  owner.index = static_cast<uint32_t>(spare_.size());
  owner.kind = kind;
  owner.thread = thread;
  owner.record_bytes = record_bytes;
  owner.capacity = std::min(capacity, setup_.most_records);
  owner.free.slots.resize(free_slots_);
  std::vector<ProfilerBuffer*>& spare = spare_.emplace_back();
  for (int i = 0; i < buffers; ++i) {
    spare.push_back(&buffers_.emplace_back());
    spare.back()->bytes = std::make_unique_for_overwrite<std::byte[]>(size_t{record_bytes} * owner.capacity);
  }
  top_up(owner);
  return owner;
}

void ProfilerHost::top_up(BufferOwner& owner) {
  FreeQueue& queue = owner.free;
  std::vector<ProfilerBuffer*>& spare = spare_[owner.index];
  uint32_t tail = queue.tail.load(std::memory_order_relaxed);
  while (!spare.empty() && tail - queue.head.load(std::memory_order_acquire) < free_slots_) {
    queue.slots[tail % free_slots_] = spare.back();
    spare.pop_back();
    queue.tail.store(++tail, std::memory_order_release);
  }
}

std::optional<ReadyEntry> ProfilerHost::drain(int thread) {
  ReadyQueue& queue = header.ready[thread];
  const uint32_t head = queue.head.load(std::memory_order_relaxed);
  if (head == queue.tail.load(std::memory_order_acquire)) return std::nullopt;
  const ReadyEntry entry = queue.entries[head];
  queue.head.store((head + 1) % queue.entries.size(), std::memory_order_release);
  if (entry.owner >= owners.size() || entry.buffer == nullptr)
    throw std::logic_error("a ready queue holds an entry that no owner can have written");
  const std::scoped_lock lock(mutex_);
  ++drained_;
  top_up(owners[entry.owner]);
  return entry;
}

void ProfilerHost::collect(const ReadyEntry& entry) {
  BufferOwner& owner = owners[entry.owner];
  for (size_t i = 0; setup_.sink && i < entry.buffer->count; ++i)
    setup_.sink(owner, &entry.buffer->bytes[i * owner.record_bytes]);
  collected_ += entry.buffer->count;
  const std::scoped_lock lock(mutex_);
  ++recycled_;
  spare_[owner.index].push_back(entry.buffer);
  top_up(owner);
}

void ProfilerHost::update_gates() {
  const std::scoped_lock lock(mutex_);
  const bool caught_up =
      recycled_ == drained_ && std::all_of(header.ready.begin(), header.ready.end(), [](const auto& queue) {
        return queue.head.load(std::memory_order_relaxed) == queue.tail.load(std::memory_order_acquire);
      });
  for (ProfilerGate* gate : {&header.ready_gate, &header.free_gate}) {
    if (!gate->contended.load(std::memory_order_acquire)) continue;
    if (caught_up) {
      for (BufferOwner& owner : owners) top_up(owner);
      gate->contended.store(false, std::memory_order_relaxed);
    }
    gate->frozen.store(!caught_up, std::memory_order_release);
  }
}

RecordCounts ProfilerHost::counts() const {
  RecordCounts counts{.collected = collected_, .buffers = drained_};
  for (const BufferOwner& owner : owners) {
    counts.produced += owner.produced;
    counts.dropped += owner.dropped;
  }
  return counts;
}

}  // namespace ptolab
