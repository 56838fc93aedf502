#include "host/requests.h"

#include <thread>

#include "host/support/errors.h"

namespace transom::host {

Requests::~Requests() {
  const Lock lock = runtime_.engine().lock();
  monitor_.reset();
}

void Requests::add(osc::Request request, void* token) {
  Lock lock = runtime_.engine().lock();
  if (request.awaits_counter()) watches_counters_.store(true, std::memory_order_relaxed);
  pending_.push_back({std::move(request), token, Clock::now(), current_call});
  any_.store(true, std::memory_order_relaxed);
  version_seen_.store(0, std::memory_order_relaxed);
  if (pending_.size() < sweep_at_) return;
  lock.unlock();
  runtime_.engine().poll();
  look_and_finish();
}

void Requests::review_oldest() noexcept {
  constexpr Duration kGap = progress::intervals::kReviewGap;
  const Time now = Clock::now();
  const std::unique_lock reviewing(monitor_mutex_, std::try_to_lock);
  if (!reviewing) return;
  last_review_.store(now, std::memory_order_relaxed);
  Lock lock = runtime_.engine().lock();
  const auto awaits_counter = [](const Pending& pending) { return pending.request.awaits_counter(); };
  if (const auto found = std::ranges::find_if(pending_, awaits_counter); found != pending_.end()) {
    const osc::Request threshold = found->request;
    std::ignore = capture_error([&] { threshold.review(lock, monitor_); });
  }
  const auto first = std::ranges::find_if_not(pending_, awaits_counter);
  if (first == pending_.end() || now - first->issued < kGap) return;
  const Pending oldest = *first;
  if (std::exchange(watched_, oldest.issued) != oldest.issued) monitor_.reset();
  const CallSite outer_call = std::exchange(current_call, oldest.call);
  if (const auto failure = capture_error([&] { oldest.request.review(lock, monitor_); })) failure->report();
  current_call = outer_call;
}

bool Requests::finish_ready() noexcept {
  return (version_seen_.load(std::memory_order_relaxed) != runtime_.streams().version() ||
          watches_counters_.load(std::memory_order_relaxed)) &&
         look_and_finish();
}

bool Requests::look_and_finish() noexcept {
  struct Ready {
    void* token;
    CallSite call;
    std::optional<Error> error;
    osc::WindowName window;
  };
  std::vector<Ready> ready;
  {
    const Lock lock = runtime_.engine().lock();
    version_seen_.store(runtime_.streams().version(), std::memory_order_relaxed);
    bool watches_counters = false;
    std::erase_if(pending_, [&](Pending& pending) {
      std::optional<Error> error;
      osc::WindowName window;
      if (!pending.request.test(error, window))
        return watches_counters |= pending.request.awaits_counter(), false;
      if (error) ++failing_;
      ready.push_back({pending.token, pending.call, std::move(error), std::move(window)});
      return true;
    });
    // In proportion, so that each request bears a fixed share of the sweeps.
    sweep_at_ = pending_.size() + pending_.size() / 4 + kUnswept;
    watches_counters_.store(watches_counters, std::memory_order_relaxed);
    any_.store(!pending_.empty(), std::memory_order_relaxed);
  }
  TRANSOM_ASSERT(engine_unlocked());
  for (const auto& [token, call, error, window] : ready) {
    if (error) report(*error, Fields().add("call", call.name).add("window", window()), &runtime_);
    finish_(token, error ? mpi_code(error->code()) : MPI_SUCCESS);
    if (error) --failing_;
  }
  return !ready.empty();
}

void Requests::settle() noexcept {
  look_and_finish();
  while (failing_ != 0) std::this_thread::yield();
}

}  // namespace transom::host
