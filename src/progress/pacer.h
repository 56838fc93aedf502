#pragma once

#include <functional>
#include <thread>

#include "base/clock.h"

namespace transom::progress {

/// What a waiting thread does between polls, without the engine's lock.
class Pacer {
 public:
  explicit Pacer(const std::function<void()>& drive_host) noexcept : drive_host_(drive_host) {}

  /// True now and then once the wait has become long: it is time to look into it.
  bool pause(Time now, bool worked) {
    if (start_ == Time{}) start_ = last_review_ = now;
    if (now - start_ < kSpin) return false;
    // The peer may be blocked in a send to us, and come to our epoch only after it.
    if (now >= next_host_poll_) {
      drive_host_();
      next_host_poll_ = now + kHostPollGap;
    }
    if (!worked) std::this_thread::yield();
    if (now - last_review_ < kReviewGap) return false;
    last_review_ = now;
    return true;
  }

  static constexpr Duration kReviewGap = std::chrono::milliseconds(10);

 private:
  /// Longer than a round trip, which a poll of the host or a yield would lengthen.
  static constexpr Duration kSpin = std::chrono::microseconds(40);
  static constexpr Duration kHostPollGap = std::chrono::microseconds(20);

  const std::function<void()>& drive_host_;
  Time start_;
  Time next_host_poll_;
  Time last_review_;
};

}  // namespace transom::progress
