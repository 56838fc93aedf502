// How long and how often the engine is polled.
#pragma once

#include "base/clock.h"

namespace transom::progress::intervals {

using namespace std::chrono_literals;

// A thread that waits in Transom.

/// How long it only polls: longer than a round trip, which a yield or a turn of the host MPI would lengthen.
inline constexpr Duration kSpin = 40us;
/// Between its turns of the host MPI after that.
inline constexpr Duration kHostPollGap = 20us;
/// Between turns of the host MPI in a loop of short waits, none of which outlasts kSpin.
inline constexpr Duration kLongestHostGap = 1ms;
/// Between reviews of a long wait.
inline constexpr Duration kReviewGap = 10ms;

// A thread that waits in the host MPI.

/// How long after traffic the next message is expected, from another node or from this one.
inline constexpr Duration kRoundTrip = 40us;
inline constexpr Duration kRingRoundTrip = 3us;
/// Without recent traffic, one in this many turns of the host MPI's loop polls.
inline constexpr unsigned kColdPollTurns = 256;

// A thread that loops on calls which have nothing to wait for.

/// Between its polls.
inline constexpr Duration kSeldomGap = 20us;
/// Between its turns of the host MPI, each of which has system calls and takes a few microseconds.
inline constexpr Duration kSeldomHostGap = 200us;
/// In the tightest loop, one call in this many, plus one, reads the clock.
inline constexpr unsigned kWidestSeldomMask = 127;

// A progress thread.

/// An application thread that polled this recently counts as polling still. This is longer than a progress
/// thread takes to wake and answer, during which an application thread on the same core cannot poll.
inline constexpr Duration kAttentionSpan = 200us;
/// Bounds how long a frame stays open once the application has turned to other things.
inline constexpr Duration kLongestSleep = 20ms;
inline constexpr Duration kShortestSleep = 50us;
/// Between polls of a provider on which no thread can sleep.
inline constexpr Duration kLongestPollingGap = 1ms;

}  // namespace transom::progress::intervals
