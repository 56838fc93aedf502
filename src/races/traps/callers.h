// Whose code a load or store is: the program's, MPI's, or a library's on behalf of either.
#pragma once

#include "races/traps/touch_log.h"

namespace transom::races {

void prepare_callers();

/// For the handler of a trap at `instruction`. Its callers are found only if it is not in the main program.
Touch::Frames callers_of(Address instruction) noexcept;

/// True for MPI's or Transom's own work, in a call that the checker does not intercept.
bool is_mpis_own(const Touch::Frames& frames);

/// True within memcpy and memmove, which load no byte that they were not asked for.
bool is_copying(std::uintptr_t instruction) noexcept;

}  // namespace transom::races
