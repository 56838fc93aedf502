#include "progress/engine.h"

#include <algorithm>
#include <thread>

#include "telemetry/counters.h"

namespace transom::progress {
namespace {

using namespace std::chrono_literals;

/// An application thread that polled this recently is taken to be polling still. It is longer
/// than a progress thread takes to wake and answer, during which the other, on the same core, cannot poll.
constexpr Duration kAttentionSpan = 200us;
constexpr Duration kRoundTrip = 40us;
constexpr Duration kRingRoundTrip = 3us;
/// Bounds how long a frame stays open once the application has turned to other things.
constexpr Duration kLongestSleep = 20ms;
constexpr Duration kShortestSleep = 50us;
/// More polls than one round trip takes.
constexpr unsigned kPollsBeforeWake = 200;
constexpr Duration kSeldomInterval = 20us;
constexpr unsigned kWidestSeldomMask = 127;
/// A turn of the host's loop has system calls, and takes a few microseconds.
constexpr Duration kSeldomHostInterval = 200us;
/// A peer that has ended takes no more frames, and nothing says so.
constexpr Duration kDrainLimit = 1s;
/// For a provider on which no thread can sleep.
constexpr Duration kLongestPollingGap = 1ms;
constexpr int kPollsPerNap = 4;

Duration backoff(Time last_traffic, Duration longest) {
  return std::clamp((Clock::now() - last_traffic) / 4, kShortestSleep, longest);
}

}  // namespace

Engine::Engine(const Settings& settings, int world_rank, std::uint32_t job, Receiver& receiver,
               std::function<void()> drive_host)
    : settings_(settings),
      drive_host_(std::move(drive_host)),
      node_(settings, world_rank, job),
      streams_(node_, receiver),
      watchdog_(settings, streams_) {}

void Engine::serve_local_peers() {
  const Lock held = lock();
  if (shm_thread_) return;
  shm_thread_.emplace(ProgressThread::Duties{[this] { return app_is_polling(Sources::rings); },
                                             [this] { serve_rings(); }, [this] { node_.mailbox().wake(); }});
}

Network& Engine::serve_network(std::unique_ptr<Network> opened) {
  const Lock held = lock();
  if (streams_.network() == nullptr) {
    streams_.adopt(std::move(opened));
    log(LogLevel::info, "endpoint", streams_.network()->description());
  }
  has_network_ = true;
  fabric::Domain& domain = streams_.network()->domain();
  if (!network_thread_) {
    network_thread_.emplace(ProgressThread::Duties{[this] { return app_is_polling(Sources::all); },
                                                   [this, &domain] { serve_domain(domain); },
                                                   [&domain] { domain.queue().wake(); }});
  }
  return *streams_.network();
}

void Engine::place_threads(const fabric::LocalRanks& local_ranks) {
  const Lock held = lock();
  if (!shm_thread_ && !network_thread_) return;
  const fabric::Cpus& own = local_ranks.bindings.at(local_ranks.own);
  // The kernel does better for a rank that has more than one hardware thread itself.
  if (own.size() != 1) return;
  if (!spare_) spare_ = fabric::Topology(/*with_devices=*/false).spare_threads(local_ranks);
  if (spare_->empty()) return;
  // A later communicator may bring ranks that the first did not have.
  for (const fabric::Cpus& binding : local_ranks.bindings) {
    for (const unsigned cpu : binding) spare_->erase(cpu);
  }
  for (auto* thread : {&shm_thread_, &network_thread_}) {
    if (*thread) (*thread)->bind(spare_->empty() ? own : *spare_);
  }
}

void Engine::stop_threads() noexcept {
  shm_thread_.reset();
  network_thread_.reset();
}

/// Runs a step under the lock. One that throws may have left a frame half executed, so the engine
/// stops for good, and every wait reports why.
template <class Step>
void Engine::guarded(const Step& body) noexcept {
  if (failure_) return;
  try {
    body();
  } catch (...) {
    failure_ = current_error();
    failure_->report();
    streams_.note_change();
  }
}

void Engine::drain() noexcept {
  const Time deadline = Clock::now() + kDrainLimit;
  const Lock held = lock();
  guarded([&] {
    for (streams_.sweep(); streams_.sending() && Clock::now() < deadline; std::this_thread::yield()) {
      streams_.poll(Clock::now());
    }
  });
}

bool Engine::step(Time now, Sources sources) noexcept {
  bool arrived = false;
  guarded([&] {
    arrived = streams_.poll(now, sources);
    watchdog_.run(now);
  });
  return arrived;
}

bool Engine::poll_locked(Time now) noexcept {
  last_app_poll_.store(now, std::memory_order_relaxed);
  // The provider wakes a sleeper for each arrival, and puts it back to sleep if we were faster.
  if (polls_until_wake_ != 0 && streams_.last_traffic() != Time{} && --polls_until_wake_ == 0)
    streams_.network()->domain().queue().wake();
  return step(now);
}

bool Engine::poll() noexcept {
  const Lock held(mutex_, std::try_to_lock);
  if (!held) {
    std::this_thread::yield();  // The holder may be a progress thread that needs this core.
    return false;
  }
  return poll_locked(Clock::now());
}

/// Right after traffic the next request or answer is likely on its way, and a turn of the host's loop, which
/// has system calls of its own, would keep it waiting.
bool Engine::poll_while_busy() noexcept {
  constexpr int kMaxPolls = 400;  // The clock below stands still while another thread has the lock.
  for (int i = 0; i < kMaxPolls; ++i) {
    if (poll()) return true;
    const Duration quiet = last_app_poll_.load(std::memory_order_relaxed) - streams_.last_traffic();
    if (quiet > (has_network_.load(std::memory_order_relaxed) ? kRoundTrip : kRingRoundTrip)) break;
    spin_on_shm([] { return false; });
  }
  return false;
}

/// A local peer's next request comes sooner than the host's loop takes for a turn. One from afar does not.
bool Engine::serve_while_busy() noexcept {
  // After this process's own calls, what it waits for is the host's message, and not another request.
  const bool serving = served_version_.load(std::memory_order_relaxed) == streams_.version();
  if (!(serving ? poll_while_busy() : poll())) return false;
  const Time end = last_app_poll_.load(std::memory_order_relaxed) + kRoundTrip;
  while (!has_network_.load(std::memory_order_relaxed) &&
         last_app_poll_.load(std::memory_order_relaxed) < end && poll_while_busy()) {
  }
  served_version_.store(streams_.version(), std::memory_order_relaxed);
  return true;
}

void Engine::poll_if_overdue() {
  const Time now = Clock::now();
  const Duration gap = now - last_seldom_poll_.load(std::memory_order_relaxed);
  const unsigned mask = seldom_mask_.load(std::memory_order_relaxed);
  if (gap > kSeldomHostInterval) {
    seldom_mask_.store(0, std::memory_order_relaxed);
  } else if (gap < kSeldomHostInterval / 2 && mask != kWidestSeldomMask) {
    seldom_mask_.store(2 * mask + 1, std::memory_order_relaxed);
  }
  if (gap < kSeldomInterval) return;
  last_seldom_poll_.store(now, std::memory_order_relaxed);
  poll();
  if (now - host_last_polled_.load(std::memory_order_relaxed) < kSeldomHostInterval) return;
  host_last_polled_.store(now, std::memory_order_relaxed);
  drive_host_();
}

void Engine::poll_host(Lock& lock, Time now) {
  host_last_polled_.store(now, std::memory_order_relaxed);
  lock.unlock();
  drive_host_();
  lock.lock();
}

bool Engine::app_is_polling(Sources sources) noexcept {
  const Lock held(mutex_, std::try_to_lock);
  if (!held) return true;
  const Time now = Clock::now();
  if (now - last_app_poll_.load(std::memory_order_relaxed) > kAttentionSpan) return false;
  // Progress must not hang on this guess being right.
  step(now, sources);
  return true;
}

/// Returns how long a progress thread may sleep afterwards. Needs the lock.
Duration Engine::catch_up(Sources sources) noexcept {
  const Time now = Clock::now();
  // A loop that was tight may have turned to long work, and would not notice for many turns.
  if (now - last_seldom_poll_.load(std::memory_order_relaxed) > kLongestHostGap)
    seldom_mask_.store(0, std::memory_order_relaxed);
  const bool arrived = step(now, sources);
  guarded([&] { streams_.sweep(); });
  if (failure_ || !streams_.unfinished()) return kLongestSleep;
  // Retry less and less often while nothing moves, as when a peer has stopped.
  return arrived ? kShortestSleep : backoff(streams_.last_traffic(), kLongestSleep);
}

/// It leaves the completion queue alone, since a read there may keep the other thread from being woken.
void Engine::serve_rings() noexcept {
  Lock held = lock();
  const Duration limit = catch_up(Sources::rings);
  held.unlock();
  node_.mailbox().sleep(limit);
}

void Engine::serve_domain(fabric::Domain& domain) noexcept {
  fabric::CompletionQueue& queue = domain.queue();
  const bool naps = domain.traits().sleep == fabric::Sleep::never;
  Lock held = lock();
  // What a provider emulates takes several polls, and raises no event.
  for (int polls = 1; naps && polls < kPollsPerNap; ++polls) step(Clock::now());
  if (std::exchange(overslept_, false) && step(Clock::now())) counters.add(Counter::late_wakeups);
  Duration limit = catch_up(Sources::all);
  if (naps) limit = std::min(limit, backoff(streams_.last_traffic(), kLongestPollingGap));
  if (domain.traits().sleep == fabric::Sleep::in_read) polls_until_wake_ = kPollsBeforeWake;
  bool idle = true;
  guarded([&] { idle = queue.arm(); });
  const bool failed = failure_.has_value();
  held.unlock();
  if (failed) return std::this_thread::sleep_for(kLongestSleep);
  // The application may need this core, or be waiting for the lock.
  if (!idle) return std::this_thread::yield();

  std::array<fabric::Event, fabric::CompletionQueue::kBatch> storage;
  fabric::CompletionQueue::Waking waking;
  const auto error = capture_error([&] { waking = queue.sleep(storage, limit); });
  held.lock();
  queue.disarm();
  polls_until_wake_ = 0;
  overslept_ = waking.by_limit && limit == kLongestSleep;
  if (waking.by_traffic) counters.add(Counter::wakeups);
  guarded([&] {
    if (error) throw Error(*error);
    if (!waking.events.empty()) streams_.handle(waking.events, Clock::now());
  });
}

}  // namespace transom::progress
