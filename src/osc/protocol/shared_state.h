// What the ranks of a node share for each window, besides its memory. They reach it without any engine.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "base/bytes.h"
#include "osc/protocol/joint_copy.h"

namespace transom::osc {

enum class LockMode : std::uint8_t { shared, exclusive };

/// The lock of MPI_Win_lock. It lies in shared memory, where local peers take it themselves and the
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

  [[nodiscard]] bool granted(Ticket ticket) const noexcept { return admits(released_.load(), ticket); }

  /// Takes the lock as a reader if that needs no waiting.
  std::optional<Ticket> try_shared() noexcept {
    std::uint64_t ahead = requested_.load();
    while (granted({ahead, LockMode::shared})) {
      if (requested_.compare_exchange_weak(ahead, ahead + weight(LockMode::shared)))
        return Ticket{ahead, LockMode::shared};
    }
    return std::nullopt;
  }

  /// True if the target's engine holds tickets, and must be told to look at them.
  [[nodiscard]] bool release(LockMode mode) noexcept {
    released_.fetch_add(weight(mode));
    return engine_waits_.load();
  }

  /// How many requests lie between the last release and the ticket.
  [[nodiscard]] std::uint64_t place(Ticket ticket) const noexcept {
    const std::uint64_t between = ticket.ahead - released_.load();
    return writers(between) + (between >> 32);
  }

  /// The engine sets this before it looks at its tickets, so that it misses no release.
  void set_engine_waits(bool waits) noexcept { engine_waits_.store(waits); }

  // The arithmetic, which a ProviderLock shares.
  static constexpr std::uint64_t weight(LockMode mode) noexcept {
    return mode == LockMode::exclusive ? 1 : std::uint64_t{1} << 32;
  }
  static constexpr std::uint32_t writers(std::uint64_t counter) noexcept {
    return static_cast<std::uint32_t>(counter);
  }
  static constexpr bool admits(std::uint64_t released, Ticket ticket) noexcept {
    return ticket.mode == LockMode::exclusive ? released == ticket.ahead
                                              : writers(released) == writers(ticket.ahead);
  }

 private:
  std::atomic<std::uint64_t> requested_{0};
  std::atomic<std::uint64_t> released_{0};
  std::atomic<bool> engine_waits_{false};
};

/// Takes the TicketLock's place under TRANSOM_LOCKS=provider. Only fi_atomic changes it; see
/// locks/lock_provider.h.
struct ProviderLock {
  /// What a writer stores in `last_writer` once its ticket is granted.
  static constexpr std::uint64_t signature(TicketLock::Ticket ticket, int rank) noexcept {
    return std::uint64_t{TicketLock::writers(ticket.ahead)} << 32 | (static_cast<std::uint32_t>(rank) + 1);
  }
  /// The rank that holds the lock exclusively, as far as the CPU sees it; otherwise negative.
  [[nodiscard]] int writer() const noexcept {
    const std::uint64_t last = last_writer.load();
    return last >> 32 == TicketLock::writers(released.load())
               ? static_cast<int>(TicketLock::writers(last) - 1)
               : -1;
  }

  std::atomic<std::uint64_t> requested{0};
  std::atomic<std::uint64_t> released{0};
  std::atomic<std::uint64_t> last_writer{0};
};

/// Where a local peer notes its ticket, so that the target's engine can name the lock's holder, and
/// release the lock if that local peer dies. Fences, posts and completes are announced here too. Only its
/// local peer writes it while that lives.
class LocalSlot {
 public:
  TicketLock::Ticket request(TicketLock& lock, LockMode mode, int rank) noexcept {
    rank_.store(rank, std::memory_order_relaxed);
    state_.store(State::changing, std::memory_order_release);
    const TicketLock::Ticket ticket = lock.request(mode);
    ahead_.store(ticket.ahead, std::memory_order_relaxed);
    state_.store(mode == LockMode::shared ? State::shared : State::exclusive, std::memory_order_release);
    return ticket;
  }

  bool try_shared(TicketLock& lock, int rank) noexcept {
    rank_.store(rank, std::memory_order_relaxed);
    state_.store(State::changing, std::memory_order_release);
    const std::optional<TicketLock::Ticket> ticket = lock.try_shared();
    if (ticket) ahead_.store(ticket->ahead, std::memory_order_relaxed);
    state_.store(ticket ? State::shared : State::empty, std::memory_order_release);
    return ticket.has_value();
  }

