#include "mr/shm/heap.h"

#include <unistd.h>

#include <algorithm>

#include "base/error.h"

namespace transom::mr {
namespace {

bool is_large(std::uint64_t bytes) noexcept { return bytes > Arena::kLargestInSlab; }

/// Keeps a block's arena alive.
struct OwnedBlock {
  OwnedBlock(std::shared_ptr<Arena> from, std::uint64_t bytes)
      : arena(std::move(from)), block(arena->allocate(bytes)) {}
  OwnedBlock(const OwnedBlock&) = delete;
  OwnedBlock& operator=(const OwnedBlock&) = delete;
  /// A forked child shares the pages, and would clear them for its parent.
  ~OwnedBlock() {
    if (::getpid() != arena->name().process) block.abandon();
  }

  const std::shared_ptr<Arena> arena;
  Block block;
};

}  // namespace

std::shared_ptr<Arena> Heap::arena() {
  const std::lock_guard lock(mutex_);
  return shared_arena();
}

std::shared_ptr<Arena> Heap::shared_arena() {
  std::shared_ptr<Arena> arena = arena_.lock();
  if (!arena) arena_ = arena = std::make_shared<Arena>();
  return arena;
}

std::shared_ptr<const Block> Heap::take_spare(std::uint64_t bytes) noexcept {
  const auto spare = std::ranges::find_if(spares_, [bytes](const auto& block) {
    return block->place().bytes >= bytes && block->place().bytes / 2 <= std::max(bytes, kCacheLine);
  });
  if (spare == spares_.end()) return nullptr;
  std::shared_ptr<const Block> block = std::move(*spare);
  spares_.erase(spare);
  return block;
}

std::shared_ptr<const Block> Heap::make_block(std::uint64_t bytes) {
  const auto owned = std::make_shared<OwnedBlock>(shared_arena(), bytes);
  if (owned->block.place().bytes == 0 || owned->arena->name().file == ArenaName::kPrivate) return nullptr;
  return {owned, &owned->block};
}

std::byte* Heap::allocate(std::uint64_t bytes) noexcept {
  const std::lock_guard lock(mutex_);
  if (forked_) return nullptr;
  if (is_large(bytes) ? large_blocks_ >= kMaxLargeBlocks : small_bytes_ >= kMaxSmallBytes) return nullptr;
  std::byte* data = nullptr;
  std::ignore = capture_error([&] {
    std::shared_ptr<const Block> block = take_spare(bytes);
    if (!block) block = make_block(bytes);
    if (!block) return;
    live_.emplace(address_of(block->data()), block);
    is_large(block->place().bytes) ? ++large_blocks_ : small_bytes_ += block->place().bytes;
    data = block->data();
  });
  return data;
}

bool Heap::release(const void* data) noexcept {
  const std::lock_guard lock(mutex_);
  auto entry = live_.extract(address_of(data));
  if (!entry) return false;
  const std::uint64_t bytes = entry.mapped()->place().bytes;
  is_large(bytes) ? --large_blocks_ : small_bytes_ -= bytes;
  if (entry.mapped().use_count() != 1 || bytes > kMaxSpareBytes) return true;
  if (capture_error([&] { spares_.push_front(std::move(entry.mapped())); })) return true;
  std::size_t kept = 0;
  for (std::uint64_t total = 0; kept < std::min(spares_.size(), kMaxSpares); ++kept) {
    if ((total += spares_[kept]->place().bytes) > kMaxSpareBytes) break;
  }
  spares_.resize(kept);
  return true;
}

void Heap::after_fork_in_child() noexcept {
  const std::lock_guard lock(mutex_, std::adopt_lock);
  const std::shared_ptr<Arena> arena = arena_.lock();
  // A grandchild inherits private pages, and mapping them anew would lose what its parent has stored.
  if (arena == nullptr || std::exchange(forked_, true)) return;
  std::uint64_t last_slab = UINT64_MAX;
  for (const auto& [address, block] : live_) {
    const std::uint64_t slab = block->place().offset / Arena::kSlabBytes;
    if (std::exchange(last_slab, slab) != slab) arena->unshare(*block);
  }
}

std::shared_ptr<const Block> Heap::find(Address begin, std::uint64_t bytes) const {
  const std::lock_guard lock(mutex_);
  const auto after = live_.upper_bound(begin);
  if (after == live_.begin()) return nullptr;
  const auto& [start, block] = *std::prev(after);
  return within(begin - start, bytes, block->place().bytes) ? block : nullptr;
}

}  // namespace transom::mr
