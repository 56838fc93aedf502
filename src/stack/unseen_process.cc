// A child that is cloned with no exit signal stays hidden only until it calls execve. So such a child merely
// starts the program as its own child, and waits for that. Both share this process's memory meanwhile, and
// keep to bare system calls.

#include "stack/unseen_process.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>

#include "base/bytes.h"

// The C library's other name for clone, which the sanitizers do not take for a fork.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming)
extern "C" int __clone(int (*run)(void*), void* stack, int flags, void* argument, ...);

namespace transom {
namespace {

struct Launch {
  using Stack = std::array<std::byte, 64 * kKiB>;

  alignas(16) Stack outer_stack;
  alignas(16) Stack inner_stack;
  char** arguments;
  char** variables;
  int output;
};

[[gnu::no_sanitize("address", "thread", "undefined")]] int become_program(void* data) {
  const auto* launch = static_cast<Launch*>(data);
  return static_cast<int>(::syscall(SYS_execve, *launch->arguments, launch->arguments, launch->variables));
}

[[gnu::no_sanitize("address", "thread", "undefined")]] int supervise_program(void* data) {
  auto* launch = static_cast<Launch*>(data);
  ::syscall(SYS_dup3, launch->output, STDOUT_FILENO, 0);
#ifdef SYS_close_range
  ::syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
#endif
  const int child =
      __clone(become_program, &launch->inner_stack + 1, CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
  return static_cast<int>(::syscall(SYS_wait4, child, nullptr, 0, nullptr));
}

}  // namespace

std::string run_unseen(const std::vector<std::string>& command, const std::string& library_path) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  std::string variable = "LD_LIBRARY_PATH=" + library_path;
  std::array<char*, 2> variables{library_path.empty() ? nullptr : variable.data(), nullptr};
  const auto launch = std::make_unique<Launch>();
  launch->arguments = arguments.data();
  launch->variables = variables.data();
  launch->output = ::memfd_create("transom", MFD_CLOEXEC);
  if (launch->output < 0) return {};

  // The program's handlers must not run in the children.
  sigset_t all;
  sigset_t saved;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &saved);
  const int child =
      __clone(supervise_program, &launch->outer_stack + 1, CLONE_VM | CLONE_VFORK, launch.get());
  if (child > 0) ::waitpid(child, nullptr, __WCLONE);
  ::pthread_sigmask(SIG_SETMASK, &saved, nullptr);

  std::string output(std::max<off_t>(::lseek(launch->output, 0, SEEK_END), 0), '\0');
  output.resize(std::max<ssize_t>(::pread(launch->output, output.data(), output.size(), 0), 0));
  ::close(launch->output);
  return output;
}

}  // namespace transom
