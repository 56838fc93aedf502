// The parts of osc/sync, each made alone on a BareWindow, and then a whole Window.

#include <catch2/catch.hpp>

#include "job.h"

namespace transom::osc {
namespace {

using namespace std::chrono_literals;

/// `settings`, with little patience for another rank's call.
Settings impatient(Settings settings = default_settings()) {
  settings.sync_timeout = 1s;
  return settings;
}

PassiveSync passive_on(BareWindow& window) {
  return {window.context, window.memory, window.targets, window.epochs};
}
Barrier barrier_on(BareWindow& window) { return {window.context, window.memory.exposure(), window.targets}; }
Pscw pscw_on(BareWindow& window) {
  return {window.context, window.memory.exposure(), window.targets, window.epochs};
}

Errc pass_barrier(BareWindow& window, Barrier& barrier, WaitReason reason) {
  barrier.prepare();
  Lock lock = window.context.engine().lock();
  barrier.enter();
  const auto failure = barrier.run(lock, reason);
  return failure ? failure->code() : Errc::none;
}

TEST_CASE("the epochs say which calls are allowed") {
  Job job(1);
  const auto windows = job.bare_windows();
  EpochState epochs(windows[0]->targets);
  TargetSync& target = windows[0]->targets.at(0).sync;
  const auto next_epoch = [&] { return error_of([&] { epochs.require_no_access(); }); };
  CHECK_FALSE(epochs.open_to(target));

  SECTION("a fence opens its epoch only at the first operation") {
    epochs.set_access(Epoch::fence_idle);
    CHECK((epochs.open_to(target) && next_epoch() == Errc::none));
    epochs.note_operation();
    CHECK(next_epoch() == Errc::sync);
  }
  SECTION("a lock is found even if another was taken and released after it") {
    TargetSync later;
    target.set_lock_state(LockState::taken);
    epochs.note_lock(target);
    epochs.note_lock(later);
    CHECK((epochs.passive() && next_epoch() == Errc::sync));
    target.set_lock_state(LockState::none);
    CHECK((!epochs.passive() && next_epoch() == Errc::none));
  }
  SECTION("a started target is open once it has posted") {
    target.start(/*already_posted=*/false);
    CHECK_FALSE(epochs.open_to(target));
    target.note_post();
    CHECK(epochs.open_to(target));
  }
  SECTION("a closed window allows nothing") {
    epochs.close();
    CHECK(next_epoch() == Errc::sync);
  }
}

TEST_CASE("no rank leaves a barrier before all have entered it") {
  const int size = GENERATE(1, 2, 5);
  Job job(size);
  const auto windows = job.bare_windows();
  std::atomic<int> entered{0};
  std::atomic<int> early{0};
  job.each([&](int rank) {
    Barrier barrier = barrier_on(*windows[rank]);
    for (int round = 1; round <= 20; ++round) {
      ++entered;
      if (pass_barrier(*windows[rank], barrier, WaitReason::fence) != Errc::none || entered < round * size)
        ++early;
    }
  });
  CHECK(early == 0);
}

TEST_CASE("a fence does not pass for the barrier of MPI_Win_free") {
  Job job(2);
  const auto windows = job.bare_windows();
  std::array<Errc, 2> errors{};
  job.each([&](int rank) {
    Barrier barrier = barrier_on(*windows[rank]);
    errors.at(rank) =
        pass_barrier(*windows[rank], barrier, rank == 0 ? WaitReason::fence : WaitReason::close);
  });
  CHECK(errors == std::array{Errc::sync, Errc::sync});
}

TEST_CASE("a barrier that a rank never enters times out, and so does each later one") {
  Job job(2, impatient());
  const auto windows = job.bare_windows();
  Barrier barrier = barrier_on(*windows[0]);
  for (int i = 0; i < 2; ++i) CHECK(pass_barrier(*windows[0], barrier, WaitReason::fence) == Errc::timeout);
}

TEST_CASE("a fence delivers the epoch's operations") {
  const int size = GENERATE(2, 3);
  Job job(size);
  const auto windows = job.bare_windows();
  std::vector<std::int64_t> seen(size);
  job.each([&](int rank) {
    BareWindow& window = *windows[rank];
    Barrier barrier = barrier_on(window);
    Fence fence(window.context, window.targets, window.epochs, barrier);
    fence.run({});
    put_in_frame(window.targets.at((rank + 1) % size), 10 + rank);
    fence.run({.no_succeed = true});
    seen[rank] = window.word();
  });
  for (int rank = 0; rank < size; ++rank) CHECK(seen[(rank + 1) % size] == 10 + rank);
  CHECK(windows[0]->epochs.access() == Epoch::none);
}

TEST_CASE("an exposure epoch ends when its origin completes, with the data there") {
  Job job(2, GENERATE(default_settings(), apart()));
  const auto windows = job.bare_windows();
  Pscw origin = pscw_on(*windows[0]);
  Pscw target = pscw_on(*windows[1]);
  CHECK(error_of([&] { target.wait(); }) == Errc::sync);
  target.post(std::array{0}, {});
  origin.start(std::array{1}, {});
  put_in_frame(windows[0]->targets.at(1), 3);
  CHECK_FALSE(target.test());
  origin.complete();
  target.wait();
  CHECK(windows[1]->word() == 3);
  CHECK(error_of([&] { origin.complete(); }) == Errc::sync);
}

TEST_CASE("a notification counts at its target, behind the data") {
  Job job(2, GENERATE(default_settings(), apart()));
  const auto windows = job.bare_windows();
  Errc beyond = Errc::none;
  std::int64_t seen = 0;
  std::array<std::int64_t, 2> values{};
  job.each([&](int rank) {
    BareWindow& window = *windows[rank];
    Barrier barrier = barrier_on(window);
    Notifier notifier(window.context, window.memory.exposure(), window.targets, window.epochs, barrier);
    notifier.replace_counters(rank == 0 ? 5 : 2, /*same_everywhere=*/false);
    if (rank == 0) {
      beyond = error_of([&] { notifier.prepare(1, 2); });
      const Notifier::Pending pending = notifier.prepare(1, 1);
      put_in_frame(pending.target, 6);
      notifier.send(pending, /*reads=*/false);
    } else {
      for (const Time until = Clock::now() + 20s; notifier.value(1) == 0 && Clock::now() < until;)
        std::this_thread::yield();
      seen = window.word();
      values = {notifier.value(0), notifier.value(1)};
    }
    notifier.replace_counters(0, /*same_everywhere=*/true);
  });
  CHECK(beyond == Errc::notification);
  CHECK(seen == 6);
  CHECK(values == std::array<std::int64_t, 2>{0, 1});
}

TEST_CASE("a lock excludes others by either method, and works again after a timeout") {
  const bool by_frames = GENERATE(false, true);
  Job job(3, impatient(by_frames ? apart() : default_settings()));
  const auto windows = job.bare_windows();
  PassiveSync holder = passive_on(*windows[0]);
  PassiveSync waiter = passive_on(*windows[1]);
  Target& target = windows[1]->targets.at(2);
  const auto epoch = [&] {
    waiter.lock(LockMode::shared, 2, {});
    put_in_frame(target, 4);
    waiter.unlock(2);
  };

  holder.lock(LockMode::exclusive, 2, {});
  CHECK(windows[0]->targets.at(2).sync.lock_state() == (by_frames ? LockState::lazy : LockState::taken));
  holder.flush(2, Completion::remote);
  CHECK(error_of(epoch) == Errc::timeout);
  CHECK(windows[2]->word() == 0);
  holder.unlock(2);
  CHECK(error_of(epoch) == Errc::none);
  CHECK(windows[2]->word() == 4);
  CHECK(target.paths.lock_method == (by_frames ? LockMethod::frames : LockMethod::shm));
}

TEST_CASE("a lock on all ranks that fails leaves none locked") {
  Job job(3, impatient());
  const auto windows = job.bare_windows();
  PassiveSync writer = passive_on(*windows[0]);
  PassiveSync reader = passive_on(*windows[1]);
  writer.lock(LockMode::exclusive, 1, {});
  CHECK(error_of([&] { reader.lock_all({}); }) == Errc::timeout);
  for (const int rank : {0, 2})
    CHECK(error_of([&] { writer.lock(LockMode::exclusive, rank, {}); }) == Errc::none);
  CHECK(error_of([&] { reader.flush_all(Completion::remote); }) == Errc::sync);
}

/// Four ranks with a global lock.
struct GloballyLocked {
  static Settings settings() {
    Settings settings = apart();
    settings.sync_timeout = 2s;
    settings.lock_all_limit = 0;
    return settings;
  }

