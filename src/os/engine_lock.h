#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "base/clock.h"
#include "base/log.h"
#include "os/thread.h"

namespace transom {

/// A mutex that costs one atomic operation where std::mutex costs two, since a release wakes nobody.
/// Waiters give their core away, and then sleep, for the holder may need it.
class EngineMutex {
 public:
  bool try_lock() noexcept { return !held_.exchange(true, std::memory_order_acquire); }

  void lock() noexcept {
    if (!try_lock()) [[unlikely]]
      contend();
  }

  void unlock() noexcept { held_.store(false, std::memory_order_release); }

  /// A thread that keeps taking it must leave a gap then.
  [[nodiscard]] bool wanted() const noexcept { return waiters_.load(std::memory_order_relaxed) != 0; }

 private:
  [[gnu::noinline]] void contend() noexcept {
    constexpr unsigned kYields = 200;
    constexpr unsigned kTriesForSeconds = 50000;
    waiters_.fetch_add(1, std::memory_order_relaxed);
    for (unsigned tries = 0; held_.load(std::memory_order_relaxed) || !try_lock(); ++tries) {
      tries < kYields ? std::this_thread::yield()
                      : std::this_thread::sleep_for(std::chrono::microseconds(20));
      if (tries == kTriesForSeconds && in_signal_handler()) end_process();
    }
    waiters_.fetch_sub(1, std::memory_order_relaxed);
  }

  /// The holder is then the call that the signal has interrupted, and what it guards is half changed. To note
  /// the holder instead would cost every operation.
  [[noreturn, gnu::cold]] static void end_process() noexcept {
    log(LogLevel::error, "misuse",
        Fields()
            .add("call", current_call)
            .add("hint",
                 "a signal has interrupted a one-sided call, and its handler has made another; the rank "
                 "ends"));
    ::_exit(EXIT_FAILURE);
  }

  std::atomic<bool> held_{false};
  std::atomic<unsigned> waiters_{0};
};

}  // namespace transom
