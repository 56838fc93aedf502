#pragma once

#include <list>
#include <map>
#include <vector>

#include "osc/protocol/records.h"
#include "progress/peer/peer.h"

namespace transom::osc {

/// One rank's share of a window's global lock; see handlers/global_lock_server.h. Guarded by the engine's
/// lock.
struct GlobalLockState {
  /// A request, and the other end of its messages, which is null for this rank itself.
  struct Request {
    progress::Peer* peer = nullptr;
    GlobalLockMessage message;
  };

  enum class Phase : std::uint8_t { none, requested, held, recalled };

  // Each rank's own request.
  Request own;
  Phase phase = Phase::none;
  int users = 0;       ///< The epochs that are open under it, or wait for it.
  int idle_ticks = 0;  ///< Of the watchdog, since the last of them began.

  // At the first rank.
  std::map<int, Request> holders;  ///< By rank. All have one mode.
  std::list<Request> queue;
  std::vector<Request> unrecalled;  ///< Writers that have been granted the lock since the last recall.
  Time last_change;                 ///< Of the holders, or from no queue to one.
  Duration patience{};  ///< For how long they may stay the same before the queue's own kind is let in.
};

}  // namespace transom::osc
