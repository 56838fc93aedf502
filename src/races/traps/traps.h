// Sees a thread's loads and stores between two MPI calls, in a program that knows nothing of it.
//
// The thread is denied the pages that have the key. At a fault, the handler logs the instruction, lets it run
// under the trap flag, and denies them again. The kernel would fail a system call on such a page, so those
// trap as well, by syscall user dispatch, and are stepped over in the same way. A stack cannot have the key,
// since signals are delivered there; to see it, the thread keeps the trap flag and has each instruction
// decoded.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"

namespace transom::races::traps {

/// Claims the signals, and returns what a trap costs. Nothing if there can be none, with the reason.
std::optional<Duration> start(std::string& obstacle);

/// False if the calling thread cannot be denied pages.
bool prepare_thread() noexcept;

/// For the calling thread, whose ThreadState says how.
void arm() noexcept;
void disarm() noexcept;

}  // namespace transom::races::traps
