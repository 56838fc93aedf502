#pragma once

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace transom::progress {

/// Guesses whether a local target will go on waiting in MPI, and so execute the next frame at once.
///
/// A right guess saves a few microseconds, and a wrong one costs some sixty, for the wake-up of the target's
/// progress thread. A target that has just polled may be leaving a barrier, so only a stream of operations
/// gets a guess, and a stream that stalls after one gets none for a while.
class WaitingGuess {
 public:
  /// A target that polled this recently may be waiting still.
  static constexpr Duration kPollSpan = std::chrono::microseconds(5);
  /// A longer time from the start of one operation to that of the next ends a stream.
  static constexpr Duration kStreamGap = std::chrono::microseconds(40);
  /// From the start of a stream to its first guess.
  static constexpr Duration kLead = std::chrono::microseconds(100);
  /// From a guess that ended its stream to the next guess.
  static constexpr Duration kLeadAfterStall = std::chrono::milliseconds(1);

  /// For each operation. `has_polled` takes a span.
  template <class HasPolled>
  bool is_waiting(Time now, const HasPolled& has_polled) {
    if (const Time last = std::exchange(last_operation_, now); now - last > kStreamGap)
      first_guess_ = std::max({first_guess_, now + kLead, guessed_ ? last + kLeadAfterStall : now});
    guessed_ = now >= first_guess_ && has_polled(kPollSpan);
    return guessed_;
  }

 private:
  Time last_operation_;
  Time first_guess_;
  bool guessed_ = false;
};

}  // namespace transom::progress
