// The race checker's model: shapes, clocks and the history.

#include <catch2/catch.hpp>
#include <random>
#include <set>

// The checker's library exports only MPI's functions.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "races/model/access.cc"
#include "races/model/history.cc"
#include "races/model/shape.cc"
#include "races/model/timeline.cc"
// NOLINTEND(bugprone-suspicious-include)

namespace transom::races {
namespace {

std::set<Address> bytes_in(const std::vector<Run>& runs) {
  std::set<Address> bytes;
  for (const Run& run : runs) {
    for (std::uint64_t i = 0; i < run.bytes(); ++i)
      bytes.insert(run.block(i / run.length) + static_cast<Address>(i % run.length));
  }
  return bytes;
}

/// Two ranks, and the history of a third.
struct Origins {
  Access put(int rank, Address at) {
    Access access;
    access.operation = ++operations;
    access.writes = true;
    access.begin = ranks.at(rank).begin();
    access.end = ranks.at(rank).end();
    access.shape = Shape(Bounds{at, at + 16});
    return access;
  }

  std::array<Timeline, 2> ranks{Timeline(0, 2, 1), Timeline(1, 2, 1)};
  std::uint64_t operations = 0;
  int found = 0;
  History history{[this](const Access& /*a*/, const Access& /*b*/, const Bounds& /*bytes*/) { ++found; },
                  64 * kKiB};
};

TEST_CASE("shapes overlap just where they have a byte in common") {
  std::mt19937 random(1);  // NOLINT(cert-msc*)
  const auto below = [&](unsigned limit) { return static_cast<std::int64_t>(random() % limit); };
  const auto some_runs = [&] {
    std::vector<Run> runs(1 + below(3));
    for (Run& run : runs) run = {below(200), 1 + random() % 4, 3 * below(9) - 12, 1 + random() % 9};
    return runs;
  };
  for (int trial = 0; trial < 3000; ++trial) {
    const std::vector<Run> a = some_runs();
    const std::vector<Run> b = some_runs();
    const std::set<Address> in_a = bytes_in(a);
    const std::set<Address> in_b = bytes_in(b);
    const auto in_both = [&](Address byte) { return in_a.contains(byte) && in_b.contains(byte); };
    const std::optional<Overlap> overlap = Shape(a, 0).overlap(Shape(b, 0));
    REQUIRE(overlap.has_value() == std::ranges::any_of(in_a, in_both));
    if (overlap) REQUIRE((in_both(overlap->bytes.begin) && in_both(overlap->bytes.end - 1)));
  }
}

TEST_CASE_METHOD(Origins, "a verdict does not depend on the order in which accesses arrive") {
  const bool ordered = GENERATE(false, true);
  const bool reversed = GENERATE(false, true);
  const Access first = put(0, 0);
  if (ordered) ranks[1].acquire(ranks[0].release());
  Batch batch;
  if (!reversed) batch.add(first);
  batch.add(put(1, 8));
  if (reversed) batch.add(first);
  Batch::unpack(std::move(batch).take(), ranks[0].width(),
                [&](Access access) { history.add(std::move(access)); });
  CHECK(found == (ordered ? 0 : 1));
}

TEST_CASE_METHOD(Origins, "a loop over the same bytes takes no more history, and loses no race") {
  const Access other = put(1, 0);
  for (int turn = 0; turn < 10000; ++turn) history.add(put(0, 0));
  history.add(other);
  CHECK(history.dropped() == 0);
  CHECK(found == 1);
}

TEST_CASE_METHOD(Origins, "a full history drops the oldest accesses, and counts them") {
  for (Address at = 0; at < 16000; at += 16) history.add(put(0, at));
  CHECK(history.bytes() <= 64 * kKiB);
  CHECK(history.dropped() > 0);
  history.add(put(1, 0));
  CHECK(found == 0);
  history.add(put(1, 15984));
  CHECK(found == 1);
}

TEST_CASE_METHOD(Origins, "doubt follows the clocks, until all ranks have met") {
  ranks[0].lose_track();
  CHECK_FALSE(ranks[1].unsure());
  ranks[1].acquire(ranks[0].release());
  CHECK(ranks[1].unsure());
  ranks[1].regain_track();
  CHECK_FALSE(ranks[1].unsure());
}

}  // namespace
}  // namespace transom::races
