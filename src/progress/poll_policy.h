#pragma once

#include <atomic>

#include "progress/intervals.h"
#include "progress/pacer.h"
#include "progress/poller.h"

namespace transom::progress {

/// Decides how often application threads poll the engine and drive the host MPI; intervals.h has the figures.
/// Thread-safe. The `poll_` methods need the engine's lock free, and return false if nothing arrived.
class PollPolicy {
 public:
  PollPolicy(Poller& poller, const Mailbox& mailbox, DriveHost drive_host) noexcept
      : poller_(poller), mailbox_(mailbox), drive_host_(std::move(drive_host)) {}

  /// For a thread that waits in the host MPI for a request of Transom's. Right after traffic it polls on for
  /// a moment.
  bool poll_while_busy() noexcept;

  /// For the host MPI's progress loop. Polls while there is traffic, and otherwise so seldom that two-sided
  /// messages are not slowed; the first arrival wakes a progress thread.
  bool poll_from_host() noexcept {
    if (poller_.streams().last_traffic() != Time{}) return serve_while_busy();
    return ++idle_calls % intervals::kColdPollTurns == 0 && poller_.poll();
  }

  /// For a host MPI that spins for tens of microseconds between two such calls.
  void expect_slow_host() noexcept {
    serve_burst_.store(intervals::kLongServeBurst, std::memory_order_relaxed);
  }

  /// For calls that have nothing to wait for, but that programs loop on. Nearly free.
  void poll_seldom() {
    TRANSOM_ASSERT(engine_unlocked());
    if ((++idle_calls & seldom_mask_.load(std::memory_order_relaxed)) == 0) [[unlikely]]
      poll_if_overdue();
  }

  /// The same for calls on which programs loop until another rank has written to their window. That write may
  /// be waiting in a frame.
  void poll_for_write() {
    if (mailbox_.next_ring_has_mail(ring_cursor) || (poller_.network_busy() && network_poll_due()))
        [[unlikely]]
      poller_.poll();
    poll_seldom();
  }

  /// For a progress thread. A loop that was tight may have turned to long work, after which `poll_seldom`
  /// would go on skipping the clock for many turns.
  void expire_tight_loop(Time now) noexcept {
    if (now - last_seldom_poll_.load(std::memory_order_relaxed) > intervals::kLongestHostGap)
      seldom_mask_.store(0, std::memory_order_relaxed);
  }

  // For Engine::wait.

  [[nodiscard]] Pacer pacer() const noexcept { return Pacer(drive_host_); }

  /// A loop of short waits never gets as far as the pacer's turns of the host MPI.
  void drive_host_if_overdue(Lock& lock, Time now) {
    if (now - last_host_turn_.load(std::memory_order_relaxed) > intervals::kLongestHostGap) [[unlikely]]
      drive_host(lock, now);
  }

  /// While the provider is quiet, news is a word in shared memory, which is far quicker to read than a poll.
  /// Spins until `done`, until there is mail, or for a moment. True if `done`.
  template <class Done>
  bool spin_on_shm(const Done& done) {
    constexpr int kSpins = 64;
    for (int i = 0; i < kSpins && !poller_.network_busy() && !mailbox_.has_mail(); ++i) {
      if (done()) return true;
    }
    return false;
  }

 private:
  [[gnu::tls_model("initial-exec")]] static inline thread_local unsigned idle_calls = 0;
  [[gnu::tls_model("initial-exec")]] static inline thread_local unsigned ring_cursor = 0;

  bool serve_while_busy() noexcept;
  [[nodiscard, gnu::noinline]] bool network_poll_due() const noexcept;
  void poll_if_overdue();
  void drive_host(Lock& lock, Time now);

  Poller& poller_;
  const Mailbox& mailbox_;
  const DriveHost drive_host_;
  std::atomic<Duration> serve_burst_{intervals::kServeBurst};
  std::atomic<Time> last_seldom_poll_{};
  std::atomic<Time> last_host_turn_{};
  /// One `poll_seldom` in this many, plus one, reads the clock: few in a tight loop, and all in a slow one.
  std::atomic<unsigned> seldom_mask_{0};
  std::atomic<std::uint64_t> served_version_{0};  ///< Of the streams, when `poll_from_host` last served any.
  /// How often it has done so since a call of this process's own, and how often before that call.
  std::atomic<unsigned> streak_{0}, last_streak_{0};
};

}  // namespace transom::progress
