#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/bytes.h"

namespace transom::progress {

/// A queue of messages in zeroed shared memory, with one writer and one reader.
///
/// Each message follows a word with its length, which is all that the reader polls: a short message
/// costs it one cache miss. The writer clears the next such word before it publishes this one.
class Ring {
 public:
  static constexpr std::size_t kBytes = 64 * kKiB;

  /// What the writer keeps to itself.
  struct Writer {
    std::uint64_t written = 0;
    std::uint64_t known_read = 0;
    std::uint64_t cleared = 0;  ///< The lines from `written` up to here start with a zero word.
  };

  /// False if there is no room. `message` is not empty, and at most a third of the ring.
  bool push(Writer& writer, Bytes message) noexcept;
  /// True if all that was pushed has been popped.
  [[nodiscard]] bool is_read(const Writer& writer) const noexcept {
    return read_.load(std::memory_order_relaxed) == writer.written;
  }

  /// Any thread of the reading process may ask.
  [[nodiscard]] bool has_message() noexcept {
    return length_at(read_.load(std::memory_order_relaxed)).load(std::memory_order_acquire) != 0;
  }

  /// The oldest message, which stays in place until `pop`. There must be one.
  Bytes front() noexcept;
  void pop(Bytes front) noexcept;

 private:
  static constexpr std::size_t kCapacity = kBytes - kCacheLine;
  static constexpr std::uint64_t kWrap = UINT64_MAX;

  static constexpr std::size_t footprint(std::size_t bytes) noexcept {
    return round_up(sizeof(std::uint64_t) + bytes, kCacheLine);
  }
  std::uint64_t* word_at(std::uint64_t position) noexcept {
    return &words_[position % kCapacity / sizeof(std::uint64_t)];
  }
  std::atomic_ref<std::uint64_t> length_at(std::uint64_t position) noexcept {
    return std::atomic_ref(*word_at(position));
  }

  alignas(kCacheLine) std::atomic<std::uint64_t> read_;
  alignas(kCacheLine) std::array<std::uint64_t, kCapacity / sizeof(std::uint64_t)> words_;
};
static_assert(sizeof(Ring) == Ring::kBytes);

}  // namespace transom::progress
