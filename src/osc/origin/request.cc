#include "osc/origin/request.h"

namespace transom::osc {

Request::Request(Target& target)
    : point_(target.flush_point(Completion::local)),
      id_(RequestScope::current()),
      frame_(target.last_frame()) {
  if (target.reached(point_) && !target.replies.errors.any() && !target.failed()) {
    target.order_direct_access(frame_);
    return;
  }
  target_ = target.shared_from_this();
  // A lone request leaves now, to overlap with what the program does next. Those behind it share a
  // frame, which leaves at the next poll.
  progress::Peer& peer = *target.peer;
  const bool idle = peer.acked >= peer.ack_asked;
  if (target.runtime().streams().want_ack(peer, point_.mark.frame) && idle) target.send();
}

bool Request::test(std::optional<Error>& error, WindowName& window) {
  if (!target_) return true;
  if (const Error* broken = target_->runtime().engine().failure()) {
    error = *broken;
  } else if (target_->failed()) {
    error = target_->failure();
    if (!error) return false;
    target_->replies.errors.take(id_);
  } else if (target_->reached(point_)) {
    target_->order_direct_access(frame_);
    error = target_->replies.errors.take(id_);
  } else if (target_->was_given_up(point_) && target_->replies.errors.has(id_)) {
    error = target_->replies.errors.take(id_);
  } else {
    return false;
  }
  if (error) window = target_->window_name();
  target_.reset();
  return true;
}

void Request::review(Lock& lock, std::optional<StallMonitor>& monitor) const {
  const std::shared_ptr<Target> target = target_;  // Another thread may finish this request meanwhile.
  const Wait wait = target->wait_for(point_);
  if (monitor && monitor->reason() != wait.reason) monitor.reset();
  target->review(lock, monitor, wait);
}

}  // namespace transom::osc