  std::size_t queued() {
    const Lock lock = job[0].runtime.engine().lock();
    return GlobalLockServer::state_of(windows[0]->memory.exposure()).queue.size();
  }

  Job job{4, settings()};
  std::vector<std::unique_ptr<BareWindow>> windows = job.bare_windows();
  std::array<PassiveSync, 4> sync{passive_on(*windows[0]), passive_on(*windows[1]), passive_on(*windows[2]),
                                  passive_on(*windows[3])};
};

TEST_CASE_METHOD(GloballyLocked, "a lock on all ranks asks only the first, and excludes only writers") {
  const int writer = GENERATE(0, 1);
  sync[2].lock_all({});
  CHECK((windows[2]->targets.known(1) == nullptr && windows[2]->targets.known(3) == nullptr));
  CHECK(error_of([&] { sync[3].lock_all({}); }) == Errc::none);
  CHECK(error_of([&] { sync.at(writer).lock(LockMode::exclusive, 3, {}); }) == Errc::timeout);
  for (const int reader : {2, 3}) sync.at(reader).unlock_all();

  sync.at(writer).lock(LockMode::exclusive, 3, {});
  CHECK(error_of([&] { sync[2].lock_all({}); }) == Errc::timeout);
  sync.at(writer).unlock(3);
  CHECK(error_of([&] { sync[2].lock_all({}); }) == Errc::none);
}

TEST_CASE_METHOD(GloballyLocked, "a writer for which another waits passes a waiting lock on all ranks") {
  sync[2].lock(LockMode::exclusive, 2, {});
  auto reader = std::async(std::launch::async, [&] { return error_of([&] { sync[3].lock_all({}); }); });
  while (queued() == 0) std::this_thread::yield();

  sync[1].lock(LockMode::exclusive, 1, {});
  CHECK(queued() == 1);
  for (const int writer : {1, 2}) sync.at(writer).unlock(writer);
  CHECK(reader.get() == Errc::none);
}

TEST_CASE_METHOD(GloballyLocked, "a writer keeps the global lock between its epochs, but not for long") {
  const auto holders = [&] {
    const Lock lock = job[0].runtime.engine().lock();
    return GlobalLockServer::state_of(windows[0]->memory.exposure()).holders.size();
  };
  sync[1].lock(LockMode::exclusive, 1, {});
  CHECK(holders() == 1);
  sync[1].unlock(1);
  for (const Time end = Clock::now() + 60s; holders() != 0 && Clock::now() < end;)
    std::this_thread::sleep_for(10ms);
  CHECK(holders() == 0);
}

TEST_CASE_METHOD(GloballyLocked,
                 "the global lock is taken from a writer that has died, and not from one that is cut off") {
  const bool died = GENERATE(false, true);
  sync[1].lock(LockMode::exclusive, 1, {});
  {
    progress::Peer& writer = job[0].comm->connect(1);
    const Lock lock = job[0].runtime.engine().lock();
    progress::Streams& streams = job[0].runtime.streams();
    died ? streams.note_death(writer, {}) : streams.on_failure(writer, Error(Errc::transport, "cut off"));
  }
  CHECK(error_of([&] { sync[2].lock_all({}); }) == (died ? Errc::none : Errc::transport));
}

TEST_CASE("a window that one rank cannot create fails on all") {
  Job job(3);
  const auto errors = job.errors_of([&](int rank) {
    const Window window(job[rank].runtime, job[rank].comm, job[rank].communicator,
                        {Flavor::allocate, nullptr, rank == 1 ? -1 : 8});
  });
  CHECK(errors == std::vector(3, Errc::size));
}

TEST_CASE("a window's fast path takes an operation only if the checks would pass") {
  Job job(1);
  std::int64_t memory = 0;
  const std::int64_t value = 6;
  Window window(job[0].runtime, job[0].comm, job[0].communicator, {Flavor::create, &memory, sizeof memory});
  const auto put_fast = [&](Address at) {
    return window.try_fast<Opcode::put>(&value, nullptr, 0, word_at(at), Op::replace);
  };
  const auto put_slow = [&](Address at) {
    return error_of([&] { window.put(word_at(address_of(&value)), 0, word_at(at)); });
  };

  CHECK((put_slow(0) == Errc::sync && !put_fast(0)));
  window.lock(LockMode::exclusive, 0, {});
  CHECK((!put_fast(1) && put_slow(1) == Errc::range));
  CHECK(memory == 0);
  CHECK(put_fast(0));
  CHECK(error_of([&] { window.close(); }) == Errc::sync);
  window.unlock(0);
  window.close();
  CHECK(memory == 6);
}

}  // namespace
}  // namespace transom::osc
