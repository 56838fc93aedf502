#pragma once

#include <thread>

#include "progress/node.h"
#include "progress/poll_policy.h"
#include "progress/poller.h"
#include "progress/progress_threads.h"

namespace transom::progress {

/// The process's progress engine, as the layers above see it. Three kinds of thread drive it: one that waits
/// here, one that waits in the host MPI, or else a progress thread.
///
/// The engine's lock guards the streams and all that they call. No thread holds that lock across a call into
/// the host MPI, whose progress loop calls back.
class Engine {
 public:
  Engine(const Settings& settings, int world_rank, std::uint32_t job, std::shared_ptr<mr::Arena> arena,
         DriveHost drive_host);

  [[nodiscard]] Lock lock() { return poller_.lock(); }
  [[nodiscard]] Node& node() noexcept { return node_; }
  [[nodiscard]] Streams& streams() noexcept { return poller_.streams(); }
  /// When an application thread polled last.
  [[nodiscard]] Time last_app_poll() const noexcept { return poller_.last_app_poll(); }
  [[nodiscard]] bool has_network() const noexcept { return poller_.has_network(); }

  // These need the lock.

  [[nodiscard]] Watchdog& watchdog() noexcept { return poller_.watchdog(); }
  /// Null unless the engine has failed.
  [[nodiscard]] const Error* failure() const noexcept { return poller_.failure(); }
  void check() const {
    if (failure() != nullptr) throw Error(*failure());
  }

  /// Polls until `done`, and calls `review` now and then if that takes long; both under the lock. Throws if
  /// the engine has failed.
  template <class Done, class Review>
  void wait(Lock& lock, const Done& done, const Review& review) {
    TRANSOM_ASSERT(lock.owns_lock());
    if (done()) return;
    for (Pacer pacer = policy_.pacer();;) {
      check();
      const Time now = Clock::now();
      const bool worked = poller_.poll_locked(now);
      poller_.run_deferred(lock);
      policy_.drive_host_if_overdue(lock, now);
      if (done() || (!worked && policy_.spin_on_shm(done))) return;
      lock.unlock();
      if (lock.mutex()->wanted()) std::this_thread::yield();
      const bool overdue = pacer.pause(now, worked);
      lock.lock();
      if (overdue) review();
    }
  }

  // These need the lock free. See Poller and PollPolicy.

  bool poll() noexcept { return poller_.poll(); }
  bool poll_while_busy() noexcept { return policy_.poll_while_busy(); }
  bool poll_from_host() noexcept { return policy_.poll_from_host(); }
  void expect_slow_host() noexcept { policy_.expect_slow_host(); }
  void poll_seldom() { policy_.poll_seldom(); }
  void poll_for_write() { policy_.poll_for_write(); }

  /// Starts the progress thread for local peers, at most once.
  void serve_local_peers();
  /// Adopts `opened` and starts its thread, unless there is a network already. Returns the one in use.
  Network& serve_network(std::unique_ptr<Network> opened);
  void place_threads(const fabric::LocalRanks& local_ranks);
  /// See Watchdog::note_death.
  void note_death(std::int32_t world_rank) { poller_.note_death(node_.proc().job, world_rank); }
  /// Stops the progress threads, and waits a little for the last frames to leave, which a slower peer may
  /// still need.
  void shut_down() noexcept;

 private:
  Node node_;
  Poller poller_;
  PollPolicy policy_;
  ProgressThreads threads_;
};

}  // namespace transom::progress
