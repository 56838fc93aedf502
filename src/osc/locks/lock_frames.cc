#include "osc/locks/lock_frames.h"

namespace transom::osc::lock_frames {

void acquire(Target& target) {
  Lock lock = target.channel.lock();
  target.request_lock(Opcode::lock);
  const auto failure = capture_error([&] { target.await_lock(lock); });
  if (!failure) return;
  target.sync.set_lock_state(LockState::none);
  // The grant may have come just as the wait was given up.
  if (!target.channel.peer->failure) {
    target.channel.append_sync(Opcode::withdraw);
    target.channel.send();
  }
  target.health.recover();
  throw Error(*failure);
}

void acquire_lazily(Target& target) {
  const Lock lock = target.channel.lock();
  target.sync.set_lock_state(LockState::lazy);
  target.runtime().lazy_locks().add(target);
}

void settle_lazy_lock(Runtime& runtime) {
  Lock lock = runtime.engine().lock();
  Target* lazy = runtime.lazy_locks().of_this_thread();
  if (lazy == nullptr) return;
  const std::shared_ptr<Target> target = lazy->shared_from_this();
  runtime.lazy_locks().forget(*target);
  // If that target has failed, its own unlock will say so.
  std::ignore = capture_error([&] { target->await_lock(lock); });
}

void try_shared(Target& target) {
  target.request_lock(Opcode::try_lock);
  target.channel.send();
}

std::unique_ptr<Error> await_try(Lock& lock, Target& target) {
  auto failure = capture_error([&] { target.await_lock(lock); });
  if (failure || target.channel.replies.lock_denied) target.sync.set_lock_state(LockState::none);
  return failure;
}

void release(Target& target) {
  const Lock lock = target.channel.lock();
  target.channel.append_sync(Opcode::unlock, static_cast<std::uint8_t>(target.sync.lock_mode));
  target.channel.send();
}

void release_behind_operations(Lock& lock, Target& target) {
  Channel& channel = target.channel;
  target.await_transfers(lock);  // Transfers are not ordered against frames.
  channel.append_sync(Opcode::unlock, static_cast<std::uint8_t>(target.sync.lock_mode));
  channel.request_ack(channel.flush_point(Completion::remote));
  channel.send();
  target.sync.set_lock_state(LockState::unchecked);
}

}  // namespace transom::osc::lock_frames
