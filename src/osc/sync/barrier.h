// The barrier of MPI_Win_fence and MPI_Win_free. context/barrier_plan.h says who tells whom.
//
//   rank -> partner   barrier or free_barrier  or a count in shared memory; see announce.h
//   rank -> partner   Blame                    before that, for statistics and traces; see protocol/status.h
//   rank -> partners  barrier_failure          only if a wait fails; names the rank at fault
//
// Each round has one sender, so the number of its arrivals tells one barrier from the next.
#pragma once

#include <memory>
#include <vector>

#include "osc/origin/target_table.h"

namespace transom::osc {

/// Owns this rank's side of a window's barriers; their counts are in the Exposure. One thread at a time.
class Barrier {
 public:
  Barrier(const WindowContext& context, Exposure& exposure, TargetTable& targets) noexcept
      : context_(context), exposure_(exposure), targets_(targets) {}

  /// Connects to the partners, the first time. The engine's lock must be free.
  void prepare() {
    if (partners_.empty()) connect_partners();
  }

  /// From here on, this rank tells those who ask that it has entered. Needs the engine's lock.
  void enter() noexcept {
    TRANSOM_ASSERT(engine_locked());
    ++exposure_.barriers;
    exposure_.rounds_sent = 0;
  }

  /// Runs the rounds, for WaitReason::fence or ::close, and returns their failure. Once a barrier has failed,
  /// all later ones do.
  std::unique_ptr<Error> run(Lock& lock, WaitReason reason);

  /// Stands in for a barrier of MPI_Win_free that has failed: asks every rank until each has entered that
  /// call or has failed too.
  void await_survivors(Lock& lock);

 private:
  void connect_partners();
  void await_round(Lock& lock, WaitReason reason, BarrierPlan::Step step);
  void spread_failure();
  void charge(Lock& lock, TimedWait& timed, BarrierPlan::Step step);
  void pass_blame(const Target& partner, std::uint8_t round);

  const WindowContext& context_;
  Exposure& exposure_;
  TargetTable& targets_;
  std::vector<Target*> partners_;  ///< Those whom this rank tells, in that order.
  std::unique_ptr<Error> broken_;  ///< Why no barrier of this window can succeed any more.
  struct {
    std::uint64_t barrier = 0;
    int cause = kNoRank;
    Duration waited{};
  } longest_;  ///< Of the waits in a barrier, if they are timed.
};

}  // namespace transom::osc
