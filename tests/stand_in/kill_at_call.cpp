// kill_at_call N PROGRAM ARGUMENT...: sends SIGKILL just before the program's Nth system call, counting from
// the one that takes a lock. Exits with 9 if it did, with the program's status if that ended first, and with
// 77 if tracing is forbidden.
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const pid_t child = fork();
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0) execv(argv[2], argv + 2);
    _exit(77);
  }
  bool counting = false;
  int status = 0;
  for (long left = std::atol(argv[1]); waitpid(child, &status, 0) == child && WIFSTOPPED(status);) {
    ptrace(PTRACE_SETOPTIONS, child, nullptr, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
    __ptrace_syscall_info call{};
    const bool told = ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call) > 0;
    const bool enters = told && call.op == PTRACE_SYSCALL_INFO_ENTRY;
    counting = counting || (enters && call.entry.nr == SYS_flock);
    if (!told || (counting && enters && --left == 0)) {
      kill(child, SIGKILL);
      waitpid(child, &status, 0);
      return told ? 9 : 77;
    }
    const long signal = (WSTOPSIG(status) & 0x7F) == SIGTRAP ? 0 : WSTOPSIG(status);
    ptrace(PTRACE_SYSCALL, child, nullptr, signal);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
