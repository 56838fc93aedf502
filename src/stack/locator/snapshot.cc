#include "stack/locator/snapshot.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <iterator>
#include <thread>

#include "base/bytes.h"
#include "base/text.h"

namespace transom::locator {
namespace {

void copy_stack(Snapshot& snapshot) {
  snapshot.stack.resize(256 * kKiB);
  snapshot.stack.resize(snapshot.memory->read(snapshot.sp, snapshot.stack));
}

/// The words of proc_pid_syscall(5): "running", or else numbers that end with the stack pointer and the
/// program counter.
std::vector<std::string> kernel_entry(pid_t process, pid_t thread) {
  std::ifstream file(concat("/proc/", process, "/task/", thread, "/syscall"));
  return {std::istream_iterator<std::string>(file), {}};
}

#ifdef __x86_64__

/// The kernel repeats most system calls that a stop has interrupted, but has a few fail, such as epoll_wait.
/// The thread can only just have entered such a call.
void undo_interruption(pid_t thread, user_regs_struct registers) {
  constexpr long long kRestartUnlessHandled = 514;  // The kernel's ERESTARTNOHAND.
  if (static_cast<long long>(registers.orig_rax) < 0 || static_cast<long long>(registers.rax) != -EINTR)
    return;
  registers.rax = -kRestartUnlessHandled;
  ::ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
}

std::optional<Snapshot> stop_and_copy(const Memory& memory, pid_t thread) {
  int status = 0;
  if (::ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) return std::nullopt;
  ::ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
  if (::waitpid(thread, &status, __WALL) != thread || !WIFSTOPPED(status)) return std::nullopt;
  std::optional<Snapshot> snapshot;
  if (user_regs_struct r{}; ::ptrace(PTRACE_GETREGS, thread, nullptr, &r) == 0) {
    snapshot = {&memory,
                r.rip,
                r.rsp,
                {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12,
                 r.r13, r.r14, r.r15}};
    copy_stack(*snapshot);
    undo_interruption(thread, r);
  }
  // A signal of the program's may have stopped the thread first, and must still reach it.
  const long signal = status >> 16 == PTRACE_EVENT_STOP ? 0 : WSTOPSIG(status);
  ::ptrace(PTRACE_DETACH, thread, nullptr, signal);
  return snapshot;
}

#else

/// A system call that the stop has made fail could not be repeated here.
std::optional<Snapshot> stop_and_copy(const Memory& /*memory*/, pid_t /*thread*/) { return std::nullopt; }

#endif

}  // namespace

Memory::Memory(pid_t process) : file_(::open(concat("/proc/", process, "/mem").c_str(), O_RDONLY)) {}

Memory::~Memory() { ::close(file_); }

std::size_t Memory::read(std::uint64_t address, std::span<std::byte> to) const {
  return std::max<ssize_t>(::pread(file_, to.data(), to.size(), static_cast<off_t>(address)), 0);
}

std::optional<std::uint64_t> Memory::word(std::uint64_t address) const {
  std::uint64_t value = 0;
  if (read(address, std::as_writable_bytes(std::span(&value, 1))) != sizeof value) return std::nullopt;
  return value;
}

std::string Memory::text(std::uint64_t address) const {
  FixedText<48> text;
  std::ignore = read(address, std::as_writable_bytes(std::span(text.characters)));
  return std::string(text.view());
}

std::optional<Snapshot> Snapshot::take(const Memory& memory, pid_t process, pid_t thread) {
  // Several looks, since a stop would cut short a write that blocks now and then.
  constexpr int kLooks = 10;
  for (int look = 0; look < kLooks; ++look) {
    const std::vector<std::string> entry = kernel_entry(process, thread);
    if (entry.empty()) return std::nullopt;
    if (entry.size() >= 3) {
      Snapshot snapshot{&memory, std::stoull(entry.back(), nullptr, 0),
                        std::stoull(entry[entry.size() - 2], nullptr, 0)};
      copy_stack(snapshot);
      return snapshot;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  return stop_and_copy(memory, thread);
}

std::optional<std::uint64_t> Snapshot::word(std::uint64_t address) const {
  if (within(address - sp, sizeof(std::uint64_t), stack.size()))
    return load<std::uint64_t>(&stack[address - sp]);
  return memory->word(address);
}

}  // namespace transom::locator
