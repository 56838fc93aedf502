#pragma once

#include "osc/routes/contiguous.h"
#include "osc/sync/epoch_state.h"

namespace transom::osc {

/// Passive-target synchronisation of one window: MPI's rules for locks and flushes. How a lock is taken is up
/// to the target's LockMethod; see lock_shm.h, lock_frames.h and lock_provider.h. The methods are MPI's
/// calls, and need the engine's lock free.
class PassiveSync {
 public:
  PassiveSync(const WindowContext& context, const WindowMemory& memory, TargetTable& targets,
              EpochState& epochs) noexcept
      : runtime_(context.runtime), context_(context), memory_(memory), targets_(targets), epochs_(epochs) {}

  void lock(LockMode mode, int rank, Asserts asserts);
  void unlock(int rank);
  void lock_all(Asserts asserts);
  void unlock_all();
  /// Window::flush has the fast path.
  void flush(int rank, Completion completion);
  void flush_all(Completion completion);

 private:
  void prepare_lock(Target& target);
  void settle_lazy_lock();
  void take_lock(Target& target);
  [[gnu::noinline]] void lock_as_writer(Target& target);
  void lock_each();
  [[gnu::noinline]] void unlock_after_completion(Target& target);
  int try_all_from(int first);

  Runtime& runtime_;
  const WindowContext& context_;
  const WindowMemory& memory_;
  TargetTable& targets_;
  EpochState& epochs_;
  bool lock_all_checked_ = false;  ///< The open MPI_Win_lock_all had no MPI_MODE_NOCHECK, and holds locks.
};

}  // namespace transom::osc
