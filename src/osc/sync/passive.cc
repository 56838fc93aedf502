// Passive-target synchronisation: locks and flushes.

#include <algorithm>

#include "osc/window.h"

namespace transom::osc {
namespace {

LockState state_of(const Target& target) noexcept {
  return target.lock_state.load(std::memory_order_relaxed);
}

/// For a target that has `failed`, when no epoch is open to it.
[[gnu::cold]] void require_recovered(Target& target) {
  Lock lock = target.runtime().engine().lock();
  target.recover();
  if (target.failed()) target.fail(lock);
}

}  // namespace

bool Window::holds_a_lock() const noexcept {
  const Target* last = last_locked_.load(std::memory_order_acquire);
  if (last == nullptr) return false;
  if (state_of(*last) != LockState::none) return true;
  const std::lock_guard guard(connect_mutex_);
  return std::any_of(connected_.begin(), connected_.end(),
                     [](const auto& target) { return state_of(*target) != LockState::none; });
}

/// A thread gets each lock before it asks for its next. Otherwise the order of first use would
/// replace the program's lock order, and correct programs could deadlock.
inline void Window::settle_lazy_locks() {
  if (context_.runtime.any_lazy_lock.load(std::memory_order_relaxed)) await_lazy_lock();
}

void Window::await_lazy_lock() {
  Runtime& runtime = context_.runtime;
  Lock lock = engine().lock();
  const auto mine =
      std::find_if(runtime.lazy_locks.begin(), runtime.lazy_locks.end(),
                   [](const Runtime::LazyLock& lazy) { return lazy.thread == std::this_thread::get_id(); });
  if (mine == runtime.lazy_locks.end()) return;
  const std::shared_ptr<Target> earlier = mine->target->shared_from_this();
  forget_lazy_lock(*earlier);
  // If that target has failed, its own unlock will say so.
  std::ignore = capture_error([&] { earlier->await_lock(lock); });
}

void Window::forget_lazy_lock(const Target& target) {
  Runtime& runtime = context_.runtime;
  std::erase_if(runtime.lazy_locks, [&](const Runtime::LazyLock& lazy) { return lazy.target == &target; });
  runtime.any_lazy_lock.store(!runtime.lazy_locks.empty(), std::memory_order_relaxed);
}

/// Takes the lock in the target's `lock_mode`, and waits for it.
inline void Window::acquire(Target& target) {
  if (target.shared_state == nullptr) return acquire_from_engine(target);
  const TicketLock::Ticket ticket =
      target.slot->request(target.shared_state->lock, target.lock_mode, context_.rank);
  if (!target.shared_state->lock.granted(ticket)) await_turn(target, ticket);
  target.lock_state.store(LockState::taken, std::memory_order_relaxed);
}

void Window::acquire_from_engine(Target& target) {
  Lock lock = engine().lock();
  target.request_lock(Opcode::lock);
  if (const auto failure = capture_error([&] { target.await_lock(lock); })) {
    target.lock_state.store(LockState::none, std::memory_order_relaxed);
    // The grant may have come just as the wait was given up.
    if (!target.peer->failure) {
      target.append_sync(Opcode::withdraw);
      target.send();
    }
    target.recover();
    throw Error(*failure);
  }
}

void Window::await_turn(Target& target, TicketLock::Ticket ticket) {
  Lock lock = engine().lock();
  try {
    target.wait(lock, {WaitReason::lock, "the lock"},
                [&] { return target.shared_state->lock.granted(ticket); });
  } catch (...) {
    abandon_ticket(target, ticket);
    throw;
  }
}

void Window::acquire_lazily(Target& target) {
  const Lock lock = engine().lock();
  target.lock_state.store(LockState::lazy, std::memory_order_relaxed);
  context_.runtime.lazy_locks.push_back({std::this_thread::get_id(), &target});
  context_.runtime.any_lazy_lock.store(true, std::memory_order_relaxed);
}

/// Those behind the ticket would wait for it for good, so the target's engine sees it through.
void Window::abandon_ticket(Target& target, TicketLock::Ticket ticket) {
  // That engine would not hear of it. From the slot it can at least tell its waiters whom they wait for.
  if (!target.own() && target.peer->failure) return;
  target.slot->vacate();
  if (target.own()) {
    context_.runtime.dispatcher().adopt(context_.window, exposure_, ticket);
    return context_.runtime.streams().resume_receiver();
  }
  store(target.append_sync(Opcode::orphan, static_cast<std::uint8_t>(ticket.mode)), ticket.ahead);
  target.send();
}

/// Gives up a lock under which no operation is outstanding.
inline void Window::release(Target& target) {
  const LockState state = state_of(target);
  target.lock_state.store(LockState::none, std::memory_order_relaxed);
  if (state != LockState::taken) return;
  if (target.shared_state == nullptr || target.slot->release(target.shared_state->lock, target.lock_mode))
    tell_of_release(target);
}

void Window::tell_of_release(Target& target) {
  const Lock lock = engine().lock();
  if (target.own()) {
    context_.runtime.dispatcher().recheck(context_.window);
    context_.runtime.streams().resume_receiver();
  } else {
    target.append_sync(target.shared_state != nullptr ? Opcode::recheck : Opcode::unlock,
                       static_cast<std::uint8_t>(target.lock_mode));
    target.send();
  }
}

void Window::lock(LockMode mode, int rank, Asserts asserts) {
  require_open();
  Target& locked = target(rank);
  if (epoch() != Epoch::none && epoch() != Epoch::fence_idle) require_no_access();
  if (state_of(locked) != LockState::none)
    fail(Errc::sync, "rank ", rank, " is already locked by this process");
  prepare_lock(locked);
  if (locked.failed()) [[unlikely]]
    require_recovered(locked);
  locked.lock_mode = mode;

  if (asserts.no_check) {
    locked.lock_state.store(LockState::unchecked, std::memory_order_relaxed);
  } else if (settle_lazy_locks(); locked.shared_state != nullptr || shared_) {
    acquire(locked);  // Loads and stores may follow.
  } else {
    acquire_lazily(locked);
  }
  set_epoch(Epoch::none);
  last_locked_.store(&locked, std::memory_order_release);
}

void Window::unlock(int rank) {
  Target& locked = target(rank);
  if (state_of(locked) == LockState::none || epoch() == Epoch::lock_all) {
    fail(Errc::sync, "rank ", rank, " is not locked by MPI_Win_lock");
  }
  if (locked.shared_state == nullptr || locked.dirty()) return unlock_after_completion(locked);
  end_epoch(locked);
  engine().poll_seldom();
}

inline void Window::end_epoch(Target& locked) {
  // The release of a lock is such a fence itself.
  if (state_of(locked) != LockState::taken) std::atomic_thread_fence(std::memory_order_seq_cst);
  release(locked);
}

void Window::unlock_after_completion(Target& locked) {
  Lock lock = engine().lock();
  forget_lazy_lock(locked);
  const auto failure = capture_error([&] {
    if (locked.shared_state == nullptr && state_of(locked) == LockState::taken) {
      // The record follows the operations in their frame: one round trip for the whole epoch.
      locked.await_transfers(lock);
      locked.append_sync(Opcode::unlock, static_cast<std::uint8_t>(locked.lock_mode));
      locked.request_ack(locked.flush_point(Completion::remote));
      locked.send();
      locked.lock_state.store(LockState::unchecked, std::memory_order_relaxed);
    }
    locked.complete(lock, Completion::remote);
  });
  if (failure) locked.recover();
  lock.unlock();
  end_epoch(locked);
  engine().poll_seldom();
  if (failure) throw Error(*failure);
}

/// Asks ranks `first` and up for a shared lock, all at once and without queueing. Keeps the locks
/// below the lowest rank that refused, and gives that rank, or the window's size.
int Window::try_all_from(int first) {
  const int size = comm_->size();
  for (int rank = first; rank < size; ++rank) {
    Target& asked = target(rank);
    const auto failure = capture_error([&] { prepare_lock(asked); });
    if (failure && !asked.failed()) throw Error(*failure);
    asked.lock_mode = LockMode::shared;
  }
  std::unique_ptr<Error> failure;
  {
    Lock lock = engine().lock();
    for (int rank = first; rank < size; ++rank) {
      Target& asked = target(rank);
      asked.recover();
      if (asked.failed()) {
        // The others still work, and each operation on this one will fail.
        asked.lock_state.store(LockState::unchecked, std::memory_order_relaxed);
      } else if (asked.shared_state == nullptr) {
        asked.request_lock(Opcode::try_lock);
        asked.send();
      } else if (asked.slot->try_shared(asked.shared_state->lock, context_.rank)) {
        asked.lock_state.store(LockState::taken, std::memory_order_relaxed);
      }
    }
    for (int rank = first; rank < size; ++rank) {
      Target& asked = target(rank);
      if (asked.shared_state != nullptr || state_of(asked) == LockState::unchecked) continue;
      // All answers count even if one rank has failed: a lock that was denied must not be released.
      auto lost = capture_error([&] { asked.await_lock(lock); });
      if (lost || asked.replies.lock_denied)
        asked.lock_state.store(LockState::none, std::memory_order_relaxed);
      if (!failure) failure = std::move(lost);
    }
  }
  if (failure) throw Error(*failure);
  int refused = first;
  while (refused < size && state_of(target(refused)) != LockState::none) ++refused;
  for (int rank = refused + 1; rank < size; ++rank) release(target(rank));
  return refused;
}

void Window::lock_all(Asserts asserts) {
  require_no_access();
  lock_all_checked_ = !asserts.no_check;
  if (lock_all_checked_) {
    settle_lazy_locks();
    // It waits for a rank only while it holds none above it, so it cannot deadlock with writers
    // that lock in rank order. Locking each target at its first use could.
    const auto failure = capture_error([this] {
      for (int rank = try_all_from(0); rank < comm_->size(); rank = try_all_from(rank + 1))
        acquire(target(rank));
    });
    if (failure) {
      release_all();
      throw Error(*failure);
    }
  }
  set_epoch(Epoch::lock_all);
}

void Window::release_all() {
  for (const std::atomic<Target*>& entry : targets_) {
    if (Target* held = entry.load(std::memory_order_acquire)) release(*held);
  }
}

void Window::unlock_all() {
  if (epoch() != Epoch::lock_all) fail(Errc::sync, "the window is not locked by MPI_Win_lock_all");
  const auto failure = capture_error([this] { flush_all(Completion::remote); });
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (lock_all_checked_) release_all();
  recover_targets();
  set_epoch(Epoch::none);
  if (failure) throw Error(*failure);
}

void Window::flush_slow(int rank, Completion completion) {
  if (static_cast<std::size_t>(rank) >= targets_.size()) [[unlikely]]
    fail_rank(rank);
  // A target that has not been contacted has nothing to flush, and stays so.
  Target* flushed = known(rank);
  const LockState state = flushed != nullptr ? state_of(*flushed) : LockState::none;
  if (epoch() != Epoch::lock_all && state == LockState::none) [[unlikely]] {
    fail(Errc::sync, "a flush needs a lock on rank ", rank);
  }
  const bool acquires = state == LockState::lazy && completion == Completion::remote;
  if (flushed != nullptr && (flushed->dirty() || acquires)) {
    Lock lock = engine().lock();
    if (acquires) flushed->await_lock(lock);
    const bool idle = flushed->reached(flushed->flush_point(completion));
    flushed->complete(lock, completion);
    if (!idle) return complete_stores(completion);
  }
  if (flushed != nullptr) require_alive(*flushed);
  complete_stores(completion);
  engine().poll_seldom();
}

void Window::flush_all(Completion completion) {
  if (epoch() != Epoch::lock_all) {
    if (!locked()) fail(Errc::sync, "a flush needs a lock");
    if (completion == Completion::remote) settle_lazy_locks();
  }
  if (context_.any_dirty.load(std::memory_order_acquire)) {
    Lock lock = engine().lock();
    if (const auto failure = complete_all(lock, completion)) throw Error(*failure);
  }
  complete_stores(completion);
  engine().poll_seldom();
}

void Window::sync() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  engine().poll_seldom();
}

}  // namespace transom::osc
