#include "fabric/cache/pinning.h"

#include <unistd.h>

#include <fstream>

#include "base/bytes.h"
#include "base/text.h"
#include "os/limits.h"
#include "os/pages.h"

namespace transom::fabric {
namespace {

rlim_t limit() noexcept { return soft_limit(RLIMIT_MEMLOCK); }

std::size_t pinned_bytes() {
  std::ifstream status("/proc/self/status");
  std::size_t kib = 0;
  for (std::string word; status >> word && word != "VmPin:";) {
  }
  status >> kib;
  return kib * kKiB;
}

/// A privileged process is not held to the limit.
bool is_exempt(std::size_t pinned) noexcept { return pinned > limit(); }

}  // namespace

bool pinning_is_limited() noexcept { return limit() != RLIM_INFINITY; }

bool half_of_limit_pinned() {
  if (!pinning_is_limited()) return false;
  const std::size_t pinned = pinned_bytes();
  return pinned > limit() / 2 && !is_exempt(pinned);
}

std::string pinning_shortfall(std::size_t bytes) {
  if (!pinning_is_limited()) return {};
  const std::size_t pinned = pinned_bytes();
  // A buffer may reach into one more page at either end.
  const std::size_t needed = pinned + bytes + 2 * page_bytes();
  if (needed <= limit() || is_exempt(pinned)) return {};
  return concat("ulimit -l is ", limit() / kKiB, " KiB, and this rank needs at least ",
                round_up(needed, kMiB) / kKiB, " KiB of locked memory");
}

}  // namespace transom::fabric
