// Tells the program's own frames from those of MPI and what lies between.
#pragma once

#include "stack/locate.h"
#include "stack/locator/modules.h"

namespace transom::locator {

/// `frames` are as from Modules::unwind. The library's entry points leave no frame, so a thread that is in
/// Transom is taken to be in `last_call`.
Place place_of(const Modules& modules, const Memory& memory, std::span<const std::uint64_t> frames,
               const std::string& last_call);

}  // namespace transom::locator
