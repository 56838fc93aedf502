#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "mr/registry.h"
#include "osc/attachments.h"
#include "osc/locks.h"
#include "osc/records.h"
#include "progress/peer.h"

namespace transom::osc {

/// The target's side of a window: all that the records of origins act on. Guarded by the engine's lock.
struct Exposure {
  /// An origin for which the engine holds a ticket.
  struct Waiter {
    progress::Peer* peer;
    Selection selection;
    TicketLock::Ticket ticket;
    std::vector<std::byte> parked;  ///< Its records so far. The origin keeps them few.
  };

  struct Leased {
    Bounds bounds;
    std::unique_ptr<mr::Registration> registration;
  };

  [[nodiscard]] bool holds(const Run& run) const noexcept {
    if (attachments) return attachments->hold(run) || allocated->hold(run);
    if (run.count == 1) return within(run.offset, run.length, size);
    const auto bounds = run.bounds();
    return bounds && within(bounds->begin, bounds->bytes(), size);
  }

  Address base = 0;
  std::uint64_t size = 0;
  Control* control = nullptr;
  std::unique_ptr<mr::Registration> registration;

  // Dynamic windows.
  std::optional<Attachments> attachments;
  /// The memory of the process's allocated windows counts as attached. gfortran has OpenCoarrays
  /// allocate a window for a coarray's component, and then reach it through the dynamic window.
  const Attachments* allocated = nullptr;
  SlotTable<Leased> leases;

  // Passive target.
  std::unordered_map<std::int64_t, Waiter> waiters;  ///< By rank.
  std::deque<std::int64_t> queue;                    ///< The same ranks, in the order of their tickets.

  // Active target.
  std::unordered_map<std::int64_t, std::uint64_t> posts;  ///< By sender, since they come early too.
  std::uint64_t completes = 0;
  std::array<std::uint64_t, 32> barriers{};  ///< Arrivals ever, by round.
};

}  // namespace transom::osc