  /// As TicketLock::release.
  [[nodiscard]] bool release(TicketLock& lock, LockMode mode) noexcept {
    state_.store(State::changing, std::memory_order_relaxed);
    const bool engine_waits = lock.release(mode);
    vacate();
    return engine_waits;
  }

  /// The caller takes charge of the ticket.
  void vacate() noexcept { state_.store(State::empty, std::memory_order_release); }

  /// The calls of the local peer's that need no frame, as counts; see sync/announce.h.
  enum Call : std::uint8_t { kBarrier, kPost, kComplete, kCalls };
  void announce(Call call) noexcept {
    calls_[call].store(calls_[call].load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }
  /// `taken` counts those that the target has seen. True if there is one more.
  bool take(Call call, std::uint8_t& taken) const noexcept {
    return calls_[call].load(std::memory_order_acquire) != taken && (++taken, true);
  }

  [[nodiscard]] bool occupied() const noexcept {
    return state_.load(std::memory_order_acquire) != State::empty;
  }
  [[nodiscard]] int rank() const noexcept { return rank_.load(std::memory_order_relaxed); }
  /// Nothing if the slot is empty, or while its owner is requesting or releasing.
  [[nodiscard]] std::optional<TicketLock::Ticket> ticket() const noexcept {
    const State state = state_.load(std::memory_order_acquire);
    if (state < State::shared) return std::nullopt;
    return TicketLock::Ticket{ahead_.load(std::memory_order_relaxed),
                              state == State::shared ? LockMode::shared : LockMode::exclusive};
  }

 private:
  enum class State : std::uint8_t { empty, changing, shared, exclusive };

  std::atomic<std::uint64_t> ahead_{0};
  std::atomic<std::int32_t> rank_{0};
  std::atomic<State> state_{State::empty};
  std::array<std::atomic<std::uint8_t>, kCalls> calls_{};  ///< No rank gets more than two ahead.
};

/// Makes accumulates on one target atomic. It is held for one chunk at a time, and the engine only
/// ever tries it, so that a stopped local peer cannot block the engine.
class AccumulateLock {
 public:
  /// The holder for which the engine takes it.
  static constexpr int kEngine = -2;

  bool try_lock(int rank) noexcept {
    std::int32_t nobody = kNobody;
    if (!holder_.compare_exchange_strong(nobody, rank, std::memory_order_acquire, std::memory_order_relaxed))
      return false;
    std::atomic_thread_fence(std::memory_order_release);  // Whoever sees the holder's stores sees the holder.
    return true;
  }
  /// Calls `read` without taking the lock, as the reader of a seqlock does, so that readers neither exclude
  /// each other nor hold up a writer. False if what it has read may be torn.
  template <class Read>
  bool try_read(const Read& read) const noexcept {
    const std::uint32_t before = releases_.load(std::memory_order_acquire);
    if (holder_.load(std::memory_order_acquire) != kNobody) return false;
    read();
    std::atomic_thread_fence(std::memory_order_acquire);
    return holder_.load(std::memory_order_acquire) == kNobody &&
           releases_.load(std::memory_order_relaxed) == before;
  }
  [[nodiscard]] bool held() const noexcept { return holder() != kNobody; }
  /// The holder's rank in the window, or else negative.
  [[nodiscard]] int holder() const noexcept { return holder_.load(std::memory_order_relaxed); }
  void unlock() noexcept {
    releases_.store(releases_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    holder_.store(kNobody, std::memory_order_release);
  }

 private:
  static constexpr int kNobody = -1;

  std::atomic<std::int32_t> holder_{kNobody};
  std::atomic<std::uint32_t> releases_{0};
};

/// What a rank shares with its local peers for each window, besides the memory. A LocalSlot for each rank
/// of the node follows it.
struct SharedState {
  AccumulateLock accumulate;
  JointCopy copy;
  std::atomic<bool> freed{false};  ///< Set if the window was freed without waiting for all local peers.
  std::array<std::byte, kCacheLine - 49> apart{};
  TicketLock lock;

  /// The first slots share the lock's cache line, which their owners need anyway.
  [[nodiscard]] LocalSlot* slots() noexcept { return reinterpret_cast<LocalSlot*>(this + 1); }
  static constexpr std::size_t bytes(std::size_t slots) noexcept {
    return sizeof(SharedState) + slots * sizeof(LocalSlot);
  }
};

}  // namespace transom::osc
