#include "osc/handlers/status_server.h"

#include <algorithm>

namespace transom::osc {
namespace {

Sample sample_of(const std::vector<int>& ranks) {
  Sample sample{static_cast<std::int32_t>(ranks.size())};
  std::copy_n(ranks.begin(), std::min(ranks.size(), sample.ranks.size()), sample.ranks.begin());
  return sample;
}

/// True if the peer's lock can be given to another. A peer that is only silent may come back, and go on as
/// the holder.
bool is_dead(const progress::Peer* peer) {
  return peer != nullptr && peer->cut_off() && peer->failure->code() == Errc::transport;
}

/// True if another rank has reported this stall since the asker began to wait.
bool settle_claim(Exposure::Claim& claim, const progress::Peer* asker, const StatusQuery& query) {
  const Time now = Clock::now();
  const bool taken = claim.time != Time{} && claim.peer != asker &&
                     now - claim.time < std::chrono::nanoseconds(query.waited_ns);
  if (!taken) claim = {now, asker};
  return taken;
}

}  // namespace

/// The ranks that hold what the asker waits for. The watchdog is set on each.
class StatusServer::Suspects {
 public:
  /// `peer` is null for this process.
  void add(const progress::ProcInfo& proc, progress::Peer* peer) {
    if (peer != nullptr) peer->liveness.suspected = true;
    const bool hopeless = peer != nullptr && peer->failure && (peer->cut_off() || !is_transport(*peer));
    all_.push_back({&proc, peer, hopeless});
  }

  void describe(StatusReply& reply) {
    if (all_.empty()) return;
    std::sort(all_.begin(), all_.end(), [](const One& a, const One& b) {
      return std::pair(!a.hopeless, a.proc->world_rank) < std::pair(!b.hopeless, b.proc->world_rank);
    });
    std::vector<int> ranks(all_.size());
    std::transform(all_.begin(), all_.end(), ranks.begin(),
                   [](const One& one) { return one.proc->world_rank; });
    const One& first = all_.front();
    reply.holders = sample_of(ranks);
    reply.holder_host = first.proc->host;
    reply.holder_silent = first.peer != nullptr && (first.hopeless || first.peer->liveness.unresponsive());
    if (first.hopeless) reply.error = first.peer->failure->code();
  }

 private:
  struct One {
    const progress::ProcInfo* proc;
    const progress::Peer* peer;
    bool hopeless;
  };

  static bool is_transport(const progress::Peer& peer) { return peer.failure->code() == Errc::transport; }

