// Two engines in one process, joined by their mailboxes and polled by hand.

#include "osc/executor.h"

#include <sys/resource.h>

#include <catch2/catch.hpp>

namespace transom::osc {
namespace {

struct Side {
  explicit Side(int rank)
      : node(parse_settings([](const Setting& setting) { return setting.fallback; }), rank) {
    executor.answer_through(streams);
  }

  progress::Node node;
  Tables tables;
  Executor executor{tables};
  progress::Streams streams{node, executor};
};

struct Pair {
  Pair() {
    exposure.base = address_of(memory.data());
    exposure.size = sizeof memory;
    exposure.control = &control;
    window = target.tables.exposures.insert(&exposure);
    add({Kind::select}, Selection{window, origin.tables.answers.insert(&answers), 0});
  }

  template <class... Parts>
  void add(RecordHeader header, const Parts&... parts) {
    std::byte* next = store(origin.streams.append(peer, record_bytes(header)), header);
    ((next = store(next, parts)), ...);
    std::ignore = next;
  }

  Handle add_get(Address offset, std::int64_t& into) {
    const Handle read = origin.tables.reads.insert({&peer, sizeof into, address_of(&into)});
    add({.kind = Kind::get, .bytes = sizeof into}, read, offset);
    return read;
  }

  void add_sum(std::int64_t value) {
    add({Kind::accumulate, static_cast<std::uint8_t>(Op::sum), Element::i64, 0, sizeof value}, Address{0},
        value);
  }

  /// True if all that was sent has been acknowledged.
  bool exchange() {
    origin.streams.want_ack(peer, peer.open_number);
    origin.streams.send(peer);
    const std::uint64_t sent = peer.open_number - 1;
    target.streams.poll(Clock::now());
    origin.streams.poll(Clock::now());
    return peer.acked >= sent;
  }

  Side origin{0};
  Side target{1};
  progress::Peer& peer = origin.streams.connect(target.node.card(), {});
  std::array<std::int64_t, 2> memory{5, 6};
  Control control;
  Exposure exposure;
  Handle window;
  Answers answers;
};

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
  CHECK((answers.error && answers.error->code() == Errc::range));
  CHECK(memory == std::array<std::int64_t, 2>{5, 6});
}

TEST_CASE_METHOD(Pair, "a freed window's handle reaches no memory") {
  target.tables.exposures.erase(window);
  target.tables.exposures.insert(&exposure);
  add_sum(1);
  CHECK(exchange());
  CHECK((answers.error && answers.error->code() == Errc::invalid_key));
  CHECK(memory[0] == 5);
}

TEST_CASE_METHOD(Pair, "a record whose runs outgrow its data fails the peer and changes nothing") {
  add({.kind = Kind::put, .runs = 1, .bytes = 8}, Run{0, 8, 8, 2}, std::int64_t{-1});
  CHECK_FALSE(exchange());
  CHECK(target.streams.find(origin.node.card().id)->failure);
  CHECK(memory == std::array<std::int64_t, 2>{5, 6});
}

TEST_CASE_METHOD(Pair, "a held accumulate lock delays a frame without blocking the engine") {
  REQUIRE(control.accumulate.try_lock());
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

TEST_CASE_METHOD(Pair, "an answer that cannot be sent for want of a file descriptor is sent later") {
  std::int64_t value = 0;
  add_get(0, value);
  origin.streams.send(peer);
  target.streams.connect(origin.node.card(), {});
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit none{0, limit.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &none);
  const bool answered = exchange();
  ::setrlimit(RLIMIT_NOFILE, &limit);
  CHECK_FALSE(answered);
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

}  // namespace
}  // namespace transom::osc
