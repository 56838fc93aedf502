#pragma once

#include "osc/context/window_context.h"

namespace transom::osc {

/// What the diagnostics need to know of a window's ranks. TargetTable implements it. Its methods release
/// the engine's lock to connect to a rank for the first time, and throw if that fails.
class RankLookup {
 public:
  struct Entry {
    progress::Peer* peer;  ///< May be null for this rank itself.
    Handle window;         ///< That rank's handle for the window.
  };

  [[nodiscard]] virtual const WindowContext& context() const noexcept = 0;
  virtual Entry find(Lock& lock, int rank) = 0;
  /// The last operation on the rank and the way that it took, for a log line.
  virtual Fields fields(Lock& lock, int rank) = 0;

  /// Has the watchdog ask the rank for a sign of life, though it may owe no reply.
  void suspect(Lock& lock, int rank) {
    progress::Peer* peer = find(lock, rank).peer;
    if (rank != context().rank) peer->liveness.suspected = true;
  }

 protected:
  ~RankLookup() = default;
};

}  // namespace transom::osc
