#include "progress/poller.h"

#include <thread>

#include "progress/intervals.h"

namespace transom::progress {

Network& Poller::adopt(std::unique_ptr<Network> opened) {
  TRANSOM_ASSERT(engine_locked());
  if (streams_.network() == nullptr) {
    streams_.adopt(std::move(opened));
    log(LogLevel::info, "endpoint", streams_.network()->description());
  }
  has_network_ = true;
  return *streams_.network();
}

bool Poller::step(Time now, Sources sources) noexcept {
  bool arrived = false;
  guarded([&] {
    arrived = streams_.poll(now, sources);
    watchdog_.run(now);
  });
  return arrived;
}

/// Leaves a quiet provider out of most polls, so that ranks of one node are as fast as if they were alone.
Sources Poller::sources_due(Time now) noexcept {
  Network* network = streams_.network();
  if (network == nullptr) return Sources::rings;
  if (network->take_activity()) last_network_traffic_ = now;
  const bool busy = now - last_network_traffic_ < intervals::kLinger;
  network_busy_.store(busy, std::memory_order_relaxed);
  if (!busy && now - last_network_poll_ < intervals::kQuietNetworkGap) return Sources::rings;
  last_network_poll_ = now;
  return Sources::all;
}

bool Poller::poll_locked(Time now) noexcept {
  mailbox_.note_poll(now);
  const Sources sources = sources_due(now);
  // The provider wakes a sleeper for each arrival, and puts it back to sleep if this thread was faster.
  if (polls_until_wake_ != 0 && network_busy() && --polls_until_wake_ == 0)
    streams_.network()->domain().queue().wake();
  return step(now, sources);
}

bool Poller::poll() noexcept {
  Lock held = try_lock();
  if (!held) {
    std::this_thread::yield();  // The holder may be a progress thread that needs this core.
    return false;
  }
  const bool arrived = poll_locked(Clock::now());
  run_deferred(held);
  return arrived;
}

}  // namespace transom::progress
