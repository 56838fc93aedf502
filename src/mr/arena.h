#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <vector>

#include "base/bytes.h"
#include "mr/mapping.h"

namespace transom::mr {

/// Where a block lies in its owner's arena. No bytes: the block is private.
struct Place {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

/// What another process of the node needs to open an arena.
struct ArenaName {
  std::int32_t process = 0;
  std::int32_t file = -1;
  std::uint64_t token = 0;  ///< Random, and stored at the arena's start, since process ids can mislead.
};

/// The first bytes of every arena.
struct ArenaHeader {
  std::uint64_t token;
  Address own_address;  ///< Of this header in the owner, to test cross-memory attach on.
};

class Arena;

/// Zeroed memory, aligned for any type, that goes back to its arena on destruction.
class Block {
 public:
  Block() = default;
  Block(Block&& other) noexcept { *this = std::move(other); }
  Block& operator=(Block&& other) noexcept;
  ~Block();

  [[nodiscard]] std::byte* data() const noexcept { return data_; }
  [[nodiscard]] Place place() const noexcept { return place_; }

  /// Keeps the arena from ever giving this memory to another: a neighbour may still write to it.
  void abandon() noexcept { arena_ = nullptr; }

 private:
  friend class Arena;

  Arena* arena_ = nullptr;
  std::byte* data_ = nullptr;
  Place place_;
  Mapping mapping_;  ///< Only a large block has its own.
};

/// All memory that this process shares with its neighbours. Thread-safe; outlives its blocks.
///
/// It is one sparse, nameless file, so nothing is left behind however the process ends, and the
/// size of /dev/shm does not matter. Small blocks are cut from slabs, which owner and neighbours map
/// once: a small window costs no system call. If no file can be had, the arena is private.
class Arena {
 public:
  static constexpr std::size_t kSlabBytes = kMiB;
  static constexpr std::size_t kLargestInSlab = 64 * kKiB;

  Arena();

  [[nodiscard]] const ArenaName& name() const noexcept { return name_; }

  /// Throws if there is no memory. Most of a `sparse` block is never touched, so none is reserved.
  Block allocate(std::uint64_t bytes, bool sparse = false);
  /// For memory that no neighbour will map: large blocks then get the kernel's huge pages.
  Block allocate_private(std::uint64_t bytes);

 private:
  friend class Block;

  struct Piece {
    std::byte* data;
    std::uint64_t offset;
  };

  Mapping extend(std::uint64_t bytes, bool reserve, std::uint64_t& offset);
  Piece cut(std::size_t bytes);
  void release(const Block& block) noexcept;

  File file_;
  ArenaName name_;
  std::mutex mutex_;
  std::uint64_t end_ = 0;  ///< Offsets of large blocks are not reused; their pages are returned.
  std::vector<Mapping> slabs_;
  std::uint64_t slab_offset_ = 0;
  std::size_t slab_used_ = kSlabBytes;
  std::array<std::vector<Piece>, 17> idle_;  ///< By the logarithm of their size.
};

}  // namespace transom::mr
