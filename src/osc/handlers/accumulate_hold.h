#pragma once

#include <utility>

#include "osc/protocol/shared_state.h"

namespace transom::osc {

/// The one AccumulateLock that the engine holds, if any. It is kept from one record of a frame to the next.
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
  bool switch_to(AccumulateLock& lock) noexcept;

  AccumulateLock* held_ = nullptr;
};

}  // namespace transom::osc
