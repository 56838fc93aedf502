#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/on_demand.h"
#include "mr/registry.h"
#include "osc/gpu/memory_location.h"
#include "osc/protocol/records.h"
#include "osc/protocol/shared_state.h"
#include "osc/protocol/status.h"
#include "osc/tables/attachments.h"
#include "osc/tables/global_lock_state.h"
#include "osc/tables/notification_counters.h"
#include "progress/peer/peer.h"

namespace transom::osc {

/// The target's side of a window: all that the records of origins act on. Guarded by the engine's lock.
struct Exposure {
  /// An origin for which the engine holds a ticket.
  struct Waiter {
    progress::Peer* peer;
    Selection selection;
    TicketLock::Ticket ticket;
    std::vector<std::byte> parked;  ///< The origin's records since its request, which it keeps few.
  };

  /// An origin for which the engine holds the lock.
  struct Holder {
    progress::Peer* peer;
    LockMode mode;
  };

  /// The last rank that has undertaken to report a stall.
  struct Claim {
    Time time;
    const progress::Peer* peer = nullptr;
  };

  /// What has come for one round of the barrier.
  struct Round {
    std::uint64_t arrivals = 0;
    bool free_barrier = false;  ///< The last arrival is that of MPI_Win_free.
  };

  struct Leased {
    progress::Peer* peer = nullptr;
    int rank = 0;
    Bounds bounds;
    std::shared_ptr<mr::Registration> registration;
    Handle recall_to = Handle::none;  ///< The origin's ReplyState, if it keeps the lease.
  };

  /// An attached region that origins may keep leases on.
  struct KeptRegion {
    bool registering = true;
    std::shared_ptr<mr::Registration> registration;  ///< Null afterwards if the provider has refused.
  };

  /// An origin's accumulate that this rank's provider is working on.
  struct Relay {
    enum class Step : std::uint8_t { pending, done, refused };

    Step step = Step::pending;
    std::array<std::byte, sizeof(std::uint64_t)> old_value{};
  };

  struct RegisteredLock {
    ProviderLock words;
    std::unique_ptr<mr::Registration> registration;
  };

  [[nodiscard]] bool holds(const Run& run) const noexcept {
    if (attachments) return attachments->hold(run) || allocated->hold(run);
    if (run.count == 1) return within(run.offset, run.length, size);
    const auto bounds = run.bounds();
    return bounds && within(bounds->begin, bounds->bytes(), size);
  }

  /// True if the window is one range of system memory, and no origin's records are being parked.
  [[nodiscard]] bool plain() const noexcept { return !attachments && gpu_regions.empty() && !parks(); }
  [[nodiscard]] bool parks() const noexcept { return !queue.empty() || !replays.empty(); }

  Address base = 0;
  std::uint64_t size = 0;
  SharedState* shared_state = nullptr;
  std::span<LocalSlot> slots;
  std::span<const progress::ProcInfo> procs;  ///< By rank in the window.
  std::unique_ptr<mr::Registration> registration;
  GpuRegions gpu_regions;
  std::unique_ptr<const Part> part;  ///< For origins that ask. Null if the parts were gathered.

  /// Null for none. It changes only within a collective call, so the program's threads read it without the
  /// lock.
  std::shared_ptr<NotificationCounters> counters;

  // Dynamic windows.
  std::unique_ptr<Attachments> attachments;
  /// The memory of the process's allocated windows counts as attached. gfortran has OpenCoarrays
  /// allocate a window for a coarray's component, and then reach it through the dynamic window.
  const Attachments* allocated = nullptr;
  OnDemand<SlotTable<Leased>> leases;
  OnDemand<std::map<Address, KeptRegion>> kept_regions;  ///< By their bases.

  // Passive target.
  std::list<Waiter> queue;                                                ///< In the order of their tickets.
  OnDemand<std::map<std::int64_t, std::list<Waiter>::iterator>> waiters;  ///< The same, by rank.
  std::map<std::int64_t, Holder> holders;
  std::list<Waiter> replays;  ///< Holders whose parked records have not all been executed yet.
  OnDemand<std::map<std::int64_t, std::shared_ptr<Relay>>> relays;  ///< By rank.
  std::unique_ptr<GlobalLockState> global_lock;                     ///< Null until it is first used.
  std::unique_ptr<RegisteredLock> provider_lock;  ///< Null unless the provider takes the lock.
  std::vector<TicketLock::Ticket> orphans;        ///< Tickets whose origins have died or given up.

  // Active target.
  OnDemand<std::map<std::int64_t, std::uint64_t>>
      posts;                   ///< Unused posts by sender, since they come early too.
  std::vector<int> completed;  ///< The origins that have completed this epoch.
  std::vector<Round> rounds;
  OnDemand<std::map<std::uint32_t, Blame>> blames;                 ///< The last for each round.
  std::vector<std::array<std::uint8_t, LocalSlot::kCalls>> taken;  ///< Announcements seen, by slot.
  std::optional<BarrierFailure> barrier_failure;

  // What this rank tells those who wait for it.
  std::uint64_t barriers = 0;     ///< How many it has entered.
  std::uint64_t rounds_sent = 0;  ///< A bit for each, of the last barrier.
  bool closing = false;
  OnDemand<std::vector<Claim>> claims;  ///< By WaitReason; empty until the first.
};

}  // namespace transom::osc
