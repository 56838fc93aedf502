#pragma once

#include <mpi.h>

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "osc/origin/request.h"

namespace transom::host {

/// The host MPI's requests whose operations are under way. Thread-safe.
///
/// Application threads complete them, from the host MPI's progress loop: the progress thread may not
/// call MPI.
class Requests {
 public:
  /// Tells the host MPI that the request `token` has finished with an MPI code.
  using Finish = void (*)(void* token, int code);

  Requests(osc::Runtime& runtime, Finish finish) noexcept : runtime_(runtime), finish_(finish) {}
  Requests(const Requests&) = delete;
  Requests& operator=(const Requests&) = delete;
  ~Requests();

  /// Also finishes other requests when many are pending: a program that frees its requests never enters the
  /// host MPI's loop.
  void add(osc::Request request, void* token);

  /// For the host MPI's progress loop: drives the engine as much as is needed, and finishes requests.
  /// False if nothing happened.
  bool progress() noexcept {
    if (!any_.load(std::memory_order_relaxed)) return runtime_.engine().poll_from_host();
    const bool arrived = runtime_.engine().poll_while_busy();
    if (finish_ready() || arrived) return true;
    if (++idle_polls_ % kIdlePolls == 0) std::this_thread::yield();
    if (runtime_.engine().last_app_poll() - last_review_.load(std::memory_order_relaxed) >
        progress::intervals::kReviewGap)
      review_oldest();
    return false;
  }

  [[nodiscard]] bool any_pending() const noexcept { return any_.load(std::memory_order_relaxed); }

  /// Finishes the requests that are ready. False if none was.
  bool finish_ready() noexcept;
  /// The same, and waits for other threads that are reporting a failure: a failed request refers to its
  /// window.
  void settle() noexcept;

 private:
  struct Pending {
    osc::Request request;
    void* token;
    Time issued;
    CallSite call;
  };
  static constexpr unsigned kIdlePolls = 64;
  static constexpr std::size_t kUnswept = 256;

  bool look_and_finish() noexcept;
  /// Looks into the oldest request if it is taking long.
  void review_oldest() noexcept;

  osc::Runtime& runtime_;
  Finish finish_;
  std::atomic<int> failing_{0};      ///< Threads that are telling the host MPI of a failure.
  std::vector<Pending> pending_;     ///< Guarded by the engine's lock.
  std::size_t sweep_at_ = kUnswept;  ///< Likewise. At this size of `pending_`, `add` finishes requests.
  std::mutex monitor_mutex_;         ///< Guards these two, since the monitor releases the engine's lock.
  std::optional<osc::StallMonitor> monitor_;
  Time watched_;  ///< When the monitored request was issued.
  std::atomic<Time> last_review_{};
  std::atomic<unsigned> idle_polls_{0};
  std::atomic<bool> any_{false};
  std::atomic<bool> watches_counters_{false};   ///< Local peers change those unannounced.
  std::atomic<std::uint64_t> version_seen_{0};  ///< Of the streams; zero asks for a new look.
};

}  // namespace transom::host
