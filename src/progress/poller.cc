#include "progress/poller.h"

#include <thread>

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

bool Poller::poll_locked(Time now) noexcept {
  last_app_poll_.store(now, std::memory_order_relaxed);
  // The provider wakes a sleeper for each arrival, and puts it back to sleep if this thread was faster.
  if (polls_until_wake_ != 0 && streams_.last_traffic() != Time{} && --polls_until_wake_ == 0)
    streams_.network()->domain().queue().wake();
  return step(now);
}

bool Poller::poll() noexcept {
  const Lock held = try_lock();
  if (!held) {
    std::this_thread::yield();  // The holder may be a progress thread that needs this core.
    return false;
  }
  return poll_locked(Clock::now());
}

}  // namespace transom::progress
