#pragma once

#include <list>

#include "osc/protocol/records.h"

namespace transom::osc {

/// The attached regions of one target to which an origin has keys; handlers/leases.h lists the messages.
/// Guarded by the engine's lock.
struct KeptLeases {
  struct Entry {
    Bounds region;
    mr::RemoteKey key;
    Handle handle;
    int users = 0;  ///< Threads that have released the lock in the middle of an operation on the region.
    bool recalled = false;
  };

  explicit KeptLeases(Handle target_window) noexcept : window(target_window) {}

  /// Null unless a lease covers the bounds. The target grants few.
  [[nodiscard]] Entry* find(Bounds bounds) noexcept {
    for (Entry& entry : entries) {
      // Bounds that begin before the region wrap around.
      const auto offset = static_cast<std::uint64_t>(bounds.begin) - entry.region.begin;
      if (entry.key.covers(offset, bounds.bytes()) && !entry.recalled) [[likely]]
        return &entry;
    }
    return nullptr;
  }

  const Handle window;
  std::list<Entry> entries;
  bool asking = false;
  int respite = 0;  ///< After a refusal, for how many operations not to ask.
};

}  // namespace transom::osc
