// LockMethod::provider: every origin, the target itself too, takes the target's ProviderLock by fi_atomic.
//
//   origin -> target  ask_lock_key                      once, before its first lock
//   origin -> NIC     add to requested, read released   together; the read again, ever more seldom, until its
//   turn origin -> NIC     write last_writer                 if exclusive, so that a stall can name the
//   holder origin -> NIC     add to released                   after the operations; nobody waits for it
//
// So an epoch takes two round trips, and none of the target's CPU. But only its owner can release a ticket:
// if a holder dies or a waiter gives up, the lock is never granted again.
//
// The functions need the engine's lock free.
#pragma once

#include "osc/origin/target.h"

namespace transom::osc::lock_provider {

/// Takes the lock in the target's `lock_mode`, and waits for it.
void acquire(Target& target);

/// No operation may be outstanding.
void release(Target& target);

}  // namespace transom::osc::lock_provider
