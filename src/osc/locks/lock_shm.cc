#include "osc/locks/lock_shm.h"

namespace transom::osc::lock_shm {
namespace {

/// The origins behind the ticket would wait for it for good, so the target's engine releases it in its turn.
void abandon(Target& target, TicketLock::Ticket ticket) {
  // If the link to the target has failed, the ticket cannot be handed over. Left in this rank's slot, the
  // ticket lets the target name this rank to its waiters.
  if (!target.own() && target.channel.peer->failure) return;
  target.paths.slot->vacate();
  if (target.own()) {
    Runtime& runtime = target.runtime();
    const Handle window = target.context().window;
    runtime.dispatcher().locks().adopt(window, **runtime.tables().exposures.find(window), ticket);
    return runtime.streams().resume_receiver();
  }
  store(target.channel.append_sync(Opcode::orphan, static_cast<std::uint8_t>(ticket.mode)), ticket.ahead);
  target.channel.send();
}

}  // namespace

void await_turn(Target& target, TicketLock::Ticket ticket) {
  Lock lock = target.channel.lock();
  try {
    target.health.wait(lock, {WaitReason::lock, "the lock"},
                       [&] { return target.paths.shared_state->lock.granted(ticket); });
  } catch (...) {
    abandon(target, ticket);
    throw;
  }
}

void wake_engine(Target& target) {
  const Lock lock = target.channel.lock();
  if (target.own()) {
    target.runtime().dispatcher().locks().recheck(target.context().window);
    target.runtime().streams().resume_receiver();
  } else {
    target.channel.append_sync(Opcode::recheck, static_cast<std::uint8_t>(target.sync.lock_mode));
    target.channel.send();
  }
}

}  // namespace transom::osc::lock_shm
