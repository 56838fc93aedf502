// LockMethod::shm: the origin takes the target's TicketLock itself, and notes its ticket in its LocalSlot.
// Usually no message is sent. The exceptions:
//
//   origin -> target  recheck  after a release, if the target's engine holds tickets for other origins
//   origin -> target  orphan   after a wait that failed: the target's engine takes the ticket over
//
// The functions need the engine's lock free, but for `try_shared`.
#pragma once

#include "osc/origin/target.h"

namespace transom::osc::lock_shm {

/// Polls until the ticket is granted. If the wait fails, gives the ticket up and throws.
[[gnu::noinline]] void await_turn(Target& target, TicketLock::Ticket ticket);
/// Has the target's LockServer look at its queue: by `recheck`, or by a call if the target is this rank.
[[gnu::noinline]] void wake_engine(Target& target);

/// Takes the lock in the target's `lock_mode`, and waits for it.
inline void acquire(Target& target) {
  TicketLock& lock = target.paths.shared_state->lock;
  const TicketLock::Ticket ticket =
      target.paths.slot->request(lock, target.sync.lock_mode, target.context().rank);
  if (!lock.granted(ticket)) await_turn(target, ticket);
  target.sync.set_lock_state(LockState::taken);
}

/// Takes a shared lock if that needs no waiting.
inline void try_shared(Target& target) noexcept {
  if (target.paths.slot->try_shared(target.paths.shared_state->lock, target.context().rank))
    target.sync.set_lock_state(LockState::taken);
}

inline void release(Target& target) {
  if (target.paths.slot->release(target.paths.shared_state->lock, target.sync.lock_mode)) wake_engine(target);
}

}  // namespace transom::osc::lock_shm
