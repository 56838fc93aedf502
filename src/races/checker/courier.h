#pragma once

#include "races/checker/windows.h"
#include "races/exchange/mailbox.h"

namespace transom::races {

/// Takes each completed access to the rank whose memory it is, and has that rank forget it once all are past
/// it. Needs the checker's lock.
class Courier {
 public:
  Courier(int rank, int ranks, Timeline& timeline, Mailbox& mailbox, LocalMemory& memory,
          const Windows& windows, Tally& tally)
      : rank_(rank),
        ranks_(ranks),
        timeline_(timeline),
        mailbox_(mailbox),
        memory_(memory),
        windows_(windows),
        tally_(tally) {}

  void send(int target, Access access);
  /// For each MPI call. Now and then it sends what has gathered, and checks what has come.
  void serve();

  /// Collective. Orders all ranks of `comm`, an intracommunicator, and checks all that they have completed.
  void checkpoint(Word comm, const Members& members);

 private:
  void ship(int target, Batch batch);
  void ship_all();
  /// What all of this rank's accesses that have not been sent yet will follow.
  [[nodiscard]] VectorClock floor() const;
  void prune(const Members& members, std::span<const Tick> horizon);

  int rank_;
  int ranks_;
  Timeline& timeline_;
  Mailbox& mailbox_;
  LocalMemory& memory_;
  const Windows& windows_;
  Tally& tally_;
  std::map<int, Batch> batches_;
  Time polled_{};
  Time shipped_{};
  Time settled_ = Clock::now();
  std::size_t kept_bytes_ = 0;  ///< By the last pruning.
};

}  // namespace transom::races
