#pragma once

#include <utility>

#include "base/clock.h"
#include "osc/protocol/shared_state.h"

namespace transom::osc {

/// An AccumulateLock that the engine holds, if any. It is kept from one record of a frame to the next.
/// Guarded by the engine's lock.
class AccumulateHold {
 public:
  /// Releases the lock at the end of a scope.
  struct Scope {
    AccumulateHold& hold;
    ~Scope() { hold.release(); }
  };

  /// Returns false if a local peer keeps the lock. The caller then leaves its record for a later poll.
  bool take(AccumulateLock& lock) noexcept { return held_ == &lock || switch_to(lock); }

  void release() noexcept {
    if (held_ != nullptr) std::exchange(held_, nullptr)->unlock();
  }

 private:
  [[gnu::noinline]] bool switch_to(AccumulateLock& lock) noexcept {
    release();
    // A local peer holds the lock for a moment. If that moment grows long, the engine has other work.
    constexpr int kTries = 100;
    for (int i = 0; i < kTries && lock.held(); ++i) cpu_relax();
    if (lock.try_lock(AccumulateLock::kEngine)) held_ = &lock;
    return held_ != nullptr;
  }

  AccumulateLock* held_ = nullptr;
};

}  // namespace transom::osc
