#include "progress/poll_policy.h"

namespace transom::progress {

using namespace intervals;

/// Right after traffic the next request or reply is likely on its way. A turn of the host MPI's loop has
/// system calls, and would keep that message waiting.
bool PollPolicy::poll_while_busy() noexcept {
  constexpr int kMaxPolls = 400;  // The clock below stands still while another thread has the lock.
  Time start;
  for (int i = 0; i < kMaxPolls; ++i) {
    if (poller_.poll()) return true;
    const Time now = poller_.last_app_poll();
    if (i == 0) start = now;
    const Duration quiet = now - poller_.streams().last_traffic();
    if (quiet > (poller_.network_busy() ? kRoundTrip : kRingRoundTrip) || now - start > kPollBurst) break;
    spin_on_shm([] { return false; });
  }
  return false;
}

/// While the provider is quiet, polls on for kServeBurst after a request: a local peer's next one comes
/// before the host MPI would call again.
bool PollPolicy::serve_while_busy() noexcept {
  // After a call of its own, this process waits for the host MPI's message, and not for another request.
  const bool serving = served_version_.load(std::memory_order_relaxed) == poller_.streams().version();
  // So it does if it has served as many in a row as before its last call, as when a put and a flush precede a
  // send.
  const unsigned streak = serving ? streak_.load(std::memory_order_relaxed) : 0;
  if (!(serving && streak != last_streak_.load(std::memory_order_relaxed) ? poll_while_busy()
                                                                          : poller_.poll()))
    return false;
  const unsigned before = streak_.exchange(streak + 1, std::memory_order_relaxed);
  if (!serving) last_streak_.store(before, std::memory_order_relaxed);
  const Time end = poller_.last_app_poll() + serve_burst_.load(std::memory_order_relaxed);
  while (!poller_.network_busy() && poller_.last_app_poll() < end && poll_while_busy()) {
  }
  served_version_.store(poller_.streams().version(), std::memory_order_relaxed);
  return true;
}

bool PollPolicy::network_poll_due() const noexcept {
  const Time now = Clock::now();
  return now - poller_.last_app_poll() >= (now - poller_.streams().last_traffic()) / kPatienceDivisor;
}

void PollPolicy::poll_if_overdue() {
  const Time now = Clock::now();
  const Duration gap = now - last_seldom_poll_.load(std::memory_order_relaxed);
  const unsigned mask = seldom_mask_.load(std::memory_order_relaxed);
  if (gap > kSeldomHostGap) {
    seldom_mask_.store(0, std::memory_order_relaxed);
  } else if (gap < kSeldomHostGap / 2 && mask != kWidestSeldomMask) {
    seldom_mask_.store(2 * mask + 1, std::memory_order_relaxed);
  }
  if (gap < kSeldomGap) return;
  last_seldom_poll_.store(now, std::memory_order_relaxed);
  poller_.poll();
  if (now - last_host_turn_.load(std::memory_order_relaxed) < kSeldomHostGap) return;
  last_host_turn_.store(now, std::memory_order_relaxed);
  drive_host_();
}

void PollPolicy::drive_host(Lock& lock, Time now) {
  last_host_turn_.store(now, std::memory_order_relaxed);
  const Unlocked unlocked(lock);
  drive_host_();
}

}  // namespace transom::progress
