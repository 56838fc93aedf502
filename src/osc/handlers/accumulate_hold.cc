#include "osc/handlers/accumulate_hold.h"

#include "base/clock.h"

namespace transom::osc {

bool AccumulateHold::switch_to(AccumulateLock& lock) noexcept {
  release();
  // A local peer holds the lock for a moment. If that moment grows long, the engine has other work.
  constexpr int kTries = 100;
  for (int i = 0; i < kTries && lock.held(); ++i) cpu_relax();
  if (lock.try_lock(AccumulateLock::kEngine)) held_ = &lock;
  return held_ != nullptr;
}

}  // namespace transom::osc
