// The window's lock, as the engine takes it for origins that cannot reach it themselves.

#include "osc/handlers/dispatcher.h"

namespace transom::osc {

void Dispatcher::request_lock(const Sender& sender, LockMode mode) {
  Exposure& exposure = *sender.exposure;
  const std::int64_t rank = sender.selection.rank;
  withdraw(sender.selection.window, exposure, rank);  // An origin has one request at a time.
  const TicketLock::Ticket ticket = exposure.shared_state->lock.request(mode);
  if (exposure.shared_state->lock.granted(ticket)) {
    exposure.holders[rank] = {&sender.peer, mode};
    store(append_reply(sender.peer, {Opcode::granted}), sender.selection.reply_to);
    return;
  }
  exposure.waiters[rank] =
      exposure.queue.insert(exposure.queue.end(), {&sender.peer, sender.selection, ticket, {}});
  exposure.shared_state->lock.set_engine_waits(true);
  recheck(sender.selection.window);
}

void Dispatcher::try_lock(const Sender& sender) {
  const bool granted = sender.exposure->shared_state->lock.try_shared().has_value();
  if (granted) sender.exposure->holders[sender.selection.rank] = {&sender.peer, LockMode::shared};
  store(append_reply(sender.peer, {granted ? Opcode::granted : Opcode::denied}), sender.selection.reply_to);
}

void Dispatcher::release_lock(Handle window, Exposure& exposure, std::int64_t rank) {
  const auto holder = exposure.holders.extract(rank);
  if (holder && exposure.shared_state->lock.release(holder.mapped().mode)) recheck(window);
}

/// The request may have been granted meanwhile. If not it is denied, since the origin counts the answers.
void Dispatcher::withdraw(Handle window, Exposure& exposure, std::int64_t rank) {
  release_lock(window, exposure, rank);
  if (const auto waiter = exposure.waiters.extract(rank)) {
    const Exposure::Waiter& withdrawn = *waiter.mapped();
    adopt(window, exposure, withdrawn.ticket);
    store(append_reply(*withdrawn.peer, {Opcode::denied}), withdrawn.selection.reply_to);
    exposure.queue.erase(waiter.mapped());
  }
}

void Dispatcher::adopt(Handle window, Exposure& exposure, TicketLock::Ticket ticket) {
  exposure.orphans.push_back(ticket);
  exposure.shared_state->lock.set_engine_waits(true);
  recheck(window);
}

/// False if it must be called again.
bool Dispatcher::grant_waiters(Exposure& exposure) {
  TicketLock& lock = exposure.shared_state->lock;
  while (!exposure.queue.empty() && lock.granted(exposure.queue.front().ticket)) {
    // Taken beforehand, so that the parked records cannot block halfway.
    if (!exposure.queue.front().parked.empty() && !hold(exposure)) return false;
    const Exposure::Waiter waiter = std::move(exposure.queue.front());
    exposure.queue.pop_front();
    exposure.waiters.erase(waiter.selection.rank);
    exposure.holders[waiter.selection.rank] = {waiter.peer, waiter.ticket.mode};
    if (waiter.peer->failure) {
      release_lock(waiter.selection.window, exposure, waiter.selection.rank);  // It will never hear of it.
      continue;
    }
    run({*waiter.peer, waiter.selection, &exposure}, waiter.parked);
    store(append_reply(*waiter.peer, {Opcode::granted}), waiter.selection.reply_to);
  }
  const std::size_t released = std::erase_if(exposure.orphans, [&](TicketLock::Ticket ticket) {
    return lock.granted(ticket) && (std::ignore = lock.release(ticket.mode), true);
  });
  lock.set_engine_waits(!exposure.queue.empty() || !exposure.orphans.empty());
  return released == 0;
}

bool Dispatcher::resume() {
  if (rechecks_.empty()) return false;
  for (const Handle window : std::exchange(rechecks_, {})) {
    Exposure** exposure = tables_.exposures.find(window);
    const Holding holding{*this};
    if (exposure != nullptr && !grant_waiters(**exposure)) recheck(window);
  }
  return !rechecks_.empty();
}

}  // namespace transom::osc
