#include "osc/origin/request.h"

namespace transom::osc {

Request::Request(Target& target)
    : point_(target.channel.flush_point(Completion::local)),
      id_(RequestScope::current()),
      issued_(target.channel.issued()) {
  TRANSOM_ASSERT(engine_locked());
  Channel& channel = target.channel;
  if (channel.reached(point_) && !channel.replies.errors.any() && !channel.failed()) {
    channel.note_local_completion(issued_);
    return;
  }
  target_ = target.shared_from_this();
  channel.hasten_ack(point_.mark.frame);
  channel.streams().want_transfers(*channel.peer, point_.mark.transfer);
}

bool Request::test(std::optional<Error>& error, WindowName& window) {
  if (!target_) return !threshold_ || (threshold_->test(error, window) && (threshold_.reset(), true));
  Channel& channel = target_->channel;
  DeferredErrors& errors = channel.replies.errors;
  if (const Error* broken = target_->runtime().engine().failure()) {
    error = *broken;
  } else if (channel.failed()) {
    error = target_->health.failure();
    if (!error) return false;
    errors.take(id_);
  } else if (channel.reached(point_)) {
    channel.note_local_completion(issued_);
    if (channel.peer->reached(channel.issued())) channel.burst.store(0, std::memory_order_relaxed);
    error = errors.take(id_);
  } else if (target_->health.dropped(point_) && errors.has(id_)) {
    error = errors.take(id_);
  } else {
    return false;
  }
  if (error) window = target_->context().name;
  target_.reset();
  return true;
}

void Request::review(Lock& lock, std::optional<StallMonitor>& monitor) const {
  if (threshold_) return threshold_->review(lock);
  const std::shared_ptr<Target> target = target_;  // Another thread may finish this request meanwhile.
  const Wait wait = target->wait_for(point_);
  if (monitor && monitor->reason() != wait.reason) monitor.reset();
  target->health.review(lock, monitor, wait);
}

}  // namespace transom::osc
