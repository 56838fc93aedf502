// The global lock of a large window, which lets MPI_Win_lock_all ask one rank and not each. The window's
// first rank keeps it. It has two modes, each of which any number of ranks may hold at once: `shared`, for
// MPI_Win_lock_all, and `exclusive`, which a writer needs before it locks any one target exclusively.
//
//   member -> first rank  global_lock     gives up what the member has held before
//   first rank -> member  global_granted
//   first rank -> writer  global_recall   once an MPI_Win_lock_all is waiting
//   member -> first rank  global_remind   ever more seldom, while it waits
//   member -> first rank  global_unlock   also to withdraw a request
//
// A writer keeps the lock between its epochs, so that they cost no further trip, until it is recalled or has
// not used it for a while. While both modes are wanted they take turns, and each turn admits all who wait for
// that mode.
//
// A holder may be waiting for a rank of its own mode that stands in the queue, for its message or its lock.
// So a turn in which nobody has released anything for long admits such ranks too. Each time it waits twice as
// long, and so every turn ends.
#pragma once

#include <set>

#include "osc/handlers/sender.h"
#include "osc/tables/tables.h"

namespace transom::osc {

/// Both sides of that protocol. Their state is in the Exposure. Nothing here waits; locks/global_lock.h does.
/// Guarded by the engine's lock.
class GlobalLockServer {
 public:
  GlobalLockServer(Tables& tables, progress::Streams& streams) noexcept
      : tables_(tables), streams_(streams) {}

  /// Makes the state at its first use.
  static GlobalLockState& state_of(Exposure& exposure);

  // A member's calls. The messages leave at the next poll.

  /// Counts one more user, and makes `request` unless the lock is held or requested in that mode already.
  void join(GlobalLockState& state, GlobalLockState::Request request);
  void remind(const GlobalLockState& state) { send(Opcode::global_remind, state.own); }
  void leave(GlobalLockState& state);
  /// At each tick of the watchdog: gives up the locks that are kept in vain, since a rank may stop or die.
  void release_idle_locks();

  /// A null peer is this rank. Returns false if the message is malformed.
  bool on_message(progress::Peer* from, Opcode opcode, const GlobalLockMessage& message);
  /// At the first rank: takes the lock from a rank that holds it or waits for it.
  void release(GlobalLockState& state, int rank);

 private:
  void send(Opcode opcode, GlobalLockState::Request request);
  void give_up_if_unused(GlobalLockState& state);
  void advance(GlobalLockState& state, bool pass_other_mode = false);

  Tables& tables_;
  progress::Streams& streams_;
  std::set<Handle> kept_;  ///< This rank's windows in which it may hold the lock as a writer.
};

}  // namespace transom::osc
