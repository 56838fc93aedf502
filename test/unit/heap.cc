// The memory of MPI_Alloc_mem.

#include "mr/shm/heap.h"

#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch.hpp>

#include "mr/shm/local_peer.h"

namespace transom::mr {
namespace {

TEST_CASE("a local peer can map the heap's memory, and the heap finds only ranges within one block") {
  Heap heap;
  const std::uint64_t bytes = GENERATE(64, 4096, kMiB + 1);
  std::byte* data = heap.allocate(bytes);
  data[bytes - 1] = std::byte{7};
  const auto block = heap.find(address_of(data) + 1, bytes - 1);
  REQUIRE(block != nullptr);
  const auto local_peer = LocalPeer::open(heap.arena()->name());
  CHECK(local_peer->map(block->place()).data[bytes - 1] == std::byte{7});
  CHECK(heap.find(address_of(data) + 1, bytes) == nullptr);
  CHECK(heap.find(address_of(data) - 1, 2) == nullptr);
  CHECK_FALSE(heap.release(data + 1));
  CHECK(heap.release(data));
  CHECK_FALSE(heap.release(data));
  CHECK(heap.find(address_of(data), 1) == nullptr);
}

TEST_CASE("a freed block is used again, unless it is far too large or a window still holds it") {
  Heap heap;
  std::byte* first = heap.allocate(kMiB);
  *first = std::byte{1};
  heap.release(first);
  CHECK(heap.allocate(kMiB / 4) != first);
  REQUIRE(heap.allocate(kMiB - 100) == first);
  CHECK(*first == std::byte{1});
  const auto held = heap.find(address_of(first), 1);
  heap.release(first);
  CHECK(heap.allocate(kMiB) != first);
  CHECK(*held->data() == std::byte{1});
}

TEST_CASE("the heap leaves to the host MPI what is too large, or would take too many mappings") {
  Heap heap;
  CHECK(heap.allocate(std::uint64_t{1} << 60) == nullptr);
  std::byte* last = nullptr;
  for (std::size_t i = 0; i < Heap::kMaxLargeBlocks; ++i) last = heap.allocate(Arena::kLargestInSlab + 1);
  CHECK(heap.allocate(kMiB) == nullptr);
  CHECK(heap.allocate(64) != nullptr);
  CHECK(heap.release(last));
  CHECK(heap.allocate(kMiB) != nullptr);
}

TEST_CASE("the heap holds only so many small blocks") {
  Heap heap;
  std::uint64_t bytes = 0;
  while (heap.allocate(Arena::kLargestInSlab) != nullptr) bytes += Arena::kLargestInSlab;
  CHECK(bytes == Heap::kMaxSmallBytes);
}

TEST_CASE("a local peer maps little more of a large block than a window's range") {
  Heap heap;
  constexpr std::uint64_t kPool = 8 * kMiB + 5;
  const std::uint64_t offset = GENERATE(0, 5000, 8 * kMiB);
  std::byte* data = heap.allocate(kPool);
  data[offset + 4] = std::byte{7};
  const auto block = heap.find(address_of(data), kPool);
  const Place place = block->place_around(offset, 5);
  CHECK(place.bytes <= Arena::kLargestInSlab + page_bytes());
  const std::uint64_t skip = block->place().offset + offset - place.offset;
  REQUIRE(within(skip, 5, place.bytes));
  CHECK(LocalPeer::open(heap.arena()->name())->map(place).data[skip + 4] == std::byte{7});
}

TEST_CASE("a forked child that frees a block leaves its parent's data alone") {
  Heap heap;
  std::byte* data = heap.allocate(Heap::kMaxSpareBytes + 1);
  *data = std::byte{1};
  const pid_t child = ::fork();
  if (child == 0) ::_exit(heap.release(data) ? 0 : 1);
  int status = -1;
  ::waitpid(child, &status, 0);
  CHECK((status == 0 && *data == std::byte{1}));
}

}  // namespace
}  // namespace transom::mr
