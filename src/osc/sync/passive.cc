#include "osc/sync/passive.h"

#include "osc/locks/global_lock.h"
#include "osc/locks/lock_frames.h"
#include "osc/locks/lock_provider.h"
#include "osc/locks/lock_shm.h"

namespace transom::osc {
namespace {

bool by_frames(const Target& target) noexcept { return target.paths.lock_method == LockMethod::frames; }

bool by_shm(const Target& target) noexcept { return target.paths.lock_method == LockMethod::shm; }

inline void acquire(Target& target) {
  if (by_shm(target)) return lock_shm::acquire(target);
  by_frames(target) ? lock_frames::acquire(target) : lock_provider::acquire(target);
}

/// Gives up a lock under which no operation is outstanding.
inline void release(Target& target) {
  const LockState state = target.sync.lock_state();
  target.sync.set_lock_state(LockState::none);
  if (state != LockState::taken) return;
  if (by_shm(target)) return lock_shm::release(target);
  by_frames(target) ? lock_frames::release(target) : lock_provider::release(target);
}

inline void end_epoch(Target& target) {
  // The release of a lock is such a fence itself.
  if (target.sync.lock_state() != LockState::taken) std::atomic_thread_fence(std::memory_order_seq_cst);
  release(target);
}

/// For a target that has failed, when no epoch is open to it.
[[gnu::cold]] void require_recovered(Target& target) {
  Lock lock = target.channel.lock();
  target.health.recover();
  target.health.require_alive(lock);
}

}  // namespace

/// A local peer's lock method is known only once the peer is resolved, and must not change while a lock is
/// held. A remote peer's never changes.
inline void PassiveSync::prepare_lock(Target& target) {
  if (!target.paths.resolved.load(std::memory_order_acquire) && target.channel.peer->local_peer != nullptr)
    targets_.require_resolved(target);
}

/// A thread gets each lock before it asks for its next. Otherwise the order of first use would replace the
/// program's lock order, and correct programs could deadlock.
inline void PassiveSync::settle_lazy_lock() {
  if (runtime_.lazy_locks().any()) lock_frames::settle_lazy_lock(runtime_);
}

inline void PassiveSync::take_lock(Target& target) {
  // Where loads and stores may follow, the lock cannot be lazy.
  by_frames(target) && context_.flavor != Flavor::shared ? lock_frames::acquire_lazily(target)
                                                         : acquire(target);
}

void PassiveSync::lock_as_writer(Target& target) {
  global_lock::acquire(targets_, LockMode::exclusive);
  if (const auto failure = capture_error([&] { take_lock(target); })) {
    global_lock::release(context_);
    throw Error(*failure);
  }
  target.sync.under_global_lock = true;
}

void PassiveSync::lock(LockMode mode, int rank, Asserts asserts) {
  EpochState& epochs = epochs_;
  epochs.require_open();
  Target& target = targets_.at(rank);
  if (epochs.access() != Epoch::none && epochs.access() != Epoch::fence_idle) epochs.require_no_access();
  if (target.sync.locked()) fail(Errc::sync, "rank ", rank, " is already locked by this process");
  prepare_lock(target);
  if (target.failed()) [[unlikely]]
    require_recovered(target);
  target.sync.lock_mode = mode;

  if (asserts.no_check) {
    target.sync.set_lock_state(LockState::unchecked);
  } else {
    settle_lazy_lock();
    context_.has_global_lock&& mode == LockMode::exclusive ? lock_as_writer(target) : take_lock(target);
  }
  epochs.note_lock(target.sync);
}

void PassiveSync::unlock(int rank) {
  Target& target = targets_.at(rank);
  if (!target.sync.locked() || epochs_.access() == Epoch::lock_all)
    fail(Errc::sync, "rank ", rank, " is not locked by MPI_Win_lock");
  if (!by_shm(target) || target.channel.dirty() || target.sync.under_global_lock)
    return unlock_after_completion(target);
  end_epoch(target);
  context_.poll_after_call_on(rank);
}

void PassiveSync::unlock_after_completion(Target& target) {
  Lock lock = target.channel.lock();
  runtime_.lazy_locks().forget(target);
  const auto failure = capture_error([&] {
    if (by_frames(target) && target.sync.lock_state() == LockState::taken)
      lock_frames::release_behind_operations(lock, target);
    if (by_frames(target) || target.channel.dirty()) target.complete(lock, Completion::remote);
  });
  if (failure) target.health.recover();
  lock.unlock();
  const bool under_global_lock = std::exchange(target.sync.under_global_lock, false);
  const auto unreleased = capture_error([&] { end_epoch(target); });
  if (under_global_lock) global_lock::release(context_);
  context_.poll_after_call_on(target.rank);
  if (failure || unreleased) throw Error(failure ? *failure : *unreleased);
}

/// Asks ranks `first` and up for a shared lock, all at once and without queueing. Keeps the locks below the
/// lowest rank that refused, and returns that rank, or the window's size.
int PassiveSync::try_all_from(int first) {
  const int size = context_.comm.size();
  for (int rank = first; rank < size; ++rank) {
    Target& target = targets_.at(rank);
    const auto failure = capture_error([&] { prepare_lock(target); });
    if (failure && !target.failed()) throw Error(*failure);
    target.sync.lock_mode = LockMode::shared;
  }
  std::unique_ptr<Error> failure;
  {
    Lock lock = runtime_.engine().lock();
    for (int rank = first; rank < size; ++rank) {
      Target& target = targets_.at(rank);
      target.health.recover();
      if (target.failed()) {
        // The other targets still work, and each operation on this one will fail.
        target.sync.set_lock_state(LockState::unchecked);
      } else {
        by_frames(target) ? lock_frames::try_shared(target) : lock_shm::try_shared(target);
      }
    }
    // Every reply counts even if one rank has failed: a lock that was denied must not be released.
    for (int rank = first; rank < size; ++rank) {
      Target& target = targets_.at(rank);
      if (!by_frames(target) || target.sync.lock_state() == LockState::unchecked) continue;
      auto lost = lock_frames::await_try(lock, target);
      if (!failure) failure = std::move(lost);
    }
  }
  if (failure) throw Error(*failure);
  int refused = first;
  while (refused < size && targets_.at(refused).sync.locked()) ++refused;
  for (int rank = refused + 1; rank < size; ++rank) release(targets_.at(rank));
  return refused;
}

/// This waits for a rank only while it holds none above that rank, so it cannot deadlock with writers that
/// lock in rank order. Locking each target at its first use could.
void PassiveSync::lock_each() {
  const auto failure = capture_error([this] {
    for (int rank = try_all_from(0); rank < context_.comm.size(); rank = try_all_from(rank + 1))
      acquire(targets_.at(rank));
  });
  if (!failure) return;
  targets_.for_each(release);
  throw Error(*failure);
}

void PassiveSync::lock_all(Asserts asserts) {
  epochs_.require_no_access();
  lock_all_checked_ = !asserts.no_check;
  if (lock_all_checked_) {
    settle_lazy_lock();
    context_.has_global_lock ? global_lock::acquire(targets_, LockMode::shared) : lock_each();
  }
  epochs_.set_access(Epoch::lock_all);
}

void PassiveSync::unlock_all() {
  if (epochs_.access() != Epoch::lock_all) fail(Errc::sync, "the window is not locked by MPI_Win_lock_all");
  const auto failure = capture_error([this] { flush_all(Completion::remote); });
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (lock_all_checked_)
    context_.has_global_lock ? global_lock::release(context_) : targets_.for_each(release);
  targets_.recover();
  epochs_.set_access(Epoch::none);
  if (failure) throw Error(*failure);
}

void PassiveSync::flush(int rank, Completion completion) {
  targets_.require_rank(rank);
  // A target that has not been connected has nothing to flush, and stays unconnected.
  Target* target = targets_.known(rank);
  const LockState state = target != nullptr ? target->sync.lock_state() : LockState::none;
  if (epochs_.access() != Epoch::lock_all && state == LockState::none) [[unlikely]]
    fail(Errc::sync, "a flush needs a lock on rank ", rank);
  const bool acquires = state == LockState::lazy && completion == Completion::remote;
  if (target != nullptr && (target->channel.dirty() || acquires)) {
    Lock lock = runtime_.engine().lock();
    if (acquires) target->await_lock(lock);
    const bool waits = !target->channel.reached(target->channel.flush_point(completion));
    target->complete(lock, completion);
    if (waits) return complete_mapped(completion, memory_.addresses_given());
  }
  if (target != nullptr) target->require_alive();
  complete_mapped(completion, memory_.addresses_given());
  context_.poll_after_call_on(rank);
}

void PassiveSync::flush_all(Completion completion) {
  if (epochs_.access() != Epoch::lock_all) {
    if (!epochs_.passive()) fail(Errc::sync, "a flush needs a lock");
    if (completion == Completion::remote) settle_lazy_lock();
  }
  const bool idle = !targets_.any_dirty();
  if (!idle) {
    Lock lock = runtime_.engine().lock();
    if (const auto failure = targets_.complete_all(lock, completion)) throw Error(*failure);
  }
  complete_mapped(completion, memory_.addresses_given());
  idle ? runtime_.engine().poll_for_write() : runtime_.engine().poll_seldom();
}

}  // namespace transom::osc
