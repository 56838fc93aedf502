#pragma once

#include <atomic>
#include <span>

#include "base/clock.h"
#include "mr/arena.h"
#include "mr/neighbour.h"
#include "progress/ring.h"

namespace transom::progress {

/// The part of a mailbox that all of its senders share.
struct MailboxHeader {
  mr::Place rings;
  std::atomic<std::uint32_t> claimed;
  alignas(kCacheLine) std::atomic<std::uint32_t> asleep;  ///< A futex.

  void wake() noexcept;
};

/// Where the frames of neighbours arrive: one ring for each that has sent any.
class Mailbox {
 public:
  static constexpr std::uint32_t kRings = 1024;

  explicit Mailbox(mr::Arena& arena);

  [[nodiscard]] mr::Place place() const noexcept { return header_block_.place(); }

  [[nodiscard]] std::span<Ring> rings() const noexcept {
    return {reinterpret_cast<Ring*>(rings_block_.data()),
            std::min(header_.claimed.load(std::memory_order_acquire), kRings)};
  }

  /// Any thread may ask.
  [[nodiscard]] bool has_mail() const noexcept {
    for (Ring& ring : rings()) {
      if (ring.has_message()) return true;
    }
    return false;
  }

  /// Returns when there is mail, on `wake`, or at the limit. One thread at a time.
  void sleep(Duration limit) noexcept;
  void wake() noexcept { header_.wake(); }

 private:
  mr::Block header_block_;
  mr::Block rings_block_;
  MailboxHeader& header_;
};

/// This process's ring in a neighbour's mailbox. Not thread-safe.
class Outbox {
 public:
  /// Throws if the mailbox cannot be mapped or has no ring left.
  Outbox(mr::Neighbour& neighbour, mr::Place mailbox);

  /// False if the ring is full. Wakes the neighbour's progress thread if it sleeps.
  bool send(Bytes message) noexcept;

 private:
  mr::View view_;
  MailboxHeader& header_;
  mr::Mapping ring_;
  Ring::Writer writer_;
};

}  // namespace transom::progress
