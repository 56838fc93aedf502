#include "progress/wait.h"

#include <cmath>
#include <thread>

namespace transom::progress {
namespace {

using namespace std::chrono_literals;

/// Longer than a round trip, which a poll of the host or a yield would lengthen.
constexpr Duration kSpin = 40us;
constexpr Duration kHostPollGap = 20us;

}  // namespace

void Waiter::pause(Time now, bool worked) {
  if (start_ == Time{}) start_ = now;
  const Duration waited = now - start_;
  if (waited < kSpin) return;
  // The peer may be blocked in a send to us, and come to our epoch only after it.
  if (now >= next_host_poll_) {
    drive_host_();
    next_host_poll_ = now + kHostPollGap;
  }
  if (waited >= warn_after_) {
    Fields fields = wait_.peer != nullptr ? wait_.peer->fields() : Fields();
    report_stall(fields.add("call", current_call).add("window", wait_.window()), waited, wait_.what);
    warn_after_ = 2 * waited;
  }
  if (!worked) std::this_thread::yield();
}

void report_stall(Fields fields, Duration waited, const char* what) {
  fields.add("waited_s", std::round(10 * std::chrono::duration<double>(waited).count()) / 10);
  log(LogLevel::warn, "stall", fields.add("hint", concat("still waiting for ", what)));
}

}  // namespace transom::progress
