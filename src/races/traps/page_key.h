// A memory protection key. Rights to the pages that have it are a thread's own, and change with one
// instruction, so neither Transom's threads nor a thread within MPI are hindered.
#pragma once

#include <ucontext.h>

#include "datatype/layout.h"

namespace transom::races::page_key {

/// Call it before the process has a second thread: a thread inherits its rights, and has none to a later key.
void allocate() noexcept;
[[nodiscard]] bool exists() noexcept;
/// For the key that a fault names. That is looked up after the fault, so it is 0 if the page has just lost
/// ours.
[[nodiscard]] bool may_be(std::uint32_t number) noexcept;

/// For the calling thread.
void allow(bool allowed) noexcept;
/// For the code that a signal has interrupted.
void allow(ucontext_t& context, bool allowed) noexcept;

/// Gives the pages the key, and leaves their protection as it is. False, with nothing done, unless all are
/// ordinary memory.
bool assign(const Bounds& pages);
/// Takes it from those that are still mapped.
void remove(const Bounds& pages);

}  // namespace transom::races::page_key
