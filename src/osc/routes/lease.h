// The origin's side of a lease; handlers/leases.h lists the messages.
#pragma once

#include "osc/handlers/leases.h"
#include "osc/routes/operation.h"

namespace transom::osc {

/// Waits for the target's reply.
Lease request_lease(Lock& lock, Target& target, Bounds bounds, LeaseKey key);

/// True if a kept lease covers the bounds. If none does, may ask for one, and does not wait. Needs the
/// engine's lock.
bool ask_for_kept_lease(Target& target, Bounds bounds);

/// Calls `move(lease)` once the target's memory may be reached directly, under a lease if the window is
/// dynamic. Returns false if there is no lease to be had.
template <class Move>
bool with_direct_access(Lock& lock, Target& target, const Operation& operation, LeaseKey key,
                        const Move& move) {
  target.await_direct_access(lock, operation.updates());
  if (!target.part.dynamic) {
    move(Lease{});
    return true;
  }
  const Lease lease = request_lease(lock, target, *operation.target.bounds(), key);
  if (lease.handle == Handle::none) return false;
  const auto failure = capture_error([&] { move(lease); });
  end_lease(target.channel.streams(), *target.channel.peer, {target.part.window, lease.handle});
  if (failure) throw Error(*failure);
  return true;
}

}  // namespace transom::osc
