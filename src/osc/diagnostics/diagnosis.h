#pragma once

#include <string>

#include "osc/diagnostics/status_poll.h"

namespace transom::osc {

/// What a thread waits for.
struct Wait {
  WaitReason reason;
  const char* what;
  std::uint64_t barrier = 0;
  std::uint8_t round = 0;
  LockKind lock{};
  bool by_tests = false;  ///< The program loops on a test, which no timeout ends.

  [[nodiscard]] bool in_barrier() const noexcept {
    return reason == WaitReason::fence || reason == WaitReason::close;
  }
};

/// The cause of a long wait.
struct Diagnosis {
  Fields fields;  ///< `peer`, the rank at fault, and what else is known.
  std::string hint;
  int culprit = 0;     ///< That rank in the window; for a lock, the target.
  int peer = kNoRank;  ///< The rank at fault, in MPI_COMM_WORLD; for a lock, its holder.
  bool culprit_lives = true;
  Errc error = Errc::none;  ///< Set if the wait is hopeless.
  bool quiet = false;       ///< Another rank reports the stall.
};

/// Finds the cause in the replies to a finished poll. `awaited` are the ranks from which the wait expects
/// something.
Diagnosis diagnose(Lock& lock, RankLookup& lookup, const Wait& wait, std::span<const int> awaited,
                   const StatusPoll& poll);

}  // namespace transom::osc
