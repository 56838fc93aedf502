// Turns stacks and threads into places in the program. A program of its own does that, the locator, so
// nothing is loaded into this process, and none of its locks is needed. Each function may block for seconds.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>

#include "base/call_site.h"
#include "stack/stack_table.h"

namespace transom {

/// Either part is empty if it cannot be told.
struct Place {
  std::string call;  ///< The MPI call, or "none".
  std::string site;  ///< `file:line`, else `function+offset` or `binary+offset`.
};

/// A thread of the program's.
struct ProgramThread {
  static ProgramThread current() noexcept;

  pid_t id;
  const CallSite* call;  ///< Its `current_call`, which only the locator may read.
};

/// Finds the locator, which needs the dynamic linker. Call it before a thread might be stuck there.
void prepare_locator();

/// Remembers its answers.
std::vector<Place> locate(std::span<const StackId> stacks);
inline Place locate(StackId stack) { return locate({&stack, 1}).front(); }

/// Where the thread is just now. With `or_others`, one that is in an MPI call takes the place of one that is
/// not.
Place locate(const ProgramThread& thread, bool or_others);

}  // namespace transom
