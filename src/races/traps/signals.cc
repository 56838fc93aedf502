#include "races/traps/signals.h"

#include <dlfcn.h>
#include <linux/prctl.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <tuple>

#include "races/traps/page_key.h"
#include "races/traps/thread_state.h"

namespace transom::races::signals {
namespace {

using Action = struct sigaction;

constinit std::atomic<Filter*> first_filter{nullptr};
constinit std::array<Action, NSIG> programs_actions{};

bool is_trap(int number) noexcept { return number == SIGSEGV || number == SIGTRAP || number == SIGSYS; }

bool has_handler(const Action& action) noexcept {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

template <class Function>
Function* next(std::atomic<Function*>& known, const char* name) noexcept {
  if (known == nullptr) known = reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
  return known;
}

int real_sigaction(int number, const Action* action, Action* before) noexcept {
  static constinit std::atomic<int (*)(int, const Action*, Action*)> known{nullptr};
  return next(known, "sigaction")(number, action, before);
}

/// Does for a trap that is the program's what the kernel would have done. False if no handler is to run.
bool prepare_delivery(int number, const Action& action, const siginfo_t& info,
                      const ucontext_t& context) noexcept {
  if (!has_handler(action)) {
    if (action.sa_handler == SIG_IGN && info.si_code <= 0) return false;
    const Action fatal{};
    real_sigaction(number, &fatal, nullptr);
    std::ignore = ::raise(number);
    return false;
  }
  if ((action.sa_flags & SA_RESETHAND) != 0) programs_actions[number] = {};
  sigset_t blocked = action.sa_mask;
  for (int other = 1; other < NSIG; ++other) {
    if (::sigismember(&context.uc_sigmask, other) == 1) ::sigaddset(&blocked, other);
  }
  if ((action.sa_flags & SA_NODEFER) == 0) ::sigaddset(&blocked, number);
  ::pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  return true;
}

/// A handler that leaves by longjmp leaves the thread without traps until its next MPI call.
void relay(int number, siginfo_t* info, void* data) {
  page_key::allow(true);  // The kernel starts each handler with no rights.
  ThreadState& thread = this_thread;
  auto& context = *static_cast<ucontext_t*>(data);
  if (is_trap(number) && first_filter.load()(number, *info, context)) return;

  const char selector = thread.selector;
  const bool armed = thread.armed;
  thread.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  thread.armed = false;
  const Action action = programs_actions[number];
  if (is_trap(number) ? prepare_delivery(number, action, *info, context) : has_handler(action)) {
    if ((action.sa_flags & SA_SIGINFO) != 0) {
      action.sa_sigaction(number, info, data);
    } else {
      action.sa_handler(number);
    }
  }
  thread.armed = armed;
  thread.selector = selector;
}

int install(int number, const Action& action) noexcept {
  if (!is_trap(number) && !has_handler(action)) return real_sigaction(number, &action, nullptr);
  Action relayed = action;
  relayed.sa_sigaction = relay;
  relayed.sa_flags |= SA_SIGINFO;
  if (is_trap(number)) {
    relayed.sa_flags = SA_SIGINFO | (action.sa_flags & (SA_ONSTACK | SA_RESTART));
    ::sigfillset(&relayed.sa_mask);
  }
  programs_actions[number] = action;
  return real_sigaction(number, &relayed, nullptr);
}

int exchange(int number, const Action* action, Action* before) noexcept {
  Action current{};
  if (real_sigaction(number, nullptr, &current) != 0) return -1;
  if (current.sa_sigaction == relay) current = programs_actions[number];
  // Code that asks the kernel directly finds the relay, and may later put it back.
  if (action != nullptr && action->sa_sigaction != relay && install(number, *action) != 0) return -1;
  if (before != nullptr) *before = current;
  return 0;
}

sighandler_t exchange_handler(int number, sighandler_t handler, unsigned flags) noexcept {
  Action action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  Action before{};
  return exchange(number, &action, &before) == 0 ? before.sa_handler : SIG_ERR;
}

}  // namespace

void claim(Filter* filter) noexcept {
  first_filter = filter;
  for (int number = 1; number < NSIG; ++number) {
    Action action{};
    if (real_sigaction(number, nullptr, &action) == 0 && (is_trap(number) || has_handler(action)))
      install(number, action);
  }
}

bool any_blocked() noexcept {
  sigset_t blocked;
  ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  return ::sigismember(&blocked, SIGSEGV) + ::sigismember(&blocked, SIGTRAP) +
             ::sigismember(&blocked, SIGSYS) !=
         0;
}

const void* restorer() noexcept {
  Action action{};
  real_sigaction(SIGSYS, nullptr, &action);
  return reinterpret_cast<const void*>(action.sa_restorer);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" [[gnu::visibility("default")]] int sigaction(int number, const Action* action,
                                                        Action* before) noexcept {
  return (first_filter != nullptr ? exchange : real_sigaction)(number, action, before);
}

extern "C" [[gnu::visibility("default")]] sighandler_t signal(int number, sighandler_t handler) noexcept {
  static constinit std::atomic<sighandler_t (*)(int, sighandler_t)> known{nullptr};
  return first_filter != nullptr ? exchange_handler(number, handler, SA_RESTART)
                                 : next(known, "signal")(number, handler);
}

/// What `signal` stands for in a program that is compiled as strict ISO C.
extern "C" [[gnu::visibility("default")]] sighandler_t __sysv_signal(int number,
                                                                     sighandler_t handler) noexcept {
  static constinit std::atomic<sighandler_t (*)(int, sighandler_t)> known{nullptr};
  return first_filter != nullptr ? exchange_handler(number, handler, SA_RESETHAND | SA_NODEFER)
                                 : next(known, "__sysv_signal")(number, handler);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace transom::races::signals
