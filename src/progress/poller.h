#pragma once

#include <atomic>
#include <optional>

#include "base/settings.h"
#include "os/engine_lock.h"
#include "progress/streams.h"
#include "progress/watchdog.h"

namespace transom::progress {

/// Owns the engine's lock and what a poll advances under it: the streams and the watchdog. It does one poll
/// when asked; PollPolicy and ProgressThreads decide when to ask.
class Poller {
 public:
  Poller(const Settings& settings, Node& node)
      : mailbox_(node.mailbox()), streams_(node), watchdog_(settings, streams_) {}

  // Any thread may call these without the lock.

  [[nodiscard]] Lock lock() { return Lock(mutex_); }
  [[nodiscard]] Lock try_lock() { return {mutex_, std::try_to_lock}; }
  [[nodiscard]] Streams& streams() noexcept { return streams_; }
  [[nodiscard]] bool has_network() const noexcept { return has_network_.load(std::memory_order_acquire); }
  /// True if the provider has had traffic lately, as of an application thread's last poll.
  [[nodiscard]] bool network_busy() const noexcept { return network_busy_.load(std::memory_order_relaxed); }
  /// When an application thread polled last.
  [[nodiscard]] Time last_app_poll() const noexcept { return mailbox_.last_poll(); }
  /// One poll by an application thread, unless another thread has the lock. False if nothing arrived.
  bool poll() noexcept;
  void note_death(std::uint32_t job, std::int32_t rank) { watchdog_.note_death(job, rank); }

  // The rest needs the lock.

  [[nodiscard]] Watchdog& watchdog() noexcept {
    TRANSOM_ASSERT(engine_locked());
    return watchdog_;
  }
  /// Null unless the engine has failed.
  [[nodiscard]] const Error* failure() const noexcept {
    TRANSOM_ASSERT(engine_locked());
    return failure_ ? &*failure_ : nullptr;
  }

  /// Takes `opened` as the process's network, unless there is one. Returns the one in use.
  Network& adopt(std::unique_ptr<Network> opened);

  /// One poll by any thread. False if nothing arrived.
  bool step(Time now, Sources sources = Sources::all) noexcept;
  /// One poll by an application thread.
  bool poll_locked(Time now) noexcept;
  /// Follows a poll, and may release the lock.
  void run_deferred(Lock& lock) noexcept {
    if (streams_.has_deferred()) [[unlikely]]
      guarded([&] { streams_.run_deferred(lock); });
  }
  /// Has an application thread wake the progress thread after that many polls with traffic; zero for never.
  void wake_sleeper_after(unsigned polls) noexcept { polls_until_wake_ = polls; }

  /// Runs `body`, unless the engine has failed. A body that throws may have left a frame half executed, so
  /// the engine then fails for good, and every wait reports why.
  template <class Body>
  void guarded(const Body& body) noexcept {
    if (failure() != nullptr) return;
    try {
      body();
    } catch (...) {
      failure_ = current_error();
      failure_->report();
      streams_.note_change();
    }
  }

 private:
  Sources sources_due(Time now) noexcept;

  Mailbox& mailbox_;
  EngineMutex mutex_;
  Streams streams_;
  Watchdog watchdog_;
  std::optional<Error> failure_;
  unsigned polls_until_wake_ = 0;
  std::atomic<bool> has_network_{false};
  std::atomic<bool> network_busy_{false};
  Time last_network_traffic_;
  Time last_network_poll_;
};

}  // namespace transom::progress
