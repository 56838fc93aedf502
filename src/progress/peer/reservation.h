#pragma once

#include <atomic>
#include <span>

#include "base/bytes.h"
#include "os/engine_lock.h"

namespace transom::progress {

/// A stretch of a peer's open frame that threads fill without the engine's lock. Streams grants it, and
/// revokes it before the frame leaves. Its records come before all that were appended after the grant.
class alignas(kCacheLine) Reservation {
 public:
  /// Calls `fill` with the address of the next `bytes`. False if the reservation is not granted, has too
  /// little room, or is in another thread's use. Any thread may call it.
  template <class Fill>
  [[gnu::always_inline]] bool try_fill(std::size_t bytes, const Fill& fill) noexcept {
    Address next = next_.load(std::memory_order_relaxed);
    if (next <= kInUse || !next_.compare_exchange_strong(next, kInUse, std::memory_order_acquire))
      return false;
    const bool fits = static_cast<std::size_t>(end_ - next) >= bytes;
    if (fits) fill(pointer_to(next));
    next_.store(fits ? next + static_cast<Address>(bytes) : next, std::memory_order_release);
    return fits;
  }

  // The rest needs the engine's lock.

  [[nodiscard]] bool granted() const noexcept { return next_.load(std::memory_order_relaxed) != kRevoked; }
  [[nodiscard]] bool in_use() const noexcept { return next_.load(std::memory_order_relaxed) == kInUse; }
  /// True also while a thread is filling it.
  [[nodiscard]] bool has_room(std::size_t bytes) const noexcept {
    const Address next = next_.load(std::memory_order_relaxed);
    return next != kRevoked && static_cast<std::size_t>(end_ - next) >= bytes;
  }

  void grant(std::span<std::byte> room) noexcept {
    end_ = address_of(room.data() + room.size());
    next_.store(address_of(room.data()), std::memory_order_release);
  }

  /// Returns what is left of the room, once no thread is filling it. It has been granted.
  std::span<std::byte> revoke() noexcept {
    for (unsigned tries = 1;; ++tries) {
      Address next = next_.load(std::memory_order_relaxed);
      if (next != kInUse && next_.compare_exchange_strong(next, kRevoked, std::memory_order_acquire))
        return {pointer_to(next), pointer_to(end_)};
      wait_for_other_thread(tries);
    }
  }

 private:
  static constexpr Address kRevoked = 0;
  static constexpr Address kInUse = 1;

  std::atomic<Address> next_{kRevoked};
  Address end_ = 0;
};

}  // namespace transom::progress
