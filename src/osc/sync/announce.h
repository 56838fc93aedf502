// Telling another rank of a fence, a post or a complete. A local peer is told by a count in the announcer's
// LocalSlot, which needs no engine at either end. Others get a record, as does a local peer when the word
// must follow operations that are still in frames. Both functions need the engine's lock.
#pragma once

#include "osc/origin/target.h"

namespace transom::osc {

inline void announce(Target& target, LocalSlot::Call call, Opcode opcode, std::uint8_t detail = 0) {
  TRANSOM_ASSERT(engine_locked());
  // A count could not say that it is MPI_Win_free's and not a fence's.
  if (target.paths.slot != nullptr && opcode != Opcode::free_barrier &&
      (call == LocalSlot::kPost || !target.channel.dirty()) && !target.failed()) {
    return target.paths.slot->announce(call);
  }
  target.channel.append_sync(opcode, detail);
  target.channel.send();
}

/// Takes one announcement from the slot of `rank`, if it has a slot and there is one. The Dispatcher has
/// already counted those that came as records.
inline bool take_announcement(const WindowContext& context, Exposure& exposure, int rank,
                              std::optional<std::size_t> slot, LocalSlot::Call call) {
  TRANSOM_ASSERT(engine_locked());
  if (!slot) return false;
  exposure.taken.resize(exposure.slots.size());
  if (!exposure.slots[*slot].take(call, exposure.taken[*slot][call])) return false;
  // A rank that has been given up may come back, but what was sent to it is lost.
  const progress::Peer* sender = context.runtime.streams().find(context.comm.proc(rank).id);
  return sender == nullptr || !sender->failure;
}

}  // namespace transom::osc
