#include "races/traps/traps.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <fstream>

#include "races/traps/callers.h"
#include "races/traps/instruction.h"
#include "races/traps/page_key.h"
#include "races/traps/signals.h"
#include "races/traps/thread_state.h"
#include "races/traps/touch_log.h"

namespace transom::races::traps {
namespace {

constexpr greg_t kTrapFlag = 0x100;
constexpr int kUserDispatch = 2;  ///< SYS_USER_DISPATCH, whose header clashes with the C library's.

[[gnu::constructor]] void on_load() { page_key::allocate(); }

/// After these, a trap could come with its signal blocked, on another stack, or in another process.
bool ends_watching(greg_t system_call) noexcept {
  constexpr std::array kCalls{SYS_clone,          SYS_clone3,       SYS_fork,         SYS_vfork,
                              SYS_execve,         SYS_execveat,     SYS_exit,         SYS_exit_group,
                              SYS_rt_sigprocmask, SYS_rt_sigaction, SYS_rt_sigreturn, SYS_sigaltstack,
                              SYS_prctl,          SYS_arch_prctl,   SYS_seccomp};
  return std::ranges::find(kCalls, system_call) != kCalls.end();
}

enum class Next : std::uint8_t { step, run_denied, run_free };

void resume(ucontext_t& context, Next next) noexcept {
  const bool denied = next == Next::run_denied && this_thread.keyed;
  greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
  flags = next == Next::step ? flags | kTrapFlag : flags & ~kTrapFlag;
  this_thread.has_stepped |= next == Next::step;
  this_thread.selector = denied ? SYSCALL_DISPATCH_FILTER_BLOCK : SYSCALL_DISPATCH_FILTER_ALLOW;
  page_key::allow(context, !denied);
}

/// Logs the next instruction, and returns how the thread is to go on.
Next observe(const mcontext_t& machine) noexcept {
  ThreadState& thread = this_thread;
  const Instruction instruction = Instruction::next_in(machine);
  thread.traps = thread.traps - 1;
  bool goes_on = thread.traps > 0 && !(instruction.is_system_call && ends_watching(machine.gregs[REG_RAX]));
  for (const auto& [bytes, width, writes] : std::span(instruction.operands).first(instruction.count)) {
    // Each turn of a string instruction would trap.
    if (width == 0 && machine.gregs[REG_RCX] > thread.traps) goes_on = false;
    if (!touch_log.may_matter(bytes)) continue;
    goes_on &= touch_log.add({bytes, callers_of(machine.gregs[REG_RIP]), width, 0, writes, false});
  }
  if (goes_on) return Next::step;
  thread.armed = false;
  touch_log.note_unseen();
  return Next::run_free;
}

Next after_step(const mcontext_t& machine) noexcept {
  ThreadState& thread = this_thread;
  if (thread.tracing && thread.steps == 0) {
    thread.tracing = false;
    touch_log.note_unseen();
  }
  if (!thread.tracing) return Next::run_denied;
  thread.steps = thread.steps - 1;
  return observe(machine);
}

bool on_trap(int number, const siginfo_t& info, ucontext_t& context) {
  ThreadState& thread = this_thread;
  const bool stepped = number == SIGTRAP && info.si_code == TRAP_TRACE && thread.has_stepped;
  const bool faulted = number == SIGSEGV && info.si_code == SEGV_PKUERR && page_key::may_be(info.si_pkey);
  const bool called = number == SIGSYS && info.si_code == kUserDispatch && thread.dispatches;
  if (!stepped && !faulted && !called) return false;
  thread.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  mcontext_t& machine = context.uc_mcontext;
  constexpr greg_t kSystemCallBytes = 2;
  if (called) machine.gregs[REG_RIP] -= kSystemCallBytes;
  resume(context, !thread.armed ? Next::run_free : stepped ? after_step(machine) : observe(machine));
  return true;
}

/// A debugger would stop at each trap.
bool is_being_traced() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("TracerPid:")) return line.find_first_of("123456789") != std::string::npos;
  }
  return false;
}

}  // namespace

std::optional<Duration> start(std::string& obstacle) {
  constexpr int kTrialSteps = 64;
  if (is_being_traced()) return obstacle = "a debugger is attached", std::nullopt;
  if (signals::any_blocked()) return obstacle = "the program blocks SIGSEGV, SIGTRAP or SIGSYS", std::nullopt;
  prepare_callers();
  signals::claim(on_trap);

  ThreadState& thread = this_thread;
  Duration fastest = Duration::max();
  for (int trial = 0; trial < 3; ++trial) {
    thread.traps = kTrialSteps;
    thread.steps = kTrialSteps;
    thread.tracing = true;
    const Time before = Clock::now();
    arm();
    for (int turn = 0; turn < kTrialSteps; ++turn) cpu_relax();
    disarm();
    fastest = std::min(fastest, Clock::now() - before);
  }
  touch_log.take_unseen();
  if (thread.traps != 0) return obstacle = "this processor, or its emulator, has no trap flag", std::nullopt;
  return fastest / kTrialSteps;
}

bool prepare_thread() noexcept {
  constexpr unsigned long kRestorerBytes = 16;
  this_thread.dispatches =
      page_key::exists() && ::prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, signals::restorer(),
                                    kRestorerBytes, &this_thread.selector) == 0;
  return this_thread.dispatches;
}

void arm() noexcept {
  ThreadState& thread = this_thread;
  thread.armed = true;
  if (thread.tracing) {
    thread.has_stepped = true;
    // The flags pass through the stack, below the red zone.
    asm volatile("lea -128(%%rsp), %%rsp; pushf; orq %0, (%%rsp); popf; lea 128(%%rsp), %%rsp"
                 :
                 : "i"(kTrapFlag)
                 : "memory", "cc");
  } else if (thread.keyed) {
    thread.selector = SYSCALL_DISPATCH_FILTER_BLOCK;
    page_key::allow(false);
  }
}

/// The next trap, if any is due, clears the trap flag.
void disarm() noexcept {
  ThreadState& thread = this_thread;
  thread.armed = false;
  if (thread.keyed) page_key::allow(true);
  thread.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
}

}  // namespace transom::races::traps
