#include "osc/diagnostics/status_poll.h"

#include <algorithm>

#include "osc/origin/target.h"

namespace transom::osc {
namespace {

constexpr std::size_t kBatch = 64;
constexpr Duration kAnswerTime = std::chrono::milliseconds(750);

}  // namespace

RollCall::RollCall(Runtime& runtime, std::vector<int> ranks, const Inquiry& inquiry)
    : runtime_(runtime), ranks_(std::move(ranks)), inquiry_(inquiry) {
  inquiry_.inbox = runtime_.tables().inboxes.insert({});
}

void RollCall::ask(Target& target) {
  inquiry_.asked = target.rank;
  inquiry_.window = target.part.window;
  if (target.own()) {
    const Finding finding = runtime_.executor().examine(nullptr, inquiry_);
    inbox()[target.rank] = finding;
    ++expected_;
    return;
  }
  progress::Peer& peer = *target.peer;
  peer.vitals.suspected = true;
  // Inquiries would only pile up at a peer that ignores the watchdog's pings.
  if (peer.failure || peer.vitals.unresponsive()) return;
  runtime_.streams().tell(peer, bytes_of(inquiry_));
  ++expected_;
}

bool RollCall::advance(Lock& lock, Origin& origin) {
  const progress::Watchdog& watchdog = runtime_.engine().watchdog();
  for (const std::size_t end = std::min(asked_ + kBatch, ranks_.size()); asked_ < end; ++asked_) {
    // A rank that cannot even be looked up is one that does not answer.
    std::ignore = attempt([&] { ask(origin.reach(lock, ranks_[asked_])); });
    deadline_ = watchdog.awake() + kAnswerTime;
  }
  return asked_ == ranks_.size() && (inbox().size() >= expected_ || watchdog.awake() >= deadline_);
}

const Finding* RollCall::finding(int rank) const {
  const auto found = inbox().find(rank);
  return found != inbox().end() ? &found->second : nullptr;
}

}  // namespace transom::osc
