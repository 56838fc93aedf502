// The watchdog, on a clock that the tests turn.

#include "progress/watchdog.h"

#include <catch2/catch.hpp>

#include "pair.h"

namespace transom::osc {
namespace {

using namespace std::chrono_literals;

struct Watched : Pair {
  /// The origin polls throughout; the target only if it is awake.
  void pass(Duration time, bool target_awake) {
    for (const Time end = now + time; now < end; now += 125ms) {
      watchdog.run(now);
      origin.streams.poll(now);
      if (target_awake) target.streams.poll(now);
    }
  }

  void ask() {
    add_sum(1);
    origin.streams.want_ack(peer, peer.open_number);
    origin.streams.send(peer);
  }

  [[nodiscard]] Errc fate() const { return peer.failure ? peer.failure->code() : Errc::none; }

  progress::Watchdog watchdog{origin.settings, origin.streams};
  Time now = Clock::now();
};

TEST_CASE_METHOD(Watched, "a silent peer times out on time, and learns it when it comes back") {
  ask();
  pass(299s, false);
  CHECK(fate() == Errc::none);
  pass(2s, false);
  CHECK(fate() == Errc::timeout);
  pass(5s, true);
  const progress::Peer& other = *target.streams.find(origin.node.proc().id);
  CHECK((other.failure && other.failure->code() == Errc::timeout));
}

TEST_CASE_METHOD(Watched, "a peer that is held up but answers never times out") {
  REQUIRE(shared_state.accumulate.try_lock(1));
  ask();
  pass(1000s, true);
  CHECK(fate() == Errc::none);
  CHECK(peer.acked == 0);
}

TEST_CASE_METHOD(Watched, "a peer that owes nothing may be silent") {
  REQUIRE(exchange());
  pass(1000s, false);
  CHECK(fate() == Errc::none);
}

TEST_CASE_METHOD(Watched, "the time for which this process was stopped does not count") {
  ask();
  pass(200s, false);
  now += 1h;
  pass(99s, false);
  CHECK(fate() == Errc::none);
  pass(2s, false);
  CHECK(fate() == Errc::timeout);
}

TEST_CASE_METHOD(Watched, "a frame that is lost between living peers is a transport error") {
  REQUIRE(exchange());
  ask();
  progress::Ring& ring = target.node.mailbox().rings().front();
  ring.pop(ring.front());
  progress::Watchdog other(target.settings, target.streams);
  for (int i = 0; i < 8 * 305; ++i) {
    pass(125ms, true);
    other.run(now);
  }
  CHECK(fate() == Errc::transport);
  CHECK(memory[0] == 5);
}

TEST_CASE_METHOD(Watched, "the launcher's word of a death counts only within its job") {
  watchdog.note_death(kJob + 1, 1);
  pass(1s, true);
  CHECK(fate() == Errc::none);
  watchdog.note_death(kJob, 1);
  pass(1s, true);
  CHECK(fate() == Errc::transport);
}

}  // namespace
}  // namespace transom::osc
