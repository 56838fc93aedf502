#pragma once

#include <pthread.h>

#include <functional>

#include "os/stacks.h"

namespace transom {

/// Starts a thread that takes none of the program's signals, and whose stack has room whatever `ulimit -s`
/// and the program's thread-local data are. The caller joins or detaches the thread. Throws if the system
/// refuses.
pthread_t start_thread(const char* name, std::function<void()> body,
                       std::size_t stack_bytes = roomy_stack_bytes());

/// Asks the scheduler to run the calling thread as soon as it wakes, in short turns. Its share of the
/// processor stays the same. Linux before 6.12 ignores this.
void ask_for_short_slice() noexcept;

/// True if the calling thread is running a signal's handler. Unwinds the stack to find out.
[[gnu::cold]] bool in_signal_handler() noexcept;

}  // namespace transom
