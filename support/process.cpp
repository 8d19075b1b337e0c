#include "support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "support/error.h"
#include "support/file_claims.h"
#include "support/interrupt.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostCaptured = size_t{16} << 20;
constexpr int kLongestPollMs = 50;

[[noreturn]] void cannot_start(std::string_view program, int error) {
  throw MissingError(fmt::format("cannot start {}: {}", program, std::strerror(error)));
}

class Channel {
 public:
  explicit Channel(std::string_view program) {
    if (pipe2(ends_.data(), O_CLOEXEC) != 0) cannot_start(program, errno);
  }
  Channel(const Channel&) = delete;
  ~Channel() {
    close_end(0);
    close_end(1);
  }

  int reader() const { return ends_[0]; }
  int writer() const { return ends_[1]; }
  void close_writer() { close_end(1); }

  /// Reads once, and closes the channel at its end.
  void read_into(std::string& text) {
    std::array<char, 1 << 16> chunk;
    const ssize_t got = read(reader(), chunk.data(), chunk.size());
    if (got > 0)
      text.append(chunk.data(), std::min<size_t>(got, kMostCaptured - text.size()));
    else if (got == 0 || errno != EINTR)
      close_end(0);
  }

 private:
  void close_end(int end) {
    if (ends_[end] >= 0) close(std::exchange(ends_[end], -1));
  }

  std::array<int, 2> ends_{-1, -1};
};

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::vector<std::string>& additions) {
  std::vector<std::string> all = additions;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::none_of(additions.begin(), additions.end(),
                     [&](auto& added) { return added.starts_with(name); }))
      all.emplace_back(*entry);
  }
  return all;
}

/// Leaves the child unreaped, so that its process group's id cannot be given to another.
bool has_ended(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void hand_over_lines(std::string& text, const std::function<void(std::string_view)>& on_line) {
  size_t start = 0;
  for (size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1)
    on_line(std::string_view(text).substr(start, end - start));
  text.erase(0, start);
}

void collect(pid_t child, Channel& output, Channel& errors, const ProcessOptions& options,
             ProcessResult& result) {
  const std::chrono::milliseconds timeout = options.timeout;
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (bool ended = false;;) {
    std::array<pollfd, 2> open{{{output.reader(), POLLIN, 0}, {errors.reader(), POLLIN, 0}}};
    const bool closed = output.reader() < 0 && errors.reader() < 0;
    const int ready = poll(open.data(), open.size(), ended ? 0 : closed ? 1 : kLongestPollMs);
    if (open[0].revents != 0) output.read_into(result.output);
    if (open[1].revents != 0) errors.read_into(result.errors);
    if (options.on_line) hand_over_lines(result.output, options.on_line);
    check_interrupt();
    if (ended && ready == 0) return;
    const bool late = timeout.count() > 0 && std::chrono::steady_clock::now() > deadline;
    if (ended && late) return;
    if (ended || !(late || has_ended(child))) continue;
    result.timed_out = !has_ended(child);
    // What it started may hold the channels open.
    kill(-child, SIGKILL);
    ended = true;
  }
}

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
  const std::string program = fs::absolute(*found).string();
  const std::vector<std::string> environment = environment_with(options.environment);
  const std::vector<char*> argv = pointers_to(arguments);
  const std::vector<char*> envp = pointers_to(environment);
  Channel output(name), errors(name), failure(name);

  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) cannot_start(name, errno);
  if (child == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent && dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
        dup2(output.writer(), STDOUT_FILENO) >= 0 && dup2(errors.writer(), STDERR_FILENO) >= 0 &&
        (options.directory.empty() || chdir(options.directory.c_str()) == 0))
      execve(program.c_str(), argv.data(), envp.data());
    const auto error = static_cast<char>(errno);
    _exit(write(failure.writer(), &error, 1) == 1 ? 127 : 126);
  }
  for (Channel* channel : {&output, &errors, &failure}) channel->close_writer();
  std::string start_error;
  while (failure.reader() >= 0) failure.read_into(start_error);

  ProcessResult result;
  std::exception_ptr stopped;
  try {
    collect(child, output, errors, options, result);
  } catch (...) {
    stopped = std::current_exception();
    kill(-child, SIGKILL);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (stopped) std::rethrow_exception(stopped);
  if (!start_error.empty()) cannot_start(name, static_cast<unsigned char>(start_error[0]));
  result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  result.exit_status = result.signal != 0 ? -1 : WEXITSTATUS(status);
  return result;
}

std::optional<std::string> find_program(std::string_view name) {
  const auto runs = [](const std::string& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string_view::npos)
    return runs(std::string(name)) ? std::optional<std::string>(name) : std::nullopt;
  const std::string folders = environment_variable("PATH").value_or("/usr/bin:/bin");
  for (size_t at = 0; at < folders.size();) {
    const size_t end = std::min(folders.find(':', at), folders.size());
    std::string path = fmt::format("{}/{}", folders.substr(at, end - at), name);
    if (end > at && runs(path)) return path;
    at = end + 1;
  }
  return std::nullopt;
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
