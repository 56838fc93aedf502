// Shares signals with the program. Once they are claimed, each of its handlers runs behind a relay, which
// lifts the traps meanwhile. To sigaction and signal, its own handlers still appear to be installed.
#pragma once

#include <ucontext.h>

#include <csignal>

namespace transom::races::signals {

/// Gets SIGSEGV, SIGTRAP and SIGSYS first, with all signals blocked. Returns false to pass one on.
using Filter = bool(int number, const siginfo_t& info, ucontext_t& context);

void claim(Filter* filter) noexcept;

/// True if the calling thread blocks one of the three, so that a trap would kill the process.
bool any_blocked() noexcept;

/// The C library's code that handlers return through.
const void* restorer() noexcept;

}  // namespace transom::races::signals