  std::vector<One> all_;
};

void StatusServer::on_message(progress::Peer& from, Bytes message) {
  if (message.size() == sizeof(StatusQuery)) {
    const auto query = load<StatusQuery>(message.data());
    if (static_cast<std::size_t>(query.reason) < kWaitReasonNames.size())
      streams_.send_message(from, bytes_of(examine(&from, query)));
  } else if (message.size() == sizeof(StatusReply)) {
    const auto reply = load<StatusReply>(message.data());
    if (auto* inbox = tables_.inboxes.find(reply.inbox)) (*inbox)[reply.asked] = reply;
  } else if (message.size() == sizeof(Blame)) {
    const auto blame = load<Blame>(message.data());
    Exposure* exposure = tables_.exposure_of(blame.window);
    if (exposure != nullptr && blame.round < exposure->rounds.size())
      (*exposure->blames)[blame.round] = blame;
  }
}

StatusReply StatusServer::examine(const progress::Peer* asker, const StatusQuery& query) {
  TRANSOM_ASSERT(engine_locked());
  StatusReply reply{.inbox = query.inbox, .asked = query.asked, .holders{}, .queue{}, .holder_host{}};
  Exposure** found = tables_.exposures.find(query.window);
  if (found == nullptr) {
    reply.entered = reply.signalled = query.reason == WaitReason::close;
    reply.error = reply.entered ? Errc::none : Errc::invalid_key;
    return reply;
  }
  Exposure& exposure = **found;
  reply.entered = query.reason == WaitReason::close ? exposure.closing : exposure.barriers >= query.barrier;
  reply.signalled =
      exposure.barriers > query.barrier || (exposure.barriers == query.barrier && query.round < 64 &&
                                            (exposure.rounds_sent >> query.round & 1) != 0);
  if (query.claim != 0) {
    exposure.claims->resize(kWaitReasonNames.size());
    reply.reported = settle_claim(exposure.claims->at(static_cast<std::size_t>(query.reason)), asker, query);
  }
  if (awaits_service(query.reason)) {
    for (const auto& peer : streams_.peers()) reply.senders += peer->liveness.busy ? 1 : 0;
  }

  Suspects suspects;
  if (query.reason == WaitReason::lock && query.lock == LockKind::global) {
    examine_global_lock(exposure, suspects, reply);
  } else if (query.reason == WaitReason::lock) {
    exposure.provider_lock ? examine_provider_lock(exposure, suspects, reply)
                           : examine_lock(query.window, exposure, suspects, reply);
  }
  // The asker's frames may be held up at another window.
  const bool held_up = asker != nullptr && asker->resume_at != 0;
  Exposure** blocked = held_up ? tables_.exposures.find(tables_.selection_of(*asker).window) : found;
  const bool turn_has_come = query.reason == WaitReason::lock && !exposure.replays.empty();
  if (blocked != nullptr && (held_up || turn_has_come || query.reason == WaitReason::accumulate))
    examine_accumulate(**blocked, suspects);
  suspects.describe(reply);
  if (locks_.has_work()) streams_.resume_receiver_soon();
  return reply;
}

void StatusServer::examine_lock(Handle window, Exposure& exposure, Suspects& suspects, StatusReply& reply) {
  const TicketLock& lock = exposure.shared_state->lock;
  locks_.recheck(window);  // A local peer may have released the lock, and failed before saying so.
  for (const auto& [rank, holder] : std::vector(exposure.holders.begin(), exposure.holders.end())) {
    if (is_dead(holder.peer)) {
      locks_.release(window, exposure, rank);
      continue;
    }
    if (LockServer::replaying(exposure, rank)) continue;  // It waits for this engine.
    suspects.add(holder.peer->proc, holder.peer);
    reply.exclusive |= holder.mode == LockMode::exclusive;
  }

  std::multimap<std::uint64_t, int> queue;
  for (const Exposure::Waiter& waiter : exposure.queue) {
    queue.emplace(lock.place(waiter.ticket), waiter.peer->proc.world_rank);
  }
  for (LocalSlot& slot : exposure.slots) {
    if (!slot.occupied()) continue;
    const int rank = slot.rank();
    progress::Peer* peer = streams_.connect_local_peer(exposure.procs[rank]);
    const std::optional<TicketLock::Ticket> ticket = slot.ticket();
    if (ticket && is_dead(peer)) {
      slot.vacate();
      locks_.adopt(window, exposure, *ticket);
    } else if (ticket && !lock.granted(*ticket)) {
      queue.emplace(lock.place(*ticket), exposure.procs[rank].world_rank);
    } else {
      // A rank that died within a request or a release has left the lock in a state that nobody knows.
      suspects.add(exposure.procs[rank], peer);
      reply.exclusive |= ticket && ticket->mode == LockMode::exclusive;
    }
  }
  std::vector<int> ranks(queue.size());
  std::transform(queue.begin(), queue.end(), ranks.begin(), [](const auto& entry) { return entry.second; });
  reply.queue = sample_of(ranks);
}

void StatusServer::examine_global_lock(Exposure& exposure, Suspects& suspects, StatusReply& reply) {
  GlobalLockState& state = GlobalLockServer::state_of(exposure);
  std::vector<int> ranks;
  for (const auto& [rank, holder] : state.holders) {
    // One that is only cut off from this rank can still reach the others.
    if (is_dead(holder.peer) && holder.peer->liveness.ended) ranks.push_back(rank);
  }
  for (const int dead : std::exchange(ranks, {})) global_locks_.release(state, dead);

  reply.lock = LockKind::global;
  for (const auto& [rank, holder] : state.holders) {
    suspects.add(exposure.procs[rank], holder.peer);
    reply.exclusive = holder.message.mode == LockMode::exclusive;
  }
  for (const GlobalLockState::Request& request : state.queue)
    ranks.push_back(exposure.procs[request.message.rank].world_rank);
  reply.queue = sample_of(ranks);
}

/// Nobody can release such a lock in its holder's place, so the wait for a failed one is hopeless.
void StatusServer::examine_provider_lock(const Exposure& exposure, Suspects& suspects, StatusReply& reply) {
  reply.lock = LockKind::provider;
  const auto writer = static_cast<std::size_t>(exposure.provider_lock->words.writer());
  if (writer >= exposure.procs.size()) return;
  reply.exclusive = true;
  suspects.add(exposure.procs[writer], streams_.find(exposure.procs[writer].id));
}

void StatusServer::examine_accumulate(Exposure& exposure, Suspects& suspects) {
  AccumulateLock& lock = exposure.shared_state->accumulate;
  const int rank = lock.holder();
  if (rank < 0) return;
  progress::Peer* peer = streams_.connect_local_peer(exposure.procs[rank]);
  if (is_dead(peer)) return lock.unlock();
  suspects.add(exposure.procs[rank], peer);
}

}  // namespace transom::osc
