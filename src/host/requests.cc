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
  if (pending_.empty() || now - pending_.front().issued < kGap) return;
  const Pending oldest = pending_.front();
  if (std::exchange(watched_, oldest.issued) != oldest.issued) monitor_.reset();
  const CallSite outer_call = std::exchange(current_call, oldest.call);
  if (const auto failure = capture_error([&] { oldest.request.review(lock, monitor_); })) failure->report();
  current_call = outer_call;
}

bool Requests::finish_ready() noexcept {
  return version_seen_.load(std::memory_order_relaxed) != runtime_.streams().version() && look_and_finish();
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
    std::erase_if(pending_, [&](Pending& pending) {
      std::optional<Error> error;
      osc::WindowName window;
      if (!pending.request.test(error, window)) return false;
      if (error) ++failing_;
      ready.push_back({pending.token, pending.call, std::move(error), std::move(window)});
      return true;
    });
    // In proportion, so that each request bears a fixed share of the sweeps.
    sweep_at_ = pending_.size() + pending_.size() / 4 + kUnswept;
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
