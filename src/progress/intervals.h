// How long and how often the engine is polled.
#pragma once

#include "base/clock.h"

namespace transom::progress::intervals {

using namespace std::chrono_literals;

// Any application thread.

/// How long after the last traffic more is expected.
inline constexpr Duration kLinger = 10ms;
/// Between its reads of a completion queue that has had no traffic for kLinger. A read may be a system call,
/// which local peers would have to wait for.
inline constexpr Duration kQuietNetworkGap = 50us;

// A thread that waits in Transom.

/// How long it only polls: longer than most round trips, which a yield or a turn of the host MPI would
/// lengthen.
inline constexpr Duration kSpin = 40us;
/// Between its turns of the host MPI after that, and until kRoundTrip between its yields.
inline constexpr Duration kHostPollGap = 20us;
/// Between turns of the host MPI in a loop of short waits, none of which outlasts kSpin.
inline constexpr Duration kLongestHostGap = 1ms;
/// Between reviews of a long wait.
inline constexpr Duration kReviewGap = 10ms;
/// For statistics and traces they start this soon, so that a short wait gets its cause too.
inline constexpr Duration kFirstReviewGap = 250us;

// A thread that waits in the host MPI.

/// How long after traffic the next message is expected, from another node or from this one. The first suits
/// TCP on a slow processor.
inline constexpr Duration kRoundTrip = 120us;
inline constexpr Duration kRingRoundTrip = 3us;
/// Meanwhile, how long it polls between two turns of the host MPI: if nothing comes, and if local peers'
/// requests keep coming.
inline constexpr Duration kPollBurst = 15us;
inline constexpr Duration kServeBurst = 40us;
/// The latter for a host MPI whose turn takes about as long itself.
inline constexpr Duration kLongServeBurst = 250us;
/// Without recent traffic, one in this many turns of the host MPI's loop polls.
inline constexpr unsigned kColdPollTurns = 256;

// A thread that loops on calls which have nothing to wait for.

/// Between its polls.
inline constexpr Duration kSeldomGap = 20us;
/// While it awaits a remote peer's write, the time since the last traffic, divided by this, lies between two
/// polls. That bounds both the delay and the cost to a loop that awaits nothing.
inline constexpr int kPatienceDivisor = 16;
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
