#include "osc/diagnostics/status_poll.h"

#include <algorithm>

namespace transom::osc {
namespace {

constexpr std::size_t kRanksPerStep = 64;
constexpr Duration kReplyTime = std::chrono::milliseconds(750);

}  // namespace

StatusPoll::StatusPoll(Runtime& runtime, std::vector<int> ranks, const StatusQuery& query)
    : runtime_(runtime), ranks_(std::move(ranks)), query_(query) {
  query_.inbox = runtime_.tables().inboxes.insert({});
}

void StatusPoll::ask(int rank, RankLookup::Entry entry, bool own) {
  query_.asked = rank;
  query_.window = entry.window;
  if (own) {
    const StatusReply reply = runtime_.dispatcher().status().examine(nullptr, query_);
    inbox()[rank] = reply;
    ++expected_;
    return;
  }
  progress::Peer& peer = *entry.peer;
  peer.liveness.suspected = true;
  // Queries would only pile up at a peer that ignores the watchdog's pings.
  if (peer.failure || peer.liveness.unresponsive()) return;
  runtime_.streams().send_message(peer, bytes_of(query_));
  ++expected_;
}

bool StatusPoll::advance(Lock& lock, RankLookup& lookup) {
  const progress::Watchdog& watchdog = runtime_.engine().watchdog();
  for (const std::size_t end = std::min(asked_ + kRanksPerStep, ranks_.size()); asked_ < end; ++asked_) {
    const int rank = ranks_[asked_];
    // A rank that cannot even be looked up is one that does not answer.
    std::ignore = capture_error([&] { ask(rank, lookup.find(lock, rank), rank == lookup.context().rank); });
    deadline_ = watchdog.awake() + kReplyTime;
  }
  return asked_ == ranks_.size() && (inbox().size() >= expected_ || watchdog.awake() >= deadline_);
}

const StatusReply* StatusPoll::reply(int rank) const {
  const auto found = inbox().find(rank);
  return found != inbox().end() ? &found->second : nullptr;
}

}  // namespace transom::osc
