#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "mr/shm/arena.h"

namespace transom::mr {

/// The memory that the program gets from MPI_Alloc_mem. It is in the arena, so that local peers can map a
/// window that is created on it. A heap may be in use before the first window and after the last.
/// Thread-safe.
class Heap {
 public:
  /// Each large block is a mapping, of which a process may have only so many.
  static constexpr std::size_t kMaxLargeBlocks = 1024;
  /// Of live small blocks. Their slabs are never given back, and may each take one of the node's System V
  /// segments.
  static constexpr std::uint64_t kMaxSmallBytes = 8 * kMiB;
  /// Programs take and free a buffer for each operation, and fresh pages would cost more than the operation.
  static constexpr std::size_t kMaxSpares = 8;
  static constexpr std::uint64_t kMaxSpareBytes = 64 * kMiB;

  /// The process's arena, which lasts while anybody holds it or one of the heap's blocks.
  std::shared_ptr<Arena> arena();

  /// Returns memory that is not zeroed, or null if none can be shared.
  std::byte* allocate(std::uint64_t bytes) noexcept;
  /// False if `allocate` has not returned that address.
  bool release(const void* data) noexcept;

  /// The block that holds all of the range, or null. It is not used again while anybody holds it.
  [[nodiscard]] std::shared_ptr<const Block> find(Address begin, std::uint64_t bytes) const;

  // The three handlers of pthread_atfork. They keep a child's stores from reaching its parent.
  void before_fork() noexcept { mutex_.lock(); }
  void after_fork_in_parent() noexcept { mutex_.unlock(); }
  void after_fork_in_child() noexcept;

 private:
  std::shared_ptr<Arena> shared_arena();
  std::shared_ptr<const Block> take_spare(std::uint64_t bytes) noexcept;
  std::shared_ptr<const Block> make_block(std::uint64_t bytes);

  mutable std::mutex mutex_;
  std::weak_ptr<Arena> arena_;
  std::map<Address, std::shared_ptr<const Block>> live_;
  std::size_t large_blocks_ = 0;                     ///< Of `live_`.
  std::uint64_t small_bytes_ = 0;                    ///< Likewise.
  std::deque<std::shared_ptr<const Block>> spares_;  ///< The last to be freed comes first.
  bool forked_ = false;  ///< This process is a child, and the arena is its parent's.
};

}  // namespace transom::mr
