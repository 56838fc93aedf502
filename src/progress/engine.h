#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "base/settings.h"
#include "progress/node.h"
#include "progress/streams.h"
#include "progress/thread.h"
#include "progress/wait.h"

namespace transom::progress {

using Lock = std::unique_lock<std::mutex>;

/// Decides who drives the streams, and when: a thread that waits here, one that waits in the host,
/// or else a progress thread. Its lock guards the streams and all that they call. Nobody holds it
/// across a call into the host, whose progress loop calls back.
class Engine {
 public:
  /// `drive_host` keeps the host's own traffic moving. Only application threads call it.
  Engine(const Settings& settings, int world_rank, Receiver& receiver, std::function<void()> drive_host);

  [[nodiscard]] Lock lock() { return Lock(mutex_); }
  [[nodiscard]] Node& node() noexcept { return node_; }
  /// Needs the lock.
  [[nodiscard]] Streams& streams() noexcept { return streams_; }

  /// These start the progress thread for neighbours, and the endpoint with its thread, at most once.
  void serve_neighbours();
  Network& serve_network();
  /// Waits a little for the last frames to leave, which a slower peer may still need.
  void drain() noexcept;
  /// Leaves all work to application threads.
  void stop_threads() noexcept;

  /// Polls until `done`, which is asked under the lock. Throws if the awaited peer has failed.
  template <class Done>
  void wait(Lock& lock, const Wait& wait, const Done& done) {
    if (done()) return;
    for (Waiter waiter(wait, settings_.warn_after, drive_host_);;) {
      check(wait.peer);
      const Time now = Clock::now();
      const bool worked = attend(now);
      if (done()) return;
      lock.unlock();
      waiter.pause(now, worked);
      lock.lock();
    }
  }

  /// Throws the peer's failure, or the engine's. Needs the lock.
  void check(const Peer* peer) const {
    if (peer != nullptr && peer->failure) throw Error(*peer->failure);
    if (failure_) throw Error(*failure_);
  }

  /// One poll, for an application thread that waits for us elsewhere. False if nothing arrived.
  bool poll() noexcept;

  /// For the host's progress loop. It polls while there is traffic, and otherwise so seldom that
  /// two-sided messages do not notice; the first arrival wakes a progress thread.
  bool assist() noexcept {
    constexpr unsigned kColdPollGap = 256;
    if (streams_.last_traffic() != Time{}) return poll_while_busy();
    return ++idle_calls % kColdPollGap == 0 && poll();
  }

  /// For calls that have nothing to wait for, but that programs loop on. Nearly free.
  void nudge() {
    constexpr unsigned kNudgeGap = 32;
    if (++idle_calls % kNudgeGap == 0) [[unlikely]]
      poll_if_overdue();
  }

 private:
  [[gnu::tls_model("initial-exec")]] static inline thread_local unsigned idle_calls = 0;

  bool attend(Time now) noexcept;
  bool poll_while_busy() noexcept;
  void poll_if_overdue();
  template <class Step>
  void guarded(const Step& step) noexcept;
  bool attended() noexcept;
  Duration catch_up(bool sleeps_in_provider) noexcept;
  void serve_endpoint(fabric::Endpoint& endpoint) noexcept;

  const Settings& settings_;
  const std::function<void()> drive_host_;
  Node node_;
  std::mutex mutex_;
  Streams streams_;
  std::optional<Error> failure_;
  unsigned polls_until_wake_ = 0;  ///< Zero unless the progress thread sleeps in the provider.
  std::atomic<Time> last_attended_{};
  std::atomic<Time> last_nudged_{};
  std::optional<ProgressThread> neighbour_thread_;
  std::optional<ProgressThread> network_thread_;
};

}  // namespace transom::progress
