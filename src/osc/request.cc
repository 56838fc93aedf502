#include "osc/request.h"

namespace transom::osc {

Request::Request(Target& target) : receipt_(target.receipt(Completion::local)) {
  if (target.reached(receipt_) && !target.answers.error) return;
  target_ = target.shared_from_this();
  // A lone request leaves now, to overlap with what the program does next. Those behind it share a
  // frame, which leaves at the next poll.
  progress::Peer& peer = *target.peer;
  const bool idle = peer.acked >= peer.ack_asked;
  if (target.runtime().streams().want_ack(peer, receipt_.mark.frame) && idle) target.send();
}

bool Request::test(std::optional<Error>& error, bool take_error) {
  if (!target_) return true;
  if (target_->reached(receipt_)) {
    error = target_->answers.error;
    if (take_error) target_->answers.error.reset();
  } else if (target_->peer->failure) {
    error = target_->peer->failure;
  } else {
    return false;
  }
  target_.reset();
  return true;
}

}  // namespace transom::osc
