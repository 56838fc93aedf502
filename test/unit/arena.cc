#include <sys/resource.h>

#include <catch2/catch.hpp>

#include "matchers.h"
#include "mr/shm/local_peer.h"
#include "mr/shm/segment.h"

namespace transom::mr {
namespace {

/// Lowers a limit for a scope.
class Limited {
 public:
  Limited(int resource, rlim_t value) : resource_(resource) {
    ::getrlimit(resource, &before_);
    const rlimit limit{std::min(value, before_.rlim_cur), before_.rlim_max};
    ::setrlimit(resource, &limit);
  }
  Limited(const Limited&) = delete;
  Limited& operator=(const Limited&) = delete;
  ~Limited() { ::setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

TEST_CASE("blocks are zeroed, also when reused, and a local peer sees them") {
  const std::uint64_t bytes = GENERATE(1, 4000, Arena::kLargestInSlab, Arena::kLargestInSlab + 1, 3 * kMiB);
  const Limited file_size(RLIMIT_FSIZE, GENERATE(as<rlim_t>(), RLIM_INFINITY, kMiB, kMiB / 2));
  Arena arena;
  const auto local_peer = LocalPeer::open(arena.name());
  REQUIRE(local_peer);
  for (int round = 0; round < 2; ++round) {
    const Block block = arena.allocate(bytes);
    CHECK(address_of(block.data()) % kCacheLine == 0);
    CHECK(block.data()[bytes - 1] == std::byte{0});
    local_peer->map(block.place()).data[bytes - 1] = std::byte{7};
    CHECK(block.data()[bytes - 1] == std::byte{7});
  }
}

TEST_CASE("the place of a freed block is used again") {
  Arena arena;
  const Place first = arena.allocate(2 * kMiB).place();
  const Place second = arena.allocate(3 * kMiB).place();
  CHECK((first.segment() || second.offset == first.offset));
}

TEST_CASE("gaps are filled from below, and join adjacent ones") {
  Gaps gaps;
  for (std::uint64_t offset = 0; offset < 50; offset += 10) {
    REQUIRE(gaps.find(10) == offset);
    gaps.take(offset, 10);
  }
  gaps.give_back(10, 10);
  gaps.give_back(30, 10);
  CHECK(gaps.find(10) == 10);
  CHECK(gaps.find(11) == 50);
  gaps.give_back(20, 10);
  CHECK(gaps.find(30) == 10);
  CHECK(gaps.find(31) == 50);
  gaps.give_back(40, 10);
  CHECK(gaps.find(1000) == 10);
}

TEST_CASE("a segment opens only with its token, and vanishes with its last mapping") {
  std::optional<Segment> segment = create_segment(kMiB, 7);
  REQUIRE(segment);
  const int id = segment ? segment->id : 0;
  CHECK(open_segment(id, 7));
  CHECK_FALSE(open_segment(id, 8));
  segment.reset();
  CHECK_FALSE(open_segment(id, 7));
}

TEST_CASE("a lack of address space is blamed on its limit", "[address_space]") {
  constexpr std::uint64_t kLimit = std::uint64_t{1} << 46;
  const Limited address_space(RLIMIT_AS, kLimit);
  CHECK_THROWS_WITH(Mapping(kLimit), Catch::Contains("68719476736 KiB of address space (ulimit -v)"));
}

TEST_CASE("a process id that names another process opens nothing") {
  const Arena arena;
  ArenaName name = arena.name();
  ++name.token;
  CHECK_FALSE(LocalPeer::open(name));
}

TEST_CASE("more memory than the host has is an error, not a later signal") {
  Arena arena;
  CHECK(error_of([&] { arena.allocate(std::uint64_t{1} << 46); }) == Errc::no_memory);
  CHECK(error_of([&] { arena.allocate_private(UINT64_MAX); }) == Errc::no_memory);
}

}  // namespace
}  // namespace transom::mr
