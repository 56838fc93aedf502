// The engine's lock, and the predicates with which code asserts that it holds the lock or does not.
#pragma once

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "base/assert.h"
#include "base/call_site.h"
#include "base/clock.h"
#include "base/launcher.h"
#include "os/thread.h"

namespace transom {

/// One turn of a wait for a thread that is in a short critical section. It yields, and after many `tries`
/// sleeps, because that thread may need this core.
///
/// A signal handler that has waited for seconds ends the process: it is waiting for the interrupted call,
/// whose state is half changed. Recording the holder would tell at once, but cost every operation.
inline void wait_for_other_thread(unsigned tries) noexcept {
  constexpr unsigned kYields = 200;
  constexpr unsigned kTriesForSeconds = 50000;
  tries < kYields ? std::this_thread::yield() : std::this_thread::sleep_for(std::chrono::microseconds(20));
  if (tries != kTriesForSeconds || !in_signal_handler()) return;
  log(LogLevel::error, "misuse",
      Fields()
          .add("call", current_call.name)
          .add("hint",
               "a signal has interrupted a one-sided call, and its handler has made another; the rank ends"));
  transom_end_rank(EXIT_FAILURE);
}

/// A mutex that costs one atomic operation where std::mutex costs two, since a release wakes nobody.
class EngineMutex {
 public:
  bool try_lock() noexcept {
    if (held_.exchange(true, std::memory_order_acquire)) return false;
    if constexpr (kAssertions) ++held_here;
    return true;
  }

  void lock() noexcept {
    TRANSOM_ASSERT(held_here == 0 || in_signal_handler());
    if (!try_lock()) [[unlikely]]
      contend();
  }

  void unlock() noexcept {
    TRANSOM_ASSERT(held_here != 0);
    if constexpr (kAssertions) --held_here;
    held_.store(false, std::memory_order_release);
  }

  /// True while another thread waits. A thread that keeps taking the lock must then leave a gap.
  [[nodiscard]] bool wanted() const noexcept { return waiters_.load(std::memory_order_relaxed) != 0; }

  /// Meaningful only with assertions on.
  static bool held_by_this_thread() noexcept { return held_here != 0; }

 private:
  [[gnu::noinline]] void contend() noexcept {
    waiters_.fetch_add(1, std::memory_order_relaxed);
    for (unsigned tries = 0; held_.load(std::memory_order_relaxed) || !try_lock(); ++tries)
      wait_for_other_thread(tries);
    waiters_.fetch_sub(1, std::memory_order_relaxed);
  }

  static inline thread_local unsigned held_here = 0;

  std::atomic<bool> held_{false};
  std::atomic<unsigned> waiters_{0};
};

/// A function that takes a `Lock&` is called with the lock held, and may release it while it waits.
using Lock = std::unique_lock<EngineMutex>;

/// Releases a lock for a scope.
class Unlocked {
 public:
  explicit Unlocked(Lock& lock) : lock_(lock) { lock_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock_.lock(); }

 private:
  Lock& lock_;
};

// For TRANSOM_ASSERT alone.

inline bool engine_locked() noexcept { return EngineMutex::held_by_this_thread(); }

/// Also true in a signal handler, which may have interrupted the holder through no fault of Transom's.
inline bool engine_unlocked() noexcept { return !engine_locked() || in_signal_handler(); }

}  // namespace transom
