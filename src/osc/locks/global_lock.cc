#include "osc/locks/global_lock.h"

#include <bit>

namespace transom::osc::global_lock {
namespace {

constexpr int kFirstRank = 0;

GlobalLockState& state_of(const WindowContext& context) {
  return GlobalLockServer::state_of(*context.runtime.tables().exposure_of(context.window));
}

void leave(const WindowContext& context) {
  GlobalLockState& state = state_of(context);
  context.runtime.dispatcher().global_locks().leave(state);
  if (state.phase == GlobalLockState::Phase::none) context.runtime.streams().resume_receiver();
}

/// A failure here leaves the operations on the first rank alone, which belong to other epochs.
void await_grant(Lock& lock, TargetTable& targets, const Target& first, const GlobalLockState& state) {
  const WindowContext& context = targets.context();
  const TimedWait timed(context, WaitReason::lock, kFirstRank);
  std::optional<StallMonitor> monitor;
  unsigned reviews = 0;
  const auto granted = [&] { return state.phase != GlobalLockState::Phase::requested; };
  context.engine().wait(lock, granted, [&] {
    if (const progress::Peer* peer = state.own.peer; peer != nullptr && peer->lost())
      throw peer->failure->with(first.health.fields());
    constexpr unsigned kMaxReviewsPerReminder = 128;
    if (std::has_single_bit(++reviews) || reviews % kMaxReviewsPerReminder == 0)
      context.runtime.dispatcher().global_locks().remind(state);
    if (!monitor)
      monitor.emplace(context.runtime, Wait{WaitReason::lock, "the lock", 0, 0, LockKind::global});
    const auto expired = monitor->review(lock, targets, {&kFirstRank, 1});
    if (expired && !granted()) throw Error(expired->error);
  });
}

}  // namespace

void acquire(TargetTable& targets, LockMode mode) {
  const WindowContext& context = targets.context();
  const Target& first = targets.at(kFirstRank);
  Lock lock = context.engine().lock();
  GlobalLockState& state = state_of(context);
  context.runtime.dispatcher().global_locks().join(
      state, {first.own() ? nullptr : first.channel.peer,
              {first.part.window, context.window, context.rank, 0, mode}});
  if (state.phase != GlobalLockState::Phase::requested && !first.own()) return;
  context.runtime.streams().resume_receiver();
  if (const auto failure = capture_error([&] { await_grant(lock, targets, first, state); })) {
    leave(context);
    throw Error(*failure);
  }
}

void release(const WindowContext& context) {
  const Lock lock = context.engine().lock();
  leave(context);
}

}  // namespace transom::osc::global_lock
