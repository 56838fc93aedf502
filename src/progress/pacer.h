#pragma once

#include <algorithm>
#include <functional>
#include <thread>

#include "os/engine_lock.h"
#include "progress/intervals.h"
#include "telemetry/counters.h"

namespace transom::progress {

/// Moves the host MPI's own traffic a step. Only application threads call it, and never under the engine's
/// lock, because the host MPI's progress loop calls back.
using DriveHost = std::function<void()>;

inline Duration review_gap(Duration waited) noexcept {
  using namespace intervals;
  return counters.attributing() ? std::clamp(waited / 4, kFirstReviewGap, kReviewGap) : kReviewGap;
}

/// What one waiting thread does between polls: spin at first, then yield and drive the host MPI.
class Pacer {
 public:
  explicit Pacer(const DriveHost& drive_host) noexcept : drive_host_(drive_host) {}

  /// Returns true now and then once the wait has become long, when the caller should review it.
  bool pause(Time now, bool worked) {
    TRANSOM_ASSERT(engine_unlocked());
    if (start_ == Time{}) start_ = last_review_ = now;
    if (now - start_ < intervals::kSpin) return false;
    // The peer may be blocked in a send to this rank, and reach its epoch only after that send.
    const bool hosts_turn = now >= next_host_poll_;
    if (hosts_turn) {
      drive_host_();
      next_host_poll_ = now + intervals::kHostPollGap;
    }
    if (!worked && (hosts_turn || now - start_ > intervals::kRoundTrip)) std::this_thread::yield();
    if (now - last_review_ < review_gap(now - start_)) return false;
    last_review_ = now;
    return true;
  }

 private:
  const DriveHost& drive_host_;
  Time start_;
  Time next_host_poll_;
  Time last_review_;
};

}  // namespace transom::progress
