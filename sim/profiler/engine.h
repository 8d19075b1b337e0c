// The device's side of every collector. The runtime's write and read barriers are the release stores and
// acquire loads here.
#pragma once

#include <cstring>

#include "sim/profiler/queues.h"

namespace ptolab {

/// A collector's traits derive from this, hide the hooks that they need, and add kReadySize and kFreeSlots.
struct ProfilerHooks {
  static void on_null_free_slot(BufferOwner&) {}
  static void on_pop_success(BufferOwner&) {}
  static void on_enqueue_failed(BufferOwner&) {}
  static void on_current_cleared(BufferOwner&) {}
  static void on_no_replacement(BufferOwner&) {}
  static void on_switch_complete(BufferOwner&) {}
};

/// Made by the owner's thread, for as long as it needs it.
template <class Traits>
class ProfilerEngine {
 public:
  static_assert((Traits::kFreeSlots & (Traits::kFreeSlots - 1)) == 0);

  ProfilerEngine(ProfilerHeader* header, DeviceClock& clock, BufferOwner& owner)
      : header_(header), clock_(clock), owner_(owner) {}

  /// Hands a buffer to the host. False if there was no room in time.
  bool enqueue_ready(ProfilerBuffer* buffer) {
    if (!attached()) return false;
    ReadyQueue& queue = header_->ready[owner_.thread];
    const uint32_t tail = queue.tail.load(std::memory_order_relaxed);
    const uint32_t next = (tail + 1) % Traits::kReadySize;
    if (!wait(header_->ready_gate, [&] { return next != queue.head.load(std::memory_order_acquire); }))
      return false;
    queue.entries[tail] = {owner_.index, owner_.kind, buffer, owner_.sequence};
    queue.tail.store(next, std::memory_order_release);
    return true;
  }

  /// Makes an empty buffer the current one. False if none came in time.
  bool pop_free() {
    if (!attached()) return false;
    FreeQueue& queue = owner_.free;
    const uint32_t head = queue.head.load(std::memory_order_relaxed);
    if (!wait(header_->free_gate, [&] { return head != queue.tail.load(std::memory_order_acquire); }))
      return false;
    ProfilerBuffer* buffer = queue.slots[head % Traits::kFreeSlots];
    queue.head.store(head + 1, std::memory_order_release);
    if (buffer == nullptr) {
      Traits::on_null_free_slot(owner_);
      return false;
    }
    buffer->count = 0;
    owner_.current = buffer;
    Traits::on_pop_success(owner_);
    return true;
  }

  /// Hands over the current buffer and leaves none. If that fails, its records are dropped and it stays.
  bool publish() {
    if (!enqueue_ready(owner_.current)) {
      drop(*owner_.current);
      Traits::on_enqueue_failed(owner_);
      return false;
    }
    owner_.current = nullptr;
    ++owner_.sequence;
    Traits::on_current_cleared(owner_);
    return true;
  }

  /// Publishing comes before replacing, so that a pool of one buffer still goes round.
  void switch_buffer() {
    if (owner_.current == nullptr || !publish()) return;
    if (!pop_free()) Traits::on_no_replacement(owner_);
    Traits::on_switch_complete(owner_);
  }

  /// The usual way to add a record. False if it was dropped.
  template <class Record>
  bool append(const Record& record) {
    if (owner_.current == nullptr)
      pop_free();
    else if (full())
      switch_buffer();
    return store(record);
  }

  /// Into the current buffer, which must have room if there is one.
  template <class Record>
  bool store(const Record& record) {
    ++owner_.produced;
    if (owner_.current == nullptr) {
      ++owner_.dropped;
      return false;
    }
    std::memcpy(&owner_.current->bytes[size_t{owner_.current->count++} * sizeof record], &record,
                sizeof record);
    return true;
  }

  void drop(ProfilerBuffer& buffer) {
    owner_.dropped += buffer.count;
    buffer.count = 0;
  }
  bool full() const { return owner_.current != nullptr && owner_.current->count == owner_.capacity; }
  bool holds_records() const { return owner_.current != nullptr && owner_.current->count > 0; }

 private:
  bool attached() const {
    return header_ != nullptr && static_cast<size_t>(owner_.thread) < header_->ready.size();
  }

  /// Reads the clock on every pass, so a wait outlasts its budget by one pass at most.
  template <class Condition>
  bool wait(ProfilerGate& gate, Condition&& met) {
    const double deadline = clock_.now_us() + header_->budget_us;
    for (;; clock_.relax(deadline)) {
      if (!gate.frozen.load(std::memory_order_acquire)) {
        if (met()) return true;
        if (header_->blocking) gate.contended.store(true, std::memory_order_release);
      }
      if (clock_.now_us() >= deadline) return false;
    }
  }

  ProfilerHeader* header_;
  DeviceClock& clock_;
  BufferOwner& owner_;
};

}  // namespace ptolab
