#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "mr/shm/arena.h"

namespace transom::osc {

using NotificationCounter = std::atomic<std::int64_t>;

/// A rank's counters of notified RMA, in memory that its local peers map. Requests share them with the
/// window.
struct NotificationCounters {
  NotificationCounters(mr::Arena& arena, std::size_t count)
      : block(arena.allocate(count * sizeof(NotificationCounter))),
        values(reinterpret_cast<NotificationCounter*>(block.data()), count) {
    std::uninitialized_value_construct(values.begin(), values.end());
  }

  mr::Block block;
  const std::span<NotificationCounter> values;
  bool retired = false;  ///< The window no longer has them. Guarded by the engine's lock.
};

}  // namespace transom::osc
