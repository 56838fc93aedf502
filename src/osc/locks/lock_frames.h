// LockMethod::frames: the target's engine takes the TicketLock for the origin; see handlers/lock_server.h.
// Except on a shared window, MPI_Win_lock is lazy: it sends nothing, and waits only for the thread's earlier
// lazy lock. So a short epoch is one frame and one round trip:
//
//   origin -> target  lock        with the first operation (Target::make_room)
//   origin -> target  operations
//   origin -> target  unlock      in the same frame, which asks for an ack
//   target -> origin  granted     at once if the lock is free
//
// If the ticket must wait, the target parks the operations and the unlock, and still acks the frame. It sends
// `granted` once it has executed them, behind their replies.
//
// MPI_Win_lock_all sends `try_lock`, and gets `granted` or `denied` at once. An origin whose wait fails sends
// `withdraw`, and gets `denied` unless the grant is already on its way.
//
// The functions need the engine's lock free, unless they have a `Lock&` or say otherwise.
#pragma once

#include "osc/origin/target.h"

namespace transom::osc::lock_frames {

/// Takes the lock in the target's `lock_mode`, and waits for it.
void acquire(Target& target);

/// Only notes that the lock is wanted.
void acquire_lazily(Target& target);

/// Waits for the calling thread's lazy lock, on any window, if it has one.
void settle_lazy_lock(Runtime& runtime);

/// Asks for a shared lock without queueing. Needs the engine's lock.
void try_shared(Target& target);
/// Waits for the reply to that. Unless the lock was granted, the target's state is `none` afterwards.
std::unique_ptr<Error> await_try(Lock& lock, Target& target);

/// Sends the release, and does not wait. No operation may be outstanding.
void release(Target& target);

/// Sends the release in the frame of the epoch's last operations. The lock's state is `unchecked` afterwards.
void release_behind_operations(Lock& lock, Target& target);

}  // namespace transom::osc::lock_frames
