#pragma once

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "base/clock.h"
#include "os/stacks.h"

namespace transom::osc {

/// Runs jobs in order, on a thread of its own. Thread-safe.
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { finish(); }

  /// Starts the thread, unless that has been done. This may wait for another thread's dlopen.
  void start() noexcept {
    post([] {});
  }
  /// Starts it likewise. False if there can be no thread. A job's exception is dropped.
  bool post(std::function<void()> job) noexcept;
  /// Waits until no job is left, or for that long.
  void drain(Duration limit);
  /// Runs the jobs that are left, and takes no more.
  void finish() noexcept;

 private:
  void run();

  /// To find it takes a lock of the dynamic linker's, which the program may hold by the time of a stall.
  const std::size_t stack_bytes_ = roomy_stack_bytes();
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;  ///< The first may be running.
  std::optional<pthread_t> thread_;
  bool finishing_ = false;
};

}  // namespace transom::osc
