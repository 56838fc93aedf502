#include "osc/diagnostics/status_poll.h"

#include <algorithm>

#include "osc/origin/target.h"

namespace transom::osc {
namespace {

constexpr std::size_t kBatch = 64;
constexpr Duration kAnswerTime = std::chrono::milliseconds(750);

}  // namespace

StatusPoll::StatusPoll(Runtime& runtime, std::vector<int> ranks, const StatusQuery& query)
    : runtime_(runtime), ranks_(std::move(ranks)), query_(query) {
  query_.inbox = runtime_.tables().inboxes.insert({});
}

void StatusPoll::ask(Target& target) {
  query_.asked = target.rank;
  query_.window = target.part.window;
  if (target.own()) {
    const StatusReply reply = runtime_.dispatcher().examine(nullptr, query_);
    inbox()[target.rank] = reply;
    ++expected_;
    return;
  }
  progress::Peer& peer = *target.peer;
  peer.liveness.suspected = true;
  // Queries would only pile up at a peer that ignores the watchdog's pings.
  if (peer.failure || peer.liveness.unresponsive()) return;
  runtime_.streams().send_message(peer, bytes_of(query_));
  ++expected_;
}

bool StatusPoll::advance(Lock& lock, WindowContext& context) {
  const progress::Watchdog& watchdog = runtime_.engine().watchdog();
  for (const std::size_t end = std::min(asked_ + kBatch, ranks_.size()); asked_ < end; ++asked_) {
    // A rank that cannot even be looked up is one that does not answer.
    std::ignore = capture_error([&] { ask(context.reach(lock, ranks_[asked_])); });
    deadline_ = watchdog.awake() + kAnswerTime;
  }
  return asked_ == ranks_.size() && (inbox().size() >= expected_ || watchdog.awake() >= deadline_);
}

const StatusReply* StatusPoll::reply(int rank) const {
  const auto found = inbox().find(rank);
  return found != inbox().end() ? &found->second : nullptr;
}

}  // namespace transom::osc
