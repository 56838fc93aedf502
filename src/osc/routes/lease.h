// The origin's side of a lease; handlers/leases.h lists the messages.
//
// A dynamic window lends memory for one operation at a time. A key that was kept longer could outlive a
// detach, and a new attach at the same address would hide that.
#pragma once

#include "osc/routes/operation.h"

namespace transom::osc {

/// Waits for the target's reply.
Lease request_lease(Lock& lock, Target& target, Bounds bounds, LeaseKey key);

/// Ends the lease as soon as the transfers that have been submitted are done. Needs the engine's lock.
void return_lease(Target& target, Handle lease);

/// Calls `move(lease)` once the target's memory may be reached directly, under a lease if the window is
/// dynamic. Returns false if there is no lease to be had.
template <class Move>
bool with_direct_access(Lock& lock, Target& target, const Operation& operation, LeaseKey key,
                        const Move& move) {
  target.await_direct_access(lock);
  if (!target.part.dynamic) {
    move(Lease{});
    return true;
  }
  const Lease lease = request_lease(lock, target, *operation.target.bounds(), key);
  if (lease.handle == Handle::none) return false;
  const auto failure = capture_error([&] { move(lease); });
  return_lease(target, lease.handle);
  if (failure) throw Error(*failure);
  return true;
}

}  // namespace transom::osc
