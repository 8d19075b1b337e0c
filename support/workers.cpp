#include "support/workers.h"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <utility>

#include "support/error.h"
#include "support/interrupt.h"

namespace ptolab {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kPollMs = 50;
constexpr int kMostWorkers = 1024;

/// Goes ahead of the bytes of each job and each reply.
struct Frame {
  uint64_t size = 0;
  uint64_t threw = 0;
};

bool send_message(int socket, std::string_view text, bool threw = false) {
  const Frame frame{text.size(), threw};
  std::string bytes(reinterpret_cast<const char*>(&frame), sizeof frame);
  bytes += text;
  for (size_t at = 0; at < bytes.size();) {
    const ssize_t sent = send(socket, &bytes[at], bytes.size() - at, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    at += std::max<ssize_t>(sent, 0);
  }
  return true;
}

bool receive_exactly(int socket, char* into, size_t size) {
  for (size_t at = 0; at < size;) {
    const ssize_t got = recv(socket, into + at, size - at, 0);
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    at += std::max<ssize_t>(got, 0);
  }
  return true;
}

[[noreturn]] void serve(int socket, const WorkerPool::Work& work) noexcept {
  for (Frame frame; receive_exactly(socket, reinterpret_cast<char*>(&frame), sizeof frame);) {
    std::string job(frame.size, '\0');
    if (!receive_exactly(socket, job.data(), job.size())) break;
    try {
      send_message(socket, work(job));
    } catch (const std::bad_alloc&) {
      send_message(socket, "out of memory", true);
    } catch (const std::exception& error) {
      send_message(socket, error.what(), true);
    }
  }
  // Destructors and buffered output belong to the parent.
  _exit(0);
}

void become_worker(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(0);
  // A host such as Python has handlers that must not run here. Ctrl-C is the parent's to act on.
  for (const int signal : {SIGTERM, SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL}) std::signal(signal, SIG_DFL);
  std::signal(SIGINT, SIG_IGN);
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

}  // namespace

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

struct WorkerPool::Worker {
  pid_t pid = 0;
  int socket = -1;
  std::optional<size_t> job;
  double seconds_left = 0;
  std::string received;

  /// Returns how the process ended.
  std::string stop() {
    if (pid == 0) return {};
    kill(pid, SIGKILL);
    close(std::exchange(socket, -1));
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
    pid = 0;
    received.clear();
    return WIFSIGNALED(status) ? fmt::format("signal {}, {}", WTERMSIG(status), strsignal(WTERMSIG(status)))
                               : fmt::format("exit status {}", WEXITSTATUS(status));
  }
};

WorkerPool::WorkerPool(Work work, WorkerOptions options) : work_(std::move(work)), options_(options) {
  if (options_.count < 0 || options_.count > kMostWorkers)
    fail("--workers must be from 1 to {}, but is {}", kMostWorkers, options_.count);
  if (!(options_.timeout_s > 0)) fail("--timeout must be above 0, but is {}", options_.timeout_s);
  workers_.resize(options_.count > 0 ? options_.count : usable_cores());
}

WorkerPool::~WorkerPool() {
  for (Worker& worker : workers_) worker.stop();
}

void WorkerPool::start(Worker& worker) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw MissingError(fmt::format("cannot start a worker process: {}", std::strerror(errno)));
  const pid_t parent = getpid();
  const pid_t pid = fork();
  const int error = errno;
  if (pid == 0) {
    close(ends[0]);
    for (const Worker& other : workers_)
      if (other.pid != 0) close(other.socket);
    become_worker(parent);
    serve(ends[1], work_);
  }
  close(ends[1]);
  if (pid < 0) {
    close(ends[0]);
    throw MissingError(fmt::format("cannot start a worker process: {}", std::strerror(error)));
  }
  worker.pid = pid;
  worker.socket = ends[0];
}

std::optional<JobOutcome> WorkerPool::collect(Worker& worker) {
  std::array<char, 1 << 16> chunk;
  ssize_t got = 0;
  while ((got = recv(worker.socket, chunk.data(), chunk.size(), MSG_DONTWAIT)) > 0)
    worker.received.append(chunk.data(), got);
  const bool ended = got == 0 || (errno != EAGAIN && errno != EINTR);
  if (Frame frame; worker.received.size() >= sizeof frame) {
    std::memcpy(&frame, worker.received.data(), sizeof frame);
    if (worker.received.size() - sizeof frame == frame.size) {
      std::string text = std::exchange(worker.received, {}).substr(sizeof frame);
      if (frame.threw != 0) return JobOutcome{.failure = "the worker failed: " + text};
      return JobOutcome{std::move(text)};
    }
  }
  if (ended) return JobOutcome{.failure = fmt::format("the worker crashed ({})", worker.stop())};
  if (worker.seconds_left > 0) return std::nullopt;
  worker.stop();
  return JobOutcome{.failure = fmt::format("the worker took more than {} s (--timeout)", options_.timeout_s),
                    .timed_out = true};
}

void WorkerPool::run(size_t count, const std::function<std::optional<std::string>(size_t)>& make_job,
                     const std::function<void(size_t, const JobOutcome&)>& on_done) try {
  for (size_t next = 0;;) {
    check_interrupt();
    const auto idle = std::ranges::find_if(workers_, [](const Worker& worker) { return !worker.job; });
    const bool hands_out = next < count && idle != workers_.end();
    if (hands_out) {
      if (const std::optional<std::string> job = make_job(next)) {
        // A worker that died while idle is no fault of this job.
        if (idle->pid == 0 || !send_message(idle->socket, *job)) {
          idle->stop();
          start(*idle);
          send_message(idle->socket, *job);
        }
        idle->job = next;
        idle->seconds_left = options_.timeout_s;
      }
      ++next;
    }
    std::vector<pollfd> busy;
    for (const Worker& worker : workers_)
      if (worker.job) busy.push_back({worker.socket, POLLIN, 0});
    if (busy.empty() && next == count) return;

    // Only time spent waiting counts, and little of one wait, so that a suspended run loses no job.
    const Clock::time_point before = Clock::now();
    poll(busy.data(), busy.size(), hands_out ? 0 : kPollMs);
    const double waited = std::min(std::chrono::duration<double>(Clock::now() - before).count(), 1.0);
    for (Worker& worker : workers_) {
      if (!worker.job) continue;
      worker.seconds_left -= waited;
      if (const std::optional<JobOutcome> outcome = collect(worker))
        on_done(*std::exchange(worker.job, std::nullopt), *outcome);
    }
  }
} catch (...) {
  for (Worker& worker : workers_)
    if (std::exchange(worker.job, std::nullopt)) worker.stop();
  throw;
}

}  // namespace ptolab
