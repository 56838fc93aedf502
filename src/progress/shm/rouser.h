#pragma once

#include <utility>
#include <vector>

#include "progress/shm/mailbox.h"

namespace transom::progress {

/// Ends the nap of a local peer's progress thread if frames lie unread and the peer's application has stopped
/// polling. A send wakes only a thread that sleeps on the mailbox; see ProgressThread. Not thread-safe.
class Rouser {
 public:
  /// Follows each send. The outbox must outlive this.
  void watch(Outbox& outbox) {
    if (!std::exchange(outbox.watched, true)) watched_.push_back(&outbox);
  }

  /// For a peer that has failed, and will read nothing more.
  void forget(Outbox& outbox) noexcept {
    if (std::exchange(outbox.watched, false)) std::erase(watched_, &outbox);
  }

  /// For each poll.
  void run(Time now) {
    if (watched_.empty() || now - last_look_ < kLookGap) [[likely]]
      return;
    last_look_ = now;
    std::erase_if(watched_, [](Outbox* outbox) {
      outbox->watched = outbox->has_unread();
      if (outbox->watched && !outbox->has_polled_within(Mailbox::kRouseAfter)) outbox->end_nap();
      return !outbox->watched;
    });
  }

 private:
  static constexpr Duration kLookGap = Mailbox::kRouseAfter / 2;

  std::vector<Outbox*> watched_;  ///< Those that may have frames unread.
  Time last_look_;
};

}  // namespace transom::progress
