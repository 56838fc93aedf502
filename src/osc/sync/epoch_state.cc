#include "osc/sync/epoch_state.h"

namespace transom::osc {

void EpochState::require_no_access() {
  require_open();
  if (holds_a_lock()) fail(Errc::sync, "a lock is still held; MPI_Win_unlock is missing");
  last_locked_.store(nullptr, std::memory_order_relaxed);
  switch (access()) {
    case Epoch::fence:
      fail(Errc::sync, "operations were issued since the last fence; MPI_Win_fence is missing");
    case Epoch::start: fail(Errc::sync, "an access epoch is still open; MPI_Win_complete is missing");
    case Epoch::lock_all: fail(Errc::sync, "all ranks are still locked; MPI_Win_unlock_all is missing");
    default: break;
  }
}

}  // namespace transom::osc
