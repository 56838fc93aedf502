#include <catch2/catch.hpp>

#include "matchers.h"
#include "mr/neighbour.h"

namespace transom::mr {
namespace {

TEST_CASE("blocks are zeroed, also when reused, and a neighbour sees them") {
  const std::uint64_t bytes = GENERATE(1, 4000, Arena::kLargestInSlab, Arena::kLargestInSlab + 1, 3 * kMiB);
  Arena arena;
  const auto neighbour = Neighbour::open(arena.name());
  REQUIRE(neighbour);
  for (int round = 0; round < 2; ++round) {
    const Block block = arena.allocate(bytes);
    CHECK(address_of(block.data()) % kCacheLine == 0);
    CHECK(block.data()[bytes - 1] == std::byte{0});
    neighbour->map(block.place()).data[bytes - 1] = std::byte{7};
    CHECK(block.data()[bytes - 1] == std::byte{7});
  }
}

TEST_CASE("a process id that names another process opens nothing") {
  const Arena arena;
  ArenaName name = arena.name();
  ++name.token;
  CHECK_FALSE(Neighbour::open(name));
}

TEST_CASE("more memory than the host has is an error, not a later signal") {
  Arena arena;
  CHECK(error_of([&] { arena.allocate(std::uint64_t{1} << 46); }) == Errc::no_memory);
  CHECK(error_of([&] { arena.allocate_private(UINT64_MAX); }) == Errc::no_memory);
}

}  // namespace
}  // namespace transom::mr
