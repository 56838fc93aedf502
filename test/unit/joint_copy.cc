// One copy by an origin and its target together.

#include <catch2/catch.hpp>
#include <thread>

#include "pair.h"

namespace transom::osc {
namespace {

TEST_CASE("origin and target together take each byte of a copy exactly once") {
  const auto pace = GENERATE(JointCopy::Pace::same, JointCopy::Pace::slower);
  JointCopy joint;
  for (std::uint64_t bytes = 1; bytes <= JointCopy::kMaxBytes; bytes += bytes / 4 + 1) {
    const std::uint32_t serial = joint.open(bytes, pace).value();
    CHECK_FALSE(joint.open(bytes, pace));
    std::uint64_t front = 0;
    std::uint64_t back = bytes;
    bool adjacent = true;
    std::thread target([&] {
      while (const auto piece = joint.take_back(serial)) {
        adjacent &= piece->offset() + piece->bytes(bytes) == std::exchange(back, piece->offset());
        joint.finish(*piece, true);
      }
    });
    for (; const auto piece = joint.take_front(); std::this_thread::yield())
      CHECK(piece->offset() == std::exchange(front, piece->offset() + piece->bytes(bytes)));
    target.join();
    CHECK((adjacent && front == back && joint.try_close()));
  }
}

TEST_CASE(
    "a copy stays open while the target is in a piece, and a piece that fails goes back to the origin") {
  JointCopy joint;
  const std::uint32_t serial = joint.open(2 * JointCopy::kUnitBytes, JointCopy::Pace::same).value();
  const JointCopy::Piece last = joint.take_back(serial).value();
  CHECK((joint.take_front() && !joint.take_front()));
  CHECK((joint.target_is_copying() && !joint.try_close()));
  joint.finish(last, false);
  CHECK((!joint.take_back(serial) && !joint.try_close()));
  CHECK(joint.take_front().value().offset() == last.offset());
  CHECK(joint.try_close());
}

TEST_CASE("a slower target takes a piece that it can finish while the origin copies the rest") {
  JointCopy joint;
  const std::uint32_t serial = joint.open(JointCopy::kMaxBytes, JointCopy::Pace::slower).value();
  const JointCopy::Piece last = joint.take_back(serial).value();
  CHECK(5 * last.bytes(JointCopy::kMaxBytes) <= last.offset());
}

struct Offered : Pair {
  /// Returns whether the target has left nothing for the origin.
  bool offer(Opcode opcode, Address offset, const void* from, std::uint32_t serial_error = 0) {
    const std::uint32_t serial = shared_state.copy.open(sizeof buffer, JointCopy::Pace::same).value();
    add({Opcode::offer_copy, static_cast<std::uint8_t>(opcode)},
        CopyOffer{offset, address_of(from), sizeof buffer, serial + serial_error});
    REQUIRE(exchange());
    const bool left = shared_state.copy.take_front().has_value();
    REQUIRE(shared_state.copy.try_close());
    return !left;
  }

  std::array<std::int64_t, 2> buffer{1, 2};
};

TEST_CASE_METHOD(Offered, "a target that takes an offer copies in the right direction") {
  const bool may = peer.local_peer->attachable();
  const auto before = memory;
  CHECK(offer(Opcode::get, 0, &buffer) == may);
  CHECK((buffer == before) == may);
  buffer = {3, 4};
  CHECK(offer(Opcode::put, 0, &buffer) == may);
  CHECK(memory == (may ? buffer : before));
}

TEST_CASE_METHOD(Offered,
                 "a target declines an offer that is stale, out of range, or of memory that it cannot read") {
  CHECK_FALSE(offer(Opcode::put, 0, &buffer, 1));
  CHECK_FALSE(offer(Opcode::put, 8, &buffer));
  CHECK_FALSE(offer(Opcode::put, -8, &buffer));
  CHECK_FALSE(offer(Opcode::put, 0, nullptr));
  CHECK(memory == std::array<std::int64_t, 2>{5, 6});
}

TEST_CASE_METHOD(Offered, "a target that has been cut off cannot touch the origin's buffer") {
  shared_state.copy.cut_off();
  CHECK_FALSE(offer(Opcode::get, 0, &buffer));
  CHECK(buffer == std::array<std::int64_t, 2>{1, 2});
}

}  // namespace
}  // namespace transom::osc
