// MPI_Win_fence.
//
//   origin -> each dirty target  a frame that asks for an ack, behind the epoch's operations
//   target -> origin             the ack, behind the replies to those operations
//   all ranks                    the barrier; see barrier.h
//
// A created or allocated window of two ranks takes a shorter way. Once the transfers are done, the barrier's
// record follows the operations in their frame, and only reads wait for an ack.
#pragma once

#include "osc/sync/barrier.h"
#include "osc/sync/epoch_state.h"

namespace transom::osc {

/// It owns no state: that is in the EpochState and the Barrier. One thread at a time.
class Fence {
 public:
  Fence(const WindowContext& context, TargetTable& targets, EpochState& epochs, Barrier& barrier) noexcept
      : context_(context), targets_(targets), epochs_(epochs), barrier_(barrier) {}

  void run(Asserts asserts);

 private:
  std::unique_ptr<Error> fence_two_ranks(Lock& lock);

  const WindowContext& context_;
  TargetTable& targets_;
  EpochState& epochs_;
  Barrier& barrier_;
};

}  // namespace transom::osc
