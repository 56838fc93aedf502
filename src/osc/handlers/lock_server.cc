#include "osc/handlers/lock_server.h"

#include <algorithm>

namespace transom::osc {

void LockServer::reply(progress::Peer& peer, const Selection& selection, Opcode opcode) {
  store(append_reply(streams_, peer, {opcode}), selection.reply_to);
}

void LockServer::request(const Sender& sender, LockMode mode) {
  Exposure& exposure = *sender.exposure;
  TicketLock& lock = exposure.shared_state->lock;
  const std::int64_t rank = sender.selection.rank;
  withdraw(sender);  // An origin has one request at a time.
  const TicketLock::Ticket ticket = lock.request(mode);
  if (lock.granted(ticket)) {
    exposure.holders[rank] = {&sender.peer, mode};
    return reply(sender.peer, sender.selection, Opcode::granted);
  }
  (*exposure.waiters)[rank] =
      exposure.queue.insert(exposure.queue.end(), {&sender.peer, sender.selection, ticket, {}});
  lock.set_engine_waits(true);
  recheck(sender.selection.window);
}

void LockServer::try_shared(const Sender& sender) {
  const bool granted = sender.exposure->shared_state->lock.try_shared().has_value();
  if (granted) sender.exposure->holders[sender.selection.rank] = {&sender.peer, LockMode::shared};
  reply(sender.peer, sender.selection, granted ? Opcode::granted : Opcode::denied);
}

bool LockServer::park(const Sender& sender, Bytes record) {
  const auto waiter = sender.exposure->waiters->find(sender.selection.rank);
  if (waiter == sender.exposure->waiters->end()) return false;
  waiter->second->parked.insert(waiter->second->parked.end(), record.begin(), record.end());
  return true;
}

bool LockServer::replaying(const Exposure& exposure, std::int64_t rank) noexcept {
  return std::ranges::any_of(exposure.replays,
                             [rank](const auto& waiter) { return waiter.selection.rank == rank; });
}

void LockServer::release(Handle window, Exposure& exposure, std::int64_t rank) {
  const auto holder = exposure.holders.extract(rank);
  if (holder && exposure.shared_state->lock.release(holder.mapped().mode)) recheck(window);
}

void LockServer::withdraw(const Sender& sender) {
  Exposure& exposure = *sender.exposure;
  release(sender.selection.window, exposure, sender.selection.rank);
  const auto waiter = exposure.waiters->extract(sender.selection.rank);
  if (!waiter) return;
  const Exposure::Waiter& withdrawn = *waiter.mapped();
  adopt(sender.selection.window, exposure, withdrawn.ticket);
  // The origin counts the replies to its requests, so each must get one.
  reply(*withdrawn.peer, withdrawn.selection, Opcode::denied);
  exposure.queue.erase(waiter.mapped());
}

void LockServer::adopt(Handle window, Exposure& exposure, TicketLock::Ticket ticket) {
  exposure.orphans.push_back(ticket);
  exposure.shared_state->lock.set_engine_waits(true);
  recheck(window);
}

/// Returns false if a record is blocked, or a GPU has yet to finish.
bool LockServer::replay(Exposure& exposure, Exposure::Waiter& waiter) {
  if (waiter.peer->failure) {
    // A failed origin would never hear of the grant.
    release(waiter.selection.window, exposure, waiter.selection.rank);
    return true;
  }
  const std::size_t done = replay_({*waiter.peer, waiter.selection, &exposure, true}, waiter.parked);
  waiter.parked.erase(waiter.parked.begin(), waiter.parked.begin() + static_cast<std::ptrdiff_t>(done));
  if (!waiter.parked.empty() || waiter.peer->copying) return false;
  reply(*waiter.peer, waiter.selection, Opcode::granted);
  return true;
}

/// Returns false if the queue must be looked at again.
bool LockServer::grant_waiters(Exposure& exposure) {
  TicketLock& lock = exposure.shared_state->lock;
  exposure.replays.remove_if([&](Exposure::Waiter& waiter) { return replay(exposure, waiter); });
  while (!exposure.queue.empty() && lock.granted(exposure.queue.front().ticket)) {
    Exposure::Waiter& waiter = exposure.queue.front();
    exposure.replays.splice(exposure.replays.end(), exposure.queue, exposure.queue.begin());
    exposure.waiters->erase(waiter.selection.rank);
    exposure.holders[waiter.selection.rank] = {waiter.peer, waiter.ticket.mode};
    if (replay(exposure, waiter)) exposure.replays.pop_back();
  }
  const std::size_t released = std::erase_if(exposure.orphans, [&](TicketLock::Ticket ticket) {
    return lock.granted(ticket) && (std::ignore = lock.release(ticket.mode), true);
  });
  lock.set_engine_waits(!exposure.queue.empty() || !exposure.orphans.empty());
  return released == 0 && exposure.replays.empty();
}

bool LockServer::resume() {
  TRANSOM_ASSERT(engine_locked());
  for (const Handle window : std::exchange(rechecks_, {})) {
    Exposure* exposure = tables_.exposure_of(window);
    if (exposure != nullptr && !grant_waiters(*exposure)) recheck(window);
  }
  return has_work();
}

}  // namespace transom::osc
