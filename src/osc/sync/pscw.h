// MPI_Win_post, _start, _complete and _wait. Either message may be a count in shared memory; see announce.h.
//
//   target -> each origin  post        awaited by the first operation on the target, not by MPI_Win_start
//   origin -> target       operations
//   origin -> each target  complete    behind the operations, so it needs no ack
#pragma once

#include <span>
#include <vector>

#include "osc/sync/epoch_state.h"

namespace transom::osc {

/// Owns the groups of a window's access and exposure epochs. One thread at a time may use each side. The
/// methods are MPI's calls, and need the engine's lock free.
class Pscw {
 public:
  Pscw(const WindowContext& context, Exposure& exposure, TargetTable& targets, EpochState& epochs) noexcept
      : context_(context), exposure_(exposure), targets_(targets), epochs_(epochs) {}
  Pscw(const Pscw&) = delete;
  Pscw& operator=(const Pscw&) = delete;
  ~Pscw();

  // The origin's side.
  void start(std::span<const int> targets, Asserts asserts);
  /// Waits for the post of a target in the group of `start`.
  void await_post(Lock& lock, Target& target);
  void complete();

  // The target's side.
  void post(std::span<const int> origins, Asserts asserts);
  void wait();
  bool test();

 private:
  [[nodiscard]] std::vector<int> missing_origins() const;
  bool end_exposure_if_complete();
  void end_exposure_if_hopeless(Lock& lock);

  const WindowContext& context_;
  Exposure& exposure_;
  TargetTable& targets_;
  EpochState& epochs_;
  std::vector<Target*> started_;  ///< The targets of the access epoch.
  std::vector<int> origins_;      ///< The origins of the exposure epoch.
  bool origin_lost_ = false;      ///< An exposure epoch has ended without one of its origins.
  Time last_tested_;
  std::unique_ptr<StallMonitor> tests_;  ///< Of a loop of MPI_Win_test. Guarded by the engine's lock.
};

}  // namespace transom::osc
