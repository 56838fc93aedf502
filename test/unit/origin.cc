// An origin's view of its targets, part by part.

#include <catch2/catch.hpp>

#include "job.h"

namespace transom::osc {
namespace {

TEST_CASE("the dirty list holds exactly the entries that were added and not removed") {
  EngineMutex mutex;
  const Lock lock(mutex);
  DirtyList list;
  std::array<DirtyList::Entry, 3> entries{DirtyList::Entry(0), DirtyList::Entry(1), DirtyList::Entry(2)};
  for (DirtyList::Entry& entry : entries) list.add(entry);
  list.remove(entries[0]);
  list.remove(entries[2]);
  REQUIRE(list.entries().size() == 1);
  CHECK(list.entries()[0]->rank == 1);
  CHECK_FALSE(entries[2].listed(std::memory_order_acquire));
  list.remove(entries[1]);
  CHECK_FALSE(list.any());
}

/// A channel from rank 0 to rank 1's window, and its health, with no Target around them.
struct LoneChannel : RankLookup {
  LoneChannel() { channel.open(); }
  ~LoneChannel() { channel.close(); }

  [[nodiscard]] const WindowContext& context() const noexcept override { return windows[0]->context; }
  Entry find(Lock& /*lock*/, int /*rank*/) override { return {channel.peer, part.window}; }
  Fields fields(Lock& /*lock*/, int /*rank*/) override { return {}; }

  void put(std::int64_t value) {
    store(store(channel.append_request({.opcode = Opcode::put, .bytes = sizeof value}, 0), Address{0}),
          value);
  }
  void get(std::int64_t& into) {
    const RecordHeader header{.opcode = Opcode::get, .bytes = sizeof into};
    std::byte* body = channel.append_request(header, reply_bytes(header));
    store(store(body, channel.expect(sizeof into, address_of(&into))), Address{0});
  }
  void reach(const FlushPoint& point) {
    channel.request_ack(point);
    health.wait(lock, {WaitReason::operations, "the test"}, [&] { return channel.reached(point); });
  }

