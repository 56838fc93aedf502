#pragma once

#include <atomic>
#include <cstdint>

#include "base/bytes.h"

namespace transom::osc {

enum class LockMode : std::uint8_t { shared, exclusive };

/// The lock of MPI_Win_lock. It lies in shared memory, where neighbours take it themselves and the
/// target's engine takes it for everyone else, all in one queue.
///
/// Requests are served in the order of their tickets, adjacent readers together (Mellor-Crummey and
/// Scott's fair lock). Each counter holds writers in its low half and readers in its high half.
class TicketLock {
 public:
  struct Ticket {
    std::uint64_t ahead;
    LockMode mode;
  };

  Ticket request(LockMode mode) noexcept { return {requested_.fetch_add(weight(mode)), mode}; }

  [[nodiscard]] bool granted(Ticket ticket) const noexcept {
    const std::uint64_t released = released_.load();
    return ticket.mode == LockMode::exclusive ? released == ticket.ahead
                                              : writers(released) == writers(ticket.ahead);
  }

  /// Takes the lock as a reader if that needs no waiting.
  bool try_shared() noexcept {
    std::uint64_t ahead = requested_.load();
    while (granted({ahead, LockMode::shared})) {
      if (requested_.compare_exchange_weak(ahead, ahead + weight(LockMode::shared))) return true;
    }
    return false;
  }

  /// True if the target's engine holds tickets, and must be told to look at them.
  [[nodiscard]] bool release(LockMode mode) noexcept {
    released_.fetch_add(weight(mode));
    return engine_waits_.load();
  }

  /// The engine sets this before it looks at its tickets, so that it misses no release.
  void set_engine_waits(bool waits) noexcept { engine_waits_.store(waits); }

 private:
  static constexpr std::uint64_t weight(LockMode mode) noexcept {
    return mode == LockMode::exclusive ? 1 : std::uint64_t{1} << 32;
  }
  static constexpr std::uint32_t writers(std::uint64_t counter) noexcept {
    return static_cast<std::uint32_t>(counter);
  }

  std::atomic<std::uint64_t> requested_{0};
  std::atomic<std::uint64_t> released_{0};
  std::atomic<bool> engine_waits_{false};
};

/// Makes accumulates on one target atomic. It is held for one chunk at a time, and the engine only
/// ever tries it, so that a stopped neighbour cannot block the engine.
class AccumulateLock {
 public:
  bool try_lock() noexcept { return !held_.exchange(true, std::memory_order_acquire); }
  [[nodiscard]] bool held() const noexcept { return held_.load(std::memory_order_relaxed); }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

/// What a rank shares with its neighbours for each window, besides the memory.
struct Control {
  alignas(kCacheLine) TicketLock lock;
  alignas(kCacheLine) AccumulateLock accumulate;
};

}  // namespace transom::osc
