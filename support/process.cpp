#include "support/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

// Asio 1.74 uses std::exchange without including this.
#include <utility>
// Boost.Process is slow to compile, so no other file includes it. It overlooks this call in today's glibc.
#define BOOST_POSIX_HAS_VFORK 1
#include <boost/process/async_pipe.hpp>
#include <boost/process/child.hpp>
#include <boost/process/env.hpp>
#include <boost/process/error.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/group.hpp>
#include <boost/process/io.hpp>
#include <boost/process/posix.hpp>
#include <boost/process/search_path.hpp>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "support/error.h"
#include "support/file_claims.h"
#include "support/interrupt.h"

namespace ptolab {
namespace {

namespace bp = boost::process;
namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr size_t kMostCaptured = size_t{16} << 20;

/// Collects what comes through a pipe, while its context runs.
struct Capture {
  explicit Capture(boost::asio::io_context& context) : pipe(context) {
    for (const int end : {pipe.native_source(), pipe.native_sink()}) fcntl(end, F_SETFD, FD_CLOEXEC);
    read();
  }

  void read() {
    pipe.async_read_some(boost::asio::buffer(chunk), [this](boost::system::error_code ended, size_t got) {
      text.append(chunk.data(), std::min(got, kMostCaptured - text.size()));
      ended ? pipe.close() : read();
    });
  }

  bp::async_pipe pipe;
  std::array<char, 1 << 16> chunk;
  std::string text;
};

void hand_over_lines(std::string& text, const std::function<void(std::string_view)>& on_line) {
  size_t start = 0;
  for (size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1)
    on_line(std::string_view(text).substr(start, end - start));
  text.erase(0, start);
}

/// A program in a process group of its own, none of which outlives this object.
class RunningProgram {
 public:
  RunningProgram(const std::string& program, std::vector<std::string> arguments,
                 const ProcessOptions& options) try
      : options_(options) {
    bp::environment environment = boost::this_process::environment();
    for (const std::string& entry : options.environment)
      environment.set(entry.substr(0, entry.find('=')), entry.substr(entry.find('=') + 1));
    // bp::args cannot hold an empty word, and bp::start_dir ignores a failure.
    std::vector<char*> words(arguments.size() + 1);
    std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
    const auto in_child = [&, parent = getpid()](auto& launch) {
      launch.exe = program.c_str();
      launch.cmd_line = words.data();
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      if (getppid() == parent && (options.directory.empty() || chdir(options.directory.c_str()) == 0)) return;
      launch.set_error(bp::extend::get_last_error(), "");
      _exit(EXIT_FAILURE);
    };
    const auto reap = [](auto& launch, const std::error_code&) {
      if (launch.pid > 0) waitpid(launch.pid, nullptr, 0);
    };
    std::error_code error;
    // The other way to start waits on a pipe, which the child of another thread can inherit and hold open.
    child_ = bp::child(bp::posix::use_vfork, group_, environment, (bp::std_in < bp::null),
                       bp::std_out > output_.pipe, bp::std_err > errors_.pipe,
                       bp::extend::on_exec_setup(in_child), bp::extend::on_error(reap), error);
    if (error) throw std::system_error(error);
  } catch (const std::runtime_error& error) {
    throw MissingError(fmt::format("cannot start {}: {}", arguments[0], error.what()));
  }

  ~RunningProgram() { stop(); }

  ProcessResult finish() {
    const auto deadline = std::chrono::steady_clock::now() + options_.timeout;
    const auto is_late = [&] {
      return options_.timeout > 0ms && std::chrono::steady_clock::now() > deadline;
    };
    const auto keeps_waiting = boost::asio::make_work_guard(context_);
    for (; !has_ended() && !is_late(); attend())
      context_.run_one_for(output_.pipe.is_open() || errors_.pipe.is_open() ? 50ms : 1ms);
    const bool timed_out = !has_ended();
    const int status = stop();
    // Only what has come already: a process that left the group may hold the pipes open.
    for (bool more = true; more; attend()) more = context_.poll_one() > 0 && !is_late();
    return {WIFSIGNALED(status) ? -1 : WEXITSTATUS(status), WIFSIGNALED(status) ? WTERMSIG(status) : 0,
            timed_out, std::move(output_.text), std::move(errors_.text)};
  }

 private:
  /// Leaves the child unreaped, so that its process group's id cannot be given to another.
  bool has_ended() const {
    siginfo_t info{};
    return waitid(P_PID, child_.id(), &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
  }

  void attend() {
    if (options_.on_line) hand_over_lines(output_.text, options_.on_line);
    check_interrupt();
  }

  /// Returns the wait status, of which a host that ignores SIGCHLD leaves none.
  int stop() {
    std::error_code error;
    if (group_.valid()) group_.terminate(error);
    child_.wait(error);
    return error ? 0 : child_.native_exit_code();
  }

  const ProcessOptions& options_;
  boost::asio::io_context context_;
  Capture output_{context_}, errors_{context_};
  bp::group group_;
  bp::child child_;
};

}  // namespace

std::string ProcessResult::ending() const {
  if (timed_out) return "timed out";
  if (signal != 0) return fmt::format("was killed by signal {} ({})", signal, strsignal(signal));
  return fmt::format("exited with status {}", exit_status);
}

std::string ProcessResult::last_error_line() const {
  constexpr size_t kLongest = 400;
  const std::string text = errors.substr(0, errors.find_last_not_of(" \t\r\n") + 1);
  return text.substr(text.find_last_of('\n') + 1, kLongest);
}

ProcessResult run_process(const std::vector<std::string>& arguments, const ProcessOptions& options) {
  const std::string& name = arguments.at(0);
  const std::optional<std::string> found = find_program(name);
  if (!found) throw MissingError(fmt::format("cannot start {}: there is no such program", name));
  return RunningProgram(fs::absolute(*found), arguments, options).finish();
}

std::optional<std::string> find_program(std::string_view name) {
  std::vector<std::string> folders{""};
  if (name.find('/') == std::string_view::npos) {
    boost::split(folders, environment_variable("PATH").value_or("/usr/bin:/bin"), boost::is_any_of(":"));
    std::erase(folders, "");
  }
  const std::string path = bp::search_path(std::string(name), {folders.begin(), folders.end()}).string();
  return path.empty() ? std::nullopt : std::optional(path);
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

std::string absolute_path(const std::string& path) {
  return std::filesystem::absolute(path).lexically_normal();
}

ScratchFolder::ScratchFolder(const std::string& parent) {
  const std::string inside = parent.empty() ? environment_variable("TMPDIR").value_or("/tmp") : parent;
  path_ = fs::absolute(inside).string() + "/ptolab-XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) fail("cannot make a folder in {}: {}", inside, std::strerror(errno));
  FileClaims::own_folder(path_);
}

void ScratchFolder::write(std::string_view name, std::string_view bytes) const {
  std::FILE* stream = std::fopen(file(name).c_str(), "wbe");
  const bool written =
      stream != nullptr && std::fwrite(bytes.data(), 1, bytes.size(), stream) == bytes.size();
  if (stream == nullptr || std::fclose(stream) != 0 || !written)
    fail("cannot write {}: {}", file(name), std::strerror(errno));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace ptolab
