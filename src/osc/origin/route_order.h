#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "datatype/layout.h"
#include "progress/peer/peer.h"

namespace transom::osc {

/// An accumulate that the provider may still be working on.
struct PendingAtomic {
  Bounds bounds;
  std::uint64_t last_transfer;
  bool fetches;
  bool writes;
};

/// What one channel's next operations must stay behind, since frames and transfers keep no order with each
/// other, nor transfers among themselves. MPI orders accumulates, and ARMCI-MPI reads back what it has only
/// flushed locally. Guarded by the engine's lock, but where noted.
class RouteOrder {
 public:
  /// Direct accesses, which the target's engine does not see, must follow this frame's ack.
  [[nodiscard]] std::uint64_t frame() const noexcept { return frame_; }
  void keep_behind_frame(std::uint64_t frame) noexcept { frame_ = std::max(frame_, frame); }

  /// The transfer that an operation must follow on any route; zero if none. Needs no lock.
  [[nodiscard]] std::uint64_t transfer_before(bool updates) const noexcept {
    return (updates ? before_updates_ : before_all_).load(std::memory_order_relaxed);
  }
  void keep_behind_transfer(std::uint64_t number) noexcept {
    raise(before_all_, number);
    keep_updates_behind(number);
  }
  /// The same, but only for accumulates that change memory.
  void keep_updates_behind(std::uint64_t number) noexcept { raise(before_updates_, number); }
  void forget_transfers(std::uint64_t done) noexcept {
    for (std::atomic<std::uint64_t>* number : {&before_all_, &before_updates_}) {
      if (number->load(std::memory_order_relaxed) <= done) number->store(0, std::memory_order_relaxed);
    }
  }

  /// A write that is `copied` is complete locally at once.
  void note_transfer(std::uint64_t number, bool copied) noexcept {
    (copied ? last_copied_ : last_borrowing_) = number;
  }
  /// The last transfer that needs a buffer of the program's.
  [[nodiscard]] std::uint64_t last_borrowing() const noexcept { return last_borrowing_; }
  /// The program is told that what it has issued up to `mark` is complete locally.
  void note_local_completion(progress::Mark mark, std::uint64_t transfers_done) noexcept {
    keep_behind_frame(mark.frame);
    if (last_copied_ > transfers_done) keep_behind_transfer(std::min(last_copied_, mark.transfer));
  }

  /// Oldest first. Kept only where the provider does not order atomics as MPI does.
  [[nodiscard]] std::vector<PendingAtomic>& atomics() noexcept { return atomics_; }

 private:
  static void raise(std::atomic<std::uint64_t>& number, std::uint64_t least) noexcept {
    number.store(std::max(number.load(std::memory_order_relaxed), least), std::memory_order_relaxed);
  }

  std::uint64_t frame_ = 0;
  std::uint64_t last_borrowing_ = 0;
  std::uint64_t last_copied_ = 0;
  std::atomic<std::uint64_t> before_all_{0};
  std::atomic<std::uint64_t> before_updates_{0};
  std::vector<PendingAtomic> atomics_;
};

}  // namespace transom::osc
