#include "support/interrupt.h"

#include <unistd.h>

#include <chrono>
#include <utility>

namespace ptolab {
namespace {

constexpr double kCheckIntervalS = 0.05;

thread_local InterruptScope* current_scope = nullptr;

}  // namespace

void check_interrupt() {
  InterruptScope* scope = current_scope;
  if (scope == nullptr) return;
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  if (now.count() < scope->due_s_) return;
  scope->due_s_ = now.count() + kCheckIntervalS;
  if (getpid() == scope->process_) scope->check_();
}

InterruptScope::InterruptScope(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(current_scope, this)), process_(getpid()) {}

InterruptScope::~InterruptScope() { current_scope = outer_; }

}  // namespace ptolab
