#include <sys/resource.h>

#include <catch2/catch.hpp>
#include <fstream>

#include "pair.h"

namespace transom::osc {
namespace {

Errc kept_for_flush(ReplyState& replies) {
  const std::optional<Error> error = replies.errors.take(RequestId::none);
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
  add({.opcode = Opcode::put, .bytes = 8}, offset, std::int64_t{-1});
  CHECK(exchange());
  CHECK(kept_for_flush(replies) == Errc::range);
  CHECK(memory == std::array<std::int64_t, 2>{5, 6});
}

TEST_CASE_METHOD(Pair, "a freed window's handle reaches no memory") {
  target.tables.exposures.erase(window);
  target.tables.exposures.insert(&exposure);
  add_sum(1);
  CHECK(exchange());
  CHECK(kept_for_flush(replies) == Errc::invalid_key);
  CHECK(memory[0] == 5);
}

TEST_CASE_METHOD(Pair, "a record whose runs outgrow its data fails the peer and changes nothing") {
  add({.opcode = Opcode::put, .runs = 1, .bytes = 8}, Run{0, 8, 8, 2}, std::int64_t{-1});
  CHECK_FALSE(exchange());
  CHECK(target.streams.find(origin.node.proc().id)->failure);
  CHECK(memory == std::array<std::int64_t, 2>{5, 6});
}

TEST_CASE_METHOD(Pair, "the stride of a single block means nothing") {
  add({.opcode = Opcode::put, .runs = 1, .bytes = 8}, Run{8, 8, INT64_MAX, 1}, std::int64_t{7});
  CHECK(exchange());
  CHECK(memory == std::array<std::int64_t, 2>{5, 7});
}

TEST_CASE_METHOD(Pair, "reservations that are partly filled leave a frame whole, and are paid for as used") {
  const auto put = [](progress::Reservation& into, Address offset, std::int64_t value) {
    return into.try_fill(24, [&](std::byte* record) {
      store(store(store(record, RecordHeader{.opcode = Opcode::put, .bytes = 8}), offset), value);
    });
  };
  std::array<progress::Reservation, 3> reservations;
  CHECK_FALSE(put(reservations[0], 0, -1));
  for (progress::Reservation& reservation : reservations) origin.streams.reserve(peer, reservation);
  CHECK(put(reservations[0], 0, 7));
  std::size_t puts = 0;
  while (put(reservations[1], 8, 8)) ++puts;
  origin.streams.revoke(peer);
  CHECK(peer.credits.unsealed() == 24 * (puts + 1));
  CHECK_FALSE(put(reservations[2], 0, -1));
  add_sum(10);
  CHECK(exchange());
  CHECK(memory == std::array<std::int64_t, 2>{17, 8});
}

TEST_CASE("a read without the accumulate lock fails if a holder has come between") {
  AccumulateLock lock;
  CHECK(lock.try_read([] {}));
  CHECK_FALSE(lock.try_read([&] { lock.try_lock(1); }));
  CHECK_FALSE(lock.try_read([&] { lock.unlock(); }));
  lock.unlock();
  CHECK_FALSE(lock.try_read([&] { lock.try_lock(1), lock.unlock(); }));
  CHECK(lock.try_read([] {}));
}

TEST_CASE_METHOD(Pair, "a held accumulate lock delays a frame without blocking the engine") {
  REQUIRE(shared_state.accumulate.try_lock(1));
  add({.opcode = Opcode::put, .bytes = 8}, Address{8}, std::int64_t{7});
  add_sum(1);
  CHECK_FALSE(exchange());
  add_sum(10);
  CHECK_FALSE(exchange());
  CHECK(memory == std::array<std::int64_t, 2>{5, 7});
  shared_state.accumulate.unlock();
  CHECK(exchange());
  CHECK(memory[0] == 16);
}

TEST_CASE_METHOD(Pair, "an answer needs no file descriptor, and waits if address space is short too",
                 "[descriptors][address_space]") {
  const bool cramped = GENERATE(false, true);
  std::int64_t value = 0;
  add_get(0, value);
  origin.streams.send(peer);
  target.streams.connect(origin.node.proc(), {});
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit files{};
  rlimit space{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  ::getrlimit(RLIMIT_AS, &space);
  const rlimit none{0, files.rlim_max};
  const rlimit little{pages * page_bytes() + kMiB, space.rlim_max};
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
  REQUIRE(shared_state.lock.granted(shared_state.lock.request(LockMode::shared)));
  add({Opcode::lock, kExclusive});
  add_sum(1);
  add({Opcode::unlock, kExclusive});
  CHECK(exchange());
  CHECK(replies.lock_replies == 0);
  CHECK(memory[0] == 5);

  REQUIRE(shared_state.lock.release(LockMode::shared));
  add({Opcode::recheck});
  CHECK(exchange());
  CHECK(replies.lock_replies == 1);
  CHECK(memory[0] == 6);
  CHECK(shared_state.lock.try_shared());
}

TEST_CASE_METHOD(Pair, "parked records that are blocked hold back the grant, and their origin's later ones") {
  REQUIRE(shared_state.lock.granted(shared_state.lock.request(LockMode::shared)));
  add({Opcode::lock, static_cast<std::uint8_t>(LockMode::exclusive)});
  add_sum(1);
  CHECK(exchange());
  REQUIRE((shared_state.accumulate.try_lock(1) && shared_state.lock.release(LockMode::shared)));
  add({Opcode::recheck});
  CHECK(exchange());
  add({.opcode = Opcode::put, .bytes = 8}, Address{0}, std::int64_t{9});
  CHECK_FALSE(exchange());
  CHECK((replies.lock_replies == 0 && memory[0] == 5));
  shared_state.accumulate.unlock();
  CHECK(exchange());
  CHECK((replies.lock_replies == 1 && memory[0] == 9));
}

TEST_CASE_METHOD(Pair, "a request that is withdrawn applies nothing and holds up nobody") {
  const TicketLock::Ticket first = shared_state.lock.request(LockMode::shared);
  add({Opcode::lock, static_cast<std::uint8_t>(LockMode::exclusive)});
  add_sum(1);
  add({Opcode::withdraw});
  CHECK(exchange());
  const TicketLock::Ticket last = shared_state.lock.request(LockMode::exclusive);
  REQUIRE(shared_state.lock.release(first.mode));
  add({Opcode::recheck});
  CHECK(exchange());
  CHECK(shared_state.lock.granted(last));
  CHECK(memory[0] == 5);
}

TEST_CASE_METHOD(Pair, "what a dead local peer holds is released, and what a silent one holds is not") {
  const Errc fate = GENERATE(Errc::transport, Errc::timeout);
  slots[0].request(shared_state.lock, LockMode::exclusive, 0);
  REQUIRE(shared_state.accumulate.try_lock(0));
  const TicketLock::Ticket next = slots[1].request(shared_state.lock, LockMode::shared, 1);
  const StatusQuery query{.reason = WaitReason::lock, .window = window};
  const StatusReply before = target.dispatcher.status().examine(nullptr, query);
  CHECK((before.error == Errc::none && before.exclusive && before.holders.ranks[0] == 0));
  CHECK((before.queue.count == 1 && before.queue.ranks[0] == 1));

  target.streams.on_failure(*target.streams.find(origin.node.proc().id), Error(fate, "lost"));
  const StatusReply after = target.dispatcher.status().examine(nullptr, query);
  CHECK(target.dispatcher.status()
            .examine(nullptr, {.reason = WaitReason::operations, .window = window})
            .error == Errc::none);
  CHECK(target.dispatcher.status()
            .examine(nullptr, {.reason = WaitReason::accumulate, .window = window})
            .error == after.error);
  target.streams.poll(Clock::now());
  CHECK(after.error == (fate == Errc::timeout ? fate : Errc::none));
  CHECK(shared_state.lock.granted(next) == (fate == Errc::transport));
  CHECK(shared_state.accumulate.held() == (fate == Errc::timeout));
}

TEST_CASE("the engine holds one accumulate lock at a time, and never waits for one") {
  AccumulateLock first;
  AccumulateLock second;
  AccumulateHold hold;
  {
    const AccumulateHold::Scope scope{hold};
    CHECK((hold.take(first) && hold.take(first) && hold.take(second)));
    CHECK((!first.held() && second.holder() == AccumulateLock::kEngine));
  }
  REQUIRE(second.try_lock(1));
  CHECK_FALSE(hold.take(second));
  hold.release();
  CHECK(second.holder() == 1);
}

TEST_CASE_METHOD(Pair, "a lock server replays each waiter's parked records in the order of the requests") {
  std::vector<std::pair<std::int64_t, std::size_t>> replayed;
  LockServer locks(target.tables, target.streams, [&](const Sender& sender, Bytes records) {
    replayed.emplace_back(sender.selection.rank, records.size());
    return records.size();
  });
  progress::Peer& from = target.streams.connect(origin.node.proc(), {});
  const auto sender = [&](int rank) { return Sender{from, {window, reply_to, rank}, &exposure}; };
  const std::array<std::byte, 8> record{};
  for (const int rank : {0, 2, 1}) locks.request(sender(rank), LockMode::exclusive);
  CHECK_FALSE(LockServer::park(sender(0), record));
  for (const int rank : {1, 2, 2}) CHECK(LockServer::park(sender(rank), record));

  for (const int holder : {0, 2}) {
    locks.resume();
    CHECK(exposure.holders.begin()->first == holder);
    locks.release(window, exposure, holder);
  }
  CHECK_FALSE(locks.resume());
  CHECK(replayed == decltype(replayed){{2, 16}, {1, 8}});
}

}  // namespace
}  // namespace transom::osc
