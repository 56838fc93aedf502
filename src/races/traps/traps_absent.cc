// Stands in for traps.cc and what it needs, on other processors than x86-64 and in builds without Zydis.

#include "races/traps/instruction.h"
#include "races/traps/page_key.h"
#include "races/traps/signals.h"
#include "races/traps/traps.h"

namespace transom::races {

std::optional<Duration> traps::start(std::string& obstacle) {
  obstacle = "that needs x86-64, and a build with Zydis";
  return std::nullopt;
}
bool traps::prepare_thread() noexcept { return false; }
void traps::arm() noexcept {}
void traps::disarm() noexcept {}

bool page_key::assign(const Bounds& /*pages*/) { return false; }
void page_key::remove(const Bounds& /*pages*/) {}

bool signals::any_blocked() noexcept { return false; }

/// Any load may poll.
LoadUse use_of_load(std::uintptr_t /*instruction*/) { return LoadUse::tested_in_loop; }

}  // namespace transom::races
