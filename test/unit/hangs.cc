#include <sys/mman.h>

#include <catch2/catch.hpp>

#include "job.h"
#include "os/pages.h"
#include "osc/hangs/digest.h"
#include "osc/hangs/findings.h"
#include "stack/stack_table.h"

namespace transom::osc {
namespace {

/// Each rank's site is its number.
std::string followed(const Waiter& first, const std::vector<Waiter>& others) {
  const auto ask = [&](int rank, bool /*with_place*/) -> std::optional<LocationReply> {
    const auto found = std::ranges::find(others, rank, &Waiter::rank);
    if (found == others.end()) return std::nullopt;
    return LocationReply{.awaited = found->awaited,
                         .barrier = found->barrier,
                         .call{},
                         .site = decltype(LocationReply::site)::of(concat(rank))};
  };
  return follow_waits(first, 3, ask).text();
}

TEST_CASE("waits are followed to their end") {
  CHECK(followed({0, kNoRank}, {}).empty());
  CHECK(followed({0, 1}, {}).empty());
  CHECK(followed({0, 1}, {{1, kNoRank}}) == " peer_site=1");
  CHECK(followed({0, 1}, {{1, 5}, {5, kNoRank}}) == " peer_site=1 chain=1,5 end_site=5");
  CHECK(followed({0, 1}, {{1, 5}}) == " peer_site=1 chain=1,5");
  CHECK(followed({2, 1}, {{1, 2}}) == " peer_site=1 cycle=1,2");
  CHECK(followed({0, 3}, {{3, 1}, {1, 2}, {2, 3}}) == " peer_site=3 cycle=1,2,3");
  CHECK(followed({0, 0}, {{0, 0}}) == " peer_site=0");
  CHECK(followed({0, 1}, {{1, 2}, {2, 3}, {3, 4}, {4, kNoRank}}) == " peer_site=1 chain=1,2,3,...");
  CHECK(followed({0, 1, 7}, {{1, 0, 8}}) == " peer_site=1 cycle=0,1");
  // Rank 3 only passes the fence of rank 0 on.
  CHECK(followed({3, 2, 7}, {{2, 0}, {0, 3, 7}}) == " peer_site=2 cycle=0,2");
}

TEST_CASE("a summary keeps the commonest and the rarest places") {
  CHECK(group_by_place({{0, "a"}, {1, "a"}, {2, "b"}, {3, "a"}}) == "0-1,3: a; 2: b");
  std::map<int, std::string> places;
  for (int place = 1, rank = 0; place <= 20; ++place) {
    for (int i = 0; i < place; ++i) places[rank++] = concat('p', place);
  }
  const std::string text = group_by_place(places);
  CHECK(text.starts_with("190-209: p20; "));
  CHECK(text.ends_with("; 0: p1; and 4 more places"));
}

TEST_CASE("one rank wins a claim, until the wait has doubled") {
  using namespace std::chrono_literals;
  Job job(3);
  const auto claim = [&](int rank, std::uint64_t topic, Duration waited) {
    return job[rank].hangs.client.claim(*job[rank].comm, topic, waited);
  };
  CHECK(claim(1, 7, 1h));
  CHECK_FALSE(claim(2, 7, 1h));
  CHECK_FALSE(claim(0, 7, 1h));
  CHECK_FALSE(claim(1, 7, 1h));
  CHECK(claim(2, 8, 1h));
  CHECK(claim(2, 7, 1ns));  // Its wait began after that report.
}

TEST_CASE("a digest passes over pages that cannot be read, and sees a change in any other") {
  const mr::Mapping pages(3 * page_bytes());
  std::byte* first = pages.data();
  first[0] = first[page_bytes()] = first[2 * page_bytes()] = std::byte{1};
  REQUIRE(::mprotect(first + page_bytes(), page_bytes(), PROT_NONE) == 0);
  const auto digest = [&] { return digest_of(address_of(first) + 1, 3 * page_bytes() - 1).value(); };
  const std::uint64_t before = digest();
  CHECK(digest() == before);
  first[2 * page_bytes() + 9] = std::byte{1};
  CHECK(digest() != before);
}

[[gnu::noinline]] void note_stack(std::vector<StackId>& stacks) { stacks.push_back(current_stack()); }

TEST_CASE("stacks of equal depth are told apart") {
  std::vector<StackId> stacks;
  const volatile std::size_t wanted = 4;  // Keeps the loop from being unrolled.
  while (stacks.size() < wanted) {
    note_stack(stacks);
    note_stack(stacks);
  }
  CHECK(stacks[0] != stacks[1]);
  CHECK(stacks[0] == stacks[2]);
  CHECK(stacks[1] == stacks[3]);
}

}  // namespace
}  // namespace transom::osc
