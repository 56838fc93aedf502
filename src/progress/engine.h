#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "base/settings.h"
#include "os/engine_lock.h"
#include "progress/node.h"
#include "progress/pacer.h"
#include "progress/streams.h"
#include "progress/thread.h"
#include "progress/watchdog.h"

namespace transom::progress {

using Lock = std::unique_lock<EngineMutex>;

/// Decides who drives the streams, and when: a thread that waits here, one that waits in the host,
/// or else a progress thread. Its lock guards the streams and all that they call. Nobody holds it
/// across a call into the host, whose progress loop calls back.
class Engine {
 public:
  /// `drive_host` keeps the host's own traffic moving. Only application threads call it.
  Engine(const Settings& settings, int world_rank, std::uint32_t job, Receiver& receiver,
         std::function<void()> drive_host);

  [[nodiscard]] Lock lock() { return Lock(mutex_); }
  [[nodiscard]] Node& node() noexcept { return node_; }
  [[nodiscard]] bool has_network() const noexcept { return has_network_; }
  /// These need the lock.
  [[nodiscard]] Streams& streams() noexcept { return streams_; }
  [[nodiscard]] Watchdog& watchdog() noexcept { return watchdog_; }

  /// Starts the progress thread for local peers, at most once.
  void serve_local_peers();
  /// Adopts `opened` and starts its thread, unless there is a network already. Returns the one in use.
  Network& serve_network(std::unique_ptr<Network> opened);
  /// Moves the progress threads to hardware threads that no rank uses, if this one's cores have any.
  void place_threads(const fabric::LocalRanks& local_ranks);
  /// Waits a little for the last frames to leave, which a slower peer may still need.
  void drain() noexcept;
  /// Leaves all work to application threads.
  void stop_threads() noexcept;

  /// Polls until `done`, and calls `review` now and then if that takes long; both under the lock.
  /// Throws if the engine has failed.
  template <class Done, class Review>
  void wait(Lock& lock, const Done& done, const Review& review) {
    if (done()) return;
    for (Pacer pacer(drive_host_);;) {
      check();
      const Time now = Clock::now();
      const bool worked = poll_locked(now);
      // A loop of short waits never gets as far as the pacer's polls of the host.
      if (now - host_last_polled_.load(std::memory_order_relaxed) > kLongestHostGap) [[unlikely]]
        poll_host(lock, now);
      if (done() || (!worked && spin_on_shm(done))) return;
      lock.unlock();
      if (mutex_.wanted()) std::this_thread::yield();
      const bool overdue = pacer.pause(now, worked);
      lock.lock();
      if (overdue) review();
    }
  }

  /// Null unless the engine has failed. Needs the lock.
  [[nodiscard]] const Error* failure() const noexcept { return failure_ ? &*failure_ : nullptr; }
  void check() const {
    if (failure_) throw Error(*failure_);
  }

  /// One poll, for an application thread that waits for us elsewhere. False if nothing arrived.
  bool poll() noexcept;

  /// The same, but right after traffic it goes on for a moment.
  bool poll_while_busy() noexcept;

  /// For the host's progress loop. It polls while there is traffic, and otherwise so seldom that
  /// two-sided messages do not notice; the first arrival wakes a progress thread.
  bool poll_from_host() noexcept {
    constexpr unsigned kColdPollGap = 256;
    if (streams_.last_traffic() != Time{}) return serve_while_busy();
    return ++idle_calls % kColdPollGap == 0 && poll();
  }

  /// For calls that have nothing to wait for, but that programs loop on. Nearly free.
  void poll_seldom() {
    if ((++idle_calls & seldom_mask_.load(std::memory_order_relaxed)) == 0) [[unlikely]]
      poll_if_overdue();
  }

 private:
  static constexpr Duration kLongestHostGap = std::chrono::milliseconds(1);

  [[gnu::tls_model("initial-exec")]] static inline thread_local unsigned idle_calls = 0;

  /// Within a node, news is a word in memory, and looking at it is far quicker than a poll. Looks until there
  /// is mail, or for a moment. True if `done`.
  template <class Done>
  bool spin_on_shm(const Done& done) {
    constexpr int kSpins = 64;
    for (int i = 0;
         i < kSpins && !has_network_.load(std::memory_order_relaxed) && !node_.mailbox().has_mail(); ++i) {
      if (done()) return true;
    }
    return false;
  }

  bool step(Time now, Sources sources = Sources::all) noexcept;
  bool poll_locked(Time now) noexcept;
  bool serve_while_busy() noexcept;
  void poll_if_overdue();
  void poll_host(Lock& lock, Time now);
  template <class Step>
  void guarded(const Step& body) noexcept;
  bool app_is_polling(Sources sources) noexcept;
  Duration catch_up(Sources sources) noexcept;
  void serve_rings() noexcept;
  void serve_domain(fabric::Domain& domain) noexcept;

  const Settings& settings_;
  const std::function<void()> drive_host_;
  Node node_;
  EngineMutex mutex_;
  Streams streams_;
  Watchdog watchdog_;
  std::optional<Error> failure_;
  unsigned polls_until_wake_ = 0;  ///< Zero unless the progress thread sleeps in the provider.
  bool overslept_ = false;         ///< Its last sleep ended at the limit.
  std::atomic<bool> has_network_{false};
  std::atomic<Time> last_app_poll_{};
  std::atomic<Time> last_seldom_poll_{};
  std::atomic<Time> host_last_polled_{};
  /// One nudge in this many, plus one, reads the clock: few in a tight loop, and each in one that has work in
  /// it.
  std::atomic<unsigned> seldom_mask_{0};
  std::atomic<std::uint64_t> served_version_{0};  ///< Of the streams, when the host's loop last served any.
  std::optional<fabric::Cpus> spare_;  ///< Empty if there are none; unset until it has been looked for.
  std::optional<ProgressThread> shm_thread_;
  std::optional<ProgressThread> network_thread_;
};

}  // namespace transom::progress
