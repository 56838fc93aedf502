#include "progress/engine.h"

#include <algorithm>
#include <thread>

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
constexpr Duration kNudgeInterval = 20us;
/// A turn of the host's loop has system calls, and takes a few microseconds.
constexpr Duration kHostNudgeInterval = 200us;
/// A peer that has ended takes no more frames, and nothing says so.
constexpr Duration kDrainLimit = 1s;

}  // namespace

Engine::Engine(const Settings& settings, int world_rank, std::uint32_t job, Receiver& receiver,
               std::function<void()> drive_host)
    : settings_(settings),
      drive_host_(std::move(drive_host)),
      node_(settings, world_rank, job),
      streams_(node_, receiver),
      watchdog_(settings, streams_) {}

void Engine::serve_neighbours() {
  const Lock held = lock();
  if (neighbour_thread_) return;
  neighbour_thread_.emplace(
      ProgressThread::Duties{[this] { return attended(); },
                             [this] { node_.mailbox().sleep(catch_up(/*sleeps_in_provider=*/false)); },
                             [this] { node_.mailbox().wake(); }});
}

Network& Engine::serve_network(const fabric::Surroundings& surroundings) {
  const Lock held = lock();
  if (streams_.network() == nullptr) streams_.open_network(settings_, surroundings);
  has_network_ = true;
  fabric::Domain& domain = streams_.network()->domain();
  if (!network_thread_) {
    network_thread_.emplace(ProgressThread::Duties{[this] { return attended(); },
                                                   [this, &domain] { serve_domain(domain); },
                                                   [&domain] { domain.wake(); }});
  }
  return *streams_.network();
}

void Engine::place_threads(const fabric::Housemates& housemates) {
  const Lock held = lock();
  if (!neighbour_thread_ && !network_thread_) return;
  const fabric::Cpus& own = housemates.bindings.at(housemates.own);
  // The kernel does better for a rank that has more than one hardware thread itself.
  if (own.size() != 1) return;
  if (!spare_) spare_ = fabric::Topology(/*with_devices=*/false).spare_threads(housemates);
  if (spare_->empty()) return;
  // A later communicator may bring ranks that the first did not have.
  for (const fabric::Cpus& binding : housemates.bindings) {
    for (const unsigned cpu : binding) spare_->erase(cpu);
  }
  for (auto* thread : {&neighbour_thread_, &network_thread_}) {
    if (*thread) (*thread)->bind(spare_->empty() ? own : *spare_);
  }
}

void Engine::stop_threads() noexcept {
  neighbour_thread_.reset();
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

bool Engine::step(Time now) noexcept {
  bool arrived = false;
  guarded([&] {
    arrived = streams_.poll(now);
    watchdog_.run(now);
  });
  return arrived;
}

bool Engine::attend(Time now) noexcept {
  last_attended_.store(now, std::memory_order_relaxed);
  // The provider wakes a sleeper for each arrival, and puts it back to sleep if we were faster.
  if (polls_until_wake_ != 0 && streams_.last_traffic() != Time{} && --polls_until_wake_ == 0)
    streams_.network()->domain().wake();
  return step(now);
}

bool Engine::poll() noexcept {
  const Lock held(mutex_, std::try_to_lock);
  if (!held) {
    std::this_thread::yield();  // The holder may be a progress thread that needs this core.
    return false;
  }
  return attend(Clock::now());
}

/// Right after traffic the next request or answer is likely on its way, and a turn of the host's loop, which
/// has system calls of its own, would keep it waiting.
bool Engine::poll_while_busy() noexcept {
  constexpr int kMostPolls = 400;  // The clock below stands still while another thread has the lock.
  for (int i = 0; i < kMostPolls; ++i) {
    if (poll()) return true;
    const Duration quiet = last_attended_.load(std::memory_order_relaxed) - streams_.last_traffic();
    if (quiet > (has_network_.load(std::memory_order_relaxed) ? kRoundTrip : kRingRoundTrip)) break;
    glance([] { return false; });
  }
  return false;
}

/// A neighbour's next request comes sooner than the host's loop takes for a turn. One from afar does not.
bool Engine::serve_while_busy() noexcept {
  // After this process's own calls, what it waits for is the host's message, and not another request.
  const bool serving = served_version_.load(std::memory_order_relaxed) == streams_.version();
  if (!(serving ? poll_while_busy() : poll())) return false;
  const Time end = last_attended_.load(std::memory_order_relaxed) + kRoundTrip;
  while (!has_network_.load(std::memory_order_relaxed) &&
         last_attended_.load(std::memory_order_relaxed) < end && poll_while_busy()) {
  }
  served_version_.store(streams_.version(), std::memory_order_relaxed);
  return true;
}

void Engine::poll_if_overdue() {
  const Time now = Clock::now();
  if (now - last_nudged_.load(std::memory_order_relaxed) < kNudgeInterval) return;
  last_nudged_.store(now, std::memory_order_relaxed);
  poll();
  if (now - host_last_nudged_.load(std::memory_order_relaxed) < kHostNudgeInterval) return;
  host_last_nudged_.store(now, std::memory_order_relaxed);
  drive_host_();
}

bool Engine::attended() noexcept {
  const Lock held(mutex_, std::try_to_lock);
  if (!held) return true;
  const Time now = Clock::now();
  if (now - last_attended_.load(std::memory_order_relaxed) > kAttentionSpan) return false;
  // Progress must not hang on this guess being right.
  step(now);
  return true;
}

/// Gives how long a progress thread may sleep afterwards.
Duration Engine::catch_up(bool sleeps_in_provider) noexcept {
  const Lock held = lock();
  if (sleeps_in_provider) polls_until_wake_ = kPollsBeforeWake;
  const bool arrived = step(Clock::now());
  guarded([&] { streams_.sweep(); });
  if (failure_ || !streams_.unfinished()) return kLongestSleep;
  // Retry less and less often while nothing moves, as when a peer has stopped.
  const Duration quiet = arrived ? Duration{} : Clock::now() - streams_.last_traffic();
  return std::clamp(quiet / 4, kShortestSleep, kLongestSleep);
}

void Engine::serve_domain(fabric::Domain& domain) noexcept {
  const Duration limit = catch_up(/*sleeps_in_provider=*/true);
  std::array<fabric::Event, fabric::Domain::kEventBatch> storage;
  const auto error = attempt([&] {
    const std::span<fabric::Event> events = domain.sleep(storage, limit);
    const Lock held = lock();
    polls_until_wake_ = 0;
    if (!events.empty()) guarded([&] { streams_.handle(events, Clock::now()); });
  });
  if (!error) return;
  std::this_thread::sleep_for(kLongestSleep);
  const Lock held = lock();
  guarded([&] { throw Error(*error); });
}

}  // namespace transom::progress
