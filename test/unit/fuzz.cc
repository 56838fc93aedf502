// Mutated frames and layouts. Whatever arrives, nothing outside the window changes and the engine goes on.
// TEST_FUZZ_ROUNDS makes it run longer; a build with AddressSanitizer sees more.

#include <catch2/catch.hpp>
#include <cstdlib>
#include <random>

#include "pair.h"

namespace transom::osc {
namespace {

using Message = std::vector<std::byte>;

int rounds() {
  const char* value = std::getenv("TEST_FUZZ_ROUNDS");
  return value != nullptr ? std::atoi(value) : 20000;
}

template <class... Parts>
void append(Message& message, const Parts&... parts) {
  (message.insert(message.end(), bytes_of(parts).begin(), bytes_of(parts).end()), ...);
}

struct Fuzzed : Pair {
  Fuzzed() {
    exposure.base = address_of(&guarded[kWindowBytes]);
    exposure.size = kWindowBytes;
    exposure.part = std::make_unique<Part>();
    REQUIRE(exchange());
    configure_log(LogLevel::error, 0);
  }
  Fuzzed(const Fuzzed&) = delete;
  Fuzzed& operator=(const Fuzzed&) = delete;
  ~Fuzzed() { configure_log(LogLevel::warn, 0); }

  /// One valid record of each shape.
  [[nodiscard]] Message records() const {
    constexpr auto kSum = static_cast<std::uint8_t>(Op::sum);
    constexpr auto kSwap = static_cast<std::uint8_t>(Op::compare_and_swap);
    const std::int64_t word = -1;
    Message all;
    append(all, RecordHeader{Opcode::select}, Selection{window, reply_to, 0}, RecordHeader{Opcode::lock, 1});
    append(all, RecordHeader{.opcode = Opcode::put, .bytes = 8}, Address{248}, word);
    append(all, RecordHeader{Opcode::put, 0, {}, 2, 24}, Run{0, 4, 16, 4}, Run{128, 4, -64, 2}, word, word,
           word);
    append(all, RecordHeader{Opcode::get, 0, {}, 1, 64}, Handle{1}, Run{0, 8, 32, 8});
    append(all, RecordHeader{Opcode::accumulate, kSum, Element::f64, 1, 16}, Run{8, 8, 200, 2}, word, word);
    append(all, RecordHeader{Opcode::get_accumulate, kSwap, Element::i64, 0, 8}, Handle{1}, Address{0}, word,
           word);
    append(all,
           RecordHeader{Opcode::accumulate, static_cast<std::uint8_t>(Op::maxloc), Element::short_int, 2, 6},
           Run{0, 2, 0, 1}, Run{4, 4, 0, 1}, word);
    append(all, RecordHeader{Opcode::lease}, LeaseRequest{Handle{1}, {0, 8}},
           RecordHeader{Opcode::unlock, 1});
    append(all, RecordHeader{Opcode::keep_lease}, Bounds{0, 8}, RecordHeader{Opcode::recall_lease},
           LeaseRecall{reply_to, {window, Handle{1}}});
    append(all, RecordHeader{Opcode::global_lock}, GlobalLockMessage{window, window});
    append(all, RecordHeader{Opcode::ask_part}, Handle{1});
    append(all, RecordHeader{Opcode::offer_copy}, CopyOffer{0, 0, 8, 0},
           RecordHeader{.opcode = Opcode::pad, .bytes = 8}, word);
    append(all, RecordHeader{Opcode::barrier_failure}, BarrierFailure{1, 1, Errc::timeout, false},
           RecordHeader{Opcode::barrier, 3});
    append(all, RecordHeader{.opcode = Opcode::data, .bytes = 8}, Handle{1}, word,
           RecordHeader{Opcode::complete});
    return all;
  }

  void mutate(Message& message, std::size_t first) {
    constexpr std::array<std::int64_t, 8> kEdges{
        0, -1, 1, INT64_MIN, INT64_MAX, kWindowBytes, kWindowBytes - 1, -8};
    for (auto changes = 1 + random() % 3; changes != 0; --changes) {
      const std::size_t at = first + random() % (message.size() - first);
      if (random() % 3 != 0) {
        message[at] = static_cast<std::byte>(random() % 2 != 0 ? random() : random() % 36);
      } else {
        store(&message[at / 8 * 8], kEdges[random() % kEdges.size()]);
      }
    }
    if (random() % 8 == 0) message.resize(1 + random() % message.size());
  }

  /// As a frame that is next in turn, on a lock that is free.
  void deliver(const Message& message) {
    progress::Peer& sender = *target.streams.find(origin.node.proc().id);
    REQUIRE(outbox.send(message));
    target.streams.poll(Clock::now());
    origin.streams.poll(Clock::now());
    failures += sender.failure ? 1 : 0;
    sender.failure.reset();
    sender.executed = 1;
    sender.held.clear();
    exposure.queue.clear();
    exposure.waiters->clear();
    exposure.holders.clear();
    exposure.replays.clear();
    exposure.global_lock.reset();
    exposure.orphans.clear();
    new (&shared_state) SharedState;
  }

  [[nodiscard]] Message header(std::uint32_t flags) {
    Message message;
    append(message, progress::FrameHeader{target.node.proc().id, origin.node.proc().id, 2, 0, flags, 0});
    return message;
  }

  [[nodiscard]] bool untouched(std::size_t third) const {
    return std::count(&guarded[third * kWindowBytes], &guarded[third * kWindowBytes] + kWindowBytes,
                      std::byte{0}) == kWindowBytes;
  }

  static constexpr std::size_t kWindowBytes = 256;
  std::array<std::byte, 3 * kWindowBytes> guarded{};
  std::mt19937_64 random{1};
  progress::Outbox outbox{*peer.local_peer, target.node.proc().mailbox};
  int failures = 0;
};

TEST_CASE_METHOD(Fuzzed, "mutated records stay within the window") {
  const Message valid = records();
  const int total = rounds();
  for (int round = 0; round < total; ++round) {
    Message message = header(0);
    message.insert(message.end(), valid.begin(), valid.end());
    mutate(message, round % 16 == 0 ? 0 : sizeof(progress::FrameHeader));
    deliver(message);
    REQUIRE((untouched(0) && untouched(2)));
  }
  CHECK_FALSE(untouched(1));
  CHECK((failures > total / 20 && failures < total));
}

TEST_CASE_METHOD(Fuzzed, "mutated control messages change no memory") {
  for (int round = 0; round < rounds(); ++round) {
    Message message = header(progress::FrameHeader::kHello | progress::FrameHeader::kControl);
    append(message, progress::Hello{origin.node.proc(), {}});
    const std::size_t control = message.size();
    append(message, progress::ControlMessage{progress::ControlMessage::Kind::message},
           StatusQuery{.reason = WaitReason::lock, .window = window});
    mutate(message, round % 4 == 0 ? 0 : control);
    deliver(message);
  }
  CHECK((untouched(0) && untouched(1) && untouched(2)));
}

TEST_CASE_METHOD(Fuzzed, "a frame without the receiver's secret does nothing") {
  const Message valid = records();
  for (std::size_t bit = 0; bit < 64; ++bit) {
    Message message = header(0);
    message.insert(message.end(), valid.begin(), valid.end());
    message[bit / 8] ^= std::byte{1} << bit % 8;
    deliver(message);
  }
  CHECK((untouched(1) && failures == 0 && target.streams.peers().size() == 1));
}

}  // namespace
}  // namespace transom::osc
