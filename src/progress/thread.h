#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>
#include <thread>

#include "base/clock.h"
#include "fabric/providers/topology.h"

namespace transom::progress {

/// Serves peers while the application does not. It may share the application's core, so it never spins.
///
/// While an application thread polls, this one naps on a timer: were this one asleep on the source of
/// traffic, each arrival would cost a context switch.
class ProgressThread {
 public:
  struct Duties {
    /// True if an application thread is polling now.
    std::function<bool()> app_is_polling;
    /// Sleeps for at most that long, whatever traffic comes.
    std::function<void(Duration)> nap;
    /// Does what there is to do, then sleeps until there is more.
    std::function<void()> serve;
    /// Ends that sleep.
    std::function<void()> wake;
  };

  /// Throws if a limit forbids another thread.
  explicit ProgressThread(Duties duties);
  ProgressThread(const ProgressThread&) = delete;
  ProgressThread& operator=(const ProgressThread&) = delete;
  ~ProgressThread();

  /// A binding that the kernel refuses, as one outside the job's cpuset, changes nothing.
  void bind(const fabric::Cpus& cpus);

  /// Has all progress threads of the process leave their duties for good. It takes no lock and waits only a
  /// moment, since a signal handler may have interrupted the holder of the lock that they are waiting for.
  static void halt_all() noexcept;
  /// True after that. No other thread of Transom's may use the provider then.
  static bool are_halted() noexcept;

 private:
  void run() const;

  Duties duties_;
  std::atomic<bool> stopping_{false};
  const pthread_t thread_;
};

}  // namespace transom::progress
