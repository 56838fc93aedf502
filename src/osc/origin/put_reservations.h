#pragma once

#include <array>
#include <atomic>

#include "progress/streams.h"

namespace transom::osc {

/// Owns one channel's reservations, in which each thread appends a burst of short puts without the engine's
/// lock. Only puts, since a reservation keeps no order with the frame's other records, and has no reply.
class PutReservations {
 public:
  /// Of a whole record.
  static constexpr std::size_t kMaxBytes = 256;

  PutReservations() = default;
  PutReservations(const PutReservations&) = delete;
  PutReservations& operator=(const PutReservations&) = delete;
  /// None may be granted.
  ~PutReservations() { delete all_.load(std::memory_order_relaxed); }

  /// As Reservation::try_fill, on this thread's.
  template <class Fill>
  [[gnu::always_inline]] bool try_fill(std::size_t bytes, const Fill& fill) noexcept {
    All* all = all_.load(std::memory_order_acquire);
    return all != nullptr && (*all)[thread_number % all->size()].try_fill(bytes, fill);
  }

  /// Gives this thread room at the end of the open frame, unless it has some. Needs the engine's lock.
  [[gnu::noinline]] void renew(progress::Streams& streams, progress::Peer& peer) {
    if (thread_number == 0) thread_number = threads.fetch_add(1, std::memory_order_relaxed) + 1;
    if (all_.load(std::memory_order_relaxed) == nullptr) all_.store(new All, std::memory_order_release);
    All& all = *all_.load(std::memory_order_relaxed);
    progress::Reservation& own = all[thread_number % all.size()];
    if (!own.has_room(kMaxBytes)) streams.reserve(peer, own);
  }

 private:
  /// Further threads share them.
  using All = std::array<progress::Reservation, 8>;

  static inline std::atomic<unsigned> threads{0};
  [[gnu::tls_model("initial-exec")]] static inline thread_local unsigned thread_number = 0;

  std::atomic<All*> all_{nullptr};  ///< Made at the first burst.
};

}  // namespace transom::osc
