// Owns the memory that this process shares with others on its node.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "mr/shm/gaps.h"
#include "mr/shm/mapping.h"

namespace transom::mr {

/// Where a block lies in its owner's arena. No bytes: the block is private.
struct Place {
  /// Below this offset lies the arena's file or, if it has none, its first segment. From here on, each
  /// segment has a stretch of 4 GiB, by its id.
  static constexpr std::uint64_t kSegments = std::uint64_t{1} << 63;
  static constexpr int kStretchBits = 32;

  static std::uint64_t of_segment(int id) noexcept {
    return kSegments | static_cast<std::uint64_t>(id) << kStretchBits;
  }
  [[nodiscard]] std::optional<int> segment() const noexcept {
    if (offset < kSegments) return std::nullopt;
    return static_cast<int>((offset - kSegments) >> kStretchBits);
  }
  [[nodiscard]] std::uint32_t offset_in_segment() const noexcept {
    return static_cast<std::uint32_t>(offset);
  }

  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

/// What another process of the node needs to open an arena.
struct ArenaName {
  static constexpr std::int32_t kPrivate = INT32_MIN;

  /// The first segment of an arena that has no file.
  [[nodiscard]] std::optional<int> segment() const noexcept {
    return file < 0 && file != kPrivate ? std::optional(~file) : std::nullopt;
  }

  std::int32_t process = 0;
  std::int32_t file = kPrivate;  ///< A descriptor, or the complement of a segment's id.
  std::uint64_t token = 0;       ///< Random, and stored at the arena's start, since ids can mislead.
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

  /// The least that a local peer can map to reach that range of the block.
  [[nodiscard]] Place place_around(std::uint64_t offset, std::uint64_t bytes) const noexcept;

  /// Keeps the arena from ever giving this memory to another: a local peer may still write to it.
  void abandon() noexcept { arena_ = nullptr; }

 private:
  friend class Arena;

  Arena* arena_ = nullptr;
  std::byte* data_ = nullptr;
  Place place_;
  Mapping mapping_;  ///< Only a large block has its own.
};

/// All memory that this process shares with its local peers. Thread-safe; outlives its blocks.
///
/// The arena is one sparse, nameless file, so nothing is left behind however the process ends, and the size
/// of /dev/shm does not matter. Where local peers could not open that file, or it may not grow, segments take
/// its place. If neither can be had, the arena is private.
///
/// Small blocks are cut from slabs, which owner and local peers map once: a small window costs no system
/// call.
class Arena {
 public:
  static constexpr std::size_t kSlabBytes = kMiB;
  static constexpr std::size_t kLargestInSlab = 64 * kKiB;

  Arena();

  [[nodiscard]] const ArenaName& name() const noexcept { return name_; }

  /// Throws if there is no memory. A large block is private if no shared memory is left.
  Block allocate(std::uint64_t bytes);
  /// For a large block that local peers cannot do without, and of which most is never touched. If the block
  /// cannot be shared, the whole arena becomes private, so this must come before the name is given out.
  Block allocate_sparse(std::uint64_t bytes);
  /// For memory that no local peer will map: large blocks then get the kernel's huge pages.
  Block allocate_private(std::uint64_t bytes);

  /// In a forked child: keeps its stores to the block, and to the rest of that block's slab, from its parent.
  /// Takes no lock. A segment's pages stay shared.
  void unshare(const Block& block) const noexcept;

 private:
  friend class Block;

  struct Piece {
    std::byte* data;
    std::uint64_t offset;
  };

  /// Pages that local peers can map, unless the mapping is empty.
  struct Pages {
    Mapping mapping;
    std::uint64_t offset = 0;
  };

  /// What pages are for.
  enum class Use : std::uint8_t { slab, block, sparse_block };

  Pages extend_file(std::uint64_t bytes, bool reserve);
  Pages extend(std::uint64_t bytes, Use use);
  void open();
  void add_slab(Pages pages);
  Block allocate_large(std::uint64_t bytes, Use use);
  Piece cut(std::size_t bytes);
  void release(const Block& block) noexcept;

  std::optional<File> file_;
  ArenaName name_;
  std::mutex mutex_;
  std::uint64_t file_bytes_ = 0;
  Gaps gaps_;
  std::vector<Mapping> slabs_;
  std::uint64_t slab_offset_ = 0;
  std::size_t slab_used_ = kSlabBytes;
  std::array<std::vector<Piece>, 17> idle_;  ///< By the logarithm of their size.
};

}  // namespace transom::mr
