// The parts of the engine, each made alone, with a receiver that only counts.

#include <sys/wait.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <future>

#include "progress/progress_threads.h"

namespace transom::progress {
namespace {

using namespace std::chrono_literals;

struct Counting final : Receiver {
  std::size_t execute(Peer& /*from*/, Bytes records) override {
    if (broken) fail(Errc::no_memory, "the test has broken the receiver");
    ++frames;
    return records.size();
  }
  bool resume() override { return false; }
  void pad(std::span<std::byte> /*gap*/) const noexcept override {}
  void on_message(Peer& /*from*/, Bytes /*message*/) override {}
  void on_failure(Peer& /*peer*/) override {}

  std::atomic<int> frames{0};
  bool broken = false;
};

/// A poller, and another process's from which frames come.
struct Polled {
  Polled() {
    sender.streams().set_receiver(senders_receiver);
    poller.streams().set_receiver(receiver);
  }

  void send_frame() {
    const Lock lock = sender.lock();
    Peer& peer = sender.streams().connect(node.proc(), {});
    store(sender.streams().append(peer, 8), std::uint64_t{0});
    sender.streams().send(peer);
  }

  const Settings settings = parse_settings([](const Setting& setting) { return setting.fallback; });
  Node sender_node{settings, 1, 0};
  Counting senders_receiver;
  Poller sender{settings, sender_node};
  Counting receiver;
  Node node{settings, 0, 0};
  Poller poller{settings, node};
  int host_turns = 0;
  PollPolicy policy{poller, node.mailbox(), [this] { ++host_turns; }};
};

TEST_CASE_METHOD(Polled, "a poll executes what has come, unless another thread has the lock") {
  CHECK_FALSE(poller.poll());
  send_frame();
  {
    const Lock held = poller.lock();
    std::thread([&] { poller.poll(); }).join();
  }
  CHECK(receiver.frames == 0);
  CHECK(poller.poll());
  CHECK(receiver.frames == 1);
}

TEST_CASE_METHOD(Polled, "a poll that throws stops the engine for good") {
  receiver.broken = true;
  send_frame();
  poller.poll();
  receiver.broken = false;
  CHECK_FALSE(poller.poll());
  CHECK(receiver.frames == 0);
  const Lock lock = poller.lock();
  REQUIRE(poller.failure() != nullptr);
  CHECK(poller.failure()->code() == Errc::no_memory);
}

TEST_CASE_METHOD(Polled, "the host MPI's loop polls seldom until there is traffic, and then at each turn") {
  unsigned polls = 0;
  for (unsigned turn = 0; turn < 4 * intervals::kColdPollTurns; ++turn) {
    const Time before = poller.last_app_poll();
    policy.poll_from_host();
    polls += poller.last_app_poll() != before ? 1 : 0;
  }
  CHECK(polls == 4);

  send_frame();
  REQUIRE(poller.poll());
  send_frame();
  CHECK(policy.poll_from_host());
  CHECK(host_turns == 0);
}

TEST_CASE_METHOD(Polled, "a slow loop of calls that never wait polls and drives the host MPI each time") {
  for (int call = 1; call <= 3; ++call) {
    send_frame();
    policy.poll_seldom();
    CHECK((receiver.frames == call && host_turns == call));
    std::this_thread::sleep_for(2 * intervals::kSeldomHostGap);
  }
}

TEST_CASE_METHOD(Polled, "even a tight loop that awaits a write executes a frame at its next call") {
  for (int call = 0; call < 100000; ++call) policy.poll_for_write();
  for (int frames = 1; frames <= 10; ++frames) {
    send_frame();
    policy.poll_for_write();
    CHECK(receiver.frames == frames);
  }
}

TEST_CASE_METHOD(Polled, "a local peer can tell whether an application thread is polling") {
  const auto seems_to_poll = [&] {
    const Lock lock = sender.lock();
    return Streams::is_polling(sender.streams().connect(node.proc(), {}), intervals::kAttentionSpan);
  };
  CHECK_FALSE(seems_to_poll());
  bool seen = false;
  for (int tries = 0; tries < 1000 && !seen; ++tries) {
    poller.poll();
    seen = seems_to_poll();
  }
  CHECK(seen);
  std::this_thread::sleep_for(2 * intervals::kAttentionSpan);
  CHECK_FALSE(seems_to_poll());
}

TEST_CASE_METHOD(Polled, "a local peer whose ring is full does not count as polling") {
  poller.poll();
  const auto seems_to_poll = [&] {
    const Lock lock = sender.lock();
    return Streams::is_polling(sender.streams().connect(node.proc(), {}), 1h);
  };
  CHECK(seems_to_poll());
  for (std::size_t frames = 0; frames < Ring::kBytes / kCacheLine; ++frames) send_frame();
  CHECK_FALSE(seems_to_poll());
}

TEST_CASE_METHOD(Polled, "a sender ends the nap of a peer that leaves a frame unread, and of no other") {
  const auto naps_in_full = [&](Duration limit) {
    const Time start = Clock::now();
    auto nap = std::async(std::launch::async, [&] { node.mailbox().nap(limit); });
    while (nap.wait_for(1ms) == std::future_status::timeout) sender.poll();
    return Clock::now() - start >= limit;
  };
  send_frame();
  CHECK_FALSE(naps_in_full(20s));
  CHECK_FALSE(naps_in_full(20s));
  REQUIRE(poller.poll());
  CHECK(naps_in_full(10ms));
}

TEST_CASE_METHOD(Polled, "a wait spins first, then drives the host MPI, and is reviewed once it is long") {
  Pacer pacer = policy.pacer();
  const Time start = Clock::now();
  CHECK_FALSE(pacer.pause(start, false));
  CHECK_FALSE(pacer.pause(start + intervals::kSpin / 2, false));
  CHECK(host_turns == 0);
  CHECK_FALSE(pacer.pause(start + intervals::kSpin, false));
  CHECK(host_turns == 1);
  CHECK(pacer.pause(start + intervals::kReviewGap, false));
  CHECK_FALSE(pacer.pause(start + intervals::kReviewGap + 1us, false));
}

TEST_CASE_METHOD(Polled, "a progress thread serves frames from its start until it is stopped") {
  ProgressThreads threads(poller, policy, node.mailbox());
  {
    const Lock lock = poller.lock();
    threads.start_for_shm();
  }
  send_frame();
  for (const Time end = Clock::now() + 60s; receiver.frames == 0 && Clock::now() < end;)
    std::this_thread::yield();
  CHECK(receiver.frames == 1);
  threads.stop();
  send_frame();
  CHECK(poller.poll());
}

TEST_CASE_METHOD(Polled, "a poll without the engine's lock ends the process if assertions are on") {
  const pid_t child = ::fork();
  if (child == 0) {
    std::signal(SIGABRT, [](int) { ::_exit(SIGABRT); });
    ::close(STDERR_FILENO);
    poller.streams().poll(Clock::now());
    ::_exit(0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  REQUIRE(WIFEXITED(status));
  CHECK(WEXITSTATUS(status) == (kAssertions ? SIGABRT : 0));
}

}  // namespace
}  // namespace transom::progress
