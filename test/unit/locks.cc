#include "osc/protocol/shared_state.h"

#include <catch2/catch.hpp>
#include <thread>
#include <vector>

namespace transom::osc {
namespace {

using enum LockMode;

TEST_CASE("a queued writer is served before later readers") {
  TicketLock lock;
  REQUIRE(lock.granted(lock.request(shared)));
  const auto writer = lock.request(exclusive);
  const auto reader = lock.request(shared);
  CHECK_FALSE(lock.granted(writer));
  CHECK_FALSE(lock.granted(reader));
  CHECK_FALSE(lock.release(shared));
  CHECK(lock.granted(writer));
  CHECK_FALSE(lock.granted(reader));
}

TEST_CASE("adjacent readers are granted together, and the next writer waits for all") {
  TicketLock lock;
  REQUIRE(lock.granted(lock.request(exclusive)));
  const auto first = lock.request(shared);
  const auto second = lock.request(shared);
  const auto writer = lock.request(exclusive);
  CHECK_FALSE(lock.release(exclusive));
  CHECK((lock.granted(first) && lock.granted(second)));
  CHECK_FALSE(lock.release(shared));
  CHECK_FALSE(lock.granted(writer));
  CHECK_FALSE(lock.release(shared));
  CHECK(lock.granted(writer));
}

TEST_CASE("a try neither queues nor passes a waiting writer") {
  TicketLock lock;
  REQUIRE(lock.try_shared());
  const auto writer = lock.request(exclusive);
  CHECK_FALSE(lock.try_shared());
  CHECK_FALSE(lock.release(shared));
  CHECK(lock.granted(writer));
  CHECK_FALSE(lock.release(exclusive));
  CHECK(lock.granted(lock.request(exclusive)));
}

TEST_CASE("whoever releases learns that the engine is waiting") {
  TicketLock lock;
  REQUIRE(lock.granted(lock.request(exclusive)));
  lock.set_engine_waits(true);
  CHECK(lock.release(exclusive));
}

TEST_CASE("contending writers exclude each other") {
  constexpr int kThreads = 3;
  constexpr int kTurns = 2000;
  TicketLock lock;
  int counter = 0;
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int turn = 0; turn < kTurns; ++turn) {
        for (const auto ticket = lock.request(exclusive); !lock.granted(ticket);) std::this_thread::yield();
        const int seen = counter;
        std::this_thread::yield();
        counter = seen + 1;
        std::ignore = lock.release(exclusive);
      }
    });
  }
  threads.clear();
  CHECK(counter == kThreads * kTurns);
}

}  // namespace
}  // namespace transom::osc
