// Watches the calls in which a thread waits inside the host MPI: the creation of a window, and MPI_Finalize.
//
// A rank that has waited long asks the rank before it whether that has entered too. Only the first rank, and
// those whose predecessor has not, go on to claim the report, and only the winner asks all.
#pragma once

#include "osc/hangs/stall_reporter.h"
#include "telemetry/route.h"

namespace transom::osc {

class CollectiveWait;

/// Guarded by the engine's lock.
class CollectiveWatch {
 public:
  CollectiveWatch(Runtime& runtime, LocationServer& server, LocationClient& client,
                  StallReporter& reporter) noexcept
      : runtime_(runtime), server_(server), client_(client), reporter_(reporter) {}

  void tick();

 private:
  friend class CollectiveWait;

  struct Entry {
    std::list<OpenWait>::iterator wait;
    Directory::Comm comm;
    std::uint64_t event;  ///< In the trace.
    Duration start;
    Duration next_warning;
  };

  std::optional<Stall> examine(const OpenWait& wait, const CommContext& comm, Duration waited);
  [[nodiscard]] bool is_open(const OpenWait& wait) const;

  Runtime& runtime_;
  LocationServer& server_;
  LocationClient& client_;
  StallReporter& reporter_;
  std::list<Entry> entries_;
};

/// One such call, from construction to destruction, which both need the engine's lock free.
class CollectiveWait {
 public:
  /// `reason` is WaitReason::create or ::finalize. With a null `comm` the wait is only shown, and not
  /// watched.
  CollectiveWait(CollectiveWatch& watch, WaitReason reason, Directory::Comm comm);
  CollectiveWait(const CollectiveWait&) = delete;
  CollectiveWait& operator=(const CollectiveWait&) = delete;
  ~CollectiveWait();

 private:
  CollectiveWatch& watch_;
  std::list<CollectiveWatch::Entry>::iterator entry_;
};

}  // namespace transom::osc
