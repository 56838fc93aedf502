#include <catch2/catch.hpp>
#include <deque>
#include <memory>
#include <random>

#include "progress/peer/credits.h"
#include "progress/peer/wire.h"
#include "progress/shm/ring.h"
#include "progress/shm/waiting_guess.h"

namespace transom::progress {
namespace {

TEST_CASE("credit runs out at the window, and only the acknowledged frames return it") {
  Credits credits;
  credits.spend(Credits::kWindow / 2);
  credits.seal(1, false);
  CHECK(credits.available());
  credits.spend(Credits::kWindow);
  credits.seal(2, false);
  CHECK_FALSE(credits.available());
  credits.acknowledge(1);
  CHECK_FALSE(credits.available());
  credits.acknowledge(2);
  CHECK(credits.available());
}

TEST_CASE("frames without requests cost nothing and ask for no ack") {
  Credits credits;
  bool asked = false;
  for (std::uint64_t frame = 1; frame < 10000; ++frame) asked |= credits.seal(frame, false);
  CHECK_FALSE(asked);
  CHECK(credits.available());
}

TEST_CASE("the acks that were asked for always reopen the window") {
  const std::size_t request = GENERATE(8, 1000, 70000);
  Credits credits;
  std::uint64_t frame = 0;
  for (int round = 0; round < 20; ++round) {
    std::uint64_t asked = 0;
    const std::uint64_t first = frame;
    while (credits.available()) {
      credits.spend(request);
      if (credits.seal(++frame, false)) asked = frame;
    }
    CHECK(frame - first <= Credits::kWindow / Credits::kFrameCost);
    credits.acknowledge(asked);
    REQUIRE(credits.available());
  }
}

TEST_CASE("frame numbers survive the wrap of their low half") {
  constexpr std::uint64_t kWrap = std::uint64_t{1} << 32;
  CHECK(widen(2, kWrap - 1) == kWrap + 2);
  CHECK(widen(UINT32_MAX, kWrap + 2) == kWrap - 1);
}

TEST_CASE("a ring delivers messages of any size whole and in order, and refuses when full") {
  const auto ring = std::make_unique<Ring>();
  Ring::Writer writer;
  std::mt19937 random(1);
  std::deque<std::vector<std::byte>> expected;
  int refusals = 0;
  for (int step = 0; step < 20000; ++step) {
    if (random() % 2 == 0) {
      const std::size_t most = random() % 4 == 0 ? kSmallPayload + kFrameOverhead : 200;
      std::vector<std::byte> message(1 + random() % most, static_cast<std::byte>(step | 1));
      const bool accepted = ring->push(writer, message);
      REQUIRE((accepted || !expected.empty()));
      if (accepted) expected.push_back(std::move(message));
      refusals += accepted ? 0 : 1;
    } else if (!expected.empty()) {
      const Bytes front = ring->front();
      REQUIRE(std::equal(front.begin(), front.end(), expected.front().begin(), expected.front().end()));
      ring->pop(front);
      expected.pop_front();
    }
    REQUIRE(ring->has_message() == !expected.empty());
  }
  CHECK(refusals > 0);
}

TEST_CASE("a target is guessed to be waiting only in a stream of operations, and not soon after a stall") {
  using namespace std::chrono_literals;
  WaitingGuess guess;
  Time now = Time{} + 1h;
  bool polling = true;
  const auto after = [&](Duration gap) {
    return guess.is_waiting(now += gap, [&](Duration) { return polling; });
  };
  const auto time_to_guess = [&] {
    const Time start = now;
    while (!after(1us)) REQUIRE(now - start < 1s);
    return now - start;
  };
  for (int lone = 0; lone < 100; ++lone) CHECK_FALSE(after(2 * WaitingGuess::kStreamGap));
  CHECK(time_to_guess() == WaitingGuess::kLead);

  polling = false;
  CHECK_FALSE(after(1us));
  polling = true;
  CHECK(after(1us));

  CHECK_FALSE(after(60us));
  CHECK(time_to_guess() == WaitingGuess::kLeadAfterStall - 60us);
  CHECK_FALSE(after(1s));
  CHECK(time_to_guess() == WaitingGuess::kLead);
}

}  // namespace
}  // namespace transom::progress
