#include "progress/progress_threads.h"

#include <algorithm>
#include <thread>

#include "telemetry/counters.h"

namespace transom::progress {
namespace {

/// More polls than one round trip takes.
constexpr unsigned kPollsBeforeWake = 200;
constexpr int kPollsPerNap = 4;

Duration backoff(Time last_traffic, Duration longest) {
  return std::clamp((Clock::now() - last_traffic) / 4, intervals::kShortestSleep, longest);
}

}  // namespace

void ProgressThreads::start_for_shm() {
  TRANSOM_ASSERT(engine_locked());
  if (shm_thread_) return;
  shm_thread_.emplace(ProgressThread::Duties{[this] { return app_is_polling(Sources::rings); },
                                             [this](Duration limit) { mailbox_.nap(limit); },
                                             [this] { serve_rings(); }, [this] { mailbox_.wake(); }});
}

void ProgressThreads::start_for_network(fabric::Domain& domain) {
  TRANSOM_ASSERT(engine_locked());
  if (network_thread_) return;
  network_thread_.emplace(ProgressThread::Duties{[this] { return app_is_polling(Sources::all); },
                                                 [](Duration limit) { std::this_thread::sleep_for(limit); },
                                                 [this, &domain] { serve_domain(domain); },
                                                 [&domain] { domain.queue().wake(); }});
}

void ProgressThreads::place(const fabric::LocalRanks& local_ranks) {
  TRANSOM_ASSERT(engine_locked());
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

void ProgressThreads::stop() noexcept {
  TRANSOM_ASSERT(engine_unlocked());
  shm_thread_.reset();
  network_thread_.reset();
}

bool ProgressThreads::app_is_polling(Sources sources) noexcept {
  Lock held = poller_.try_lock();
  if (!held) return true;
  const Time now = Clock::now();
  if (now - poller_.last_app_poll() > intervals::kAttentionSpan) return false;
  // Progress must not depend on this guess being right.
  poller_.step(now, sources);
  poller_.run_deferred(held);
  return true;
}

/// Does all that is due, and returns how long the thread may sleep.
Duration ProgressThreads::catch_up(Lock& lock, Sources sources) noexcept {
  Streams& streams = poller_.streams();
  const Time now = Clock::now();
  policy_.expire_tight_loop(now);
  const bool arrived = poller_.step(now, sources);
  poller_.run_deferred(lock);
  poller_.guarded([&] { streams.sweep(); });
  if (poller_.failure() != nullptr || !(streams.unfinished() || streams.has_deferred()))
    return intervals::kLongestSleep;
  if (streams.expects_work()) return {};
  // Retry less and less often while nothing moves, as when a peer has stopped.
  return arrived ? intervals::kShortestSleep : backoff(streams.last_traffic(), intervals::kLongestSleep);
}

/// Leaves the completion queue alone, since a read there may keep the network thread from being woken.
void ProgressThreads::serve_rings() noexcept {
  Lock held = poller_.lock();
  const Duration limit = catch_up(held, Sources::rings);
  held.unlock();
  limit != Duration{} ? mailbox_.sleep(limit) : std::this_thread::yield();
}

void ProgressThreads::serve_domain(fabric::Domain& domain) noexcept {
  fabric::CompletionQueue& queue = domain.queue();
  const bool naps = domain.traits().sleep == fabric::Sleep::never;
  Lock held = poller_.lock();
  // What a provider emulates takes several polls, and raises no event.
  for (int polls = 1; naps && polls < kPollsPerNap; ++polls) poller_.step(Clock::now());
  if (std::exchange(overslept_, false) && poller_.step(Clock::now())) counters.add(Counter::late_wakeups);
  Duration limit = catch_up(held, Sources::all);
  if (naps) limit = std::min(limit, backoff(poller_.streams().last_traffic(), intervals::kLongestPollingGap));
  if (domain.traits().sleep == fabric::Sleep::in_read) poller_.wake_sleeper_after(kPollsBeforeWake);
  bool idle = false;
  poller_.guarded([&] { idle = limit != Duration{} && queue.arm(); });
  const bool failed = poller_.failure() != nullptr;
  held.unlock();
  if (failed) return std::this_thread::sleep_for(intervals::kLongestSleep);
  // The application may need this core, or be waiting for the lock.
  if (!idle) return std::this_thread::yield();

  std::array<fabric::Event, fabric::CompletionQueue::kBatch> storage;
  fabric::CompletionQueue::Waking waking;
  const auto error = capture_error([&] { waking = queue.sleep(storage, limit); });
  held.lock();
  queue.disarm(waking);
  poller_.wake_sleeper_after(0);
  overslept_ = waking.by_limit && limit == intervals::kLongestSleep;
  if (waking.by_traffic) counters.add(Counter::wakeups);
  poller_.guarded([&] {
    if (error) throw Error(*error);
    if (!waking.events.empty()) poller_.streams().handle(waking.events, Clock::now());
  });
}

}  // namespace transom::progress
