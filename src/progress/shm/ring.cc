#include "progress/shm/ring.h"

#include <algorithm>

namespace transom::progress {

bool Ring::push(Writer& writer, Bytes message) noexcept {
  const std::size_t needed = footprint(message.size()) + kCacheLine;  // With the next length word.
  const bool wraps = writer.written % kCapacity + needed > kCapacity;
  const std::uint64_t start = wraps ? round_up(writer.written, kCapacity) : writer.written;
  if (start + needed - writer.known_read > kCapacity) {
    writer.known_read = read_.load(std::memory_order_acquire);
    if (start + needed - writer.known_read > kCapacity) return false;
  }
  const std::uint64_t end = start + footprint(message.size());
  if (end >= writer.cleared) length_at(end).store(0, std::memory_order_relaxed);
  std::memcpy(word_at(start) + 1, message.data(), message.size());
  length_at(start).store(message.size(), std::memory_order_release);
  if (wraps) length_at(writer.written).store(kWrap, std::memory_order_release);
  writer.written = end;

  // Those of the next short message, which so need not wait for the reader to give up these lines.
  constexpr std::size_t kAhead = 3 * kCacheLine;
  const std::uint64_t limit = std::min(end + kAhead, writer.known_read + kCapacity);
  for (writer.cleared = std::max(writer.cleared, end + kCacheLine); writer.cleared < limit;
       writer.cleared += kCacheLine) {
    length_at(writer.cleared).store(0, std::memory_order_relaxed);
  }
  return true;
}

Bytes Ring::front() noexcept {
  std::uint64_t position = read_.load(std::memory_order_relaxed);
  if (length_at(position).load(std::memory_order_acquire) == kWrap) {
    position = round_up(position, kCapacity);
    read_.store(position, std::memory_order_release);
  }
  const std::uint64_t room = kCapacity - position % kCapacity - sizeof(std::uint64_t);
  const std::uint64_t length = std::min(length_at(position).load(std::memory_order_acquire), room);
  return {reinterpret_cast<const std::byte*>(word_at(position) + 1), length};
}

void Ring::pop(Bytes front) noexcept {
  read_.store(read_.load(std::memory_order_relaxed) + footprint(front.size()), std::memory_order_release);
}

}  // namespace transom::progress
