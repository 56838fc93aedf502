#pragma once

#include "races/checker/epochs.h"
#include "races/checker/messages.h"
#include "races/checker/reporter.h"

namespace transom::races {

/// All of the checker in one process, from MPI_Init to MPI_Finalize. Needs `checker_mutex`.
class Checker {
 public:
  struct Options {
    int rank;
    int ranks;
    int strands;
    int thread_level;
    bool instrumented;
    bool aborts;
  };

  /// Both are collective.
  explicit Checker(const Options& options);
  void finish();

  /// At the start of an MPI call.
  void enter(bool is_sync = false);
  /// Likewise for a thread that may not be allowed to call MPI.
  void enter_without_mpi();
  /// At the end of an MPI call. Returns whether the thread must call traps::arm.
  bool leave(std::uint64_t place);

  /// From here on, or until all ranks have met, accesses are compared only with this rank's pending buffers.
  void stop_following(Tally::Unfollowed why, bool for_good);

  Tally tally;
  Timeline timeline;
  Board board;
  Sites sites;
  Reporter reporter;
  LocalMemory memory;
  Mailbox mailbox;
  Communicators communicators;
  Windows windows;
  Courier courier;
  Operations operations;
  Epochs epochs;
  Messages messages;

 private:
  void follow_lender();

  LocalMemory::Stretch stretch_;
};

}  // namespace transom::races
