// Telling a rank that waits what it is waiting for.

#include <algorithm>

#include "osc/handlers/dispatcher.h"

namespace transom::osc {
namespace {

Sample sample_of(const std::vector<int>& ranks) {
  Sample sample{static_cast<std::int32_t>(ranks.size())};
  std::copy_n(ranks.begin(), std::min(ranks.size(), sample.ranks.size()), sample.ranks.begin());
  return sample;
}

/// Its lock can be given to another. A silent peer may come back, and go on as if it held it.
bool is_dead(const progress::Peer* peer) {
  return peer != nullptr && peer->cut_off() && peer->failure->code() == Errc::transport;
}

/// True if another rank has reported this stall since the asker began to wait.
bool settle_claim(Exposure::Claim& claim, const progress::Peer* asker, const Inquiry& inquiry) {
  const Time now = Clock::now();
  const bool taken = claim.time != Time{} && claim.peer != asker &&
                     now - claim.time < std::chrono::nanoseconds(inquiry.waited_ns);
  if (!taken) claim = {now, asker};
  return taken;
}

}  // namespace

/// The ranks that hold what the asker waits for. The watchdog is set on each.
class Executor::Suspects {
 public:
  /// `peer` is null for this process.
  void add(const progress::Card& card, progress::Peer* peer) {
    if (peer != nullptr) peer->vitals.suspected = true;
    const bool hopeless = peer != nullptr && peer->failure && (peer->cut_off() || !is_transport(*peer));
    all_.push_back({&card, peer, hopeless});
  }

  void tell(Finding& finding) {
    if (all_.empty()) return;
    std::sort(all_.begin(), all_.end(), [](const One& a, const One& b) {
      return std::pair(!a.hopeless, a.card->world_rank) < std::pair(!b.hopeless, b.card->world_rank);
    });
    std::vector<int> ranks(all_.size());
    std::transform(all_.begin(), all_.end(), ranks.begin(),
                   [](const One& one) { return one.card->world_rank; });
    const One& first = all_.front();
    finding.holders = sample_of(ranks);
    finding.holder_host = first.card->host;
    finding.holder_silent = first.peer != nullptr && (first.hopeless || first.peer->vitals.unresponsive());
    if (first.hopeless) finding.verdict = first.peer->failure->code();
  }

 private:
  struct One {
    const progress::Card* card;
    const progress::Peer* peer;
    bool hopeless;
  };

  static bool is_transport(const progress::Peer& peer) { return peer.failure->code() == Errc::transport; }

  std::vector<One> all_;
};

void Executor::on_message(progress::Peer& from, Bytes message) {
  if (message.size() == sizeof(Inquiry)) {
    const auto inquiry = load<Inquiry>(message.data());
    if (inquiry.subject <= Subject::lease) streams_->tell(from, bytes_of(examine(&from, inquiry)));
  } else if (message.size() == sizeof(Finding)) {
    const auto finding = load<Finding>(message.data());
    if (auto* inbox = tables_.inboxes.find(finding.inbox)) (*inbox)[finding.asked] = finding;
  }
}

Finding Executor::examine(const progress::Peer* asker, const Inquiry& inquiry) {
  Finding finding{.inbox = inquiry.inbox, .asked = inquiry.asked, .holders{}, .queue{}, .holder_host{}};
  Exposure** found = tables_.exposures.find(inquiry.window);
  if (found == nullptr) {
    finding.entered = finding.signalled = inquiry.subject == Subject::close;
    finding.verdict = finding.entered ? Errc::none : Errc::invalid_key;
    return finding;
  }
  Exposure& exposure = **found;
  finding.entered =
      inquiry.subject == Subject::close ? exposure.closing : exposure.barriers >= inquiry.barrier;
  finding.signalled = std::pair(exposure.barriers, exposure.rounds_sent) >
                      std::pair(inquiry.barrier, std::size_t{inquiry.round});
  if (inquiry.claim != 0) {
    exposure.claims.resize(kSubjectNames.size());
    finding.reported =
        settle_claim(exposure.claims.at(static_cast<std::size_t>(inquiry.subject)), asker, inquiry);
  }
  if (inquiry.subject <= Subject::lock) {
    for (const auto& peer : streams_->peers()) finding.senders += peer->vitals.busy ? 1 : 0;
  }

  Suspects suspects;
  if (inquiry.subject == Subject::lock) examine_lock(inquiry.window, exposure, suspects, finding);
  // The asker's frames may be held up at another window.
  const bool held_up = asker != nullptr && asker->resume_at != 0;
  Exposure** blocked = held_up ? tables_.exposures.find(tables_.selection_of(*asker).window) : found;
  const bool turn_has_come = inquiry.subject == Subject::lock && !exposure.queue.empty() &&
                             exposure.control->lock.granted(exposure.queue.front().ticket);
  if (blocked != nullptr && (held_up || turn_has_come || inquiry.subject == Subject::accumulate))
    examine_accumulate(**blocked, suspects);
  suspects.tell(finding);
  if (!rechecks_.empty()) streams_->resume_receiver_soon();
  return finding;
}

void Executor::examine_lock(Handle window, Exposure& exposure, Suspects& suspects, Finding& finding) {
  const TicketLock& lock = exposure.control->lock;
  recheck(window);  // A neighbour may have released it and failed before it said so.
  for (const auto& [rank, holder] : std::vector(exposure.holders.begin(), exposure.holders.end())) {
    if (is_dead(holder.peer)) {
      release_lock(window, exposure, rank);
      continue;
    }
    suspects.add(holder.peer->card, holder.peer);
    finding.exclusive |= holder.mode == LockMode::exclusive;
  }

  std::multimap<std::uint64_t, int> queue;
  for (const Exposure::Waiter& waiter : exposure.queue) {
    queue.emplace(lock.place(waiter.ticket), waiter.peer->card.world_rank);
  }
  for (Seat& seat : exposure.seats) {
    if (!seat.occupied()) continue;
    const int rank = seat.rank();
    progress::Peer* peer = streams_->connect_neighbour(exposure.cards[rank]);
    const std::optional<TicketLock::Ticket> ticket = seat.ticket();
    if (ticket && is_dead(peer)) {
      seat.vacate();
      adopt(window, exposure, *ticket);
    } else if (ticket && !lock.granted(*ticket)) {
      queue.emplace(lock.place(*ticket), exposure.cards[rank].world_rank);
    } else {
      // One that died within a request or a release has left the lock in a state that nobody knows.
      suspects.add(exposure.cards[rank], peer);
      finding.exclusive |= ticket && ticket->mode == LockMode::exclusive;
    }
  }
  std::vector<int> ranks(queue.size());
  std::transform(queue.begin(), queue.end(), ranks.begin(), [](const auto& entry) { return entry.second; });
  finding.queue = sample_of(ranks);
}

void Executor::examine_accumulate(Exposure& exposure, Suspects& suspects) {
  AccumulateLock& lock = exposure.control->accumulate;
  const int rank = lock.holder();
  if (rank < 0) return;
  progress::Peer* peer = streams_->connect_neighbour(exposure.cards[rank]);
  if (is_dead(peer)) return lock.unlock();
  suspects.add(exposure.cards[rank], peer);
}

}  // namespace transom::osc
