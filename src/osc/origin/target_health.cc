#include "osc/origin/target_health.h"

namespace transom::osc {

void TargetHealth::review(Lock& lock, std::optional<StallMonitor>& monitor, const Wait& wait) {
  if (channel_.failed()) return;
  if (!monitor) monitor.emplace(channel_.context().runtime, wait);
  const int rank = channel_.rank();
  const std::optional<WaitFailure> expired = monitor->review(lock, ranks_, {&rank, 1});
  if (!expired || channel_.failed()) return;
  // A target that answers is not at fault for a lock that somebody holds, unless it has freed the window.
  // A ticket that the provider has drawn cannot be withdrawn, though.
  const bool blameless = paths_.lock_method != LockMethod::provider && expired->culprit_lives &&
                         wait.reason != WaitReason::post && expired->error.code() != Errc::invalid_key;
  // A wait in shared memory has sent nothing that would have to fail with this call.
  if (blameless && paths_.lock_method == LockMethod::shm && wait.reason != WaitReason::operations)
    throw expired->error.with(fields());
  blameless_ = blameless;
  if (blameless) any_recoverable_.store(true, std::memory_order_relaxed);
  give_up(expired->error);
}

void TargetHealth::give_up(const Error& error) {
  TRANSOM_ASSERT(engine_locked());
  if (channel_.replies.failed.exchange(true, std::memory_order_relaxed)) return;
  given_up_ = std::make_unique<Error>(error);
  dropped_up_to_ = channel_.issued().frame;
  channel_.revoke();
  channel_.reads().erase_if([&](const PendingRead& read) {
    if (!channel_.owns(read)) return false;
    // The program may not test the read's request before the target has recovered.
    if (blameless_ && read.request != RequestId::none)
      channel_.replies.errors.keep(read.request, error.with(fields()));
    return true;
  });
  if (channel_.transfers_pending())
    channel_.streams().want_transfers(*channel_.peer, channel_.issued().transfer);
  if (channel_.awaits_lock()) {
    channel_.append_sync(Opcode::withdraw);
    channel_.send();
  }
  channel_.streams().note_change();
}

void TargetHealth::recover() {
  TRANSOM_ASSERT(engine_locked());
  if (!std::exchange(blameless_, false)) return;
  given_up_.reset();
  channel_.replies.failed.store(channel_.peer != nullptr && channel_.peer->failure,
                                std::memory_order_relaxed);
}

std::optional<Error> TargetHealth::failure() const {
  TRANSOM_ASSERT(engine_locked());
  if (!channel_.failed() || (channel_.transfers_pending() && !channel_.peer->lost()) ||
      (channel_.peer != nullptr && channel_.peer->copying)) {
    return std::nullopt;
  }
  return (given_up_ ? *given_up_ : *channel_.peer->failure).with(fields());
}

/// Throws the failure, if there is one yet.
void TargetHealth::check() {
  const std::optional<Error> error = failure();
  if (!error) return;
  channel_.mark_clean();  // So that a later flush of all targets is about the others.
  throw Error(*error);
}

void TargetHealth::fail(Lock& lock) {
  for (;;) wait(lock, {WaitReason::operations, "a failed transfer to end"}, [] { return false; });
}

Fields TargetHealth::fields() const {
  Fields fields = channel_.last_operation();
  if (paths_.key) fields.add("key", Hex{part_.key.value}).add("key_kind", name_of(part_.key.kind));
  return channel_.peer != nullptr ? fields.add(channel_.streams().way_to(*channel_.peer)) : fields;
}

}  // namespace transom::osc
