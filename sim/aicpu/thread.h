// An AICPU thread as a coroutine that one SystemC method resumes. Unlike an SC_THREAD it needs no stack of
// its own, and its locals are destroyed with it.
#pragma once

#include <algorithm>
#include <coroutine>
#include <optional>
#include <utility>

#include "sim/timing/systemc_process.h"

namespace ptolab {

/// Starts when it is awaited, and hands its exception to the awaiter.
class [[nodiscard]] Routine {
 public:
  struct promise_type {
    struct Return : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };

    Routine get_return_object() { return Routine(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    Return final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { error = std::current_exception(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr error;
  };

  Routine(Routine&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Routine() {
    if (handle_) handle_.destroy();
  }

  /// One that never waits returns here, so that the stack does not grow where tail calls are not made.
  bool await_ready() const {
    handle_.resume();
    return handle_.done();
  }
  void await_suspend(std::coroutine_handle<> caller) const { handle_.promise().caller = caller; }
  void await_resume() const {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
  }

  std::coroutine_handle<> handle() const { return handle_; }

 private:
  explicit Routine(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

/// It spends time by adding to `now_`, and awaits catch_up() before it touches what other threads see.
class AicpuThread {
 public:
  AicpuThread(Simulation& simulation, const std::string& name, int rank, double clock_mhz)
      : process_(simulation, name, [this] { resume(); }, rank), clock_mhz_(clock_mhz) {}
  virtual ~AicpuThread() = default;

  void start() {
    next_ = body_.emplace(run()).handle();
    process_.wake_at(0);
  }

  /// There is something new to see from `time_us` on.
  void notify(double time_us) {
    news_ = std::min(news_, time_us);
    if (asleep_) process_.wake_at(news_ * clock_mhz_);
  }

 protected:
  virtual Routine run() = 0;

  struct CatchUp {
    AicpuThread& thread;

    bool await_ready() const { return thread.now_ <= thread.caught_up_; }
    void await_suspend(std::coroutine_handle<> next) const {
      thread.next_ = next;
      thread.caught_up_ = thread.now_;
      thread.process_.wake_at(thread.now_ * thread.clock_mhz_);
    }
    void await_resume() const {}
  };
  CatchUp catch_up() { return {*this}; }

  struct Sleep : std::suspend_always {
    AicpuThread& thread;

    void await_suspend(std::coroutine_handle<> next) const {
      thread.next_ = next;
      thread.asleep_ = true;
      thread.notify(kNever);
    }
    double await_resume() const {
      thread.asleep_ = false;
      thread.caught_up_ = std::max(thread.caught_up_, thread.news_);
      return std::exchange(thread.news_, kNever);
    }
  };
  /// Until the earliest time notified since the last sleep, which it yields. It leaves `now_` alone.
  Sleep sleep() { return {{}, *this}; }

  double now_ = 0;

 private:
  void resume() {
    next_.resume();
    body_->await_resume();
  }

  SimulatedProcess process_;
  double clock_mhz_;
  std::optional<Routine> body_;
  std::coroutine_handle<> next_;
  double caught_up_ = 0;
  double news_ = kNever;
  bool asleep_ = false;
};

}  // namespace ptolab
