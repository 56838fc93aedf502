#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "base/clock.h"
#include "mr/shm/arena.h"

namespace transom::osc {

using NotificationCounter = std::atomic<std::int64_t>;

/// A rank's counters of notified RMA, in memory that its local peers map. Requests share them with the
/// window.
struct NotificationCounters {
  /// What a request waits for. Whoever lowers the counter notes whether it had got there.
  struct Goal {
    std::size_t index;
    std::int64_t value;
    bool reached = false;
  };

  NotificationCounters(mr::Arena& arena, std::size_t count)
      : block(arena.allocate(count * sizeof(NotificationCounter))),
        values(reinterpret_cast<NotificationCounter*>(block.data()), count) {
    std::uninitialized_value_construct(values.begin(), values.end());
  }

  mr::Block block;
  const std::span<NotificationCounter> values;
  std::atomic<bool> any_awaited{false};
  // Guarded by the engine's lock.
  std::vector<std::weak_ptr<Goal>> awaited;
  Time last_tested;      ///< By any request, if waits are timed.
  bool retired = false;  ///< The window no longer has them.
};

}  // namespace transom::osc
