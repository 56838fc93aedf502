#include <sys/resource.h>

#include <catch2/catch.hpp>
#include <fstream>

#include "pair.h"

namespace transom::osc {
namespace {

Errc kept_for_flush(Answers& answers) {
  const std::optional<Error> error = answers.errors.take(RequestId::none);
  return error ? error->code() : Errc::none;
}

TEST_CASE_METHOD(Pair, "data for a read that has gone is dropped, even if its slot is in use again") {
  std::int64_t abandoned = 0;
  std::int64_t wanted = 0;
  origin.tables.reads.erase(add_get(0, abandoned));
  add_get(8, wanted);
  CHECK(exchange());
  CHECK(abandoned == 0);
  CHECK(wanted == 6);
}

TEST_CASE_METHOD(Pair, "the target checks each range itself") {
  const Address offset = GENERATE(9, -8, INT64_MAX - 3);
  add({.kind = Kind::put, .bytes = 8}, offset, std::int64_t{-1});
  CHECK(exchange());
  CHECK(kept_for_flush(answers) == Errc::range);
  CHECK(memory == std::array<std::int64_t, 2>{5, 6});
}

TEST_CASE_METHOD(Pair, "a freed window's handle reaches no memory") {
  target.tables.exposures.erase(window);
  target.tables.exposures.insert(&exposure);
  add_sum(1);
  CHECK(exchange());
  CHECK(kept_for_flush(answers) == Errc::invalid_key);
  CHECK(memory[0] == 5);
}

TEST_CASE_METHOD(Pair, "a record whose runs outgrow its data fails the peer and changes nothing") {
  add({.kind = Kind::put, .runs = 1, .bytes = 8}, Run{0, 8, 8, 2}, std::int64_t{-1});
  CHECK_FALSE(exchange());
  CHECK(target.streams.find(origin.node.card().id)->failure);
  CHECK(memory == std::array<std::int64_t, 2>{5, 6});
}

TEST_CASE_METHOD(Pair, "the stride of a single block means nothing") {
  add({.kind = Kind::put, .runs = 1, .bytes = 8}, Run{8, 8, INT64_MAX, 1}, std::int64_t{7});
  CHECK(exchange());
  CHECK(memory == std::array<std::int64_t, 2>{5, 7});
}

TEST_CASE_METHOD(Pair, "a held accumulate lock delays a frame without blocking the engine") {
  REQUIRE(control.accumulate.try_lock(1));
  add({.kind = Kind::put, .bytes = 8}, Address{8}, std::int64_t{7});
  add_sum(1);
  CHECK_FALSE(exchange());
  add_sum(10);
  CHECK_FALSE(exchange());
  CHECK(memory == std::array<std::int64_t, 2>{5, 7});
  control.accumulate.unlock();
  CHECK(exchange());
  CHECK(memory[0] == 16);
}

TEST_CASE_METHOD(Pair, "an answer needs no file descriptor, and waits if address space is short too") {
  const bool cramped = GENERATE(false, true);
  std::int64_t value = 0;
  add_get(0, value);
  origin.streams.send(peer);
  target.streams.connect(origin.node.card(), {});
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit files{};
  rlimit space{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  ::getrlimit(RLIMIT_AS, &space);
  const rlimit none{0, files.rlim_max};
  const rlimit little{pages * mr::page_bytes() + kMiB, space.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &none);
  if (cramped) ::setrlimit(RLIMIT_AS, &little);
  const bool answered = exchange();
  ::setrlimit(RLIMIT_AS, &space);
  ::setrlimit(RLIMIT_NOFILE, &files);
  CHECK(answered == !cramped);
  CHECK(exchange());
  CHECK(value == 5);
}

TEST_CASE_METHOD(Pair, "an epoch waits at the target until its lock is granted") {
  constexpr auto kExclusive = static_cast<std::uint8_t>(LockMode::exclusive);
  REQUIRE(control.lock.granted(control.lock.request(LockMode::shared)));
  add({Kind::lock, kExclusive});
  add_sum(1);
  add({Kind::unlock, kExclusive});
  CHECK(exchange());
  CHECK(answers.lock_answers == 0);
  CHECK(memory[0] == 5);

  REQUIRE(control.lock.release(LockMode::shared));
  add({Kind::recheck});
  CHECK(exchange());
  CHECK(answers.lock_answers == 1);
  CHECK(memory[0] == 6);
  CHECK(control.lock.try_shared());
}

TEST_CASE_METHOD(Pair, "a request that is withdrawn applies nothing and holds up nobody") {
  const TicketLock::Ticket first = control.lock.request(LockMode::shared);
  add({Kind::lock, static_cast<std::uint8_t>(LockMode::exclusive)});
  add_sum(1);
  add({Kind::withdraw});
  CHECK(exchange());
  const TicketLock::Ticket last = control.lock.request(LockMode::exclusive);
  REQUIRE(control.lock.release(first.mode));
  add({Kind::recheck});
  CHECK(exchange());
  CHECK(control.lock.granted(last));
  CHECK(memory[0] == 5);
}

TEST_CASE_METHOD(Pair, "what a dead neighbour holds is released, and what a silent one holds is not") {
  const Errc fate = GENERATE(Errc::transport, Errc::timeout);
  seats[0].request(control.lock, LockMode::exclusive, 0);
  REQUIRE(control.accumulate.try_lock(0));
  const TicketLock::Ticket next = seats[1].request(control.lock, LockMode::shared, 1);
  const Inquiry inquiry{.subject = Subject::lock, .window = window};
  const Finding before = target.executor.examine(nullptr, inquiry);
  CHECK((before.verdict == Errc::none && before.exclusive && before.holders.ranks[0] == 0));
  CHECK((before.queue.count == 1 && before.queue.ranks[0] == 1));

  target.streams.on_failure(*target.streams.find(origin.node.card().id), Error(fate, "lost"));
  const Finding after = target.executor.examine(nullptr, inquiry);
  CHECK(target.executor.examine(nullptr, {.subject = Subject::operations, .window = window}).verdict ==
        Errc::none);
  CHECK(target.executor.examine(nullptr, {.subject = Subject::accumulate, .window = window}).verdict ==
        after.verdict);
  target.streams.poll(Clock::now());
  CHECK(after.verdict == (fate == Errc::timeout ? fate : Errc::none));
  CHECK(control.lock.granted(next) == (fate == Errc::transport));
  CHECK(control.accumulate.held() == (fate == Errc::timeout));
}

}  // namespace
}  // namespace transom::osc
