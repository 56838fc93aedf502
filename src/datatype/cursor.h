// Walks, cuts, packs and copies the buffers that layouts describe. One thread at a time uses a cursor.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "datatype/layout.h"

namespace transom {

/// Walks the bytes of a buffer in the order of its type map. The layout must outlive the cursor, which must
/// not be moved past the end.
class Cursor {
 public:
  /// Walks nothing.
  Cursor() = default;
  explicit Cursor(const Buffer& buffer) noexcept;
  /// Walks one run, moved by `base`.
  Cursor(const Run& run, Address base) noexcept : run_(run) { run_.offset += base; }

  /// The bytes that follow without a gap, and where they are.
  [[nodiscard]] std::uint64_t contiguous() const noexcept { return run_.length - used_; }
  [[nodiscard]] Address address() const noexcept { return run_.offset + static_cast<Address>(used_); }
  /// What follows, seen as evenly spaced blocks of `width` bytes, which are at most `contiguous()`.
  [[nodiscard]] Run rows(std::uint64_t width) const noexcept {
    if (width == run_.length) return run_;
    return {address(), width, static_cast<std::int64_t>(width), contiguous() / width};
  }

  /// Advances by the longest run that has at most `limit` bytes, and returns that run.
  Run take(std::uint64_t limit) noexcept;
  void skip(std::uint64_t bytes) noexcept;

  /// Copy between the next `bytes` of the buffer and packed memory.
  void pack(std::byte* to, std::uint64_t bytes) noexcept;
  void unpack(const std::byte* from, std::uint64_t bytes) noexcept;

 private:
  /// A place in the copies of one layout.
  struct Level {
    Level() = default;
    Level(const Layout& body, const Spacing& all) noexcept;

    /// False if this copy is the last.
    bool next_copy() noexcept;
    void find_stop() noexcept;

    const Layout* layout = nullptr;  ///< Null if `run_` is all there is.
    Spacing copies{};                ///< The current one, and those that follow.
    const Run* first = nullptr;      ///< Null if the layout has loops.
    const Run* run = nullptr;        ///< The next.
    const Run* stop = nullptr;       ///< Where the next loop comes, or else the end of the runs.
    const Loop* loop = nullptr;      ///< The next.
  };

  template <class Byte, class Move>
  void walk(Byte* packed, std::uint64_t bytes, const Move& move) noexcept;
  void drop_blocks(std::uint64_t blocks) noexcept;
  void next_run() noexcept;
  bool find_run() noexcept;

  Level level_;
  std::vector<Level> outer_;  ///< Where to go on after each loop that has been entered.
  Run run_{};                 ///< What is left of the current run.
  std::uint64_t used_ = 0;    ///< Of its first block.
};

/// As much of a buffer as one record describes.
class Chunk {
 public:
  static constexpr std::size_t kMaxRuns = 64;

  /// Takes at most `limit` bytes from the cursor.
  Chunk(Cursor& cursor, std::uint64_t limit) noexcept;

  /// The limit, at most `bytes`, that makes a chunk end between two elements.
  static std::uint64_t limit_for(Element element, std::uint64_t bytes) noexcept;

  [[nodiscard]] std::span<const Run> runs() const noexcept { return {runs_.data(), count_}; }
  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }

 private:
  std::array<Run, kMaxRuns> runs_;
  std::size_t count_ = 0;
  std::uint64_t bytes_ = 0;
};

/// Copy between a run, moved by `base`, and packed memory.
void gather(const Run& run, Address base, std::byte* to) noexcept;
void scatter(const Run& run, Address base, const std::byte* from) noexcept;

/// Copies the first `bytes` of one buffer to another.
void copy(const Buffer& to, const Buffer& from, std::uint64_t bytes) noexcept;

}  // namespace transom