  Job job{2};
  std::vector<std::unique_ptr<BareWindow>> windows = job.bare_windows();
  const Part part = *windows[0]->targets.gathered_part(1);
  DirtyList dirty;
  Channel channel{windows[0]->context, dirty, 1, &job[0].comm->connect(1), part.window};
  TargetPaths paths;
  std::atomic<bool> any_recoverable{false};
  TargetHealth health{channel, paths, part, *this, any_recoverable};
  Lock lock = channel.lock();
};

TEST_CASE_METHOD(LoneChannel, "a put is complete locally at once, and remotely at its ack") {
  put(7);
  CHECK((channel.dirty() && dirty.any()));
  CHECK(channel.reached(channel.flush_point(Completion::local)));
  CHECK_FALSE(channel.reached(channel.flush_point(Completion::remote)));
  reach(channel.flush_point(Completion::remote));
  CHECK(windows[1]->word() == 7);
}

TEST_CASE_METHOD(LoneChannel, "a burst of puts gets a reservation, which a local completion ends") {
  const auto reserved = [&] { return channel.reservations.try_fill(0, [](std::byte*) {}); };
  put(1);
  channel.reserve_in_burst();
  CHECK_FALSE(reserved());
  for (int i = 0; i < 20; ++i) put(i);
  channel.reserve_in_burst();
  CHECK(reserved());
  channel.note_local_completion(channel.issued());
  CHECK_FALSE(reserved());
  put(2);
  channel.reserve_in_burst();
  CHECK_FALSE(reserved());
}

TEST_CASE_METHOD(LoneChannel, "a lone large operation asks for its ack, and so needs one frame") {
  constexpr RecordHeader kLarge{.opcode = Opcode::pad, .bytes = progress::kRingBatch};
  channel.append_request(kLarge, 0);
  channel.end_operation();
  const std::uint64_t next_frame = channel.peer->open_number;
  CHECK(channel.issued().frame == next_frame - 1);
  reach(channel.flush_point(Completion::remote));
  CHECK(channel.peer->open_number == next_frame);
}

TEST_CASE_METHOD(LoneChannel, "a get is complete locally only when its data has come") {
  windows[1]->word() = 5;
  std::int64_t value = 0;
  get(value);
  CHECK_FALSE(channel.reached(channel.flush_point(Completion::local)));
  reach(channel.flush_point(Completion::local));
  CHECK(value == 5);
}

TEST_CASE_METHOD(LoneChannel, "later operations do not move a flush point") {
  put(1);
  const FlushPoint point = channel.flush_point(Completion::remote);
  reach(point);
  put(2);
  CHECK(channel.reached(point));
  CHECK_FALSE(channel.reached(channel.flush_point(Completion::remote)));
}

TEST_CASE_METHOD(LoneChannel,
                 "a target that is given up fails every wait, for good, and its data is dropped") {
  windows[1]->word() = 5;
  std::int64_t value = 0;
  get(value);
  const FlushPoint point = channel.flush_point(Completion::local);
  health.give_up(Error(Errc::timeout, "given up"));
  CHECK(error_of([&] {
          health.wait(lock, {WaitReason::lock, "nothing"}, [] { return false; });
        }) == Errc::timeout);
  CHECK_FALSE(channel.dirty());
  CHECK(health.dropped(point));
  health.recover();
  CHECK(channel.failed());

  channel.request_ack(point);
  job[0].runtime.engine().wait(
      lock, [&] { return channel.reached(point); }, [] {});
  CHECK(value == 0);
}

TEST_CASE("a target is connected when it is first used, and resolved when its memory is first needed") {
  Settings settings = default_settings();
  settings.gather_limit = 0;
  Job job(3, settings);
  const auto windows = job.bare_windows();
  TargetTable& targets = windows[0]->targets;
  CHECK(targets.known(2) == nullptr);
  Target& target = targets.at(2);
  CHECK((targets.known(2) == &target && targets.known(1) == nullptr));
  CHECK((!target.paths.resolved && target.paths.fast_bytes == 0));

  targets.require_resolved(target);
  CHECK(target.paths.lock_method == LockMethod::shm);
  CHECK(target.paths.size == 64);
  windows[2]->word() = 9;
  CHECK(load<std::int64_t>(pointer_to(target.paths.mapped.value())) == 9);
  for (const int rank : {-1, 3}) CHECK(error_of([&] { targets.at(rank); }) == Errc::rank);
}

TEST_CASE("completing all targets delivers to each and leaves none dirty") {
  Job job(3);
  const auto windows = job.bare_windows();
  TargetTable& targets = windows[0]->targets;
  for (const int rank : {1, 2}) put_in_frame(targets.at(rank), rank);
  Lock lock = job[0].runtime.engine().lock();
  CHECK(targets.complete_all(lock, Completion::local) == nullptr);
  CHECK(targets.any_dirty());
  CHECK(targets.complete_all(lock, Completion::remote) == nullptr);
  CHECK_FALSE(targets.any_dirty());
  CHECK((windows[1]->word() == 1 && windows[2]->word() == 2));
}

TEST_CASE("only a dynamic window takes memory, and holds it from attach to detach") {
  Job job(1);
  std::int64_t word = 0;
  const auto fixed = job.bare_windows();
  CHECK(error_of([&] { fixed[0]->memory.attach(&word, sizeof word, true); }) == Errc::flavor);

  const auto dynamic = job.bare_windows({Flavor::dynamic});
  WindowMemory& memory = dynamic[0]->memory;
  const auto reach_word = [&] { memory.require_attached(word_at(address_of(&word))); };
  CHECK(error_of(reach_word) == Errc::range);
  memory.attach(&word, sizeof word, true);
  CHECK(error_of(reach_word) == Errc::none);
  memory.detach(&word, dynamic[0]->targets);
  CHECK(error_of(reach_word) == Errc::range);
}

TEST_CASE("allocated memory has the alignment that was asked for") {
  Job job(1);
  const auto windows = job.bare_windows({.flavor = Flavor::allocate, .size = 8, .alignment = kMiB});
  CHECK(address_of(windows[0]->memory.base()) % kMiB == 0);
}

}  // namespace
}  // namespace transom::osc
