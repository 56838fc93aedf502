#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "osc/handlers/sender.h"
#include "osc/tables/tables.h"

namespace transom::osc {

/// Takes each window's TicketLock for the origins that cannot reach it themselves, and for tickets that their
/// owners have abandoned. The queues are in the Exposure; locks/lock_frames.h lists the messages. Guarded by
/// the engine's lock.
class LockServer {
 public:
  /// Executes the records that were parked while their sender waited. Returns the bytes that it has dealt
  /// with.
  using Replay = std::function<std::size_t(const Sender&, Bytes records)>;

  LockServer(Tables& tables, progress::Streams& streams, Replay replay)
      : tables_(tables), streams_(streams), replay_(std::move(replay)) {}

  /// Grants the lock at once, or queues the sender.
  void request(const Sender& sender, LockMode mode);
  /// Grants a shared lock if that needs no waiting, and otherwise denies it.
  void try_shared(const Sender& sender);
  /// Keeps the record for the grant, and returns true, if its sender is queued.
  static bool park(const Sender& sender, Bytes record);
  /// True while a rank's parked records are being executed. Its later ones must wait for that.
  static bool replaying(const Exposure& exposure, std::int64_t rank) noexcept;
  /// Does nothing unless `rank` holds the lock.
  void release(Handle window, Exposure& exposure, std::int64_t rank);
  /// Ends the sender's request, whether it is still queued or has been granted meanwhile.
  void withdraw(const Sender& sender);

  /// Has the ticket released once it is granted.
  void adopt(Handle window, Exposure& exposure, TicketLock::Ticket ticket);
  /// Has the next `resume` look at the window's queue.
  void recheck(Handle window) {
    if (std::ranges::count(rechecks_, window) == 0) rechecks_.push_back(window);
  }

  [[nodiscard]] bool has_work() const noexcept { return !rechecks_.empty(); }
  /// Grants the requests whose turn has come, and replays their records. Returns `has_work`. The streams call
  /// it, through the Dispatcher, after each frame's records and at each poll while it returns true.
  bool resume();

 private:
  bool grant_waiters(Exposure& exposure);
  bool replay(Exposure& exposure, Exposure::Waiter& waiter);
  void reply(progress::Peer& peer, const Selection& selection, Opcode opcode);

  Tables& tables_;
  progress::Streams& streams_;
  const Replay replay_;
  std::vector<Handle> rechecks_;
};

}  // namespace transom::osc
